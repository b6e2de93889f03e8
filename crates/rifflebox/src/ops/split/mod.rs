//! Cutting an array along an axis: the contract and its checks.

pub(super) mod def;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use crate::cpu::{collected, vec_with_capacity};
use crate::error::in_operator;
use crate::primitives::pieces::{Direction, copy_pieces};
use crate::tensor::{Length, Output, Shaped, resolve_axis};
use crate::{Error, Result, Tensor, TensorSpec, View, ViewMut};

/// Row-major copies of the consecutive pieces of `x` that have these `sizes` along `axis`.
///
/// The sizes sum to the length of the axis, and may be zero. This is the backward of
/// [`concat`](crate::concat()).
///
/// ```
/// use rifflebox::{View, split};
///
/// let table = View::new(&[0, 0, 4, 4, 7, 1, 1, 5, 5, 8], &[2, 5])?;
/// let pieces = split(&table, &[4, 1], 1)?;
/// assert_eq!(pieces[0].as_slice::<i32>()?, [0, 0, 4, 4, 1, 1, 5, 5]);
/// assert_eq!(pieces[1].as_slice::<i32>()?, [7, 8]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn split(x: &View<'_>, sizes: &[usize], axis: isize) -> Result<Vec<Tensor>> {
    in_operator("split", || {
        let axis = checked(x, sizes, axis)?;
        let mut pieces = vec_with_capacity(sizes.len())?;
        for &size in sizes {
            // SAFETY: `solve` writes every element, or fails and the tensors are dropped.
            pieces.push(unsafe { Tensor::uninit(&spec(x, axis, size), x.device()) }?);
        }
        let out = collected(pieces.iter_mut().map(|piece| Some(Output::of_new(piece))))?;
        solve(x, sizes, axis, out)?;
        Ok(pieces)
    })
}

/// [`split`] into `out`, whose items must be as [`split_spec`] says, and may not share an address
/// range. A piece whose item is `None` is skipped.
///
/// ```
/// use rifflebox::{View, ViewMut, split_into};
///
/// let table = View::new(&[0, 0, 4, 4, 7, 1, 1, 5, 5, 8], &[2, 5])?;
/// let mut classes = [0; 2];
/// split_into(&table, &[4, 1], 1, &mut [None, Some(ViewMut::new(&mut classes, &[2, 1])?)])?;
/// assert_eq!(classes, [7, 8]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn split_into(
    x: &View<'_>,
    sizes: &[usize],
    axis: isize,
    out: &mut [Option<ViewMut<'_>>],
) -> Result<()> {
    in_operator("split", || {
        let axis = checked(x, sizes, axis)?;
        if out.len() != sizes.len() {
            let (found, needed) = (out.len(), sizes.len());
            return Err(Error::value(format!("out has {found} items, but sizes has {needed}")));
        }
        let out = Output::list(out, |place| spec(x, axis, sizes[place]), [("x", x)])?;
        solve(x, sizes, axis, out)
    })
}

/// The type and shape of each result of [`split`].
pub fn split_spec(x: &View<'_>, sizes: &[usize], axis: isize) -> Result<Vec<TensorSpec>> {
    in_operator("split", || specs(x, sizes, axis))
}

/// The resolved axis.
fn checked<A: Shaped>(x: &A, sizes: &[A::Length], axis: isize) -> Result<usize> {
    let axis = resolve_axis(axis, x.shape().len(), "x")?;
    let len = x.shape()[axis];
    let sum = match sizes.iter().try_fold(A::Length::from(0), |sum, &size| sum.plus(size)) {
        Some(sum) if sum.can_equal(len) => return Ok(axis),
        Some(sum) => sum.to_string(),
        None => {
            sizes.iter().map(|size| size.known().unwrap_or(0) as u128).sum::<u128>().to_string()
        }
    };
    Err(Error::value(format!("sizes sum to {sum}, but axis {axis} has length {len}")))
}

fn spec<A: Shaped>(x: &A, axis: usize, size: A::Length) -> TensorSpec<A::Length> {
    TensorSpec::replacing(x, axis..axis + 1, &[size])
}

fn specs<A: Shaped>(x: &A, sizes: &[A::Length], axis: isize) -> Result<Vec<TensorSpec<A::Length>>> {
    let axis = checked(x, sizes, axis)?;
    collected(sizes.iter().map(|&size| spec(x, axis, size)))
}

fn solve(x: &View<'_>, sizes: &[usize], axis: usize, out: Vec<Option<Output<'_>>>) -> Result<()> {
    let firsts = sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size)));
    let pieces =
        firsts.zip(&out).filter_map(|(first, piece)| Some((first, piece.as_ref()?.layout())));
    // SAFETY: the checks have matched the pieces, which are writable, to `x`.
    unsafe { copy_pieces(Direction::Cut, x, axis, pieces) }
}
