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
/// More are cleared faster in bulk.
const MOST_RESULTS: usize = 1024;
/// Wider rows are added faster as vectors.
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

    pub(super) fn count(&self) -> usize {
        self.slices.len
    }

    /// # Safety
    ///
    /// The gradient must be readable, and these slices of the output writable by this thread alone.
    pub(super) unsafe fn sum(&self, slices: Range<usize>) {
        // SAFETY: the caller vouches for the slices, which hold this type.
        unsafe {
            match self.sums.dtype {
                DType::F32 => self.sum_as::<f32>(slices),
                _ => self.sum_as::<f64>(slices),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::sum`], and both arrays must hold `T`.
    unsafe fn sum_as<T: Wide>(&self, slices: Range<usize>) {
        let rest = slices.end - slices.len() % TOGETHER;
        // SAFETY: each group is among the caller's slices.
        unsafe {
            (slices.start..rest)
                .step_by(TOGETHER)
                .for_each(|first| self.sum_group::<T, TOGETHER>(first));
            (rest..slices.end).for_each(|slice| self.sum_group::<T, 1>(slice));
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
        // Each term and result asks for its share of a later group, which is right if that is dense.
        let share = (N * size_of::<T>()).min(LINE);
        let ahead = |step: isize| (N * step.unsigned_abs()).max(AHEAD_BYTES);
        let (mut later_grad, mut later_out) =
            (grad.wrapping_add(ahead(grad_step)), out.wrapping_add(ahead(out_step)));
        let mut sum_run = |run: &[isize]| {
            let mut sums = [T::default(); N];
            for &offset in run {
                prefetch_line(later_grad);
                later_grad = later_grad.wrapping_add(share);
                for (slice, sum) in (0..).zip(&mut sums) {
                    // SAFETY: the list has the offsets of terms, and the caller vouches for the slice.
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
