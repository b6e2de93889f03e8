//! Joining arrays along an axis: the contract and its checks.

pub(super) mod def;
#[cfg(test)]
mod reference;
#[cfg(test)]
pub(super) mod tests;

use crate::ops::forms::forms;
use crate::primitives::pieces::{Direction, copy_pieces};
use crate::registry::Name;
use crate::tensor::{Length, Output, Shaped, new_result, resolve_axis};
use crate::{Error, Result, Tensor, TensorSpec, View, ViewMut};

forms! {
    "concat" (arrays: &[View<'_>], axis: isize) {
        let (axis, spec) = checked(arrays, axis)?;
    }

    /// The arrays, one after another along `axis`.
    ///
    /// There must be at least one. They have one element type and device, and one shape but for
    /// their lengths along `axis`, which may be zero. Elements of any type are copied bit for bit.
    /// [`split`](crate::split) is the way back.
    ///
    /// ```
    /// use rifflebox::{View, concat};
    ///
    /// let corners = View::new(&[0, 0, 4, 4, 1, 1, 5, 5], &[2, 4])?;
    /// let classes = View::new(&[7, 8], &[2, 1])?;
    /// let table = concat(&[corners, classes], -1)?;
    /// assert_eq!(table.as_slice::<i32>()?, [0, 0, 4, 4, 7, 1, 1, 5, 5, 8]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn concat(..) -> Result<Tensor> {
        // SAFETY: `solve` writes every element.
        unsafe { new_result(&spec, arrays[0].device(), |out| solve(arrays, axis, out)) }
    }

    /// [`concat()`] into `out`, which must be as [`concat_spec`] says.
    pub fn concat_into(.., out: &mut ViewMut<'_>) -> Result<()> {
        solve(arrays, axis, Output::one(out, &spec, (0..).map(name).zip(arrays))?)
    }

    /// The type and shape of the result of [`concat()`].
    pub fn concat_spec(..) -> Result<TensorSpec> {
        Ok(spec)
    }
}

fn name(place: usize) -> Name {
    Name::item("arrays", place)
}

fn checked(arrays: &[View<'_>], axis: isize) -> Result<(usize, TensorSpec)> {
    let checked = spec(arrays, axis)?;
    for (place, array) in arrays.iter().enumerate() {
        array.device().expect_same(name(place), "arrays[0]", arrays[0].device())?;
    }
    Ok(checked)
}

/// The resolved axis and the result.
fn spec<A: Shaped>(arrays: &[A], axis: isize) -> Result<(usize, TensorSpec<A::Length>)> {
    let first = arrays.first().ok_or_else(|| Error::value("arrays is empty"))?;
    let (dtype, shape) = (first.dtype(), first.shape());
    let axis = resolve_axis(axis, shape.len(), "arrays[0]")?;
    let mut total = A::Length::from(0);
    for (place, array) in arrays.iter().enumerate() {
        let (name, found) = (name(place), array.shape());
        if array.dtype() != dtype {
            let found = array.dtype();
            return Err(Error::dtype(format!("{name} is {found}, but arrays[0] is {dtype}")));
        }
        let is_alike = |other: usize| other == axis || found[other].can_equal(shape[other]);
        if found.len() != shape.len() || !(0..shape.len()).all(is_alike) {
            return Err(Error::value(format!(
                "{name} has shape {found:?} and arrays[0] has {shape:?}, but only axis {axis} \
                 may differ"
            )));
        }
        total = total.plus(found[axis]).ok_or_else(|| {
            Error::value(format!("the lengths along axis {axis} are too large to add"))
        })?;
    }
    Ok((axis, TensorSpec::replacing(first, axis..axis + 1, &[total])))
}

fn solve(arrays: &[View<'_>], axis: usize, out: Output<'_>) -> Result<()> {
    let pieces = arrays.iter().scan(0, |next, array| {
        let first = std::mem::replace(next, *next + array.shape()[axis]);
        Some((first, array))
    });
    // SAFETY: the checks have matched the pieces to `out`, which is writable.
    unsafe { copy_pieces(Direction::Join, out.layout(), axis, pieces) }
}
