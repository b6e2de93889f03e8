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

    /// Those along the middle axis of a dense array, without memory, and the step within one.
    #[cfg(test)]
    pub(crate) fn of_shape(dtype: DType, [before, len, after]: [usize; 3]) -> (Self, isize) {
        use crate::tensor::{Axis, merged};
        let (size, none) = (dtype.size(), std::ptr::null_mut());
        let axis = |len, steps: [usize; 3]| Axis { len, steps: steps.map(usize::cast_signed) };
        let outer = axis(before, [len * after * size, after * size, after * 8]);
        let (axes, extreme) = (merged([outer, axis(after, [size, size, 8])]), Extreme::Largest);
        let slices = Self { x: none, values: none, indices: none, dtype, extreme, axes };
        (slices, (after * size) as isize)
    }
}
