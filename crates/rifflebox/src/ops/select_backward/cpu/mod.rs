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
//! its slices, and then reads all of their indices to find its own. Where that would be too many,
//! the tiles are only zeros, and the gradients are scattered in place, as they are to accumulate.

mod scatter;
mod tiles;

use std::sync::atomic::{AtomicBool, Ordering};

use super::Placement;
use crate::Result;
use crate::cpu::with_workers;
use crate::primitives::copy::cpu::Mode;
use crate::primitives::indices::cpu::RowReader;
use crate::tensor::volume;
use scatter::Scatter;
use tiles::Tiles;

/// Where the steps in `grad`, the indices and the result are in an axis.
const GRAD: usize = 0;
const INDICES: usize = 1;
const OUT: usize = 2;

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
    let mode = Mode::for_output(bytes);
    // SAFETY: the caller vouches for the elements, and each tile is in one piece.
    with_workers(nanos, |workers| unsafe {
        if !accumulate {
            let tiles = Tiles::new(placement);
            workers.try_for_each(workers.pieces(tiles.count()), |piece| {
                tiles.write(&scatter, piece, mode)
            })?;
            if tiles.has_gradients {
                return Ok(());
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
