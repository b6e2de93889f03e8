//! The order of values, for the operators that select them.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod ties;

pub use ties::Ties;

use crate::DType;
use crate::tensor::{Axes, volume};

/// The end of the order that a call looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extreme {
    Smallest,
    Largest,
}

/// The slices of an array that are searched, each on its own, and where their results start.
/// There is at least one.
pub(crate) struct Slices {
    pub(crate) x: *const u8,
    /// Null if only indices are wanted. Its steps are then zero.
    pub(crate) values: *mut u8,
    pub(crate) indices: *mut u8,
    pub(crate) dtype: DType,
    pub(crate) extreme: Extreme,
    /// From slice to slice, with steps in bytes in `[x, values, indices]`, in the memory order of
    /// `x`.
    pub(crate) axes: Axes<3>,
}

// SAFETY: slices only name addresses, and following them is `unsafe`.
unsafe impl Sync for Slices {}

impl Slices {
    pub(crate) fn count(&self) -> usize {
        volume(&self.axes)
    }
}
