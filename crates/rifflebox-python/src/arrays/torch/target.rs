//! The PyTorch device that a call's results go to.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use rifflebox::DType;
use rifflebox::cuda::Stream;
use rifflebox::registry::advise_huge_pages;

use super::{Access, Torch, attributes, device_of};
use crate::arrays::scratch::{self, Block, Owner};
use crate::arrays::{Array, Contents, Memory, Place, lists};
use crate::error::{Error, Result};
use crate::name::{Name, RESULT};
use crate::nvrtc;

pub(in crate::arrays) struct Target<'py> {
    access: Access,
    /// Any tensor on the device.
    resident: Bound<'py, PyAny>,
    resident_dtype: DType,
    place: Place,
}

impl<'py> Target<'py> {
    pub(in crate::arrays) fn beside(tensor: &Array<'py>, access: Access) -> Self {
        let Memory { dtype, place, .. } = tensor.memory;
        Self { access, resident: tensor.object.clone(), resident_dtype: dtype, place }
    }

    /// PyTorch's current stream on this device, the GPU `ordinal`, with scratch from its allocator.
    /// It is for one call, on this thread.
    pub(in crate::arrays) fn current_stream(&self, ordinal: usize) -> Result<Stream> {
        let (py, Access { torch, exchange }) = (self.resident.py(), self.access);
        nvrtc::register_pip_folders(py);
        let raw = match exchange {
            Some(exchange) => exchange.current_stream(py, ordinal)?,
            None => attributes::current_stream(torch.module.bind(py), ordinal)?,
        };
        // SAFETY: a stream is alive while it is PyTorch's current one, which lasts for the call.
        // PyTorch works in the GPU's primary context, and never releases it. It aligns new tensors
        // to 256 bytes or more, allocates for the current stream, and reuses a block on that only.
        unsafe {
            let stream = Stream::from_raw(ordinal, raw)?;
            if let Some(table) = exchange {
                return Ok(scratch::drawing_on(stream, move |bytes| {
                    table.allocate(ordinal, bytes)
                }));
            }
            let device = device_of(&self.resident)?.unbind();
            Ok(scratch::drawing_on(stream, move |bytes| empty_block(torch, &device, bytes)))
        }
    }

    /// A new row-major tensor, uninitialised.
    pub(in crate::arrays) fn allocate(&self, dtype: DType, shape: &[usize]) -> Result<Array<'py>> {
        let torch = self.access.torch;
        let other =
            (dtype != self.resident_dtype).then(|| torch.dtype_object(self.resident.py(), dtype));
        self.describe_new(torch.empty_like(
            &self.resident,
            other.transpose()?,
            shape,
            self.place,
        )?)
    }

    /// As [`Self::allocate`], with the exact dtype of `model`, a tensor on this device.
    pub(in crate::arrays) fn allocate_like(
        &self,
        model: &Bound<'py, PyAny>,
        shape: &[usize],
    ) -> Result<Array<'py>> {
        self.describe_new(self.access.torch.empty_like(model, None, shape, self.place)?)
    }

    /// An `i64` of rank 0. The launch that fills it carries the value, so a graph can capture it.
    pub(in crate::arrays) fn constant(&self, value: i64) -> Result<Array<'py>> {
        let constant = self.allocate(DType::I64, &[])?;
        constant.object.call_method1(intern!(self.resident.py(), "fill_"), (value,))?;
        Ok(constant)
    }

    /// Under a mode of PyTorch's, even a new tensor may be fake. The view refuses a null one.
    fn describe_new(&self, tensor: Bound<'py, PyAny>) -> Result<Array<'py>> {
        let array = self.access.torch.described(RESULT, tensor)?;
        if self.place == Place::Cpu {
            advise_huge_pages(array.memory.data, array.memory.bytes());
        }
        Ok(array)
    }

    /// Copies a list, which is held as a NumPy array or a CPU tensor, to this device.
    pub(in crate::arrays) fn upload(
        &self,
        name: Name,
        contents: Contents,
        array: &Bound<'py, PyAny>,
    ) -> Result<Array<'py>> {
        let (py, torch) = (array.py(), self.access.torch);
        let tensor = torch.as_cpu_tensor(array).map_err(|error| {
            Error::wrong_type(format!("{name} cannot be made a tensor: {}", error.value(py)))
        })?;
        if self.place == Place::Cpu {
            return torch.read(name, contents, tensor);
        }
        let cuda = torch.module.bind(py).getattr(intern!(py, "cuda"))?;
        if cuda.call_method0(intern!(py, "is_current_stream_capturing"))?.is_truthy()? {
            return Err(lists::not_capturable(name, "a tensor"));
        }
        // The driver has staged memory that is not pinned by the time that this returns.
        let non_blocking = [(intern!(py, "non_blocking"), true)].into_py_dict(py)?;
        let copy = tensor.call_method(
            intern!(py, "to"),
            (device_of(&self.resident)?,),
            Some(&non_blocking),
        );
        torch.read(name, contents, copy.map_err(|error| torch.classify(py, error))?)
    }
}

fn empty_block(torch: &Torch, device: &Py<PyAny>, bytes: usize) -> Option<Block> {
    Python::attach(|py| {
        let dtype = torch.dtype_object(py, DType::U8).ok()?;
        let tensor = torch.empty(&dtype, &[bytes], device.bind(py)).ok()?;
        let address = tensor.call_method0(intern!(py, "data_ptr")).ok()?.extract().ok()?;
        Some(Block { address, owner: Owner::Python(tensor.unbind()) })
    })
}
