//! Writing the result a tile at a time.

use std::ops::Range;

use super::scatter::{Action, Scatter, Target};
use crate::Result;
use crate::cpu::tuning::{L1_BYTES, L2_BYTES, LEAST_STREAMED_BYTES};
use crate::cpu::{HostBuffer, LINE, ReadAhead, Runs, Stores, Writer};
use crate::ops::select_backward::plan::{GRAD, INDICES, OUT, Placement};
use crate::primitives::copy::cpu::{Mode, Share, copy_share};
use crate::primitives::copy::{CopyPlan, make_dense};
use crate::primitives::lockstep::{Grid, Tile};
use crate::tensor::{Axes, Axis, for_each_offset, volume};

/// A buffer of this size stays in the first-level cache. A tile may grow to fill the second.
const TILE_BYTES: usize = L1_BYTES / 2;
/// What a tile has of each row, if rows are that long.
const WINDOW_BYTES: usize = 2 << 10;
/// Reading an index takes about as long as filling this many bytes.
const ENTRY_COST_BYTES: usize = 32;
/// With this many bytes to a gradient, runs shorter than a window cost more than scattering does.
const FAR_APART_BYTES: usize = 128;

pub(super) struct Tiles {
    /// Of the result, in memory order.
    pub(super) grid: Grid<4>,
    row_axis: usize,
    /// If not, tiles hold only zeros, and the gradients are to be scattered afterwards. That is so
    /// where a tile would read too many indices, or have too short runs.
    pub(super) has_gradients: bool,
}

impl Tiles {
    pub(super) fn new(placement: &Placement<'_>) -> Self {
        let &Placement { dtype, gradients, rows, .. } = placement;
        let (mut grid, row_axis) = (Grid::new(placement.around(rows)), placement.row_axis());
        let size = dtype.size();
        let spacing = rows.len * size / gradients.len;

        // Each band reads all the indices of its slices, so it must be long beside them.
        let band = rows.len.min(gradients.len.saturating_mul(16 * ENTRY_COST_BYTES / size));
        let (inner, rank) = (row_axis + 1..grid.axes.len(), grid.axes.len());
        let widest = L2_BYTES / size / band;
        let least_run =
            if spacing >= FAR_APART_BYTES { WINDOW_BYTES } else { LEAST_STREAMED_BYTES };
        let has_gradients = widest >= volume(&grid.axes[inner.clone()]).min(least_run / size);
        if has_gradients {
            grid.grow(inner.rev(), widest.min(WINDOW_BYTES / size));
            grid.grow([row_axis], band);
        }
        grid.fill((0..rank).rev(), TILE_BYTES / size);
        Self { grid, row_axis, has_gradients }
    }

    /// # Safety
    ///
    /// As for [`place`](super::place), and no other thread may have these tiles.
    pub(super) unsafe fn write(
        &self,
        scatter: &Scatter<'_>,
        tiles: Range<usize>,
        mode: Mode,
    ) -> Result<()> {
        let &Placement { out, dtype, gradients, rows, .. } = scatter.placement;
        let has_gradients = self.has_gradients;
        let (size, capacity) = (dtype.size(), self.grid.tile_volume() * dtype.size());
        let buffer = HostBuffer::new(capacity)?;
        let (data, mut writer) = (buffer.data(), Writer::new(mode.level, mode.stores, 1));
        // With more gradients than rows, the inputs of a tile may not fit in the cache.
        let prefetches = mode.stores == Stores::Streaming && gradients.len <= rows.len;
        // SAFETY: these are the buffer's bytes.
        unsafe { data.write_bytes(0, capacity) };
        for index in tiles {
            let Tile { offsets, axes } = self.grid.tile(index);
            if has_gradients && prefetches {
                self.list_inputs(scatter.placement, index + 1, &mut writer.ahead);
            }
            let (mut slices, bytes) = (axes.clone(), volume(&axes) * size);
            make_dense(&mut slices, OUT, size);
            let copied = slices.iter().zip(&axes).map(|(from, to)| from.beside(to, OUT));
            let plan = CopyPlan::new(data, out.wrapping_offset(offsets[OUT]), size, copied);
            let rows = slices.remove(self.row_axis);
            let target = Target { offsets, slices: &slices, rows, data };
            // SAFETY: the buffer holds the target, and the plan copies it to this tile.
            unsafe {
                if has_gradients {
                    scatter.run(Action::Copy, &target);
                }
                plan.iter().for_each(|plan| send(plan, &mut writer, mode));
                writer.ahead.finish();
                if has_gradients {
                    match volume(&slices) * gradients.len * 4 * ENTRY_COST_BYTES < bytes {
                        true => scatter.run(Action::Clear, &target),
                        false => data.write_bytes(0, bytes),
                    }
                }
            }
        }
        Ok(())
    }

    fn list_inputs(&self, placement: &Placement<'_>, index: usize, ahead: &mut ReadAhead) {
        let &Placement { grad, dtype, indices, gradients, .. } = placement;
        let Tile { offsets, mut axes } = self.grid.tile(index);
        axes[self.row_axis] = gradients;
        let inputs = [(GRAD, grad, dtype), (INDICES, indices.view.data(), indices.view.dtype())];
        for (n, data, dtype) in inputs {
            list_lines(data.wrapping_offset(offsets[n]), dtype.size(), n, &axes, ahead);
        }
    }
}

/// # Safety
///
/// As for [`CopyPlan::execute`], until the writer is dropped.
unsafe fn send(plan: &CopyPlan, writer: &mut Writer, mode: Mode) {
    // SAFETY: the caller vouches for the plan.
    unsafe {
        if plan.run < LEAST_STREAMED_BYTES {
            return copy_share(plan, Share::WHOLE, Mode { stores: Stores::Cached, ..mode });
        }
        for_each_offset(&plan.axes, 0..plan.runs(), |[source, target]| {
            writer.write(
                0,
                Runs::one(plan.source.offset(source), plan.target.offset(target), plan.run),
            );
        });
    }
}

/// Lists the cache lines of the array `n`, whose first element has `size` bytes at `data`.
fn list_lines(mut data: *const u8, size: usize, n: usize, axes: &[Axis<4>], ahead: &mut ReadAhead) {
    let mut apart = Axes::new();
    for &Axis { len, steps } in axes {
        data = data.wrapping_offset((len as isize - 1) * steps[n].min(0));
        apart.push(Axis { len, steps: [steps[n].abs()] });
    }
    apart.sort_unstable_by_key(|axis| -axis.steps[0]);
    let mut span = size;
    while let Some(&Axis { len, steps: [step] }) = apart.last()
        && (step as usize) < span + LINE
    {
        span += (len - 1) * step as usize;
        apart.pop();
    }
    for_each_offset(&apart, 0..volume(&apart), |[at]| ahead.push(data.wrapping_offset(at), span));
}
