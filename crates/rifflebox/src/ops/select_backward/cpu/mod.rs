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
//! for the cache. [`Route`] has the other ways, which need no buffer.

mod scatter;
mod tiles;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::plan::Placement;
use crate::Result;
use crate::cpu::{stays_cached, with_workers};
use crate::primitives::copy::cpu::Mode;
use crate::primitives::indices::cpu::RowReader;
use crate::tensor::volume;
use scatter::Scatter;
use tiles::Tiles;

#[expect(clippy::large_enum_variant, reason = "a call has only one")]
enum Route {
    /// The gradients are added where they belong.
    Accumulate,
    /// A dense result is cleared, and then the gradients are scattered.
    Clear,
    /// On Zen 3, tiles are up to 2.7 times as fast as clearing a result that outgrows the cache.
    Tiles(Tiles),
}

impl Route {
    fn choose(placement: &Placement<'_>) -> Self {
        if placement.accumulate {
            return Self::Accumulate;
        }
        let is_dense = placement.is_out_dense();
        if is_dense && stays_cached(placement.out_bytes()) {
            return Self::Clear;
        }
        match Tiles::new(placement) {
            tiles if is_dense && !tiles.has_gradients => Self::Clear,
            tiles => Self::Tiles(tiles),
        }
    }
}

/// # Safety
///
/// The placement must walk readable inputs and a writable result.
pub(super) unsafe fn place(placement: &Placement<'_>, check: bool) -> Result<()> {
    let &Placement { indices, accumulate, ref slices, gradients, .. } = placement;
    let (bytes, entries) = (placement.out_bytes(), volume(slices) * gradients.len);
    let nanos = entries.saturating_mul(2).saturating_add(if accumulate { 0 } else { bytes / 16 });
    let scatter =
        Scatter { placement, reader: RowReader::new(indices), has_bad: AtomicBool::new(false) };
    // SAFETY: the caller vouches for the elements, and each tile is in one piece.
    with_workers(nanos, |workers| unsafe {
        match Route::choose(placement) {
            Route::Accumulate => {}
            Route::Clear => workers.for_each_piece(bytes, |piece| clear(placement, piece)),
            Route::Tiles(tiles) => {
                let (count, mode) = (tiles.grid.count(), Mode::for_output(bytes));
                workers.try_for_each_piece(count, |piece| tiles.write(&scatter, piece, mode))?;
                if tiles.has_gradients {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes() {
        type IsRoute = fn(Route) -> bool;
        let table: [(_, _, _, IsRoute); 5] = [
            ([64, 80, 8400], 1, true, |route| matches!(route, Route::Accumulate)),
            ([8, 80, 8400], 1, false, |route| matches!(route, Route::Clear)),
            ([64, 80, 8400], 1, false, |route| matches!(route, Route::Tiles(_))),
            ([1 << 20, 64, 1], 8, false, |route| matches!(route, Route::Tiles(_))),
            ([64, 1 << 20, 1], 10_000, false, |route| matches!(route, Route::Clear)),
        ];
        for (shape, k, accumulate, is_expected) in table {
            Placement::with_shape(shape, k, accumulate, |placement| {
                assert!(is_expected(Route::choose(placement)), "{k} of {shape:?}");
            });
        }
    }
}
