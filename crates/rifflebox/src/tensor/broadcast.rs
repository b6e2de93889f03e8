//! Arrays that repeat along the axes that they lack, or that have length one.

use super::PerAxis;
use crate::{Error, Result, View};

/// The shape that the arguments `a` and `b` broadcast to. They must agree in type and device.
pub(crate) fn broadcast_shape(a: &View<'_>, b: &View<'_>) -> Result<PerAxis<usize>> {
    b.expect_like("b", "a", a)?;
    let rank = a.shape().len().max(b.shape().len());
    let length = |axis| match (a.broadcast_len(axis, rank), b.broadcast_len(axis, rank)) {
        (1, len) | (len, 1) => Ok(len),
        (len, other) if len == other => Ok(len),
        _ => Err(Error::value(format!(
            "a has shape {:?} and b has shape {:?}, which do not broadcast",
            a.shape(),
            b.shape()
        ))),
    };
    (0..rank).map(length).collect()
}

impl View<'_> {
    /// The length along `axis`, once leading axes of length one have made the rank `rank`.
    pub(crate) fn broadcast_len(&self, axis: usize, rank: usize) -> usize {
        (axis + self.shape().len()).checked_sub(rank).map_or(1, |own| self.shape()[own])
    }

    /// The step in bytes along that axis. It is zero where the array repeats.
    pub(crate) fn broadcast_step(&self, axis: usize, rank: usize) -> isize {
        (axis + self.shape().len()).checked_sub(rank).map_or(0, |own| self.step(own))
    }
}
