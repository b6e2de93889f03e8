//! Searching slices with a lane for each.
//!
//! Row `n` holds element `n` of every slice. A lane keeps its best key, that element's bits, and a
//! *mark*: the number of its row in the current round, or zero if an earlier round found it. Marks
//! fit the narrowest lanes, and become indices at the end of each round.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::winners::Winners;
use crate::primitives::order::cpu::{Key, Order, Rows, Vector, load, store, vector_starts};

/// The most rows in a round.
pub(super) const ROUND: usize = u8::MAX as usize;

/// Takes in rows that follow `done` others in their round. With `is_fresh`, none came before.
pub(super) fn search<K: Key>(
    level: Level,
    order: Order<K>,
    rows: Rows<'_, K>,
    done: usize,
    is_fresh: bool,
    winners: &mut Winners<K>,
    marks: &mut [K],
) {
    let lists = [&mut winners.keys[..], &mut winners.bits[..], marks];
    dispatch!(level, simd => sweep(simd, order, rows, done, is_fresh, lists));
}

#[inline(always)]
fn sweep<K: Key, S: Simd>(
    simd: S,
    order: Order<K>,
    rows: Rows<'_, K>,
    done: usize,
    is_fresh: bool,
    lists: [&mut [K]; 3],
) {
    let lanes = Vector::<K, S>::LEN;
    let [keys, bits, marks] = lists.map(|list| list[..rows.width.max(lanes)].as_mut_ptr());
    let first_mark = Vector::<K, S>::splat(simd, K::wrapping(done as i64 + 1));
    // Lanes that two vectors share see the same rows twice, which changes nothing.
    for at in vector_starts(rows.width, lanes) {
        // SAFETY: the vector at `at` is within each row and each list.
        unsafe {
            let (mut elements, mut mark) = (rows.start(0).add(at), first_mark);
            let (mut best, mut best_bits, mut best_mark) = match is_fresh {
                true => (Vector::<K, S>::splat(simd, K::MIN), load(simd, elements), mark),
                false => {
                    (load(simd, keys.add(at)), load(simd, bits.add(at)), load(simd, marks.add(at)))
                }
            };
            for _ in 0..rows.count {
                rows.read_ahead(elements);
                let bits = load(simd, elements);
                let keys = order.keys_with_nan_best(bits);
                let is_better = keys.simd_gt(best);
                best = best.max(keys);
                best_bits = is_better.select(bits, best_bits);
                best_mark = is_better.select(mark, best_mark);
                mark += K::from(true);
                elements = elements.wrapping_byte_offset(rows.step);
            }
            store(best, keys.add(at));
            store(best_bits, bits.add(at));
            store(best_mark, marks.add(at));
        }
    }
}

/// Ends the round that began at position `first`. After a fresh one, every lane has a mark.
pub(super) fn end_round<K: Key>(
    level: Level,
    first: usize,
    is_fresh: bool,
    marks: &[K],
    indices: &mut [i64],
) {
    let before = first as i64 - 1;
    dispatch!(level, _simd => {
        for (index, &mark) in indices.iter_mut().zip(marks) {
            let mark = mark.into() & i64::from(u8::MAX);
            *index = if is_fresh || mark != 0 { before + mark } else { *index };
        }
    });
}
