//! The two passes that a shortlist makes over elements, with vectors along a slice.

use fearless_simd::prelude::*;

use crate::cpu::{LINE, blocks};
use crate::primitives::order::cpu::{Key, Order, Rows, Vector, load};

/// The elements that are tested together, with a bit for each.
pub(super) const BATCH: usize = u64::BITS as usize;

#[derive(Clone, Copy)]
pub(super) struct Filter<'a, K, S> {
    pub(super) simd: S,
    pub(super) order: Order<K>,
    pub(super) rows: Rows<'a, K>,
}

impl<K: Key, S: Simd> Filter<'_, K, S> {
    pub(super) const LANES: usize = Vector::<K, S>::LEN;

    /// Finds the best key of each group, where the elements go to the groups in turn. The `maxima`
    /// must be whole vectors. Elements after the last full round are left out.
    #[inline(always)]
    pub(super) fn group_maxima(self, elements: &[K], maxima: &mut [K]) {
        // With several rounds at once, the maxima are loaded and stored less often.
        const ROUNDS: usize = 16;
        let round = maxima.len();
        maxima.fill(K::MIN);
        for rounds in blocks(0..elements.len() / round, ROUNDS) {
            for (index, maxima) in maxima.chunks_exact_mut(Self::LANES).enumerate() {
                let mut best = self.vector(maxima);
                for number in rounds.clone() {
                    // SAFETY: the round is within the elements, and the vector within the round.
                    unsafe {
                        let start = elements.as_ptr().add(number * round + index * Self::LANES);
                        self.rows.read_ahead(start);
                        best = best.max(self.order.rough(load(self.simd, start)));
                    }
                }
                self.order.settle(best).store_slice(maxima);
            }
        }
    }

    /// A bit for each of the first [`BATCH`] elements from `at` whose key is at least `least`.
    #[inline(always)]
    pub(super) fn passing(self, row: &[K], at: usize, least: K) -> u64 {
        if let Some(batch) = row[at..].first_chunk() {
            self.passing_in_batch(batch, least)
        } else if let Some(batch) = row.last_chunk() {
            self.passing_in_batch(batch, least) >> (at + BATCH - row.len())
        } else {
            let passes = row[at..].iter().rev().map(|&bits| self.order.key(bits) >= least);
            passes.fold(0, |mask, passes| mask << 1 | u64::from(passes))
        }
    }

    #[inline(always)]
    fn passing_in_batch(self, batch: &[K; BATCH], least: K) -> u64 {
        for line in batch.chunks_exact(LINE / size_of::<K>()) {
            self.rows.read_ahead(line.as_ptr());
        }
        let mut best = Vector::<K, S>::splat(self.simd, K::MIN);
        for elements in batch.chunks_exact(Self::LANES) {
            best = best.max(self.order.rough(self.vector(elements)));
        }
        if self.order.settle(best).simd_lt(least).all_true() {
            return 0;
        }
        let mut failing = 0;
        for (index, elements) in batch.chunks_exact(Self::LANES).enumerate() {
            let fails = self.order.keys(self.vector(elements)).simd_lt(least);
            failing |= fails.to_bitmask() << (index * Self::LANES);
        }
        !failing
    }

    #[inline(always)]
    fn vector(self, elements: &[K]) -> Vector<K, S> {
        Vector::<K, S>::from_slice(self.simd, elements)
    }
}
