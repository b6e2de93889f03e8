//! Arrays whose strides are not whole elements, such as some fields of NumPy's records.
//!
//! The core's strides count elements. So if any array that a call moves elements from or to is of
//! this kind, the core gets them all as arrays of bytes, with one more axis, last, for the bytes of
//! an element. The arguments are checked before that, so that no error shows the extra axis.

use rifflebox::{DType, TensorSpec, View};

use super::{Array, Contents, Home, Memory, Operand, Output, PerAxis, numpy};
use crate::error::{Error, Result};

/// The core's limit.
pub(crate) const MAX_RANK: usize = 32;

pub(super) const BYTE: DType = DType::Opaque(1);

impl Array<'_> {
    /// Copies a bytewise array if another of its call, of this `rank`, cannot take one more axis.
    #[inline]
    pub(super) fn leave_room_for_bytes(&mut self, rank: usize) -> Result<()> {
        if self.memory.is_bytewise && rank >= MAX_RANK {
            *self = numpy::copy(&self.object)?;
        }
        Ok(())
    }
}

impl Operand<'_> {
    /// Prepares an input for a result whose rank may be higher than its own, by the axes of indices.
    #[inline]
    pub(crate) fn leave_room_for_bytes_in_results(inputs: &mut [Self]) -> Result<()> {
        match inputs {
            [moved, indices] if moved.is_bytewise() && indices.contents == Contents::Integers => {
                let rank = moved.shape().len() + indices.shape().len();
                moved.array.leave_room_for_bytes(rank - 1)
            }
            _ => Ok(()),
        }
    }

    fn is_bytewise(&self) -> bool {
        self.array.memory.is_bytewise
    }

    #[inline]
    pub(crate) fn is_any_bytewise(inputs: &[Self], outputs: &[Option<Output<'_>>]) -> bool {
        inputs.iter().any(Self::is_bytewise)
            || outputs.iter().flatten().any(|output| output.operand.is_bytewise())
    }

    /// The core's check of an output, without the axis of bytes in its message.
    pub(super) fn expect_shape(&self, spec: &TensorSpec) -> Result<()> {
        let (name, found, needed) = (self.name, self.shape(), spec.shape());
        if found == needed {
            return Ok(());
        }
        Err(Error::value(format!("{name} has shape {found:?}, but must have {needed:?}")))
    }
}

impl Memory {
    /// The shape and strides as an array of bytes.
    pub(super) fn bytewise(&self) -> (PerAxis<usize>, PerAxis<isize>) {
        let shape = self.shape.iter().copied().chain([self.dtype.size()]);
        (shape.collect(), self.steps().chain([1]).collect())
    }
}

impl<'py> Home<'py> {
    /// An input whose elements are not moved keeps its own type.
    pub(crate) fn view_bytes<'a>(&'a self, input: &'a Operand<'py>) -> Result<View<'a>> {
        if input.contents != Contents::Bytes {
            return self.view(input);
        }
        let memory = self.expect_here(input)?;
        let (shape, strides) = memory.bytewise();
        // SAFETY: as in `view`. These are the bytes of the array's elements, and no others.
        let view =
            unsafe { View::from_raw_parts(memory.data, BYTE, &shape, &strides, &self.device) };
        view.map_err(|error| Error::about(input.name, error))
    }
}
