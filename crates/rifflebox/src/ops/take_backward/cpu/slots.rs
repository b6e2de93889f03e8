//! The sums of one bucket's runs over one panel of columns.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::super::sum_size;
use super::row::{add_row, narrow_in_place};
use super::runs::{Fold, Term};
use crate::cpu::tuning::{L2_BYTES, SUMMED_LINES_AHEAD, rows_ahead};
use crate::cpu::{Float, HostBuffer, LANES, prefetch_bytes, with_float};
use crate::primitives::copy::CopyPlan;
use crate::primitives::copy::cpu::{Mode, Share, copy_share};
use crate::tensor::Axis;
use crate::{DType, Result};

/// Where the terms of a panel of columns are. Steps and offsets are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Panel<'a> {
    pub(super) grad: *const u8,
    pub(super) out: *mut u8,
    pub(super) dtype: DType,
    pub(super) width: usize,
    /// From one column to the next, in `grad` and in `out`.
    pub(super) column_steps: [isize; 2],
    /// From one position to the next in `grad`, and from one row to the next in `out`.
    pub(super) row_steps: [isize; 2],
    /// The offset in `grad` of each position, if they are not evenly spaced.
    pub(super) offsets: Option<&'a [isize]>,
    pub(super) mode: Mode,
}

// SAFETY: a panel only names addresses, and following them is `unsafe`.
unsafe impl Sync for Panel<'_> {}

impl Panel<'_> {
    #[inline(always)]
    fn term(&self, position: u32) -> *const u8 {
        self.grad.wrapping_offset(match self.offsets {
            Some(offsets) => offsets[position as usize],
            None => position as isize * self.row_steps[0],
        })
    }

    /// Calls `visit` with the slot and the address of each term, which has `bytes`, and with those
    /// of a later one to prefetch.
    #[inline(always)]
    fn for_each_term(
        &self,
        terms: &[Term],
        bytes: usize,
        mut visit: impl FnMut([u32; 2], [*const u8; 2]),
    ) {
        // A copy stays in registers.
        let panel = *self;
        let in_grad = |term: &Term| panel.term(term.position);
        let ahead = rows_ahead(SUMMED_LINES_AHEAD, bytes);
        terms.iter().take(ahead).for_each(|term| prefetch_bytes(in_grad(term), bytes));
        for (place, term) in terms.iter().enumerate() {
            let next = terms.get(place + ahead).unwrap_or(term);
            visit([term.slot, next.slot], [in_grad(term), in_grad(next)]);
        }
    }
}

/// Whether the terms seem to follow each other in the gradient, and often to change slots. Then
/// prefetches gain nothing, and a test for the same slot is mispredicted. On Zen 3, a plain loop is
/// up to 2.6 times as fast.
fn is_scatter(terms: &[Term]) -> bool {
    const SAMPLE: usize = 32;
    let moves_on =
        |pair: &&[Term]| pair[0].position + 1 == pair[1].position && pair[0].slot != pair[1].slot;
    terms.windows(2).take(SAMPLE).filter(moves_on).count() > SAMPLE / 2
}

pub(super) struct Slots {
    sums: HostBuffer,
    count: usize,
}

impl Slots {
    /// For panels of `dtype` and up to `width` columns.
    pub(super) fn new(count: usize, width: usize, dtype: DType) -> Result<Self> {
        Ok(Self { sums: HostBuffer::new(count * width * sum_size(dtype))?, count })
    }

    fn first<T: Float>(&self) -> *mut T::Sum {
        self.sums.data().cast()
    }

    /// # Safety
    ///
    /// The slots must have been made for such a panel.
    pub(super) unsafe fn clear(&mut self, panel: &Panel<'_>) {
        // SAFETY: the buffer has that many sums.
        unsafe { self.sums.data().write_bytes(0, self.count * panel.width * sum_size(panel.dtype)) }
    }

    /// # Safety
    ///
    /// The slots must have been cleared for this panel, whose terms must be readable. The terms'
    /// slots must exist, and no other thread may be adding to them.
    pub(super) unsafe fn add(&self, panel: &Panel<'_>, terms: &[Term]) {
        let (level, step) = (panel.mode.level, panel.column_steps[0]);
        // SAFETY: the caller's promises are passed on.
        with_float!(panel.dtype, T => unsafe {
            const DENSE: isize = size_of::<T>() as isize;
            match (panel.width, step) {
                (1, _) if panel.offsets.is_none() && is_scatter(terms) => {
                    dispatch!(level, simd => self.scatter::<T>(simd.level(), panel, terms))
                }
                (1, _) => self.add_single::<T>(panel, terms),
                (_, DENSE) => {
                    dispatch!(level, simd => self.add_wide::<T>(simd.level(), panel, terms, DENSE))
                }
                _ => self.add_wide::<T>(Level::baseline(), panel, terms, step),
            }
        })
    }

    /// # Safety
    ///
    /// As for [`Self::add`], and the panel has one column of evenly spaced terms.
    #[inline(always)]
    unsafe fn scatter<T: Float>(&self, level: Level, panel: &Panel<'_>, terms: &[Term]) {
        let (slots, grad, step) = (self.first::<T>(), panel.grad.cast::<T>(), panel.row_steps[0]);
        let (groups, rest) = terms.as_chunks::<LANES>();
        // SAFETY: the caller vouches for the terms and their slots.
        unsafe {
            let read = |term: &Term| grad.byte_offset(term.position as isize * step).read();
            for group in groups {
                let mut values = [T::default(); LANES];
                (0..LANES).for_each(|lane| values[lane] = read(&group[lane]));
                let values = T::widen_lanes(level, values);
                (0..LANES).for_each(|lane| *slots.add(group[lane].slot as usize) += values[lane]);
            }
            rest.iter().for_each(|term| *slots.add(term.slot as usize) += read(term).widen());
        }
    }

    /// Keeps a sum in registers for as long as its terms follow each other, as a hot row's do.
    ///
    /// # Safety
    ///
    /// As for [`Self::add`], and the panel has one column.
    #[inline(always)]
    unsafe fn add_single<T: Float>(&self, panel: &Panel<'_>, terms: &[Term]) {
        let Some(&Term { slot: mut open, .. }) = terms.first() else { return };
        let (slots, is_cached) = (self.first::<T>(), self.count * size_of::<T::Sum>() <= L2_BYTES);
        let (level, size) = (Level::baseline(), size_of::<T>());
        // SAFETY: the caller vouches for the terms and their slots.
        unsafe {
            let mut sum = slots.add(open as usize).read();
            panel.for_each_term(
                terms,
                size,
                #[inline(always)]
                |[slot, next_slot], [term, next]| {
                    if !is_cached {
                        prefetch_bytes(slots.add(next_slot as usize).cast(), 1);
                    }
                    if slot != open {
                        slots.add(open as usize).write(sum);
                        (open, sum) = (slot, slots.add(slot as usize).read());
                    }
                    add_row::<T>(level, &mut sum, term.cast(), 1, size as isize, next);
                },
            );
            slots.add(open as usize).write(sum);
        }
    }

    /// # Safety
    ///
    /// As for [`Self::add`], and the panel has this step from column to column.
    #[inline(always)]
    unsafe fn add_wide<T: Float>(
        &self,
        level: Level,
        panel: &Panel<'_>,
        terms: &[Term],
        step: isize,
    ) {
        let (slots, width) = (self.first::<T>(), panel.width);
        panel.for_each_term(
            terms,
            width * size_of::<T>(),
            #[inline(always)]
            |[slot, _], [term, next]| {
                // SAFETY: the caller vouches for the term and its slot.
                unsafe {
                    let sums = slots.add(slot as usize * width);
                    add_row::<T>(level, sums, term.cast(), width, step, next);
                }
            },
        );
    }

    /// Makes the folds, and rounds the first `rows` slots into a dense matrix, which it returns.
    ///
    /// # Safety
    ///
    /// The slots must have been cleared for this panel, and have all those named.
    pub(super) unsafe fn settle(
        &mut self,
        panel: &Panel<'_>,
        folds: &[Fold],
        rows: usize,
    ) -> *const u8 {
        let (level, width) = (panel.mode.level, panel.width);
        // SAFETY: the caller vouches for the slots. Narrowing in place overwrites only sums that it
        // has read.
        with_float!(panel.dtype, T => unsafe {
            let (sums, step) = (self.first::<T>(), size_of::<<T as Float>::Sum>());
            for fold in folds {
                let [into, from] =
                    [fold.into, fold.from].map(|slot| sums.add(slot as usize * width));
                add_row(Level::baseline(), into, from, width, step as isize, from.cast());
            }
            if size_of::<T>() < step {
                dispatch!(level, simd => narrow_in_place::<T>(simd.level(), sums, rows * width));
            }
        });
        self.sums.data()
    }

    /// [Settles](Self::settle) the slots, and writes them to the panel's `rows` of the output.
    ///
    /// # Safety
    ///
    /// As for `settle`, and the rows must be writable.
    pub(super) unsafe fn finish(&mut self, panel: &Panel<'_>, folds: &[Fold], rows: Range<usize>) {
        let Panel { out, dtype, width, column_steps, row_steps, mode, .. } = *panel;
        let (out, size) = (out.wrapping_offset(rows.start as isize * row_steps[1]), dtype.size());
        let axes = [
            Axis { len: rows.len(), steps: [(width * size) as isize, row_steps[1]] },
            Axis { len: width, steps: [size as isize, column_steps[1]] },
        ];
        // SAFETY: the caller vouches for the slots and the rows.
        unsafe {
            let plan = CopyPlan::new(self.settle(panel, folds, rows.len()), out, size, axes);
            plan.iter().for_each(|plan| copy_share(plan, Share::WHOLE, mode));
        }
    }
}
