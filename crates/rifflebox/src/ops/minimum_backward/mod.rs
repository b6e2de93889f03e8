//! The gradients of `minimum` and `maximum`: the contract and its checks.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
mod plan;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use crate::ops::forms::{forms, setters};
use crate::primitives::order::Extreme;
use crate::tensor::{Expect, Output, Shaped, broadcast_shape, can_match, new_results};
use crate::{Error, Result, Tensor, TensorSpec, Ties, View, ViewMut};

/// The options of [`minimum_backward`] and [`maximum_backward`]. The default splits ties.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PairwiseBackwardOptions {
    ties: Ties,
    accumulate: bool,
}

impl PairwiseBackwardOptions {
    /// Settles ties by this rule.
    pub fn new(ties: Ties) -> Self {
        Self { ties, accumulate: false }
    }

    setters! {
        /// With `true`, the `_into` forms add to their outputs, and the allocating forms are an
        /// error.
        accumulate: bool,
    }
}

forms! {
    "minimum_backward" (
        grad: &View<'_>,
        a: &View<'_>,
        b: &View<'_>,
        options: &PairwiseBackwardOptions,
    ) {
        let problem = Problem::checked(grad, a, b, Extreme::Smallest, options)?;
    }

    /// The gradients of [`minimum`](crate::minimum()) for `a` and for `b`, which have their shapes.
    ///
    /// - All three arrays hold one type of float, and `grad` has the shape of the result of
    ///   `minimum`.
    /// - An operand that is strictly smaller gets `grad`, and the other +0. [`Ties`] settles the
    ///   rest.
    /// - A broadcast operand's terms are listed in row-major order and summed pairwise: the first
    ///   with the second, the third with the fourth and so on, and then those sums in the same way.
    ///   So the bits depend on the shapes alone. No terms give +0.
    /// - `f16` and `bf16` are halved, summed and accumulated in `f32`, and rounded once.
    ///
    /// ```
    /// use rifflebox::{PairwiseBackwardOptions, View, minimum_backward};
    ///
    /// let (a, b) = (View::new(&[1.0f32, 2.0, 3.0], &[3])?, View::new(&[2.0f32], &[])?);
    /// let grad = View::new(&[1.0f32; 3], &[3])?;
    /// let (grad_a, grad_b) = minimum_backward(&grad, &a, &b, &PairwiseBackwardOptions::default())?;
    /// assert_eq!(grad_a.as_slice::<f32>()?, [1.0, 0.5, 0.0]);
    /// assert_eq!(grad_b.as_slice::<f32>()?, [1.5]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn minimum_backward(..) -> Result<(Tensor, Tensor)> {
        problem.allocating()
    }

    /// [`minimum_backward`] into `out`, whose items must be as [`minimum_backward_spec`] says, and
    /// may not share an address range. A gradient whose item is `None` is skipped.
    pub fn minimum_backward_into(
        .., out: (Option<&mut ViewMut<'_>>, Option<&mut ViewMut<'_>>)
    ) -> Result<()> {
        problem.filling(out)
    }

    /// The types and shapes of the results of [`minimum_backward`].
    pub fn minimum_backward_spec(..) -> Result<(TensorSpec, TensorSpec)> {
        Ok(problem.specs.into())
    }
}

forms! {
    "maximum_backward" (
        grad: &View<'_>,
        a: &View<'_>,
        b: &View<'_>,
        options: &PairwiseBackwardOptions,
    ) {
        let problem = Problem::checked(grad, a, b, Extreme::Largest, options)?;
    }

    /// The gradients of [`maximum`](crate::maximum), by the rules of [`minimum_backward`].
    ///
    /// ```
    /// use rifflebox::{PairwiseBackwardOptions, Ties, View, maximum_backward};
    ///
    /// let (a, b) = (View::new(&[1.0, 2.0, 3.0], &[3])?, View::new(&[2.0; 3], &[3])?);
    /// let grad = View::new(&[1.0; 3], &[3])?;
    /// let options = PairwiseBackwardOptions::new(Ties::Second);
    /// let (grad_a, grad_b) = maximum_backward(&grad, &a, &b, &options)?;
    /// assert_eq!(grad_a.as_slice::<f64>()?, [0.0, 0.0, 1.0]);
    /// assert_eq!(grad_b.as_slice::<f64>()?, [1.0, 1.0, 0.0]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn maximum_backward(..) -> Result<(Tensor, Tensor)> {
        problem.allocating()
    }

    /// [`maximum_backward`] into `out`, as for [`minimum_backward_into`].
    pub fn maximum_backward_into(
        .., out: (Option<&mut ViewMut<'_>>, Option<&mut ViewMut<'_>>)
    ) -> Result<()> {
        problem.filling(out)
    }

    /// The types and shapes of the results of [`maximum_backward`].
    pub fn maximum_backward_spec(..) -> Result<(TensorSpec, TensorSpec)> {
        Ok(problem.specs.into())
    }
}

fn specs<A: Shaped>(grad: &A, a: &A, b: &A) -> Result<[TensorSpec<A::Length>; 2]> {
    grad.expect_floats("grad")?;
    a.expect_dtype_of("a", "grad", grad)?;
    let (found, needed) = (grad.shape(), broadcast_shape(a, b)?);
    if !can_match(found, &needed) {
        return Err(Error::value(format!(
            "grad has shape {found:?}, but a and b broadcast to {needed:?}"
        )));
    }
    Ok([a, b].map(|operand| TensorSpec::new(operand.dtype(), operand.shape())))
}

/// A call whose shapes, types and devices are known to be right.
struct Problem<'a> {
    grad: &'a View<'a>,
    a: &'a View<'a>,
    b: &'a View<'a>,
    specs: [TensorSpec; 2],
    rule: plan::Rule,
}

impl<'a> Problem<'a> {
    fn checked(
        grad: &'a View<'a>,
        a: &'a View<'a>,
        b: &'a View<'a>,
        extreme: Extreme,
        &PairwiseBackwardOptions { ties, accumulate }: &PairwiseBackwardOptions,
    ) -> Result<Self> {
        let rule = plan::Rule { dtype: grad.dtype(), extreme, ties, accumulate };
        let specs = specs(grad, a, b)?;
        a.device().expect_same("a", "grad", grad.device())?;
        b.device().expect_same("b", "a", a.device())?;
        Ok(Self { grad, a, b, specs, rule })
    }

    fn allocating(&self) -> Result<(Tensor, Tensor)> {
        if self.rule.accumulate {
            return Err(Error::nothing_to_add_to());
        }
        // SAFETY: `solve` writes every element.
        let (pair, ()) = unsafe {
            new_results(&self.specs, self.grad.device(), |out| plan::solve(self, out.map(Some)))
        }?;
        Ok(pair.into())
    }

    fn filling(&self, out: (Option<&mut ViewMut<'_>>, Option<&mut ViewMut<'_>>)) -> Result<()> {
        let inputs = [("grad", self.grad), ("a", self.a), ("b", self.b)];
        plan::solve(self, Output::wanted(out, &self.specs, inputs)?)
    }
}
