//! The strided copy: elements of any size, from any layout to any other.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;

use std::cmp::Reverse;

use crate::tensor::{Axes, Axis, merged, new_result, take_run, volume};
use crate::{Device, Result, Tensor, TensorSpec, View, ViewMut};

/// Where the source's step is in an axis of a plan.
pub(crate) const SOURCE: usize = 0;
/// Where the target's step is.
pub(crate) const TARGET: usize = 1;

/// A copy in its simplest form: for each index along `axes`, `run` contiguous bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CopyPlan {
    pub(crate) source: *const u8,
    pub(crate) target: *mut u8,
    /// With steps in bytes. Each is longer than one, and the target's steps are positive and fall.
    pub(crate) axes: Axes<2>,
    /// At least one.
    pub(crate) run: usize,
}

// SAFETY: a plan only names addresses, and following them is `unsafe`.
unsafe impl Send for CopyPlan {}
// SAFETY: as for `Send`.
unsafe impl Sync for CopyPlan {}

impl CopyPlan {
    /// Plans a copy of elements of `size` bytes, or none if there is nothing to copy. The axes may
    /// come in any order, and must not overlap in the target.
    pub(crate) fn new(
        mut source: *const u8,
        mut target: *mut u8,
        size: usize,
        axes: impl IntoIterator<Item = Axis<2>>,
    ) -> Option<Self> {
        let mut axes: Axes<2> = axes.into_iter().collect();
        if size == 0 || axes.iter().any(|axis| axis.len == 0) {
            return None;
        }
        for axis in axes.iter_mut().filter(|axis| axis.steps[TARGET] < 0) {
            let last = axis.len as isize - 1;
            source = source.wrapping_offset(last * axis.steps[SOURCE]);
            target = target.wrapping_offset(last * axis.steps[TARGET]);
            axis.steps = axis.steps.map(|step| -step);
        }
        axes.sort_unstable_by_key(|axis| Reverse(axis.steps[TARGET]));
        let mut axes = merged(axes);
        let run = size * take_run(&mut axes, [size as isize; 2]);
        Some(Self { source, target, axes, run })
    }

    /// The number of runs.
    pub(crate) fn runs(&self) -> usize {
        volume(&self.axes)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.runs() * self.run
    }

    /// # Safety
    ///
    /// On `device`, the source's elements must be readable, and the target's writable and apart
    /// from them. The bytes between two elements of the source lie in the same allocation.
    pub(crate) unsafe fn execute(&self, device: &Device) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            match device {
                Device::Cpu => {
                    cpu::copy(self);
                    Ok(())
                }
                #[cfg(feature = "cuda")]
                Device::Cuda(stream) => cuda::copy(self, &stream.queue()?),
            }
        }
    }
}

/// Gives the array number `array` the steps of a row-major buffer of elements of `size` bytes.
pub(crate) fn make_dense<const N: usize>(axes: &mut [Axis<N>], array: usize, mut size: usize) {
    for axis in axes.iter_mut().rev() {
        axis.steps[array] = size as isize;
        size *= axis.len;
    }
}

/// Fills `out` with the elements of `x` that lie `step(axis)` bytes apart along each of its axes.
///
/// # Safety
///
/// Those must be elements of `x`, which has the type and the device of `out` and is apart from it.
pub(crate) unsafe fn copy_into(
    x: &View<'_>,
    step: impl Fn(usize) -> isize,
    out: &mut ViewMut<'_>,
) -> Result<()> {
    let (target, out) = (out.data(), out.layout());
    let axes = out.shape().iter().enumerate();
    let axes = axes.map(|(axis, &len)| Axis { len, steps: [step(axis), out.step(axis)] });
    let plan = CopyPlan::new(x.data(), target, x.dtype().size(), axes);
    // SAFETY: the plan walks the elements of the two views.
    plan.map_or(Ok(()), |plan| unsafe { plan.execute(x.device()) })
}

/// Clears an array of numbers that a call has nothing to put in.
pub(crate) fn fill_zeros(out: &mut ViewMut<'_>) -> Result<()> {
    // SAFETY: only the one new element is read.
    unsafe { copy_into(&Tensor::zero(out.dtype(), out.device())?.view(), |_| 0, out) }
}

/// A row-major copy of `x`, on its device.
pub(crate) fn dense_copy(x: &View<'_>) -> Result<Tensor> {
    let spec = TensorSpec::new(x.dtype(), x.shape());
    // SAFETY: the copy has the shape of `x`, and every element is written.
    unsafe { new_result(&spec, x.device(), |mut out| copy_into(x, |axis| x.step(axis), &mut out)) }
}
