//! Many small slices of `f32` or `f64`, summed where they lie.
//!
//! Every slice adds the same places, so the offsets of each result's terms are listed once. A few
//! slices then follow the list together, with their sums in registers.

use std::array;
use std::ops::Range;

use super::super::{RUN, Sums};
use crate::cpu::{LINE, Wide, prefetch_line, vec_with_capacity};
use crate::primitives::indices::cpu::RowReader;
use crate::tensor::{Axis, for_each_offset, volume};
use crate::{DType, Result};

/// This many sums hide the latency of an addition, and their addresses fit in registers.
const TOGETHER: usize = 8;
/// A slice has no more, so that a result's runs make at most one run.
const MOST_TERMS: usize = RUN * RUN;
/// More are cleared faster in bulk: 4,000 by 1.7 times on Ice Lake.
const MOST_RESULTS: usize = 1024;
/// On Ice Lake, rows of 16 can be faster as vectors.
const WIDEST: usize = 12;
/// With fewer slices, making the list takes much of the time.
const LEAST_SLICES: usize = 256;
/// Prefetches run ahead by at least this much.
const AHEAD_BYTES: usize = 4 << 10;

/// One result of a slice.
struct Target {
    /// From the start of the slice, in bytes.
    offset: isize,
    terms: Range<usize>,
}

pub(super) struct SmallSlices<'a> {
    sums: &'a Sums<'a>,
    slices: Axis<2>,
    /// From the start of a slice, in bytes, by result and then by position.
    terms: Vec<isize>,
    targets: Vec<Target>,
    pub(super) has_bad: bool,
}

// SAFETY: it only names addresses, and following them is `unsafe`.
unsafe impl Sync for SmallSlices<'_> {}

impl<'a> SmallSlices<'a> {
    pub(super) fn suit(sums: &Sums<'_>) -> bool {
        let Some((slices, in_row)) = sums.columns.split_first() else { return false };
        let (width, positions) = (volume(in_row), sums.indices.view.len());
        let is_inside =
            |axis: &Axis<2>| axis.steps[0].unsigned_abs() <= slices.steps[0].unsigned_abs();
        matches!(sums.dtype, DType::F32 | DType::F64)
            && slices.len >= LEAST_SLICES
            && slices.steps[1].unsigned_abs() > sums.row_step.unsigned_abs()
            // Otherwise they are the columns of a single row.
            && slices.steps[0].unsigned_abs() != sums.dtype.size()
            && sums.positions.iter().chain(in_row).all(is_inside)
            && width <= WIDEST
            && positions <= MOST_TERMS / width
            && sums.indices.size <= MOST_RESULTS / width
    }

    /// They must [suit](Self::suit).
    pub(super) fn new(sums: &'a Sums<'a>, reader: &RowReader<'_>) -> Result<Self> {
        let (positions, rows, in_row) = (reader.view.len(), reader.size, &sums.columns[1..]);
        let mut by_row = vec_with_capacity(positions)?;
        for_each_offset(&sums.positions, 0..positions, |[offset, _]| by_row.push((0, offset)));
        let has_bad = reader.for_each_batch(0..positions, |first, rows| {
            by_row[first..].iter_mut().zip(rows).for_each(|(term, &row)| term.0 = row);
        });
        by_row.sort_by_key(|&(row, _)| row);
        let width = volume(in_row);
        let (mut terms, mut targets) =
            (vec_with_capacity(positions * width)?, vec_with_capacity(rows * width)?);
        let mut later = by_row.as_slice();
        for row in 0..rows {
            let own;
            (own, later) = later.split_at(later.iter().take_while(|term| term.0 == row).count());
            for_each_offset(in_row, 0..width, |[in_grad, in_out]| {
                let (offset, first) = (row as isize * sums.row_step + in_out, terms.len());
                terms.extend(own.iter().map(|&(_, offset)| offset + in_grad));
                targets.push(Target { offset, terms: first..terms.len() });
            });
        }
        Ok(Self { sums, slices: sums.columns[0], terms, targets, has_bad })
    }

    pub(super) fn groups(&self) -> usize {
        self.slices.len.div_ceil(TOGETHER)
    }

    /// # Safety
    ///
    /// The gradient must be readable, and these groups of the output writable by this thread alone.
    pub(super) unsafe fn sum(&self, groups: Range<usize>) {
        // SAFETY: the caller vouches for the groups, which hold this type.
        unsafe {
            match self.sums.dtype {
                DType::F32 => self.sum_as::<f32>(groups),
                _ => self.sum_as::<f64>(groups),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::sum`], and both arrays must hold `T`.
    unsafe fn sum_as<T: Wide>(&self, groups: Range<usize>) {
        for first in groups.map(|group| group * TOGETHER) {
            // SAFETY: these are the group's slices, of which the last group may have fewer.
            unsafe {
                if first + TOGETHER <= self.slices.len {
                    self.sum_group::<T, TOGETHER>(first);
                } else {
                    (first..self.slices.len).for_each(|slice| self.sum_group::<T, 1>(slice));
                }
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::sum_as`] of `N` slices from the `first`.
    #[inline(always)]
    unsafe fn sum_group<T: Wide, const N: usize>(&self, first: usize) {
        let [grad_step, out_step] = self.slices.steps;
        let grad = self.sums.grad.wrapping_offset(first as isize * grad_step);
        let out = self.sums.out.wrapping_offset(first as isize * out_step);
        // Each term and result prefetches its share of a later group, as if that were dense.
        let share = (N * size_of::<T>()).min(LINE);
        let ahead = |step: isize| match (N * step.unsigned_abs()).max(AHEAD_BYTES) as isize {
            bytes if step < 0 => (N - 1) as isize * step - bytes,
            bytes => bytes,
        };
        let (mut later_grad, mut later_out) =
            (grad.wrapping_offset(ahead(grad_step)), out.wrapping_offset(ahead(out_step)));
        let mut sum_run = |run: &[isize]| {
            let mut sums = [T::default(); N];
            for &offset in run {
                prefetch_line(later_grad);
                later_grad = later_grad.wrapping_add(share);
                for (slice, sum) in (0..).zip(&mut sums) {
                    // SAFETY: this is a term's offset, and the caller vouches for the slice.
                    *sum += unsafe { grad.offset(slice * grad_step + offset).cast::<T>().read() };
                }
            }
            sums
        };
        for Target { offset, terms } in &self.targets {
            let terms = &self.terms[terms.clone()];
            let (first_run, later_runs) = terms.split_at(terms.len().min(RUN));
            let mut sums = sum_run(first_run);
            for run in later_runs.chunks(RUN).map(&mut sum_run) {
                sums = array::from_fn(|slice| sums[slice] + run[slice]);
            }
            prefetch_line(later_out);
            later_out = later_out.wrapping_add(share);
            for (slice, sum) in (0..).zip(sums) {
                // SAFETY: as for the terms.
                unsafe { out.offset(slice * out_step + offset).cast::<T>().write(sum) };
            }
        }
    }
}
