//! Which dtypes an operand may have, and when two are the same.

use std::fmt::Display;

use pyo3::intern;
use pyo3::prelude::*;
use rifflebox::DType;

use super::{Array, Contents, Library, numpy};
use crate::error::{Error, Result};
use crate::name::Name;

/// The types that the core computes with. Each displays as NumPy and PyTorch name it.
pub(crate) const DTYPES: [DType; 13] = {
    use DType::*;
    [F32, I64, F64, F16, BF16, I32, I16, I8, U8, U16, U32, U64, Bool]
};

/// The position of `dtype` in [`DTYPES`], for tables of a library's dtype objects.
pub(super) fn dtype_index(dtype: DType) -> Option<usize> {
    DTYPES.iter().position(|&known| known == dtype)
}

/// The error for an operand whose `dtype` cannot be these `contents`.
pub(super) fn refusal(name: Name, contents: Contents, dtype: impl Display) -> Error {
    let expected = match contents {
        Contents::Numbers | Contents::Boxes => "integers, float16, bfloat16, float32 or float64",
        Contents::Ordered => "bools, integers, float16, bfloat16, float32 or float64",
        Contents::Labels => "integers, whole floats, bools or, in a NumPy array or a list, strings",
        Contents::Integers => "integers",
        Contents::Floats => "float16, bfloat16, float32 or float64",
        Contents::Bytes => "plain values of a fixed size",
    };
    Error::wrong_type(format!("{name} is {dtype}, but must hold {expected}"))
}

impl<'py> Array<'py> {
    /// Checks that this has the dtype of `model`, which errors call `whose`. NumPy's byte order is
    /// no difference: an array in the other one is replaced by a copy.
    #[inline]
    pub(super) fn conform(&mut self, name: Name, model: &Self, whose: Name) -> Result<()> {
        // DLPack has no name for most types, and gives PyTorch's sub-byte integers those of bytes.
        let is_vague = matches!(self.memory.dtype, DType::Opaque(_) | DType::U8 | DType::I8);
        if self.memory.dtype == model.memory.dtype && !is_vague {
            return Ok(());
        }
        self.conform_by_object(name, model, whose)
    }

    fn conform_by_object(&mut self, name: Name, model: &Self, whose: Name) -> Result<()> {
        let is_same = match (self.library, model.library) {
            (Library::Numpy, Library::Numpy) => numpy::conform(self, &model.object)?,
            (Library::Torch(_), Library::Torch(_)) => {
                self.dtype_object()?.is(&model.dtype_object()?)
            }
            _ => self.dtype_name()? == model.dtype_name()?,
        };
        if is_same {
            return Ok(());
        }
        let (found, needed) = (self.dtype_name()?, model.dtype_name()?);
        Err(Error::wrong_type(format!("{name} is {found}, but {whose} is {needed}")))
    }

    pub(super) fn dtype_object(&self) -> PyResult<Bound<'py, PyAny>> {
        self.object.getattr(intern!(self.object.py(), "dtype"))
    }

    /// The name that the libraries share.
    pub(super) fn dtype_name(&self) -> PyResult<String> {
        Ok(match self.foreign_kind() {
            Some(kind) => kind.name.into(),
            None => self.dtype_object()?.to_string().trim_start_matches("torch.").into(),
        })
    }
}
