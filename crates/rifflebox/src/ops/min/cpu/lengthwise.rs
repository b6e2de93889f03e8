//! Searching a slice with vectors along it.
//!
//! A long row is cut into chunks. Only the best key of each is found, which takes few operations.
//! The first chunk with the best of those is then searched again, with a position in each lane.

use std::cmp::Reverse;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::winners::Winners;
use crate::cpu::LINE;
use crate::primitives::order::cpu::{Key, Order, Rows, Vector, vector_starts};

/// Its positions fit the narrowest lanes.
pub(super) const CHUNK: usize = 256;

/// Each row is the part of a slice from position `first` on. With `is_fresh`, no part came before.
pub(super) fn search<K: Key>(
    level: Level,
    order: Order<K>,
    rows: Rows<'_, K>,
    first: usize,
    is_fresh: bool,
    winners: &mut Winners<K>,
) {
    dispatch!(level, simd => {
        let kernel = Kernel { simd, order, rows };
        for slice in 0..rows.count {
            let row = rows.row(slice);
            let to_beat = (!is_fresh).then_some(winners.keys[slice]);
            if let Some((key, at)) = kernel.first_best(row, to_beat) {
                winners.set(slice, (key, Reverse((first + at) as i64), row[at]));
            }
        }
    });
}

#[derive(Clone, Copy)]
struct Kernel<'a, K, S> {
    simd: S,
    order: Order<K>,
    rows: Rows<'a, K>,
}

impl<K: Key, S: Simd> Kernel<'_, K, S> {
    const LANES: usize = Vector::<K, S>::LEN;
    /// The longest row that is searched with positions straight away.
    const READ_ONCE: usize = if size_of::<K>() > 1 { 3 * CHUNK } else { CHUNK };

    /// The best key and its first position, if it is better than `to_beat`.
    #[inline(always)]
    fn first_best(self, row: &[K], to_beat: Option<K>) -> Option<(K, usize)> {
        let (mut start, mut chunk) = (0, row);
        if row.len() > Self::READ_ONCE {
            let mut best = K::MIN;
            for at in vector_starts(row.len(), CHUNK) {
                let key = self.best_key(row[at..].first_chunk().expect("chunks fit"));
                (best, start) =
                    std::hint::select_unpredictable(key > best, (key, at), (best, start));
            }
            if Some(best) <= to_beat {
                return None;
            }
            chunk = &row[start..start + CHUNK];
        }
        let (key, at) = self.locate(chunk);
        (Some(key) > to_beat).then_some((key, start + at))
    }

    #[inline(always)]
    fn best_key(self, chunk: &[K; CHUNK]) -> K {
        let mut best = [Vector::<K, S>::splat(self.simd, K::MIN); 2];
        for pair in chunk.chunks_exact(2 * Self::LANES) {
            for (best, elements) in best.iter_mut().zip(pair.chunks_exact(Self::LANES)) {
                *best = best.max(self.order.rough(Vector::<K, S>::from_slice(self.simd, elements)));
            }
            for line in pair.chunks(LINE / size_of::<K>()) {
                self.rows.read_ahead(line.as_ptr());
            }
        }
        self.order.settle(best[0].max(best[1])).reduce_max()
    }

    /// The best key of at most [`Self::READ_ONCE`] elements, and its first position.
    #[inline(always)]
    fn locate(self, chunk: &[K]) -> (K, usize) {
        let Self { simd, order, .. } = self;
        if chunk.len() < Self::LANES {
            let keys = chunk.iter().enumerate().map(|(at, &bits)| (order.key(bits), Reverse(at)));
            return keys.max().map_or((K::MIN, 0), |(key, at)| (key, at.0));
        }
        // Positions count up from the lowest key, so that signed comparisons order them.
        let lowest = Vector::<K, S>::from_fn(simd, |lane| K::MIN + K::wrapping(lane as i64));
        let (mut found, mut positions) = ([Vector::<K, S>::splat(simd, K::MIN), lowest], lowest);
        let (most, last) = (&chunk[..chunk.len() - 1], chunk.len() - Self::LANES);
        for elements in most.chunks_exact(Self::LANES) {
            found = self.visit(found, elements, positions);
            positions += K::wrapping(Self::LANES as i64);
        }
        let [best, places] = self.visit(found, &chunk[last..], lowest + K::wrapping(last as i64));

        let key = best.reduce_max();
        let others = Vector::<K, S>::splat(simd, K::MAX);
        let place = best.simd_eq(key).select(places, others).reduce_min();
        (key, (place.into() - K::MIN.into()) as usize)
    }

    /// Each lane's best key and its position, after one more vector.
    #[inline(always)]
    fn visit(
        self,
        [best, places]: [Vector<K, S>; 2],
        elements: &[K],
        positions: Vector<K, S>,
    ) -> [Vector<K, S>; 2] {
        self.rows.read_ahead(elements.as_ptr());
        let keys = self.order.keys_with_nan_best(Vector::<K, S>::from_slice(self.simd, elements));
        [best.max(keys), keys.simd_gt(best).select(positions, places)]
    }
}
