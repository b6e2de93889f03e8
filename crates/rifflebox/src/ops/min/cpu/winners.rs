//! The best element so far of each slice of a tile, and its way into the results.

use std::cmp::Reverse;

use super::job::Job;
use crate::Result;
use crate::cpu::{Runs, Writer};
use crate::primitives::copy::cpu::gather_runs;
use crate::primitives::order::cpu::{Aligned, INDICES, Key, MOST_LANES, Tile, VALUES};

/// Each list has room for a tile, and for a whole vector.
pub(super) struct Winners<K> {
    pub(super) keys: Aligned<K>,
    /// A key does not tell the sign of a zero.
    pub(super) bits: Aligned<K>,
    pub(super) indices: Aligned<i64>,
}

/// A key, an index and the element's bits. The greater of two is the better.
pub(super) type Winner<K> = (K, Reverse<i64>, K);

impl<K: Key> Winners<K> {
    pub(super) fn new(width: usize) -> Result<Self> {
        let keys = || Aligned::new(width.max(MOST_LANES));
        Ok(Self { keys: keys()?, bits: keys()?, indices: Aligned::new(width.max(MOST_LANES))? })
    }

    #[inline(always)]
    pub(super) fn get(&self, slice: usize) -> Winner<K> {
        (self.keys[slice], Reverse(self.indices[slice]), self.bits[slice])
    }

    #[inline(always)]
    pub(super) fn set(&mut self, slice: usize, winner: Winner<K>) {
        (self.keys[slice], Reverse(self.indices[slice]), self.bits[slice]) = winner;
    }

    /// Takes in the winners of another part of the same slices.
    pub(super) fn merge(&mut self, other: &Self) {
        for slice in 0..self.keys.len() {
            self.set(slice, self.get(slice).max(other.get(slice)));
        }
    }
}

/// One task's way to the results, which are complete once this is dropped.
pub(super) struct Results<'a, K> {
    job: &'a Job<'a, K>,
    writer: Writer,
}

impl<'a, K: Key> Results<'a, K> {
    pub(super) fn new(job: &'a Job<'a, K>) -> Self {
        Self { job, writer: Writer::new(job.level, job.stores, INDICES + 1) }
    }

    /// # Safety
    ///
    /// The results of the tile's slices must be writable, by this thread alone.
    pub(super) unsafe fn store(&mut self, tile: &Tile, winners: &Winners<K>) {
        let slices = self.job.slices;
        // SAFETY: the caller vouches for the results.
        unsafe {
            if !slices.values.is_null() {
                self.store_in(VALUES, slices.values, tile, &winners.bits[..tile.width]);
            }
            self.store_in(INDICES, slices.indices, tile, &winners.indices[..tile.width]);
        }
    }

    /// # Safety
    ///
    /// As for [`Self::store`], with the number and the start of an array of `T`.
    unsafe fn store_in<T>(&mut self, array: usize, start: *mut u8, tile: &Tile, items: &[T]) {
        let (source, target) = (items.as_ptr().cast(), start.wrapping_offset(tile.offsets[array]));
        let &Job { level, ref tiling, .. } = self.job;
        let (group, target_step) = (tiling.group, tiling.across.steps[array]);
        let len = group * size_of::<T>();
        // SAFETY: both ways write one item for each slice of the tile.
        unsafe {
            if target_step == len as isize {
                self.writer.write(array, Runs::one(source, target, size_of_val(items)));
            } else {
                let (source_step, count) = (len as isize, items.len() / group);
                gather_runs(level, Runs { source, source_step, target, target_step, count, len });
            }
        }
    }
}
