//! Reading a tensor: its memory, and whether that holds its values as they are.

use std::ptr;

use pyo3::prelude::*;
use pyo3::{ffi, intern};
use rifflebox::DType;

use super::{Access, Exchange, Torch, attributes};
use crate::arrays::{Array, Contents, Footprint, Library, refusal};
use crate::error::{Error, Result, type_name};
use crate::name::Name;

/// No storage has this many bytes, and most addresses are higher.
const BEYOND_ANY_OFFSET: u64 = 1 << 44;

impl Torch {
    /// Reads a tensor in place, unless it is lazily zero, negated or conjugated, or holds
    /// misaligned numbers to compute with.
    pub(in crate::arrays) fn read_object(
        &'static self,
        name: Name,
        contents: Contents,
        array: &mut Array<'_>,
    ) -> Result<()> {
        self.describe(name, array)?;
        if self.needs_a_copy(name, contents, array)? {
            let Array { object: tensor, memory, .. } = &*array;
            let copy = tensor.call_method0("clone");
            let copy = copy.map_err(|error| self.classify(tensor.py(), error).in_copying())?;
            *array = self.described(name, copy)?.standing_for(tensor, Footprint::of(memory));
        }
        Ok(())
    }

    /// As [`Self::read_object`], for a tensor that no array holds yet.
    pub(in crate::arrays) fn read<'py>(
        &'static self,
        name: Name,
        contents: Contents,
        tensor: Bound<'py, PyAny>,
    ) -> Result<Array<'py>> {
        let mut array = Array::unread(tensor);
        self.read_object(name, contents, &mut array)?;
        Ok(array)
    }

    /// Fails if even a copy would not do.
    fn needs_a_copy(&self, name: Name, contents: Contents, array: &Array<'_>) -> Result<bool> {
        let Array { object: tensor, memory, .. } = array;
        let (py, address, size) = (tensor.py(), memory.data.addr(), memory.dtype.size());
        let is_opaque = matches!(memory.dtype, DType::Opaque(_));
        if is_opaque && contents != Contents::Bytes {
            return Err(refusal(name, contents, array.dtype_object()?));
        }
        if memory.is_empty() {
            return Ok(false);
        }
        // A tensor without storage has its offset for an address, so a slice of one is not null.
        if (address as u64) < BEYOND_ANY_OFFSET {
            let offset: usize = tensor.call_method0(intern!(py, "storage_offset"))?.extract()?;
            if address <= offset.saturating_mul(size) {
                // Autograd makes zeros that have none, and a copy of those does.
                let is_zero = tensor.call_method0("_is_zerotensor")?.is_truthy()?;
                return if is_zero { Ok(true) } else { Err(without_memory(name)) };
            }
        }
        Ok(contents != Contents::Bytes && !address.is_multiple_of(size)
            || self.is_negated(tensor)?
            || is_opaque && tensor.call_method0(intern!(py, "is_conj"))?.is_truthy()?)
    }

    /// `concat` asks this of every piece, and `call1` would build a tuple for each.
    fn is_negated(&self, tensor: &Bound<'_, PyAny>) -> PyResult<bool> {
        let end = ptr::null_mut::<ffi::PyObject>();
        // SAFETY: both objects are alive, the arguments end in null, and the result is ours.
        let answer = unsafe {
            let answer =
                ffi::PyObject_CallFunctionObjArgs(self.is_neg.as_ptr(), tensor.as_ptr(), end);
            Bound::from_owned_ptr_or_err(tensor.py(), answer)
        };
        answer?.is_truthy()
    }

    fn describe(&'static self, name: Name, array: &mut Array<'_>) -> Result<()> {
        let Array { object: tensor, library, memory, .. } = array;
        let access = self.access(name, tensor)?;
        *library = Library::Torch(access);
        // SAFETY: the table is that of the tensor's type.
        let exchanged = access.exchange.and_then(|table| unsafe { table.describe(tensor, memory) });
        if exchanged.is_none() {
            *memory = attributes::describe(self, name, tensor)?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn described<'py>(
        &'static self,
        name: Name,
        tensor: Bound<'py, PyAny>,
    ) -> Result<Array<'py>> {
        let mut array = Array::unread(tensor);
        self.describe(name, &mut array)?;
        Ok(array)
    }

    fn access(&'static self, name: Name, tensor: &Bound<'_, PyAny>) -> Result<Access> {
        if self.is_plain(tensor) {
            return Ok(Access { torch: self, exchange: self.exchange });
        }
        if self.has_own_dispatch(tensor)? {
            return Err(Error::wrong_type(format!(
                "{name} is a {}, but must be a tensor that holds its values in its own memory",
                type_name(tensor)
            )));
        }
        Ok(Access { torch: self, exchange: Exchange::of_type(&tensor.get_type()) })
    }
}

pub(super) fn without_memory(name: Name) -> Error {
    Error::wrong_type(format!(
        "{name} is a tensor with no memory to read: its storage was freed, or it is batched"
    ))
}
