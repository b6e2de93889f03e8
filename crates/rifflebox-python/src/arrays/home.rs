//! The library, device and stream that one call runs in.

use std::iter;

use pyo3::prelude::*;
use rifflebox::{Device, TensorSpec, View, ViewMut};

use super::{Array, Library, Memory, Operand, Place, numpy, torch};
use crate::error::{Error, Result};

/// It is that of the call's first array, the leader. With lists alone it is NumPy.
pub(crate) struct Home<'py> {
    py: Python<'py>,
    leader: &'static str,
    place: Place,
    device: Device,
    /// `None` for NumPy.
    torch: Option<torch::Target<'py>>,
}

/// A new, uninitialised result that nothing else refers to yet.
pub(crate) struct Output<'py>(Array<'py>);

impl<'py> Home<'py> {
    pub(crate) fn of<'a>(
        first: &'a Operand<'py>,
        others: impl IntoIterator<Item = &'a Operand<'py>>,
    ) -> Result<Self> {
        let leader = iter::once(first).chain(others).find(|operand| !operand.is_list);
        let Operand { name, array, .. } = leader.unwrap_or(first);
        let place = array.memory.place;
        let torch = match array.library {
            Library::Numpy => None,
            Library::Torch(access) => Some(torch::Target::beside(&array.object, access)?),
        };
        let device = match (&torch, place) {
            (Some(target), Place::Cuda(ordinal)) => Device::Cuda(target.current_stream(ordinal)?),
            _ => Device::Cpu,
        };
        Ok(Self { py: array.object.py(), leader: name, place, device, torch })
    }

    /// Views an operand in place. A list is first copied to this device.
    pub(crate) fn view<'a>(&'a self, operand: &'a mut Operand<'py>) -> Result<View<'a>> {
        let name = operand.name;
        if let Some(target) = &self.torch
            && operand.is_list
            && operand.array.memory.place != self.place
        {
            operand.array = target.upload(name, &operand.array.object)?;
        }
        let Memory { data, dtype, shape, strides, .. } = self.expect_here(name, &operand.array)?;
        // SAFETY: the array's library has described this memory, which is on this device, and the
        // borrow of the operand keeps it alive. PyTorch reuses freed memory in stream order only.
        // As with the libraries' own operators, no other thread may change it during the call.
        let view = unsafe { View::from_raw_parts(*data, *dtype, shape, strides, &self.device) };
        view.map_err(|error| Error::value(format!("{name}: {error}")))
    }

    pub(crate) fn allocate(&self, spec: &TensorSpec) -> Result<Output<'py>> {
        let (dtype, shape) = (spec.dtype(), spec.shape());
        let no_room = |cause: &str| {
            let place = self.place;
            Error::memory(format!("cannot allocate {shape:?} of {dtype} on {place}: {cause}"))
        };
        // The libraries report this as a bad argument.
        let bytes = shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len));
        if bytes.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
            return Err(no_room("it is too large to address"));
        }
        let array = match &self.torch {
            Some(target) => target.allocate(dtype, shape),
            None => numpy::allocate(self.py, dtype, shape),
        };
        array.map(Output).map_err(|error| match error {
            Error::Ours(rifflebox::ErrorKind::Memory, cause) => no_room(&cause),
            other => other,
        })
    }

    pub(crate) fn view_mut<'a>(&'a self, output: &'a mut Output<'py>) -> Result<ViewMut<'a>> {
        let Memory { data, dtype, shape, strides, .. } = self.expect_here("out", &output.0)?;
        // SAFETY: as in `view`, and the array is new, so it is writable and used by nothing else.
        Ok(unsafe { ViewMut::from_raw_parts(*data, *dtype, shape, strides, &self.device) }?)
    }

    fn expect_here<'a>(&self, name: &str, array: &'a Array<'py>) -> Result<&'a Memory> {
        let (there, here, leader) = (array.memory.place, self.place, self.leader);
        if there != here {
            return Err(Error::value(format!("{name} is on {there}, but {leader} is on {here}")));
        }
        Ok(&array.memory)
    }
}

impl<'py> Output<'py> {
    pub(crate) fn into_object(self) -> Bound<'py, PyAny> {
        self.0.object
    }

    /// Shrinks a vector to its first `len` elements in place, so that the result is not a view.
    pub(crate) fn into_truncated(self, len: usize) -> Result<Bound<'py, PyAny>> {
        let Array { object, library, memory } = self.0;
        if memory.shape[..] != [len] {
            match library {
                // SAFETY: the array is from `allocate`, and no borrow of `self` is left.
                Library::Numpy => unsafe { numpy::truncate(&object, len) },
                Library::Torch(_) => torch::truncate(&object, len),
            }?;
        }
        Ok(object)
    }
}
