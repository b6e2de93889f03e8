//! A stable counting sort of one piece of positions by bucket.
//!
//! Each step of such a sort stores to an address that it has just loaded, and a processor may hold
//! the next step's loads back until it knows that address. So the piece is cut into *lanes*, with
//! cursors of their own, and a step makes the loads of all lanes before any of their stores.

use std::array::from_fn;
use std::mem::{MaybeUninit, replace};

use fearless_simd::{Level, dispatch};

use crate::Result;
use crate::cpu::{LINE, filled_vec, prefetch_bytes};

/// Four sort skewed rows 2.6 times as fast as one on a Zen 5, and eight run out of registers.
const LANES: usize = 4;

/// Writes every entry, and where each bucket's entries end. There must be an entry for each row,
/// and an end for each row's bucket.
pub(super) fn sort_piece(
    level: Level,
    rows: &[u32],
    row_bits: u32,
    entries: &mut [MaybeUninit<u32>],
    ends: &mut [u32],
) -> Result<()> {
    if let [end] = ends {
        *end = rows.len() as u32;
        for (position, (slot, &row)) in entries.iter_mut().zip(rows).enumerate() {
            slot.write(entry(position, row, row_bits));
        }
        return Ok(());
    }
    let mut cursors = filled_vec([0; LANES], ends.len())?;
    dispatch!(level, _ => count(rows, row_bits, &mut cursors, entries));
    cursors.as_flattened_mut().iter_mut().fold(0, |start, count| start + replace(count, start));
    dispatch!(level, _ => place(rows, row_bits, &mut cursors, entries));
    ends.iter_mut().zip(cursors).for_each(|(end, cursors)| *end = cursors[LANES - 1]);
    Ok(())
}

#[inline(always)]
fn entry(position: usize, row: u32, row_bits: u32) -> u32 {
    (position as u32) << row_bits | row & ((1 << row_bits) - 1)
}

/// Lanes of one length, and the rows after them, which belong to the last.
#[inline(always)]
fn in_lanes(rows: &[u32]) -> ([&[u32]; LANES], &[u32]) {
    let len = rows.len() / LANES;
    (from_fn(|lane| &rows[lane * len..][..len]), &rows[LANES * len..])
}

/// A loop, because `array::map` and `array::from_fn` are not always inlined.
#[inline(always)]
fn rows_at(lanes: &[&[u32]; LANES], step: usize) -> [u32; LANES] {
    let mut rows = [0; LANES];
    for lane in 0..LANES {
        rows[lane] = lanes[lane][step];
    }
    rows
}

/// Also prefetches `entries`, which are then written in no order that a processor could foresee.
#[inline(always)]
fn count(rows: &[u32], row_bits: u32, counts: &mut [[u32; LANES]], entries: &[MaybeUninit<u32>]) {
    let (lanes, rest) = in_lanes(rows);
    for step in 0..lanes[0].len() {
        if step % (LINE / size_of::<[u32; LANES]>()) == 0 {
            prefetch_bytes(entries.as_ptr().wrapping_add(step * LANES).cast(), 1);
        }
        let rows = rows_at(&lanes, step);
        for lane in 0..LANES {
            counts[(rows[lane] >> row_bits) as usize][lane] += 1;
        }
    }
    for row in rest {
        counts[(row >> row_bits) as usize][LANES - 1] += 1;
    }
}

#[inline(always)]
fn place(
    rows: &[u32],
    row_bits: u32,
    cursors: &mut [[u32; LANES]],
    entries: &mut [MaybeUninit<u32>],
) {
    let (lanes, rest) = in_lanes(rows);
    let (len, bucket) = (lanes[0].len(), |row: u32| (row >> row_bits) as usize);
    for step in 0..len {
        let rows = rows_at(&lanes, step);
        let mut places = [0; LANES];
        for lane in 0..LANES {
            places[lane] = cursors[bucket(rows[lane])][lane];
        }
        for lane in 0..LANES {
            cursors[bucket(rows[lane])][lane] = places[lane] + 1;
            entries[places[lane] as usize].write(entry(lane * len + step, rows[lane], row_bits));
        }
    }
    for (position, &row) in (LANES * len..).zip(rest) {
        let cursor = &mut cursors[bucket(row)][LANES - 1];
        entries[replace(cursor, *cursor + 1) as usize].write(entry(position, row, row_bits));
    }
}
