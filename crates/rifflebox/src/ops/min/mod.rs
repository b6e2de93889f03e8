//! The smallest or the largest value along an axis, and its index: the contract and its checks.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
mod plan;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crate::error::in_operator;
use crate::primitives::order::Extreme::{self, Largest, Smallest};
use crate::tensor::{
    Expect, Length, Output, PerAxis, Shaped, new_result, new_results, resolve_axis,
};
use crate::{Error, Result, Tensor, TensorSpec, View, ViewMut};
use plan::solve;

/// The options of [`min`], [`max`], [`argmin`] and [`argmax`]. The default is [`Self::flat`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReduceOptions {
    axis: Option<isize>,
    keepdims: bool,
}

impl ReduceOptions {
    /// Searches along `axis`. A negative one counts from the end.
    pub fn new(axis: isize) -> Self {
        Self { axis: Some(axis), keepdims: false }
    }

    /// Searches the whole array, whose elements are numbered in row-major order.
    pub fn flat() -> Self {
        Self::default()
    }

    /// With `true`, the searched axes stay in the results, with length one.
    pub fn keepdims(mut self, keepdims: bool) -> Self {
        self.keepdims = keepdims;
        self
    }
}

/// The smallest values of `x` along an axis, and their `i64` indices.
///
/// - `x` holds bools, integers or floats.
/// - The first of equal values wins, and -0 equals +0.
/// - The first NaN beats every other value.
/// - The values are the elements of `x` at the indices.
/// - It is an error if a searched axis is empty. If only another is, so are the results.
///
/// ```
/// use rifflebox::{ReduceOptions, View, min};
///
/// let x = View::new(&[4, 2, 2, 1, 5, 3], &[2, 3])?;
/// let (values, indices) = min(&x, &ReduceOptions::new(1))?;
/// assert_eq!(values.as_slice::<i32>()?, [2, 1]);
/// assert_eq!(indices.as_slice::<i64>()?, [1, 0]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn min(x: &View<'_>, options: &ReduceOptions) -> Result<(Tensor, Tensor)> {
    in_operator("min", || new_pair(x, options, Smallest))
}

/// [`min`] into `out`: the values and the indices. They must be as [`min_spec`] says, and may not
/// share an address range.
pub fn min_into(
    x: &View<'_>,
    options: &ReduceOptions,
    out: (&mut ViewMut<'_>, &mut ViewMut<'_>),
) -> Result<()> {
    in_operator("min", || fill_pair(x, options, Smallest, out))
}

/// The types and shapes of the results of [`min`].
pub fn min_spec(x: &View<'_>, options: &ReduceOptions) -> Result<(TensorSpec, TensorSpec)> {
    in_operator("min", || specs(x, options))
}

/// The largest values of `x` along an axis, and their indices, by the rules of [`min`].
///
/// ```
/// use rifflebox::{ReduceOptions, View, max};
///
/// let x = View::new(&[4, 2, 2, 1, 5, 3], &[2, 3])?;
/// let (value, index) = max(&x, &ReduceOptions::flat())?;
/// assert_eq!((value.as_slice::<i32>()?[0], index.as_slice::<i64>()?[0]), (5, 4));
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn max(x: &View<'_>, options: &ReduceOptions) -> Result<(Tensor, Tensor)> {
    in_operator("max", || new_pair(x, options, Largest))
}

/// [`max`] into `out`, as for [`min_into`].
pub fn max_into(
    x: &View<'_>,
    options: &ReduceOptions,
    out: (&mut ViewMut<'_>, &mut ViewMut<'_>),
) -> Result<()> {
    in_operator("max", || fill_pair(x, options, Largest, out))
}

/// The types and shapes of the results of [`max`].
pub fn max_spec(x: &View<'_>, options: &ReduceOptions) -> Result<(TensorSpec, TensorSpec)> {
    in_operator("max", || specs(x, options))
}

/// The indices of [`min`] alone.
///
/// ```
/// use rifflebox::{ReduceOptions, View, argmin};
///
/// let x = View::new(&[1.0, f64::NAN, 0.0], &[3])?;
/// assert_eq!(argmin(&x, &ReduceOptions::flat())?.as_slice::<i64>()?, [1]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn argmin(x: &View<'_>, options: &ReduceOptions) -> Result<Tensor> {
    in_operator("argmin", || new_indices(x, options, Smallest))
}

/// [`argmin`] into `out`, which must be as [`argmin_spec`] says.
pub fn argmin_into(x: &View<'_>, options: &ReduceOptions, out: &mut ViewMut<'_>) -> Result<()> {
    in_operator("argmin", || fill_indices(x, options, Smallest, out))
}

/// The type and shape of the result of [`argmin`].
pub fn argmin_spec(x: &View<'_>, options: &ReduceOptions) -> Result<TensorSpec> {
    in_operator("argmin", || Ok(specs(x, options)?.1))
}

/// The indices of [`max`] alone.
///
/// ```
/// use rifflebox::{ReduceOptions, View, argmax};
///
/// let scores = View::new(&[0.1f32, 0.7, 0.6, 0.2], &[2, 2])?;
/// assert_eq!(argmax(&scores, &ReduceOptions::new(0))?.as_slice::<i64>()?, [1, 0]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn argmax(x: &View<'_>, options: &ReduceOptions) -> Result<Tensor> {
    in_operator("argmax", || new_indices(x, options, Largest))
}

/// [`argmax`] into `out`, which must be as [`argmax_spec`] says.
pub fn argmax_into(x: &View<'_>, options: &ReduceOptions, out: &mut ViewMut<'_>) -> Result<()> {
    in_operator("argmax", || fill_indices(x, options, Largest, out))
}

/// The type and shape of the result of [`argmax`].
pub fn argmax_spec(x: &View<'_>, options: &ReduceOptions) -> Result<TensorSpec> {
    in_operator("argmax", || Ok(specs(x, options)?.1))
}

/// The searched axes, and the values and the indices.
type Checked<L> = (Range<usize>, [TensorSpec<L>; 2]);

fn checked<A: Shaped>(x: &A, options: &ReduceOptions) -> Result<Checked<A::Length>> {
    x.expect_ordered("x")?;
    let shape = x.shape();
    let searched = match options.axis {
        Some(axis) => resolve_axis(axis, shape.len(), "x").map(|axis| axis..axis + 1)?,
        None => 0..shape.len(),
    };
    if let Some(axis) = searched.clone().find(|&axis| shape[axis].known() == Some(0)) {
        return Err(Error::value(format!("x has shape {shape:?}, and axis {axis} is empty")));
    }
    let ones = PerAxis::from_elem(1.into(), if options.keepdims { searched.len() } else { 0 });
    Ok((searched.clone(), TensorSpec::replacing(x, searched, &ones).with_indices()))
}

fn specs(x: &View<'_>, options: &ReduceOptions) -> Result<(TensorSpec, TensorSpec)> {
    Ok(checked(x, options)?.1.into())
}

fn new_pair(x: &View<'_>, options: &ReduceOptions, extreme: Extreme) -> Result<(Tensor, Tensor)> {
    let (searched, specs) = checked(x, options)?;
    // SAFETY: `solve` writes every element.
    let (pair, ()) = unsafe {
        new_results(&specs, x.device(), |[values, indices]| {
            solve(x, searched, extreme, Some(values), indices)
        })
    }?;
    Ok(pair.into())
}

fn fill_pair(
    x: &View<'_>,
    options: &ReduceOptions,
    extreme: Extreme,
    out: (&mut ViewMut<'_>, &mut ViewMut<'_>),
) -> Result<()> {
    let (searched, specs) = checked(x, options)?;
    let [values, indices] = Output::pair(out, &specs, [("x", x)])?;
    solve(x, searched, extreme, Some(values), indices)
}

fn new_indices(x: &View<'_>, options: &ReduceOptions, extreme: Extreme) -> Result<Tensor> {
    let (searched, [_, spec]) = checked(x, options)?;
    // SAFETY: `solve` writes every element.
    unsafe { new_result(&spec, x.device(), |out| solve(x, searched, extreme, None, out)) }
}

fn fill_indices(
    x: &View<'_>,
    options: &ReduceOptions,
    extreme: Extreme,
    out: &mut ViewMut<'_>,
) -> Result<()> {
    let (searched, [_, spec]) = checked(x, options)?;
    solve(x, searched, extreme, None, Output::one(out, &spec, [("x", x)])?)
}
