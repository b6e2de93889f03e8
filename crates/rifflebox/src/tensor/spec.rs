//! What a result will look like, before it exists.

use std::ops::Range;

use super::{Length, PerAxis, Shaped};
use crate::DType;

/// The element type and shape of an operator's result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorSpec<L = usize> {
    dtype: DType,
    shape: PerAxis<L>,
}

impl<L: Length> TensorSpec<L> {
    #[doc(hidden)]
    pub fn new(dtype: DType, shape: &[L]) -> Self {
        Self { dtype, shape: PerAxis::from_slice(shape) }
    }

    /// The type and shape of `array`, with the axes at `axes` replaced by `lengths`.
    pub(crate) fn replacing(
        array: &impl Shaped<Length = L>,
        axes: Range<usize>,
        lengths: &[L],
    ) -> Self {
        let (before, after) = (&array.shape()[..axes.start], &array.shape()[axes.end..]);
        let shape = before.iter().chain(lengths).chain(after).copied().collect();
        Self { dtype: array.dtype(), shape }
    }

    /// This, and indices of the same shape.
    pub(crate) fn with_indices(self) -> [Self; 2] {
        let indices = Self::new(DType::I64, &self.shape);
        [self, indices]
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[L] {
        &self.shape
    }
}
