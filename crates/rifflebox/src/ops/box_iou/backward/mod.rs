//! The gradients of `box_iou`: the contract and its checks.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(in crate::ops) mod def;
#[cfg(test)]
mod tests;

use super::{BoxIouOptions, Problem, spec};
use crate::boxes::geometry::BoxWriter;
use crate::ops::forms::forms;
use crate::primitives::copy::fill_zeros;
use crate::tensor::{Expect, Output, Shaped, can_match, new_results};
use crate::{Device, Error, Result, Tensor, TensorSpec, View, ViewMut};

/// A box's terms are added in runs of this many, and then the runs' sums.
const RUN: u32 = 256;

forms! {
    "box_iou_backward" (grad: &View<'_>, a: &View<'_>, b: &View<'_>, options: &BoxIouOptions) {
        let specs = specs(grad, a, b, options)?;
        let (problem, _) = Problem::checked(a, b, options)?;
        a.device().expect_same("a", "grad", grad.device())?;
    }

    /// The gradients of [`box_iou`](crate::box_iou) for `a` and for `b`, which have their shapes
    /// and the working type. `grad` has the shape of the overlaps.
    ///
    /// - They are the derivatives of the exact overlap, worked in `f64` and rounded once. Where
    ///   edges coincide, the value lies between the one-sided derivatives.
    /// - A pair that does not overlap adds nothing, whatever `grad` holds for it.
    /// - A box's terms are added in order, in runs of 256, and then the runs' sums in order. So the
    ///   bits depend on the arguments alone.
    /// - A bad box is an error on the CPU. On a GPU, where the call never waits, its gradient is
    ///   NaN and it adds nothing to the others.
    ///
    /// ```
    /// use rifflebox::{BoxIouOptions, View, box_iou_backward};
    ///
    /// let a = View::new(&[1.0f32, 1.0, 3.0, 3.0], &[1, 4])?;
    /// let b = View::new(&[0.0f32, 0.0, 4.0, 4.0], &[1, 4])?;
    /// let grad = View::new(&[1.0f32], &[1, 1])?;
    /// let (grad_a, _) = box_iou_backward(&grad, &a, &b, &BoxIouOptions::new())?;
    /// assert_eq!(grad_a.as_slice::<f32>()?, [-0.125, -0.125, 0.125, 0.125]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn box_iou_backward(..) -> Result<(Tensor, Tensor)> {
        // SAFETY: `solve` writes every element.
        let (pair, ()) =
            unsafe { new_results(&specs, a.device(), |out| solve(&problem, grad, out.map(Some))) }?;
        Ok(pair.into())
    }

    /// [`box_iou_backward`] into `out`, whose items must be as [`box_iou_backward_spec`] says. A
    /// gradient whose item is `None` is skipped. After an error about a bad box, `out` is
    /// unspecified.
    pub fn box_iou_backward_into(
        .., out: (Option<&mut ViewMut<'_>>, Option<&mut ViewMut<'_>>)
    ) -> Result<()> {
        solve(&problem, grad, Output::wanted(out, &specs, [("grad", grad), ("a", a), ("b", b)])?)
    }

    /// The types and shapes of the results of [`box_iou_backward`]. Checks everything but the
    /// values in the arrays.
    pub fn box_iou_backward_spec(..) -> Result<(TensorSpec, TensorSpec)> {
        Ok(specs.into())
    }
}

fn specs<A: Shaped>(
    grad: &A,
    a: &A,
    b: &A,
    options: &BoxIouOptions,
) -> Result<[TensorSpec<A::Length>; 2]> {
    let (_, overlaps) = spec(a, b, options)?;
    grad.expect_numbers("grad")?;
    let (found, needed) = (grad.shape(), overlaps.shape());
    if !can_match(found, needed) {
        return Err(Error::value(format!(
            "grad has shape {found:?}, but the overlaps have {needed:?}"
        )));
    }
    Ok([a, b].map(|boxes| TensorSpec::new(overlaps.dtype(), boxes.shape())))
}

fn solve(problem: &Problem<'_>, grad: &View<'_>, mut out: [Option<Output<'_>>; 2]) -> Result<()> {
    if problem.counts().contains(&0) || out.iter().all(Option::is_none) {
        return out.iter_mut().flatten().try_for_each(|out| fill_zeros(out));
    }
    let out = out.each_mut().map(|out| out.as_deref_mut().map(BoxWriter::new));
    problem.in_rows(|problem| match grad.device() {
        Device::Cpu => cpu::solve(problem, grad, out),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => cuda::solve(problem, grad, stream, out),
    })
}
