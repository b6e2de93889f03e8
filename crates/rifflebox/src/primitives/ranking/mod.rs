//! The best `k` elements of each slice of an array, in order.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use super::order::{Extreme, Slices};
use crate::tensor::Output;
use crate::{Device, Result, View};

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
/// `values` and `indices` must be what `topk` gives for `x`, within the limits above.
pub(crate) unsafe fn rank(
    x: &View<'_>,
    axis: usize,
    extreme: Extreme,
    [mut values, mut indices]: [Output<'_>; 2],
) -> Result<()> {
    let (len, k) = (x.shape()[axis], values.shape()[axis]);
    if values.layout().len() == 0 {
        return Ok(());
    }
    let steps = [x, values.layout(), indices.layout()].map(|array| array.step(axis));
    let slices = Slices::new(x, axis..axis + 1, extreme, Some(&mut values), &mut indices);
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
