//! An array argument of an operator.

use ::numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use rifflebox::DType;

use super::torch::Torch;
use super::{Array, Library, lists, numpy};
use crate::error::{Error, Result, type_name};

pub(crate) struct Operand<'py> {
    pub(super) name: &'static str,
    pub(super) array: Array<'py>,
    /// A list is held as a NumPy array, but has no library, device or dtype of its own.
    pub(super) is_list: bool,
}

impl<'py> Operand<'py> {
    /// Reads the argument that errors call `name`.
    pub(crate) fn read(name: &'static str, object: &Bound<'py, PyAny>) -> Result<Self> {
        let is_list = object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>();
        let array = if is_list {
            lists::read(name, object)?
        } else if let Ok(array) = object.cast::<PyUntypedArray>() {
            numpy::read(name, array)?
        } else if let Some(torch) = Torch::owning(object)? {
            torch.read(name, object)?
        } else {
            return Err(Error::wrong_type(format!(
                "{name} has type {}, but must be a NumPy array, a PyTorch tensor, a list or a tuple",
                type_name(object)
            )));
        };
        Ok(Self { name, array, is_list })
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.array.memory.shape
    }

    /// Gives `[]` the dtype and shape that it cannot show.
    pub(crate) fn if_empty_list(&mut self, dtype: DType, shape: &[usize]) -> Result<()> {
        if self.is_list && self.shape() == [0] {
            self.array = numpy::allocate(self.array.object.py(), dtype, shape)?;
        }
        Ok(())
    }

    /// For operands that must have one dtype: a list takes that of the array beside it, and two
    /// lists that differ become `f64`.
    pub(crate) fn match_list_dtypes(a: &mut Self, b: &mut Self) -> Result<()> {
        if a.array.memory.dtype == b.array.memory.dtype {
            return Ok(());
        }
        match (a.is_list, b.is_list) {
            (true, true) => {
                a.array = lists::cast(a.name, &a.array, DType::F64, Library::Numpy)?;
                b.array = lists::cast(b.name, &b.array, DType::F64, Library::Numpy)?;
            }
            (true, false) => a.take_dtype_of(&b.array)?,
            (false, true) => b.take_dtype_of(&a.array)?,
            (false, false) => {}
        }
        Ok(())
    }

    fn take_dtype_of(&mut self, other: &Array<'py>) -> Result<()> {
        self.array = lists::cast(self.name, &self.array, other.memory.dtype, other.library)?;
        Ok(())
    }

    /// For an operator with no backward: refuses an operand whose gradient would be lost.
    pub(crate) fn expect_no_gradient(&self) -> Result<()> {
        match self.array.library {
            Library::Torch(access) if access.torch.needs_gradient(&self.array.object)? => {
                Err(Error::value(format!(
                    "{0} requires a gradient, but this operator has none: pass {0}.detach()",
                    self.name
                )))
            }
            _ => Ok(()),
        }
    }
}
