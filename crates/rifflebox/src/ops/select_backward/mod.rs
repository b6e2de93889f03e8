//! The gradient of `min`, `max` and `topk`: the contract and its checks.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
mod plan;
#[cfg(test)]
mod reference;
mod repeats;
#[cfg(test)]
mod tests;

use crate::ops::forms::{forms, setters};
use crate::tensor::{Expect, MAX_RANK, Output, Shaped, can_match, new_result, resolve_axis};
use crate::{Error, Result, Tensor, TensorSpec, View, ViewMut};
use plan::Problem;

/// The options of [`select_backward`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SelectBackwardOptions {
    axis: isize,
    keepdims: bool,
    accumulate: bool,
    check: bool,
}

impl SelectBackwardOptions {
    /// Places along `axis` of the result. A negative one counts from the end.
    pub fn new(axis: isize) -> Self {
        Self { axis, keepdims: true, accumulate: false, check: true }
    }

    setters! {
        /// With `false`, `grad` and the indices lack the axis. The default is `true`.
        keepdims: bool,
        /// With `true`, [`select_backward_into`] adds `grad` at the indices and leaves the other
        /// elements alone, and the allocating form is an error.
        accumulate: bool,
        /// With `false`, an index that is out of range places nothing instead of being an error,
        /// any gradient of a repeated one may count, and a GPU call does not wait for its stream.
        check: bool,
    }
}

forms! {
    "select_backward" (
        grad: &View<'_>,
        indices: &View<'_>,
        size: usize,
        options: &SelectBackwardOptions,
    ) {
        let problem = Problem::checked(grad, indices, size, options)?;
    }

    /// The gradient of [`min`](crate::min()), [`max`](crate::max) or [`topk`](crate::topk()) for an
    /// input whose axis had length `size`: zeros, with `grad` at `indices` along that axis.
    ///
    /// - `grad` holds floats, and has the shape of `indices`.
    /// - Indices are integers of any type, from `-size` to `size - 1`. The first that is not is an
    ///   error of kind [`Index`](crate::ErrorKind::Index).
    /// - An index that repeats within a slice is an error too, as one of its gradients would be
    ///   lost. [`take_backward`](crate::take_backward()) sums them.
    /// - Every other element is +0, even beside a NaN. With no indices, all are.
    ///
    /// On a GPU the call waits for its stream once, unless [`SelectBackwardOptions::check`] is
    /// turned off.
    ///
    /// ```
    /// use rifflebox::{SelectBackwardOptions, View, select_backward};
    ///
    /// let grad = View::new(&[5.0f32, 7.0], &[2, 1])?;
    /// let indices = View::new(&[2, 0], &[2, 1])?;
    /// let placed = select_backward(&grad, &indices, 3, &SelectBackwardOptions::new(1))?;
    /// assert_eq!(placed.as_slice::<f32>()?, [0.0, 0.0, 5.0, 7.0, 0.0, 0.0]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn select_backward(..) -> Result<Tensor> {
        if options.accumulate {
            return Err(Error::nothing_to_add_to());
        }
        // SAFETY: `solve` writes every element.
        unsafe { new_result(&problem.spec, grad.device(), |out| problem.solve(out)) }
    }

    /// [`select_backward`] into `out`, which must be as [`select_backward_spec`] says. After an
    /// error about an index, its contents are unspecified.
    pub fn select_backward_into(.., out: &mut ViewMut<'_>) -> Result<()> {
        problem.solve(Output::one(out, &problem.spec, [("grad", grad), ("indices", indices)])?)
    }

    /// The type and shape of the result of [`select_backward`]. Checks everything but the values of
    /// the indices.
    pub fn select_backward_spec(..) -> Result<TensorSpec> {
        Ok(problem.spec)
    }
}

/// The resolved axis and the result.
fn spec<A: Shaped>(
    grad: &A,
    indices: &A,
    size: A::Length,
    options: &SelectBackwardOptions,
) -> Result<(usize, TensorSpec<A::Length>)> {
    grad.expect_floats("grad")?;
    indices.expect_integers("indices")?;
    let (shape, indexed) = (grad.shape(), indices.shape());
    if !can_match(shape, indexed) {
        return Err(Error::value(format!(
            "indices has shape {indexed:?}, but grad has shape {shape:?}"
        )));
    }
    let rank = shape.len() + usize::from(!options.keepdims);
    Error::expect_within("the rank of the result", rank, MAX_RANK)?;
    let axis = resolve_axis(options.axis, rank, "the result")?;
    Ok((axis, TensorSpec::replacing(grad, axis..axis + usize::from(options.keepdims), &[size])))
}
