//! Arrays that repeat along the axes that they lack, or that have length one.

use super::{Expect, Length, PerAxis, Shaped};
use crate::{Error, Result, View};

/// The shape that the arguments `a` and `b` broadcast to. They must agree in type.
pub(crate) fn broadcast_shape<A: Shaped>(a: &A, b: &A) -> Result<PerAxis<A::Length>> {
    b.expect_dtype_of("b", "a", a)?;
    let (a, b) = (a.shape(), b.shape());
    let rank = a.len().max(b.len());
    let length = |axis| {
        padded_length(a, axis, rank).broadcast(padded_length(b, axis, rank)).ok_or_else(|| {
            Error::value(format!("a has shape {a:?} and b has shape {b:?}, which do not broadcast"))
        })
    };
    (0..rank).map(length).collect()
}

/// The length along `axis`, once leading axes of length one have made the rank `rank`.
fn padded_length<L: Length>(shape: &[L], axis: usize, rank: usize) -> L {
    (axis + shape.len()).checked_sub(rank).map_or(1.into(), |own| shape[own])
}

impl View<'_> {
    /// The length along `axis` of a result of this `rank`, before the array is repeated.
    pub(crate) fn broadcast_len(&self, axis: usize, rank: usize) -> usize {
        padded_length(self.shape(), axis, rank)
    }

    /// The step in bytes along that axis. It is zero where the array repeats.
    pub(crate) fn broadcast_step(&self, axis: usize, rank: usize) -> isize {
        (axis + self.shape().len()).checked_sub(rank).map_or(0, |own| self.step(own))
    }
}
