//! The best `k` elements of each slice of an array, in order.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use super::order::{Extreme, Slices};
use crate::tensor::{Axis, in_memory_order};
use crate::{Device, Result, View, ViewMut};

/// Both devices keep positions in 32 bits, and the GPU's sort takes fewer than 2^31 items.
pub(crate) const MAX_LEN: usize = u32::MAX as usize;
pub(crate) const MAX_K: usize = i32::MAX as usize;

/// A call as a ranking of each slice of `x`.
struct Ranking {
    slices: Slices,
    /// Of one slice.
    len: usize,
    /// From one to `len`.
    k: usize,
    /// Within a slice, in bytes, in `[x, values, indices]`.
    steps: [isize; 3],
}

/// # Safety
///
/// `values` and `indices` must be what `topk` gives for `x`, within the limits above, and may
/// overlap nothing.
pub(crate) unsafe fn rank(
    x: &View<'_>,
    axis: usize,
    extreme: Extreme,
    [values, indices]: [&mut ViewMut<'_>; 2],
) -> Result<()> {
    let k = values.shape()[axis];
    if values.layout().len() == 0 {
        return Ok(());
    }
    let along = |axis| Axis {
        len: x.shape()[axis],
        steps: [x, values.layout(), indices.layout()].map(|array| array.step(axis)),
    };
    let Axis { len, steps } = along(axis);
    let slices = Slices {
        axes: in_memory_order((0..x.shape().len()).filter(|&n| n != axis).map(along), 0),
        x: x.data(),
        values: values.data(),
        indices: indices.data(),
        dtype: x.dtype(),
        extreme,
    };
    let ranking = Ranking { slices, len, k, steps };
    // SAFETY: the ranking walks the elements of the views.
    unsafe {
        match x.device() {
            Device::Cpu => cpu::rank(&ranking),
            #[cfg(feature = "cuda")]
            Device::Cuda(stream) => cuda::rank(&ranking, stream),
        }
    }
}
