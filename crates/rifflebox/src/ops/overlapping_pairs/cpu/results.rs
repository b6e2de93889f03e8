//! The three vectors of results, which tasks write disjoint parts of.

use std::array::from_fn;

use crate::cpu::{Workers, check_interrupt, prefetch_line};
use crate::tensor::Output;
use crate::{DType, Result};

/// So many rows fill a cache line, and the smallest page.
const PAIRS_PER_LINE: usize = 8;
const PAIRS_PER_PAGE: usize = 512;

const PAGE_FAULT_NANOS: usize = 2000;

pub(super) struct Results {
    data: [*mut u8; 3],
    steps: [isize; 3],
    overlap_type: DType,
}

// SAFETY: the only access is `write`, whose callers keep to their own elements.
unsafe impl Sync for Results {}

impl Results {
    pub(super) fn new(out: &mut [Output<'_>; 3]) -> Self {
        let steps = out.each_ref().map(|out| out.layout().step(0));
        Self { data: out.each_mut().map(|out| out.data()), steps, overlap_type: out[2].dtype() }
    }

    /// Writes to each page of the first `count` pairs, with a stretch for each thread. Otherwise
    /// threads would clear the same huge pages at once.
    ///
    /// # Safety
    ///
    /// There must be room for `count` pairs, which no other thread may write.
    pub(super) unsafe fn fault_in(&self, count: usize, workers: Workers<'_>) -> Result<()> {
        workers.try_for_each_piece(count.div_ceil(PAIRS_PER_PAGE), |mut pages| {
            pages.try_for_each(|page| {
                // SAFETY: the place is below `count`, and only this task has its page.
                unsafe { self.write(page * PAIRS_PER_PAGE, 0, &[0], &[0.0]) };
                check_interrupt(PAGE_FAULT_NANOS)
            })
        })
    }

    #[inline(always)]
    fn at<T>(&self, vector: usize, place: usize) -> *mut T {
        self.data[vector].wrapping_offset((place as isize).wrapping_mul(self.steps[vector])).cast()
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, first: usize, len: usize) {
        for line in 0..len.div_ceil(PAIRS_PER_LINE) + 1 {
            let place = first + (line * PAIRS_PER_LINE).min(len.saturating_sub(1));
            (0..3).for_each(|vector| prefetch_line(self.at(vector, place)));
        }
    }

    /// Writes pairs of `row`, from the place `first` on.
    ///
    /// # Safety
    ///
    /// The places must be in the results, and no other thread may write them.
    #[inline(always)]
    pub(super) unsafe fn write<R: Copy + Into<f64>>(
        &self,
        first: usize,
        row: u32,
        others: &[u32],
        overlaps: &[R],
    ) {
        let len = others.len();
        let is_dense = self.steps == [8, 8, self.overlap_type.size() as isize];
        // SAFETY: the caller vouches for the places, and only dense results get several at once.
        unsafe {
            if !is_dense || len < PAIRS_PER_LINE {
                for at in 0..len {
                    self.write_side_by_side::<R, 1>(
                        first + at,
                        row,
                        &others[at..],
                        &overlaps[at..],
                    );
                }
                return;
            }
            // The last step overlaps the one before, as a loop for the rest would be mispredicted.
            for step in 0..len.div_ceil(PAIRS_PER_LINE) {
                let at = (step * PAIRS_PER_LINE).min(len - PAIRS_PER_LINE);
                let (others, overlaps) = (&others[at..], &overlaps[at..]);
                self.write_side_by_side::<R, PAIRS_PER_LINE>(first + at, row, others, overlaps);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::write`] of `N` pairs, whose elements must have no gaps between them.
    #[inline(always)]
    unsafe fn write_side_by_side<R: Copy + Into<f64>, const N: usize>(
        &self,
        place: usize,
        row: u32,
        others: &[u32],
        overlaps: &[R],
    ) {
        let (others, overlaps) = (&others[..N], &overlaps[..N]);
        let others: [i64; N] = from_fn(|at| others[at].into());
        let overlaps: [f64; N] = from_fn(|at| overlaps[at].into());
        // SAFETY: the caller vouches for the elements, whose types the checks have matched.
        unsafe {
            self.at::<[i64; N]>(0, place).write([row.into(); N]);
            self.at::<[i64; N]>(1, place).write(others);
            match self.overlap_type {
                DType::F32 => {
                    self.at::<[f32; N]>(2, place).write(from_fn(|at| overlaps[at] as f32))
                }
                _ => self.at::<[f64; N]>(2, place).write(overlaps),
            }
        }
    }
}
