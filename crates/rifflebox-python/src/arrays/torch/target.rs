//! The PyTorch device that a call's results go to.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use rifflebox::cuda::Stream;
use rifflebox::{DType, ErrorKind};

use super::scratch::{Scratch, Source};
use super::{Access, attributes};
use crate::arrays::{Array, Contents, Place};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::nvrtc;

pub(in crate::arrays) struct Target<'py> {
    access: Access,
    /// A `torch.device`.
    device: Bound<'py, PyAny>,
}

impl<'py> Target<'py> {
    pub(in crate::arrays) fn beside(tensor: &Bound<'py, PyAny>, access: Access) -> Result<Self> {
        let py = tensor.py();
        // A trace would record the allocation of the result, but not what fills it.
        if let Some(is_tracing) = &access.torch.is_tracing
            && is_tracing.bind(py).call0()?.is_truthy()?
        {
            return Err(Error::value("torch.jit.trace cannot record this operator"));
        }
        Ok(Self { access, device: tensor.getattr(intern!(py, "device"))? })
    }

    /// PyTorch's current stream on this device, the GPU `ordinal`, with scratch from its allocator.
    /// It is for one call, on this thread.
    pub(in crate::arrays) fn current_stream(&self, ordinal: usize) -> Result<Stream> {
        let (py, Access { torch, exchange }) = (self.device.py(), self.access);
        nvrtc::register_pip_folders(py);
        let (raw, source) = match exchange {
            Some(exchange) => {
                (exchange.current_stream(py, ordinal)?, Source::Exchange { exchange, ordinal })
            }
            None => (
                attributes::current_stream(torch.module.bind(py), ordinal)?,
                Source::Python { torch, device: self.device.clone().unbind() },
            ),
        };
        // SAFETY: a stream is alive while it is PyTorch's current one, which lasts for the call.
        // PyTorch works in the GPU's primary context, and never releases it.
        let stream = unsafe { Stream::from_raw(ordinal, raw) }?;
        Ok(stream.with_allocator(Arc::new(Scratch::new(source))))
    }

    pub(in crate::arrays) fn dtype_object(&self, dtype: DType) -> Result<Bound<'py, PyAny>> {
        self.access.torch.dtype_object(self.device.py(), dtype)
    }

    /// A new row-major tensor, uninitialised.
    pub(in crate::arrays) fn allocate(
        &self,
        dtype: &Bound<'py, PyAny>,
        shape: &[usize],
    ) -> Result<Array<'py>> {
        let torch = self.access.torch;
        // Under a mode of PyTorch's, even a new tensor may be fake. The view refuses a null one.
        torch.describe("the result".into(), &torch.empty(dtype, shape, &self.device)?)
    }

    /// Copies a list, which is held as a NumPy array or a CPU tensor, to this device at `place`.
    pub(in crate::arrays) fn upload(
        &self,
        name: Name,
        contents: Contents,
        array: &Bound<'py, PyAny>,
        place: Place,
    ) -> Result<Array<'py>> {
        let (py, torch) = (array.py(), self.access.torch);
        let tensor = torch.as_cpu_tensor(array).map_err(|error| {
            Error::wrong_type(format!("{name} cannot be made a tensor: {}", error.value(py)))
        })?;
        if place == Place::Cpu {
            return torch.read(name, contents, &tensor);
        }
        // A replay would copy from host memory that is long gone.
        let cuda = torch.module.bind(py).getattr(intern!(py, "cuda"))?;
        if cuda.call_method0(intern!(py, "is_current_stream_capturing"))?.is_truthy()? {
            let message = format!(
                "{name} is a list, which cannot be captured in a CUDA graph: pass a tensor"
            );
            return Err(Error::Ours(ErrorKind::Cuda, message));
        }
        // The driver has staged memory that is not pinned by the time that this returns.
        let non_blocking = [(intern!(py, "non_blocking"), true)].into_py_dict(py)?;
        let copy = tensor.call_method(intern!(py, "to"), (&self.device,), Some(&non_blocking));
        torch.read(name, contents, &copy.map_err(|error| torch.classify(py, error))?)
    }
}
