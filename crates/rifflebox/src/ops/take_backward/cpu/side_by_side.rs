//! Many slices whose rows are too narrow to add as vectors, or too few to repay starting a strip.
//!
//! A tile of slices is copied into a buffer in which their terms lie side by side. That is summed
//! as one wide strip, and the sums are copied to their slices.

use std::ops::Range;

use super::super::{RUN, Sums};
use super::plan::BUCKET_BYTES;
use super::runs::{Fold, Term};
use super::slots::{Slots, Strip};
use crate::Result;
use crate::cpu::{Float, HostBuffer, Stores, prefetch_bytes};
use crate::primitives::copy::CopyPlan;
use crate::primitives::copy::cpu::{Mode, Share, copy_share};
use crate::primitives::lockstep::Grid;
use crate::tensor::{Axes, Axis, volume};

/// The terms and sums of a tile repay planning its copies, and stay in the second-level cache.
const TILE_BYTES: usize = 96 << 10;
/// The columns that are added at once.
const BLOCK: usize = 16;
const MOST_COLUMNS: usize = 2048;
/// Rows of this many columns are added well where they are, unless a slice has few elements.
const WIDE: usize = 8;
const SMALL_SLICE: usize = 2048;

pub(super) struct SideBySide<'a> {
    sums: &'a Sums<'a>,
    /// Over the columns.
    grid: Grid<2>,
    mode: Mode,
}

// SAFETY: it only names addresses, and following them is `unsafe`.
unsafe impl Sync for SideBySide<'_> {}

impl<'a> SideBySide<'a> {
    /// If it suits. Its terms must come from a single bucket.
    pub(super) fn new(sums: &'a Sums<'a>) -> Option<Self> {
        let (positions, rows, size) =
            (sums.indices.view.len(), sums.indices.size, sums.dtype.size());
        let is_in_row =
            |axis: &&Axis<2>| axis.steps[1].unsigned_abs() < sums.row_step.unsigned_abs();
        let width: usize = sums.columns.iter().filter(is_in_row).map(|axis| axis.len).product();
        let column_bytes = positions * size + (rows + 1 + positions / RUN) * size.max(4);
        let columns = (TILE_BYTES / column_bytes).clamp(1, MOST_COLUMNS).next_multiple_of(BLOCK);
        let suits = positions > 0
            && (width < WIDE || width * (positions + rows) < SMALL_SLICE)
            && 2 * width <= columns
            && columns <= volume(&sums.columns)
            && columns * column_bytes <= BUCKET_BYTES;
        suits.then(|| {
            let mut grid = Grid::new(sums.columns.clone());
            grid.grow((0..grid.axes.len()).rev(), columns);
            Self { sums, grid, mode: Mode { stores: Stores::Cached, ..Mode::for_output(0) } }
        })
    }

    pub(super) fn tiles(&self) -> usize {
        self.grid.count()
    }

    /// # Safety
    ///
    /// The gradient must hold `T`, and these tiles of the output be writable by this thread alone.
    /// The terms and folds must be those of all rows, with fewer than `slots`.
    pub(super) unsafe fn sum<T: Float>(
        &self,
        tiles: Range<usize>,
        (terms, folds, slots): (&[Term], &[Fold], usize),
    ) -> Result<()> {
        let (Self { sums, grid, mode }, size) = (self, size_of::<T>());
        let buffer = HostBuffer::new(terms.len() * grid.tile_volume() * size)?;
        let mut slots = Slots::<T>::new(slots, grid.tile_volume())?;
        let rows = Axis { len: sums.indices.size, steps: [0, sums.row_step] };
        for tile in tiles.map(|index| grid.tile(index)) {
            let width = volume(&tile.axes);
            let strip = Strip {
                grad: buffer.data(),
                out: std::ptr::null_mut(),
                width,
                column_steps: [size as isize; 2],
                row_steps: [(width * size) as isize; 2],
                to_next: 0,
                offsets: None,
                level: mode.level,
                stores: mode.stores,
            };
            let grad = sums.grad.wrapping_offset(tile.offsets[0]);
            let out = sums.out.wrapping_offset(tile.offsets[1]);
            let of_terms = packed(&sums.positions, &tile.axes, 0, size);
            // SAFETY: the caller vouches for the tile, which both buffers have room for.
            unsafe {
                self.copy(grad, buffer.data(), of_terms, 0);
                slots.clear(&strip);
                slots.add(&strip, terms);
                let results = slots.settle(&strip, folds, rows.len);
                self.copy(results.cast(), out, packed(&[rows], &tile.axes, 1, size), 1);
            }
        }
        Ok(())
    }

    /// Copies between a buffer and the array on `side`, which is prefetched if it has no gaps.
    ///
    /// # Safety
    ///
    /// As for [`CopyPlan::execute`].
    unsafe fn copy(&self, source: *const u8, target: *mut u8, axes: Axes<2>, side: usize) {
        let size = self.sums.dtype.size();
        let spans = axes.iter().map(|axis| (axis.len as isize - 1) * axis.steps[side]);
        if spans.sum::<isize>() == ((volume(&axes) - 1) * size) as isize {
            prefetch_bytes([source, target][side], volume(&axes) * size);
        }
        if let Some(plan) = CopyPlan::new(source, target, size, axes) {
            // SAFETY: the caller vouches for the plan.
            unsafe { copy_share(&plan, Share::WHOLE, self.mode) };
        }
    }
}

/// These axes with their steps on `side`, and on the other those of a dense buffer.
fn packed(outer: &[Axis<2>], inner: &[Axis<2>], side: usize, size: usize) -> Axes<2> {
    let (mut axes, mut step): (Axes<2>, _) = (outer.iter().chain(inner).copied().collect(), size);
    for axis in axes.iter_mut().rev() {
        axis.steps[1 - side] = step as isize;
        step *= axis.len;
    }
    axes
}
