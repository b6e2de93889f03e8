//! The foreign library and device that a call's results go to.
//!
//! CuPy allocates results and scratch. For any other library they are the core's tensors, and a
//! finished result is [handed over](super::result).

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rifflebox::cuda::bindings;
use rifflebox::{DType, Device, ErrorKind, Tensor};

use super::{Handshakes, Kind, Loan, Producer};
use crate::arrays::scratch::{self, Block, Owner};
use crate::arrays::{Array, Contents, Operand, Origin, Place, lists, refusal};
use crate::error::{Error, Result};
use crate::name::{Name, RESULT};
use crate::nvrtc;

pub(in crate::arrays) struct Target<'py> {
    producer: Producer<'py>,
    pub(in crate::arrays) device: Device,
}

impl<'py> Target<'py> {
    /// That of the array `name`, which leads a call. It is for that call, on this thread.
    #[cold]
    pub(in crate::arrays) fn beside(
        name: Name,
        Loan { producer, .. }: &Loan<'py>,
        handshakes: &mut Option<Box<Handshakes<'py>>>,
    ) -> Result<Self> {
        let (py, producer) = (producer.py(), producer.clone());
        let Place::Cuda(ordinal) = producer.place else {
            return Ok(Self { producer, device: Device::Cpu });
        };
        nvrtc::register_pip_folders(py);
        let mut stream = producer.stream(ordinal)?;
        if producer.has_streams {
            let pool = producer.object.clone().unbind();
            let source = move |bytes: usize| {
                Python::attach(|py| {
                    let block = pool.bind(py).call_method1(intern!(py, "scratch"), (bytes,));
                    let (owner, address) = block.and_then(|block| block.extract()).ok()?;
                    Some(Block { address, owner: Owner::Python(owner) })
                })
            };
            // SAFETY: CuPy aligns blocks to 256 bytes or more. It allocates for this thread's
            // current stream, which is the call's, and reuses a block on that stream only.
            stream = unsafe { scratch::drawing_on(stream, source) };
        } else {
            Handshakes::of(handshakes, py, &stream).add_unknown(name)?;
        }
        Ok(Self { producer, device: Device::Cuda(stream) })
    }

    /// A new row-major array, uninitialised.
    pub(in crate::arrays) fn allocate(&self, dtype: DType, shape: &[usize]) -> Result<Array<'py>> {
        let kind = Kind::of(dtype).ok_or_else(|| refusal(RESULT, Contents::Numbers, dtype))?;
        self.allocate_as(kind, shape)
    }

    /// As [`Self::allocate`], with the exact dtype of `model`.
    pub(in crate::arrays) fn allocate_like(
        &self,
        model: &Operand<'py>,
        shape: &[usize],
    ) -> Result<Array<'py>> {
        self.allocate_as(kind_of(model)?, shape)
    }

    fn allocate_as(&self, kind: Kind, shape: &[usize]) -> Result<Array<'py>> {
        let producer = &self.producer;
        if producer.has_streams {
            let empty = intern!(producer.py(), "empty");
            let block = producer.block(RESULT, empty, (shape, kind.name))?;
            return Ok(Array::lent(producer, block, kind, shape));
        }
        // SAFETY: the tensor is handed over only once an operator has filled it.
        let tensor = unsafe { bindings::uninit(kind.dtype(), shape, &self.device) };
        // The caller says how much could not be had, and where.
        let tensor = tensor.map_err(|error| match error.kind() {
            ErrorKind::Memory => Error::memory("too little memory is free"),
            _ => error.into(),
        })?;
        Ok(Array::owning(producer, tensor, kind, shape))
    }

    /// Brings a list or a scalar to this GPU. On the CPU, NumPy's array of it will do.
    pub(in crate::arrays) fn upload(&self, operand: &mut Operand<'py>) -> Result<()> {
        let Device::Cuda(stream) = &self.device else { return Ok(()) };
        let (py, producer, kind) = (self.producer.py(), &self.producer, kind_of(operand)?);
        let Operand { name, array: Array { object, memory, .. }, origin, .. } = &*operand;
        let content = || object.call_method0(intern!(py, "tobytes"));
        operand.array = if !producer.has_streams {
            let content = content()?.cast_into::<PyBytes>().map_err(PyErr::from)?;
            let (bytes, device) = (content.as_bytes(), &self.device);
            let tensor = py.detach(|| Tensor::from_slice(bytes, &[bytes.len()], device))?;
            Array::owning(producer, tensor, kind, &memory.shape)
        } else if *origin == Origin::Scalar {
            let value: i64 = object.extract()?;
            Array::lent(
                producer,
                producer.block(*name, intern!(py, "constant"), (value,))?,
                kind,
                &[],
            )
        } else if bindings::is_capturing(stream)? {
            return Err(lists::not_capturable(*name, "an array"));
        } else {
            let block = producer.block(*name, intern!(py, "upload"), (content()?,))?;
            Array::lent(producer, block, kind, &memory.shape)
        };
        Ok(())
    }

    /// Refuses an `out` that cannot take a result in this library.
    pub(in crate::arrays) fn check_out(&self, name: Name, out: &Bound<'py, PyAny>) -> Result<()> {
        self.producer.call(name, intern!(out.py(), "check_out"), (out,)).map(drop)
    }
}

/// That of the leader, a list or a scalar.
fn kind_of(Operand { name, array, .. }: &Operand<'_>) -> Result<Kind> {
    if let Some(kind) = array.foreign_kind().or_else(|| Kind::of(array.memory.dtype)) {
        return Ok(kind);
    }
    let dtype = array.dtype_name()?;
    Kind::named(&dtype)
        .ok_or_else(|| Error::wrong_type(format!("{name} is {dtype}, which DLPack lacks")))
}
