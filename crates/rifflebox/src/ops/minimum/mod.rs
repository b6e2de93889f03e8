//! The smaller or the larger of two arrays, element by element: the contract and its checks.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
#[cfg(test)]
pub(crate) mod reference;
#[cfg(test)]
pub(crate) mod tests;

use crate::error::in_operator;
use crate::primitives::order::Extreme;
use crate::tensor::{
    Axes, Axis, Expect, Output, Shaped, broadcast_shape, in_memory_order, new_result,
};
use crate::{DType, Device, Result, Tensor, TensorSpec, View, ViewMut};

/// The smaller of `a` and `b` at each place.
///
/// - They hold one type of bool, integer or float, and broadcast as in NumPy. So an empty axis
///   pairs with one of length zero or one, and stays empty.
/// - The result is NaN where either is, and -0 is smaller than +0.
///
/// ```
/// use rifflebox::{View, minimum};
///
/// let x = View::new(&[1, 9, 4, 7], &[2, 2])?;
/// let capped = minimum(&x, &View::new(&[5], &[])?)?;
/// assert_eq!(capped.as_slice::<i32>()?, [1, 5, 4, 5]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn minimum(a: &View<'_>, b: &View<'_>) -> Result<Tensor> {
    in_operator("minimum", || allocating(a, b, Extreme::Smallest))
}

/// [`minimum`] into `out`, which must be as [`minimum_spec`] says. It may be exactly `a` or `b`,
/// which safe code asks for with [`minimum_in_place`].
pub fn minimum_into(a: &View<'_>, b: &View<'_>, out: &mut ViewMut<'_>) -> Result<()> {
    in_operator("minimum", || filling(a, b, Extreme::Smallest, out))
}

/// Replaces `a` by its [`minimum`] with `b`, which must broadcast to the shape of `a`.
///
/// ```
/// use rifflebox::{View, ViewMut, minimum_in_place};
///
/// let mut x = [1, 9, 4, 7];
/// minimum_in_place(&mut ViewMut::new(&mut x, &[4])?, &View::new(&[5], &[])?)?;
/// assert_eq!(x, [1, 5, 4, 5]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn minimum_in_place(a: &mut ViewMut<'_>, b: &View<'_>) -> Result<()> {
    in_operator("minimum", || in_place(a, b, Extreme::Smallest))
}

/// The type and shape of the result of [`minimum`].
pub fn minimum_spec(a: &View<'_>, b: &View<'_>) -> Result<TensorSpec> {
    in_operator("minimum", || checked(a, b))
}

/// The larger of `a` and `b` at each place, by the rules of [`minimum`].
///
/// ```
/// use rifflebox::{View, maximum};
///
/// let column = View::new(&[1u8, 5], &[2, 1])?;
/// let row = View::new(&[0u8, 3, 9], &[3])?;
/// assert_eq!(maximum(&column, &row)?.as_slice::<u8>()?, [1, 3, 9, 5, 5, 9]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn maximum(a: &View<'_>, b: &View<'_>) -> Result<Tensor> {
    in_operator("maximum", || allocating(a, b, Extreme::Largest))
}

/// [`maximum`] into `out`, as for [`minimum_into`].
pub fn maximum_into(a: &View<'_>, b: &View<'_>, out: &mut ViewMut<'_>) -> Result<()> {
    in_operator("maximum", || filling(a, b, Extreme::Largest, out))
}

/// Replaces `a` by its [`maximum`] with `b`, which must broadcast to the shape of `a`.
///
/// ```
/// use rifflebox::{View, ViewMut, maximum_in_place};
///
/// let mut x = [-1.5, 2.0, -0.5];
/// maximum_in_place(&mut ViewMut::new(&mut x, &[3])?, &View::new(&[0.0], &[])?)?;
/// assert_eq!(x, [0.0, 2.0, 0.0]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn maximum_in_place(a: &mut ViewMut<'_>, b: &View<'_>) -> Result<()> {
    in_operator("maximum", || in_place(a, b, Extreme::Largest))
}

/// The type and shape of the result of [`maximum`].
pub fn maximum_spec(a: &View<'_>, b: &View<'_>) -> Result<TensorSpec> {
    in_operator("maximum", || checked(a, b))
}

/// A call as a walk over its result, which is not empty.
struct Pairs {
    a: *const u8,
    b: *const u8,
    /// Apart from each operand, or else exactly that operand.
    out: *mut u8,
    dtype: DType,
    extreme: Extreme,
    /// With steps in bytes in `[a, b, out]`, in the memory order of `out`.
    axes: Axes<3>,
}

fn checked(a: &View<'_>, b: &View<'_>) -> Result<TensorSpec> {
    let spec = spec(a, b)?;
    b.device().expect_same("b", "a", a.device()).map(|()| spec)
}

fn spec<A: Shaped>(a: &A, b: &A) -> Result<TensorSpec<A::Length>> {
    a.expect_ordered("a")?;
    Ok(TensorSpec::new(a.dtype(), &broadcast_shape(a, b)?))
}

fn allocating(a: &View<'_>, b: &View<'_>, extreme: Extreme) -> Result<Tensor> {
    // SAFETY: `solve` writes every element.
    unsafe { new_result(&checked(a, b)?, a.device(), |out| solve(a, b, extreme, out)) }
}

fn filling(a: &View<'_>, b: &View<'_>, extreme: Extreme, out: &mut ViewMut<'_>) -> Result<()> {
    let others = [("a", a), ("b", b)].map(|input| Some(input).filter(|_| !out.is_exactly(input.1)));
    solve(a, b, extreme, Output::one(out, &checked(a, b)?, others.into_iter().flatten())?)
}

fn in_place(a: &mut ViewMut<'_>, b: &View<'_>, extreme: Extreme) -> Result<()> {
    let (old, other) = (a.layout().clone(), (!a.is_exactly(b)).then_some(("b", b)));
    solve(&old, b, extreme, Output::checked("a", a, &checked(&old, b)?, other)?)
}

/// `out` may be exactly an operand, which its checks were then not told of.
fn solve(a: &View<'_>, b: &View<'_>, extreme: Extreme, mut out: Output<'_>) -> Result<()> {
    let (data, out) = (out.data(), out.layout());
    if out.len() == 0 {
        return Ok(());
    }
    let rank = out.shape().len();
    let axes = out.shape().iter().enumerate().map(|(axis, &len)| Axis {
        len,
        steps: [a, b, out].map(|array| array.broadcast_step(axis, rank)),
    });
    let axes = in_memory_order(axes, 2);
    let pairs = Pairs { a: a.data(), b: b.data(), out: data, dtype: a.dtype(), extreme, axes };
    // SAFETY: the pairs walk the elements of the views.
    unsafe {
        match a.device() {
            Device::Cpu => cpu::choose(&pairs),
            #[cfg(feature = "cuda")]
            Device::Cuda(stream) => cuda::choose(&pairs, stream),
        }
    }
}
