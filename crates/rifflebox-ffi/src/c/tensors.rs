//! The tensors of a call from C.

use std::ffi::c_void;
use std::fmt::Display;

use dlpark::ffi::{DLDataType, DLDevice, DLTensor};
use dlpark::tensor::TensorRef;
use rifflebox::cuda::Stream;
use rifflebox::{DType, Device};

use super::arguments::RiffleboxArgument;
use crate::call::Memory;
use crate::dlpack::{self, Kind};
use crate::error::{Error, Result};

/// What the first tensor settles for all.
#[derive(Default)]
pub(super) struct Tensors {
    gpu: Option<usize>,
    /// The core knows an opaque type by its size alone, so a call may have only one.
    opaque: Option<Kind>,
}

impl Tensors {
    /// # Safety
    ///
    /// What the arguments were made from must still be there.
    pub(super) unsafe fn of(arguments: &[RiffleboxArgument]) -> Result<Self> {
        let (mut gpu, mut opaque) = (None, None);
        for argument in arguments {
            // SAFETY: the caller vouches for it.
            let (name, tensors) = unsafe { argument.named_tensors() }?;
            let Some(tensor) = tensors.first() else { continue };
            let kind = Kind::exchanged_as(name, tensor.dtype).map_err(Error::wrong_type)?;
            gpu = gpu.or(Some(gpu_of(name, tensor.device)?));
            opaque = opaque.or(matches!(kind.dtype(), DType::Opaque(_)).then_some(kind));
        }
        Ok(Self { gpu: gpu.flatten(), opaque })
    }

    /// # Safety
    ///
    /// As for [`Stream::from_raw`].
    pub(super) unsafe fn device(&self, stream: *mut c_void) -> Result<Device> {
        // SAFETY: the caller vouches for the stream.
        let stream = self.gpu.map(|gpu| unsafe { Stream::from_raw(gpu, stream) });
        Ok(stream.transpose()?.map_or(Device::Cpu, Device::Cuda))
    }

    /// # Safety
    ///
    /// The tensor's shape and strides must be null, or have its number of axes.
    pub(super) unsafe fn read(&self, name: impl Display, tensor: &DLTensor) -> Result<Memory> {
        // SAFETY: the caller vouches for them.
        let tensor = unsafe { TensorRef::from_raw(tensor) }
            .map_err(|cause| Error::value(format!("{name} cannot be read: {cause}")))?;
        let kind = Kind::exchanged_as(&name, tensor.dtype()).map_err(Error::wrong_type)?;
        if let (DType::Opaque(_), Some(other)) = (kind.dtype(), self.opaque)
            && other.name != kind.name
        {
            let (found, other) = (kind.name, other.name);
            return Err(Error::wrong_type(format!("{name} has {found} beside {other}")));
        }
        let gpu = gpu_of(&name, tensor.device())?;
        if gpu != self.gpu {
            let [here, there] =
                [gpu, self.gpu].map(|gpu| gpu.map_or("cpu".into(), |gpu| format!("cuda:{gpu}")));
            return Err(Error::value(format!(
                "{name} is on {here}, but the first tensor is on {there}"
            )));
        }
        let data = tensor.data_ptr().cast::<u8>().cast_mut();
        // A null pointer must stay one, so that the core refuses it.
        let offset = if data.is_null() { 0 } else { tensor.byte_offset() as usize };
        let shape = tensor.shape().iter().map(|&length| length as usize).collect();
        let mut memory = Memory::row_major(data.wrapping_add(offset), kind.dtype(), shape);
        if let Some(strides) = tensor.strides() {
            memory.strides = strides.iter().map(|&stride| stride as isize).collect();
        }
        Ok(memory)
    }

    pub(super) fn dlpack_type(&self, dtype: DType) -> DLDataType {
        Kind::of(dtype).or(self.opaque).expect("an opaque result is of an opaque input").dlpack()
    }
}

/// `None` for memory that the CPU reads.
fn gpu_of(name: impl Display, device: DLDevice) -> Result<Option<usize>> {
    let (kind, number) = (device.device_type.0, device.device_id);
    dlpack::gpu_of(device).ok_or_else(|| {
        Error::wrong_type(format!(
            "{name} is on device {number} of DLPack's type {kind}, but must be on the CPU or an \
             NVIDIA GPU"
        ))
    })
}
