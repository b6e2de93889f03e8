//! Reading a tensor through its Python attributes.
//!
//! This serves versions of PyTorch without DLPack's C functions. It also sees every tensor that
//! those refuse, and so is the one place that says what is wrong with it.

use std::ffi::c_void;
use std::ptr;

use pyo3::intern;
use pyo3::prelude::*;
use rifflebox::DType;

use super::read::without_memory;
use super::{Torch, device_of};
use crate::arrays::dtypes::DTYPES;
use crate::arrays::{Memory, PerAxis, Place};
use crate::error::{Error, Result};
use crate::name::Name;

pub(super) fn describe(torch: &Torch, name: Name, tensor: &Bound<'_, PyAny>) -> Result<Memory> {
    let py = tensor.py();
    expect_strided(torch, name, tensor)?;
    let (dtype, place) = (element_type(torch, name, tensor)?, place(torch, name, tensor)?);
    let address = tensor.call_method0(intern!(py, "data_ptr")).map_err(|_| without_memory(name))?;
    Ok(Memory {
        is_bytewise: false,
        data: ptr::with_exposed_provenance_mut(address.extract()?),
        dtype,
        shape: integers(&tensor.getattr(intern!(py, "shape"))?)?,
        strides: integers(&tensor.call_method0(intern!(py, "stride"))?)?,
        place,
    })
}

/// PyTorch's current `cudaStream_t` for this thread on the GPU `ordinal`.
pub(super) fn current_stream(torch: &Bound<'_, PyAny>, ordinal: usize) -> PyResult<*mut c_void> {
    let py = torch.py();
    // `torch.cuda.current_stream` builds an object first, which takes several microseconds.
    let stream = match torch
        .getattr(intern!(py, "_C"))?
        .getattr_opt(intern!(py, "_cuda_getCurrentRawStream"))?
    {
        Some(current_stream) => current_stream.call1((ordinal,))?,
        None => torch
            .getattr("cuda")?
            .call_method1("current_stream", (ordinal,))?
            .getattr("cuda_stream")?,
    };
    Ok(ptr::with_exposed_provenance_mut(stream.extract()?))
}

fn expect_strided(torch: &Torch, name: Name, tensor: &Bound<'_, PyAny>) -> Result<()> {
    let py = tensor.py();
    if tensor.getattr(intern!(py, "is_nested"))?.is_truthy()? {
        return Err(Error::wrong_type(format!("{name} is a nested tensor, but must be dense")));
    }
    let layout = tensor.getattr(intern!(py, "layout"))?;
    if !layout.is(&torch.module.bind(py).getattr(intern!(py, "strided"))?) {
        return Err(Error::wrong_type(format!(
            "{name} has layout {layout}, but must be dense: pass {name}.to_dense()"
        )));
    }
    Ok(())
}

fn element_type(torch: &Torch, name: Name, tensor: &Bound<'_, PyAny>) -> Result<DType> {
    let py = tensor.py();
    let dtype = tensor.getattr(intern!(py, "dtype"))?;
    let index = torch.dtypes.iter().position(|known| known.as_ref().is_some_and(|k| dtype.is(k)));
    if let Some(index) = index {
        return Ok(DTYPES[index]);
    }
    if tensor.getattr(intern!(py, "is_quantized"))?.is_truthy()? {
        return Err(Error::wrong_type(format!(
            "{name} is {dtype}, which is quantized: pass {name}.dequantize() or {name}.int_repr()"
        )));
    }
    Ok(DType::Opaque(tensor.call_method0(intern!(py, "element_size"))?.extract()?))
}

fn place(torch: &Torch, name: Name, tensor: &Bound<'_, PyAny>) -> Result<Place> {
    let py = tensor.py();
    let device = device_of(tensor)?;
    // PyTorch's ROCm build calls AMD's GPUs "cuda" too.
    let is_rocm = || -> PyResult<bool> {
        let version = torch.module.bind(py).getattr(intern!(py, "version"))?;
        Ok(!version.getattr(intern!(py, "hip"))?.is_none())
    };
    match device.getattr(intern!(py, "type"))?.extract::<&str>()? {
        "cpu" => Ok(Place::Cpu),
        "cuda" if !is_rocm()? => Ok(Place::Cuda(device.getattr(intern!(py, "index"))?.extract()?)),
        _ => Err(Error::wrong_type(format!(
            "{name} is on {device}, but must be on the CPU or an NVIDIA GPU"
        ))),
    }
}

fn integers<T>(values: &Bound<'_, PyAny>) -> PyResult<PerAxis<T>>
where
    T: for<'a, 'py> FromPyObject<'a, 'py, Error = PyErr>,
{
    values.try_iter()?.map(|value| value?.extract()).collect()
}
