//! The PyTorch device that a call's results go to.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use rifflebox::DType;
use rifflebox::cuda::Stream;

use super::scratch::{Scratch, Source};
use super::{Access, attributes};
use crate::arrays::Array;
use crate::error::{Error, Result};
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

    /// A new row-major tensor, uninitialised.
    pub(in crate::arrays) fn allocate(&self, dtype: DType, shape: &[usize]) -> Result<Array<'py>> {
        let torch = self.access.torch;
        // Under a mode of PyTorch's, even a new tensor may be fake. The view refuses a null one.
        torch.describe("the result", &torch.empty(dtype, shape, &self.device)?)
    }

    /// Copies a NumPy array or a CPU tensor to this device.
    pub(in crate::arrays) fn upload(
        &self,
        name: &str,
        array: &Bound<'py, PyAny>,
    ) -> Result<Array<'py>> {
        let torch = self.access.torch;
        let copy = torch.as_cpu_tensor(array)?.call_method1("to", (&self.device,));
        torch.read(name, &copy.map_err(|error| torch.classify(array.py(), error))?)
    }
}
