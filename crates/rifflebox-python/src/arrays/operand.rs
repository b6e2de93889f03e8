//! An array argument of an operator.

use pyo3::prelude::*;
use rifflebox::DType;

use super::torch::Tracking;
use super::{Array, Contents, Library, lists, numpy};
use crate::error::{Error, Result, type_name};
use crate::name::Name;

pub(crate) struct Operand<'py> {
    pub(super) name: Name,
    pub(super) array: Array<'py>,
    pub(super) contents: Contents,
    /// A list or a scalar is held as a NumPy array, but has no library, device or dtype of its own.
    pub(super) is_list: bool,
}

impl<'py> Operand<'py> {
    /// Reads the argument that errors call `name`.
    #[inline]
    pub(crate) fn read(
        name: impl Into<Name>,
        contents: Contents,
        object: &Bound<'py, PyAny>,
    ) -> Result<Self> {
        let name = name.into();
        if let Some(array) = Array::read(name, contents, object)? {
            return Ok(Self { name, array, contents, is_list: false });
        }
        if !lists::accepts(contents, object)? {
            return Err(Error::wrong_type(format!(
                "{name} has type {}, but must be a NumPy array, a PyTorch tensor, a list or a tuple",
                type_name(object)
            )));
        }
        Ok(Self { name, array: lists::read(name, contents, object)?, contents, is_list: true })
    }

    /// The type that the core is told.
    pub(super) fn viewed_dtype(&self) -> DType {
        let dtype = self.array.memory.dtype;
        if self.contents == Contents::Bytes { DType::Opaque(dtype.size()) } else { dtype }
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

    /// For operands that the core sees as bytes, and so cannot tell apart.
    pub(crate) fn expect_one_dtype(operands: &mut [Self]) -> Result<()> {
        let Some((first, others)) = operands.split_first_mut() else { return Ok(()) };
        others
            .iter_mut()
            .try_for_each(|other| other.array.conform(other.name, &first.array, first.name))
    }

    /// For an operator with no backward: refuses an operand whose gradient would be lost.
    pub(crate) fn expect_no_gradients<'a>(
        operands: impl IntoIterator<Item = &'a Self>,
    ) -> Result<()>
    where
        'py: 'a,
    {
        let mut tracking = None;
        for Self { name, array, .. } in operands {
            let Library::Torch(access) = array.library else { continue };
            let tracking = match &tracking {
                Some(tracking) => tracking,
                None => tracking.insert(Tracking::now(array.object.py(), access.torch)?),
            };
            if tracking.follows(array.given())? {
                return Err(Error::value(format!(
                    "{name} requires a gradient, but this operator has none: pass {name}.detach()"
                )));
            }
        }
        Ok(())
    }
}
