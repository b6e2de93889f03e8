//! The best `k` values along an axis, in order: the contract and its checks.

pub(super) mod def;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use crate::ops::forms::forms;
use crate::primitives::order::Extreme;
use crate::primitives::ranking::{MAX_K, MAX_LEN, rank};
use crate::tensor::{Expect, Length, Output, Shaped, new_results, resolve_axis};
use crate::{Error, Result, Tensor, TensorSpec, View, ViewMut};

/// The options of [`topk`]. The default is the largest values along the last axis.
#[derive(Clone, Debug)]
#[must_use]
pub struct TopkOptions {
    axis: isize,
    extreme: Extreme,
}

impl TopkOptions {
    /// Selects along `axis`. A negative one counts from the end.
    pub fn new(axis: isize) -> Self {
        Self { axis, extreme: Extreme::Largest }
    }

    /// With `false`, selects the smallest values, in rising order.
    pub fn largest(mut self, largest: bool) -> Self {
        self.extreme = if largest { Extreme::Largest } else { Extreme::Smallest };
        self
    }
}

impl Default for TopkOptions {
    fn default() -> Self {
        Self::new(-1)
    }
}

forms! {
    "topk" (x: &View<'_>, k: usize, options: &TopkOptions) {
        let (axis, specs) = specs(x, k, options.axis)?;
    }

    /// The first `k` values of a stable sort of `x` along an axis, best first, and their `i64`
    /// indices.
    ///
    /// - `x` holds bools, integers or floats, and the values are its elements at the indices.
    /// - Equal values go by lower index, and -0 equals +0.
    /// - All NaNs are equal, and larger than any other value. So they are last among the smallest.
    /// - `k` is from zero to the length of the axis, so an empty axis needs a `k` of zero.
    /// - `k` is below 2^31, and the length of the axis below 2^32.
    ///
    /// ```
    /// use rifflebox::{TopkOptions, View, topk};
    ///
    /// let scores = View::new(&[0.2f32, 0.9, 0.5, 0.9], &[4])?;
    /// let (values, indices) = topk(&scores, 3, &TopkOptions::default())?;
    /// assert_eq!(values.as_slice::<f32>()?, [0.9, 0.9, 0.5]);
    /// assert_eq!(indices.as_slice::<i64>()?, [1, 3, 2]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn topk(..) -> Result<(Tensor, Tensor)> {
        // SAFETY: the outputs are as `specs` says, and `rank` writes every element.
        let (pair, ()) =
            unsafe { new_results(&specs, x.device(), |out| rank(x, axis, options.extreme, out)) }?;
        Ok(pair.into())
    }

    /// [`topk`] into `out`: the values and the indices. They must be as [`topk_spec`] says, and may
    /// not share an address range.
    pub fn topk_into(.., out: (&mut ViewMut<'_>, &mut ViewMut<'_>)) -> Result<()> {
        // SAFETY: the outputs are as `specs` says.
        unsafe { rank(x, axis, options.extreme, Output::pair(out, &specs, [("x", x)])?) }
    }

    /// The types and shapes of the results of [`topk`].
    pub fn topk_spec(..) -> Result<(TensorSpec, TensorSpec)> {
        Ok(specs.into())
    }
}

/// The resolved axis and the results.
fn specs<A: Shaped>(
    x: &A,
    k: A::Length,
    axis: isize,
) -> Result<(usize, [TensorSpec<A::Length>; 2])> {
    x.expect_ordered("x")?;
    let axis = resolve_axis(axis, x.shape().len(), "x")?;
    let len = x.shape()[axis];
    if k.known().zip(len.known()).is_some_and(|(k, len)| k > len) {
        return Err(Error::value(format!("k is {k}, but axis {axis} has length {len}")));
    }
    Error::expect_within("the length of the axis", len, MAX_LEN)?;
    Error::expect_within("k", k, MAX_K)?;
    Ok((axis, TensorSpec::replacing(x, axis..axis + 1, &[k]).with_indices()))
}
