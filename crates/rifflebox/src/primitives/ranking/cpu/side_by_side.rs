//! Ranking short slices with a lane for each.
//!
//! Each lane keeps its best keys in order, one in each of `k` vectors. A new key is inserted
//! without a branch, and pushes down those that it strictly beats:
//!
//! ```text
//! old    9  7  4  2      new = 5
//! carry  5  5  5  4      the lesser of the new key and the old one before
//! now    9  7  5  4      the greater of the two above
//! ```

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::{Destination, Job};
use crate::Result;
use crate::cpu::Workers;
use crate::cpu::tuning::L1_BYTES;
use crate::primitives::order::cpu::{
    Aligned, Key, Layout, Order, Reader, Rows, Vector, lanes, load, store, vector_starts,
};

/// Positions fit the narrowest lanes.
pub(super) const MOST_ROWS: usize = 256;

/// A tile and its gathered copy stay in the first-level cache.
const TILE_BYTES: usize = L1_BYTES / 4;

/// A tile that is read in place has at least this much of each row.
const PANEL_BYTES: usize = 256;

/// # Safety
///
/// As for [`rank`](super::rank), with slices of at most [`MOST_ROWS`].
pub(super) unsafe fn rank<K: Key>(
    job: &Job<'_, K>,
    layout: &Layout<'_>,
    workers: Workers<'_>,
) -> Result<()> {
    let &Job { plan, level, order } = job;
    let (len, k, lanes) = (layout.len, plan.k, lanes::<K>(level));
    let tiling = layout.side_by_side(lanes, |is_in_place| {
        let bytes = (TILE_BYTES / len).max(if is_in_place { PANEL_BYTES } else { 1 });
        bytes.div_ceil(size_of::<K>()).next_multiple_of(lanes)
    });
    let offsets: Vec<_> = (0..tiling.width()).map(|slice| tiling.offsets_in_tile(slice)).collect();
    workers.try_for_each_piece(tiling.count(), |numbers| {
        let mut reader = Reader::<K>::new(level, &tiling);
        let mut slots = Aligned::<K>::new(2 * k * lanes)?;
        for tile in tiling.tiles(numbers) {
            // SAFETY: the caller vouches for the tile.
            let rows = unsafe { reader.read(&tile, &(0..len), len) }?;
            for at in vector_starts(tile.width, lanes) {
                // SAFETY: the vector at `at` is within each row.
                dispatch!(level, simd => unsafe { insert(simd, order, rows, at, &mut slots) });
                for (lane, &slice) in offsets[at..tile.width].iter().take(lanes).enumerate() {
                    let destination = Destination::new(plan, tile.offsets, slice);
                    for place in 0..k {
                        let position = slots[(2 * place + 1) * lanes + lane].into() as u8;
                        // SAFETY: the position is that of a row, and no other task has this tile.
                        unsafe {
                            let bits = rows.start(position.into()).add(at + lane).read();
                            destination.put(place, bits, position.into());
                        }
                    }
                }
            }
        }
        Ok(())
    })
}

/// Fills each slot with a vector of keys and one of their positions, best first.
///
/// # Safety
///
/// A vector must be readable at element `at` of each row.
#[inline(always)]
unsafe fn insert<K: Key, S: Simd>(
    simd: S,
    order: Order<K>,
    rows: Rows<'_, K>,
    at: usize,
    slots: &mut [K],
) {
    let lanes = Vector::<K, S>::LEN;
    let k = slots.len() / (2 * lanes);
    let slots = slots.as_mut_ptr();
    for row in 0..rows.count {
        // SAFETY: the caller vouches for the row, and each place is below `k`.
        unsafe {
            let elements = rows.start(row).add(at);
            rows.read_ahead(elements);
            let key = order.keys(load(simd, elements));
            let position = Vector::<K, S>::splat(simd, K::wrapping(row as i64));
            let (mut carried_key, mut carried_position) = (key, position);
            for place in 0..k.min(row) {
                let slot = slots.add(2 * lanes * place);
                let (old_key, old_position) = (load(simd, slot), load(simd, slot.add(lanes)));
                let is_beaten = key.simd_gt(old_key);
                // AVX2 has no maximum of 64-bit lanes, and the compiler's makes a slow masked store.
                let (kept_key, pushed_key) = match size_of::<K>() {
                    8 => (is_beaten.select(carried_key, old_key), is_beaten.select(old_key, key)),
                    _ => (old_key.max(carried_key), old_key.min(key)),
                };
                store(kept_key, slot);
                store(is_beaten.select(carried_position, old_position), slot.add(lanes));
                carried_key = pushed_key;
                carried_position = is_beaten.select(old_position, position);
            }
            if row < k {
                store(carried_key, slots.add(2 * lanes * row));
                store(carried_position, slots.add(2 * lanes * row + lanes));
            }
        }
    }
}
