//! Permuting the axes of an array: the contract and its checks.

pub(super) mod def;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use crate::cpu::vec_with_capacity;
use crate::error::in_operator;
use crate::ops::forms::forms;
use crate::primitives::copy::copy_into;
use crate::tensor::{
    Axis, MAX_RANK, Output, PerAxis, Shaped, for_each_offset, merged, new_result, resolve_axis,
    row_major_strides,
};
use crate::{Error, Result, Tensor, TensorSpec, View, ViewMut};

forms! {
    "transpose" (x: &View<'_>, axes: Option<&[isize]>) {
        let (order, spec) = checked(x, axes)?;
    }

    /// A row-major copy of `x` whose axis `i` is axis `axes[i]` of `x`.
    ///
    /// `axes` names each axis once, and a negative one counts from the end. `None` reverses them.
    /// Otherwise the error names the first axis that is out of range or repeated, or one that is
    /// missing. Elements of any type are copied bit for bit.
    ///
    /// ```
    /// use rifflebox::{View, transpose};
    ///
    /// // Two pixels of three channels become three planes.
    /// let image = View::new(&[1u8, 2, 3, 4, 5, 6], &[1, 2, 3])?;
    /// let planes = transpose(&image, Some(&[2, 0, 1]))?;
    /// assert_eq!(planes.shape(), [3, 1, 2]);
    /// assert_eq!(planes.as_slice::<u8>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn transpose(..) -> Result<Tensor> {
        // SAFETY: `solve` writes every element.
        unsafe { new_result(&spec, x.device(), |out| solve(x, &order, out)) }
    }

    /// [`transpose`] into `out`, which must be as [`transpose_spec`] says.
    pub fn transpose_into(.., out: &mut ViewMut<'_>) -> Result<()> {
        solve(x, &order, Output::one(out, &spec, [("x", x)])?)
    }

    /// The type and shape of the result of [`transpose`].
    pub fn transpose_spec(..) -> Result<TensorSpec> {
        Ok(spec)
    }
}

/// [`transpose`] for a row-major array of values that must be cloned. It runs on one thread.
///
/// ```
/// let table = ["a", "b", "c", "d", "e", "f"].map(String::from);
/// let columns = rifflebox::transpose_cloned(&table, &[2, 3], None)?;
/// assert_eq!(columns, ["a", "d", "b", "e", "c", "f"]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn transpose_cloned<T: Clone>(
    data: &[T],
    shape: &[usize],
    axes: Option<&[isize]>,
) -> Result<Vec<T>> {
    in_operator("transpose", || {
        let strides = row_major_strides(shape, data.len())?;
        let order = resolve_order(axes, shape.len())?;
        let mut result = vec_with_capacity(data.len())?;
        if !data.is_empty() {
            let axes =
                merged(order.iter().map(|&axis| Axis { len: shape[axis], steps: [strides[axis]] }));
            for_each_offset(&axes, 0..data.len(), |[at]| result.push(data[at as usize].clone()));
        }
        Ok(result)
    })
}

/// The input's axis for each of the result's.
fn resolve_order(axes: Option<&[isize]>, rank: usize) -> Result<PerAxis<usize>> {
    let Some(axes) = axes else { return Ok((0..rank).rev().collect()) };
    let mut order = PerAxis::new();
    let mut is_named = [false; MAX_RANK];
    for (place, &given) in axes.iter().enumerate() {
        let fault =
            |why: String| Error::value(format!("axes[{place}] is {given}, {why}")).at(place);
        let axis =
            resolve_axis(given, rank, "x").map_err(|_| fault(format!("but x has rank {rank}")))?;
        if std::mem::replace(&mut is_named[axis], true) {
            return Err(fault(format!("which repeats axis {axis}")));
        }
        order.push(axis);
    }
    match is_named[..rank].iter().position(|&is_named| !is_named) {
        None => Ok(order),
        Some(missing) => Err(Error::value(format!(
            "axes is {axes:?}, but x has rank {rank}: axis {missing} is missing"
        ))),
    }
}

/// The order of the axes, and the result.
fn checked<A: Shaped>(
    x: &A,
    axes: Option<&[isize]>,
) -> Result<(PerAxis<usize>, TensorSpec<A::Length>)> {
    let order = resolve_order(axes, x.shape().len())?;
    let shape: PerAxis<_> = order.iter().map(|&axis| x.shape()[axis]).collect();
    Ok((order, TensorSpec::new(x.dtype(), &shape)))
}

fn solve(x: &View<'_>, order: &[usize], mut out: Output<'_>) -> Result<()> {
    // SAFETY: the checks have matched each axis of `out` to one of `x`.
    unsafe { copy_into(x, |axis| x.step(order[axis]), &mut out) }
}
