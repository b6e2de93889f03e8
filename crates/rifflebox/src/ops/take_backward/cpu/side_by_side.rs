//! Many slices whose rows are too narrow to add as vectors, or too few to repay starting a panel.
//!
//! A tile of slices is copied into a buffer in which their terms lie side by side. That is summed
//! as one wide panel, and the sums are copied to their slices.

use super::super::Sums;
use super::runs::{all_terms, most_slots};
use super::slots::{Panel, Slots};
use crate::Result;
use crate::cpu::{self, HostBuffer, Stores, Workers, prefetch_bytes};
use crate::primitives::copy::cpu::{Mode, Share, copy_share};
use crate::primitives::copy::{CopyPlan, SOURCE, TARGET, make_dense};
use crate::primitives::indices::cpu::Bucket;
use crate::primitives::lockstep::Grid;
use crate::tensor::{Axes, Axis, volume};

/// Writes every row, in tiles of about this many `columns`.
///
/// # Safety
///
/// As for [`super::sum`], and the bucket must have all rows and positions.
pub(super) unsafe fn sum(
    sums: &Sums<'_>,
    columns: usize,
    bucket: &Bucket<'_>,
    workers: Workers<'_>,
) -> Result<()> {
    let mut grid = Grid::new(sums.columns.clone());
    grid.grow((0..grid.axes.len()).rev(), columns);
    let (terms, folds) = all_terms(bucket)?;
    let (size, mode) = (sums.dtype.size(), Mode { level: cpu::level(), stores: Stores::Cached });
    let rows = Axis { len: sums.indices.size, steps: [0, sums.row_step] };
    workers.try_for_each_piece(grid.count(), |tiles| {
        let buffer = HostBuffer::new(terms.len() * grid.tile_volume() * size)?;
        let mut slots = Slots::new(most_slots(bucket), grid.tile_volume(), sums.dtype)?;
        for tile in tiles.map(|index| grid.tile(index)) {
            let width = volume(&tile.axes);
            let panel = Panel {
                grad: buffer.data(),
                out: std::ptr::null_mut(),
                dtype: sums.dtype,
                width,
                column_steps: [size as isize; 2],
                row_steps: [(width * size) as isize; 2],
                offsets: None,
                mode,
            };
            let grad = sums.grad.wrapping_offset(tile.offsets[SOURCE]);
            let out = sums.out.wrapping_offset(tile.offsets[TARGET]);
            // SAFETY: the caller vouches for the tile, which is this task's alone, and which both
            // buffers have room for.
            unsafe {
                copy(grad, buffer.data(), [&sums.positions, &tile.axes], SOURCE, &panel);
                slots.clear(&panel);
                slots.add(&panel, &terms);
                let results = slots.settle(&panel, &folds, rows.len);
                copy(results, out, [&[rows], &tile.axes], TARGET, &panel);
            }
        }
        Ok(())
    })
}

/// Copies between a dense buffer and the array on `side`, whose steps the outer and the inner
/// `axes` have. That array is prefetched if it has no gaps.
///
/// # Safety
///
/// As for [`CopyPlan::execute`].
unsafe fn copy(
    source: *const u8,
    target: *mut u8,
    axes: [&[Axis<2>]; 2],
    side: usize,
    panel: &Panel<'_>,
) {
    let (mut axes, size): (Axes<2>, _) =
        (axes.into_iter().flatten().copied().collect(), panel.dtype.size());
    make_dense(&mut axes, 1 - side, size);
    let spans = axes.iter().map(|axis| (axis.len as isize - 1) * axis.steps[side]);
    if spans.sum::<isize>() == ((volume(&axes) - 1) * size) as isize {
        prefetch_bytes([source, target][side], volume(&axes) * size);
    }
    if let Some(plan) = CopyPlan::new(source, target, size, axes) {
        // SAFETY: the caller vouches for the plan.
        unsafe { copy_share(&plan, Share::WHOLE, panel.mode) };
    }
}
