//! The order of values, for the operators that select them.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod ties;

pub use ties::Ties;

use std::ops::Range;

use crate::tensor::{Axes, Axis, in_memory_order, volume};
use crate::{DType, View, ViewMut};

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
    /// Those along the `searched` axes of `x`. The results have any axes in the place of these.
    pub(crate) fn new(
        x: &View<'_>,
        searched: Range<usize>,
        extreme: Extreme,
        values: Option<&mut ViewMut<'_>>,
        indices: &mut ViewMut<'_>,
    ) -> Self {
        let rank = x.shape().len();
        let others = (0..searched.start).chain(searched.end..rank).map(|axis| {
            let own =
                if axis < searched.start { axis } else { axis + indices.shape().len() - rank };
            let in_values = values.as_ref().map_or(0, |values| values.layout().step(own));
            let steps = [x.step(axis), in_values, indices.layout().step(own)];
            Axis { len: x.shape()[axis], steps }
        });
        let axes = in_memory_order(others, 0);
        let values = values.map_or(std::ptr::null_mut(), ViewMut::data);
        Self { x: x.data(), values, indices: indices.data(), dtype: x.dtype(), extreme, axes }
    }

    pub(crate) fn count(&self) -> usize {
        volume(&self.axes)
    }

    /// Those along the middle axis of a dense array, without memory, and the step within one.
    #[cfg(test)]
    pub(crate) fn of_shape(dtype: DType, [before, len, after]: [usize; 3]) -> (Self, isize) {
        use crate::tensor::merged;
        let (size, none) = (dtype.size(), std::ptr::null_mut());
        let axis = |len, steps: [usize; 3]| Axis { len, steps: steps.map(usize::cast_signed) };
        let outer = axis(before, [len * after * size, after * size, after * 8]);
        let (axes, extreme) = (merged([outer, axis(after, [size, size, 8])]), Extreme::Largest);
        let slices = Self { x: none, values: none, indices: none, dtype, extreme, axes };
        (slices, (after * size) as isize)
    }
}
