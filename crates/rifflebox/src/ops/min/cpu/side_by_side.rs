//! Searching slices with a lane for each.
//!
//! Row `n` holds element `n` of every slice. A lane keeps its best key, that element's bits, and a
//! *mark*: the number of its row in the current round, or zero if an earlier round found it. Marks
//! fit the narrowest lanes, and become indices at the end of each round.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::winners::Winners;
use crate::cpu::LINE;
use crate::primitives::order::cpu::{Key, Order, Rows, Vector, load, store};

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
    dispatch!(level, simd => Sweep { simd, order, rows, done, is_fresh }.cover(lists));
}

#[derive(Clone, Copy)]
struct Sweep<'a, K, S> {
    simd: S,
    order: Order<K>,
    rows: Rows<'a, K>,
    done: usize,
    is_fresh: bool,
}

impl<K: Key, S: Simd> Sweep<'_, K, S> {
    const LANES: usize = Vector::<K, S>::LEN;

    /// The lists are of keys, bits and marks.
    #[inline(always)]
    fn cover(self, lists: [&mut [K]; 3]) {
        let width = self.rows.width.max(Self::LANES);
        let lists = lists.map(|list| list[..width].as_mut_ptr());
        // Two vectors share the counting of rows, and a prefetch.
        let paired = width - width % (2 * Self::LANES);
        // SAFETY: each vector is within the width.
        unsafe {
            for pair in 0..paired / (2 * Self::LANES) {
                self.columns::<2>(pair * 2 * Self::LANES, lists);
            }
            // Lanes that the last vector shares see the same rows twice, which changes nothing.
            for rest in 0..(width - paired).div_ceil(Self::LANES) {
                self.columns::<1>((paired + rest * Self::LANES).min(width - Self::LANES), lists);
            }
        }
    }

    /// # Safety
    ///
    /// `N` vectors from element `at` must be within each row and each list.
    #[inline(always)]
    unsafe fn columns<const N: usize>(self, at: usize, lists: [*mut K; 3]) {
        let Self { simd, order, rows, done, is_fresh } = self;
        let mut mark = Vector::<K, S>::splat(simd, K::wrapping(done as i64 + 1));
        let mut found = [[mark; 3]; N];
        // SAFETY: the caller vouches for the vectors.
        unsafe {
            for (vector, found) in found.iter_mut().enumerate() {
                let at = at + vector * Self::LANES;
                if is_fresh {
                    let bits = load(simd, rows.start(0).add(at));
                    *found = [order.keys_with_nan_best(bits), bits, mark];
                } else {
                    for (found, list) in found.iter_mut().zip(lists) {
                        *found = load(simd, list.add(at));
                    }
                }
            }
            if is_fresh {
                rows.read_ahead(rows.start(0).add(at));
                mark += K::from(true);
            }
            for row in usize::from(is_fresh)..rows.count {
                for (vector, [best, best_bits, best_mark]) in found.iter_mut().enumerate() {
                    let elements = rows.start(row).add(at + vector * Self::LANES);
                    if (vector * size_of::<Vector<K, S>>()).is_multiple_of(LINE) {
                        rows.read_ahead(elements);
                    }
                    let bits = load(simd, elements);
                    let keys = order.keys_with_nan_best(bits);
                    let is_better = keys.simd_gt(*best);
                    *best = best.max(keys);
                    *best_bits = is_better.select(bits, *best_bits);
                    *best_mark = is_better.select(mark, *best_mark);
                }
                mark += K::from(true);
            }
            for (vector, found) in found.into_iter().enumerate() {
                for (found, list) in found.into_iter().zip(lists) {
                    store(found, list.add(at + vector * Self::LANES));
                }
            }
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
    dispatch!(level, _simd => marks_to_indices(first as i64 - 1, is_fresh, marks, indices));
}

/// In a closure, the arguments would be read again after each store, and nothing vectorised.
#[inline(always)]
fn marks_to_indices<K: Key>(before: i64, is_fresh: bool, marks: &[K], indices: &mut [i64]) {
    let pairs = indices.iter_mut().zip(marks.iter().map(|&mark| mark.into() & i64::from(u8::MAX)));
    if is_fresh {
        pairs.for_each(|(index, mark)| *index = before + mark);
    } else {
        pairs.for_each(|(index, mark)| *index = if mark != 0 { before + mark } else { *index });
    }
}
