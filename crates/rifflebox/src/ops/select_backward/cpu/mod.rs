//! `select_backward` on the CPU.
//!
//! ```text
//! for each tile of the result:
//!     scatter its gradients into a buffer of zeros, which is in the cache
//!     write the buffer out in whole cache lines
//!     scatter zeros to the same places
//! ```
//!
//! So the result is written once, at the speed of a fill. A tile may have only a band of the rows of
//! its slices, and then reads all of their indices to find its own. That suits a result too large
//! for the cache. [`Route`] and [`Filling`] have the other ways, which need no buffer.

mod compare;
mod scatter;
mod tiles;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::plan::GRAD;
use super::{INDICES, OUT, Placement};
use crate::Result;
use crate::cpu::{stays_cached, with_workers};
use crate::primitives::copy::cpu::Mode;
use crate::primitives::indices::cpu::RowReader;
use crate::primitives::lockstep::Grid;
use crate::tensor::{Axes, Axis, dense_bytes, volume};
use compare::Windows;
use scatter::Scatter;
use tiles::{Filling, Tiles};

/// In a grid of the result, the steps of a fourth array count rows.
const ROW: usize = 3;

/// With this many bytes of zeros to a gradient, scattering it costs little beside clearing them.
const SPARSE_BYTES: usize = 512;
/// The same, while the zeros are still in the cache.
const SPARSE_CACHED_BYTES: usize = 32;

enum Route {
    /// The gradients are added where they belong.
    Accumulate,
    /// A dense result is cleared, and then the gradients are scattered.
    Clear,
    /// Long rows with one gradient to a slice are found by comparing.
    Compare(Windows),
    /// Tiles that hold only zeros leave the gradients to be scattered afterwards.
    Tiles(Tiles),
}

impl Route {
    /// The result has `bytes` in all, and `spacing` of them to each gradient.
    fn new(placement: &Placement<'_>, bytes: usize, spacing: usize) -> Self {
        if placement.accumulate {
            return Self::Accumulate;
        }
        let is_cached = stays_cached(bytes);
        let (grid, row_axis) = result_grid(placement);
        let is_dense = dense_bytes(&grid.axes, OUT, placement.dtype.size()).is_some();
        let windows = Windows::new(placement, &grid, row_axis);
        let tiles = Tiles::new(placement, grid, row_axis, spacing, is_cached);
        let is_sparse = spacing >= SPARSE_BYTES
            || is_cached && spacing >= SPARSE_CACHED_BYTES && tiles.filling != Filling::InPlace;
        match windows {
            _ if is_dense && is_sparse => Self::Clear,
            Some(windows) => Self::Compare(windows),
            None if is_dense && tiles.filling == Filling::Zeros => Self::Clear,
            None => Self::Tiles(tiles),
        }
    }
}

/// # Safety
///
/// The placement must walk readable inputs and a writable result.
pub(super) unsafe fn place(placement: &Placement<'_>, check: bool) -> Result<()> {
    let &Placement { dtype, indices, accumulate, ref slices, within, .. } = placement;
    let (bytes, entries) =
        (volume(slices) * indices.size * dtype.size(), volume(slices) * within.len);
    let nanos = entries.saturating_mul(2).saturating_add(if accumulate { 0 } else { bytes / 16 });
    let scatter =
        Scatter { placement, reader: RowReader::new(indices), has_bad: AtomicBool::new(false) };
    // SAFETY: the caller vouches for the elements, and each tile is in one piece.
    with_workers(nanos, |workers| unsafe {
        match Route::new(placement, bytes, bytes / entries) {
            Route::Accumulate => {}
            Route::Clear => workers.for_each_piece(bytes, |piece| clear(placement, piece)),
            Route::Compare(windows) => {
                // They read next to nothing, which leaves the cache room for twice the result.
                let (count, mode) = (windows.count(), Mode::for_output(bytes / 2));
                return workers
                    .try_for_each_piece(count, |piece| windows.write(&scatter, piece, mode));
            }
            Route::Tiles(tiles) => {
                let (count, mode) = (tiles.count(), Mode::for_output(bytes));
                workers.try_for_each_piece(count, |piece| tiles.write(&scatter, piece, mode))?;
                if tiles.filling != Filling::Zeros {
                    return Ok(());
                }
            }
        }
        scatter.in_place(workers);
        Ok(())
    })?;
    if check && scatter.has_bad.load(Ordering::Relaxed) {
        indices.expect_in_range()
    } else {
        Ok(())
    }
}

/// The C library knows each processor's fastest way to clear memory.
///
/// # Safety
///
/// The result must be dense, and these of its bytes writable.
unsafe fn clear(placement: &Placement<'_>, bytes: Range<usize>) {
    // SAFETY: the caller vouches for the bytes.
    unsafe { placement.out.add(bytes.start).write_bytes(0, bytes.len()) }
}

/// The axes of the result in memory order, and which of them has the rows.
fn result_grid(placement: &Placement<'_>) -> (Grid<4>, usize) {
    let (rows, row_axis) = placement.rows();
    let in_one_row =
        |&Axis { len, steps: [grad, indices, out] }| Axis { len, steps: [grad, indices, out, 0] };
    let mut axes: Axes<4> = placement.slices.iter().map(in_one_row).collect();
    axes.insert(row_axis, rows);
    (Grid::new(axes), row_axis)
}
