//! An array argument of an operator.

use pyo3::prelude::*;
use rifflebox::DType;

use super::{Array, Contents, foreign, lists, numpy};
use crate::error::{Error, Result, type_name};
use crate::name::Name;

pub(crate) struct Operand<'py> {
    pub(super) name: Name,
    pub(super) array: Array<'py>,
    pub(super) contents: Contents,
    pub(super) origin: Origin,
}

/// What the caller passed. All but an array are held by NumPy, but have no library or device.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Array,
    /// Or a number, with the dtype that NumPy gives it.
    List,
    /// A number in the dtype of the other operands: see [`scalars`](super::scalars).
    Scalar,
}

impl<'py> Operand<'py> {
    /// The argument that errors call `name`. One of the `read` methods must follow.
    #[inline]
    pub(crate) fn unread(name: Name, contents: Contents, object: Bound<'py, PyAny>) -> Self {
        Self { name, array: Array::unread(object), contents, origin: Origin::Array }
    }

    pub(crate) fn read(&mut self) -> Result<()> {
        let Self { name, contents, .. } = *self;
        if self.array.read_object(name, contents)? {
            return Ok(());
        }
        if lists::accepts(contents, &self.array.object)? {
            self.array = lists::read(name, contents, &self.array.object)?;
            self.origin = Origin::List;
        } else if lists::converts_to_numpy(&self.array.object)? {
            let converted = lists::as_numpy(name, &self.array.object)?;
            self.array = lists::read_numpy(name, contents, &converted)?;
        } else if !foreign::read_object(name, &mut self.array)? {
            return Err(Error::wrong_type(format!(
                "{name} has type {}, but must be a NumPy array, a PyTorch tensor, another array \
                 with __dlpack__ or __array__, a list or a tuple",
                type_name(&self.array.object)
            )));
        }
        Ok(())
    }

    /// The type that the core is told.
    pub(super) fn viewed_dtype(&self) -> DType {
        let dtype = self.array.memory.dtype;
        if self.contents == Contents::Bytes { DType::Opaque(dtype.size()) } else { dtype }
    }

    pub(super) fn is_list(&self) -> bool {
        self.origin == Origin::List
    }

    pub(crate) fn is_empty_list(&self) -> bool {
        self.is_list() && self.array.memory.is_empty()
    }

    pub(crate) fn contents(&self) -> Contents {
        self.contents
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.array.memory.shape
    }

    /// Gives `[]`, or a list of such, the rest of a shape that it cannot show.
    pub(crate) fn widen_empty_list(&mut self, dtype: DType, shape: &[usize]) -> Result<()> {
        if shape.starts_with(self.shape()) {
            self.array = numpy::allocate(self.array.object.py(), dtype, shape)?;
        }
        Ok(())
    }

    /// For operands that the core sees as bytes, and so cannot tell apart.
    pub(crate) fn expect_one_dtype(operands: &mut [Self]) -> Result<()> {
        let Some((first, others)) = operands.split_first_mut() else { return Ok(()) };
        others
            .iter_mut()
            .try_for_each(|other| other.array.conform(other.name, &first.array, first.name))
    }
}
