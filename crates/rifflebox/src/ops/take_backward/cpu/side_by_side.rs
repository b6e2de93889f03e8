//! Many slices whose rows are too narrow to add as vectors, or too few to repay starting a panel.
//!
//! A tile of slices is copied into a buffer in which their terms lie side by side. That is summed
//! as one wide panel, and the sums are copied to their slices.

use std::ops::Range;

use super::super::Sums;
use super::runs::{Fold, Term};
use super::slots::{Panel, Slots};
use crate::Result;
use crate::cpu::{self, Float, HostBuffer, Stores, prefetch_bytes};
use crate::primitives::copy::cpu::{Mode, Share, copy_share};
use crate::primitives::copy::{CopyPlan, make_dense};
use crate::primitives::lockstep::Grid;
use crate::tensor::{Axes, Axis, volume};

pub(super) struct SideBySide<'a> {
    sums: &'a Sums<'a>,
    /// Over the columns.
    grid: Grid<2>,
    mode: Mode,
}

// SAFETY: it only names addresses, and following them is `unsafe`.
unsafe impl Sync for SideBySide<'_> {}

impl<'a> SideBySide<'a> {
    /// With tiles of about this many `columns`.
    pub(super) fn new(sums: &'a Sums<'a>, columns: usize) -> Self {
        let mut grid = Grid::new(sums.columns.clone());
        grid.grow((0..grid.axes.len()).rev(), columns);
        Self { sums, grid, mode: Mode { level: cpu::level(), stores: Stores::Cached } }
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
            let panel = Panel {
                grad: buffer.data(),
                out: std::ptr::null_mut(),
                width,
                column_steps: [size as isize; 2],
                row_steps: [(width * size) as isize; 2],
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
                slots.clear(&panel);
                slots.add(&panel, terms);
                let results = slots.settle(&panel, folds, rows.len);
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
    let mut axes: Axes<2> = outer.iter().chain(inner).copied().collect();
    make_dense(&mut axes, 1 - side, size);
    axes
}
