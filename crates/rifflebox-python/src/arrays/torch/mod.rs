//! PyTorch tensors. The module is never imported here: whoever has a tensor has imported it.

mod attributes;
mod empty;
mod exchange;
mod observers;
mod read;
mod target;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};
use pyo3::{ffi, intern};
use rifflebox::DType;

use self::empty::Allocators;
use self::exchange::Exchange;
use self::observers::Observers;
pub(crate) use self::observers::{Observer, Tensors, is_traced};
pub(super) use self::target::Target;
use super::dtypes::{DTYPES, dtype_index};
use super::{Contents, refusal};
use crate::error::{Error, Result};
use crate::name::RESULT;

/// The parts of the `torch` module that every call needs, looked up once.
pub(super) struct Torch {
    module: Py<PyAny>,
    tensor_type: Py<PyAny>,
    allocators: Allocators,
    is_neg: Py<PyAny>,
    /// Older versions lack it.
    increment_version: Option<Py<PyAny>>,
    observers: Observers,
    /// In the order of `DTYPES`. Older versions lack the wider unsigned types.
    dtypes: [Option<Py<PyAny>>; DTYPES.len()],
    exchange: Option<Exchange>,
}

/// How to reach PyTorch for one type of tensor.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) torch: &'static Torch,
    /// Without it, everything goes through Python attributes.
    exchange: Option<Exchange>,
}

impl Torch {
    /// PyTorch, if the program has imported it.
    #[inline]
    fn imported(py: Python<'_>) -> PyResult<Option<&'static Self>> {
        static TORCH: PyOnceLock<Torch> = PyOnceLock::new();
        static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        if let Some(torch) = TORCH.get(py) {
            return Ok(Some(torch));
        }
        match MODULES.import(py, "sys", "modules")?.get_item(intern!(py, "torch"))? {
            // It is in that list from the start of its import.
            Some(module) if module.hasattr("Tensor")? => {
                TORCH.get_or_try_init(py, || Self::look_up(module)).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// PyTorch, if `object` is one of its tensors.
    #[inline]
    pub(super) fn owning(object: &Bound<'_, PyAny>) -> PyResult<Option<&'static Self>> {
        if object.is_exact_instance_of::<::numpy::PyUntypedArray>() {
            return Ok(None);
        }
        let Some(torch) = Self::imported(object.py())? else { return Ok(None) };
        // SAFETY: both are live types. Unlike `isinstance`, this is not fooled by a proxy's
        // `__class__`, and calls no hook of the metaclass.
        let is_tensor = unsafe {
            ffi::PyObject_TypeCheck(object.as_ptr(), torch.tensor_type.as_ptr().cast()) != 0
        };
        Ok(is_tensor.then_some(torch))
    }

    /// Whether `object` is a tensor of no subclass.
    fn is_plain(&self, object: &Bound<'_, PyAny>) -> bool {
        object.get_type_ptr().cast() == self.tensor_type.as_ptr()
    }

    fn look_up(module: Bound<'_, PyAny>) -> PyResult<Self> {
        let tensor_type = module.getattr("Tensor")?.cast_into::<PyType>()?.into_any();
        let graph = module.py().import("torch.autograd.graph")?;
        Ok(Self {
            allocators: Allocators::look_up(&module)?,
            is_neg: tensor_type.getattr("is_neg")?.unbind(),
            increment_version: graph.getattr("increment_version").ok().map(Bound::unbind),
            observers: Observers::look_up(&module)?,
            dtypes: DTYPES.map(|dtype| module.getattr(dtype.to_string()).ok().map(Bound::unbind)),
            exchange: Exchange::of_type(&tensor_type),
            tensor_type: tensor_type.unbind(),
            module: module.unbind(),
        })
    }

    /// Fake, jagged and distributed tensors define their values by a hook, not by memory.
    fn has_own_dispatch(&self, tensor: &Bound<'_, PyAny>) -> PyResult<bool> {
        let (py, hook) = (tensor.py(), intern!(tensor.py(), "__torch_dispatch__"));
        Ok(!self.is_plain(tensor)
            && !tensor.get_type().getattr(hook)?.is(&self.tensor_type.bind(py).getattr(hook)?))
    }

    /// Counts a write to `tensor`, so that a backward pass that saved its old values fails.
    pub(super) fn mark_changed(&self, tensor: &Bound<'_, PyAny>) -> PyResult<()> {
        let Some(increment_version) = &self.increment_version else { return Ok(()) };
        increment_version.bind(tensor.py()).call1((tensor,)).map(drop)
    }

    fn dtype_object<'py>(&self, py: Python<'py>, dtype: DType) -> Result<Bound<'py, PyAny>> {
        let known = dtype_index(dtype).and_then(|index| self.dtypes[index].as_ref());
        let known = known.ok_or_else(|| refusal(RESULT, Contents::Numbers, dtype))?;
        Ok(known.bind(py).clone())
    }

    /// A tensor over a NumPy array's memory. A tensor stays as it is.
    pub(super) fn as_cpu_tensor<'py>(
        &self,
        array: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = array.py();
        if array.is_instance(self.tensor_type.bind(py))? {
            return Ok(array.clone());
        }
        self.module.bind(py).call_method1("from_numpy", (array,))
    }

    /// Picks out PyTorch's ways of running out of memory, all of which are `RuntimeError`s.
    fn classify(&self, py: Python<'_>, error: PyErr) -> Error {
        let cuda = self.module.bind(py).getattr("cuda");
        let out_of_gpu_memory = cuda.and_then(|cuda| cuda.getattr("OutOfMemoryError"));
        let message = error.value(py).to_string();
        if out_of_gpu_memory.is_ok_and(|class| error.is_instance(py, &class))
            || message.contains("DefaultCPUAllocator")
            || message.contains("out of memory")
        {
            return Error::memory(message);
        }
        error.into()
    }
}

/// Shrinks a tensor to fewer rows. It keeps its storage, so nothing is copied or launched.
pub(super) fn truncate(tensor: &Bound<'_, PyAny>, shape: &[usize]) -> PyResult<()> {
    let py = tensor.py();
    tensor.call_method1(intern!(py, "resize_"), PyTuple::new(py, shape)?).map(drop)
}

pub(super) fn copy_into(target: &Bound<'_, PyAny>, source: &Bound<'_, PyAny>) -> PyResult<()> {
    target.call_method1(intern!(target.py(), "copy_"), (source,)).map(drop)
}

/// A `torch.device`.
fn device_of<'py>(tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    tensor.getattr(intern!(tensor.py(), "device"))
}
