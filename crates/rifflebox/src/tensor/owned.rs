//! Arrays that own their memory.

use super::layout::Layout;
use crate::cpu::{self, HostBuffer};
use crate::{DType, Device, Element, Error, Result, TensorSpec, View, ViewMut};

#[derive(Debug)]
enum Storage {
    Host(HostBuffer),
    #[cfg(feature = "cuda")]
    Cuda(crate::cuda::DeviceBuffer),
}

/// A row-major array that owns its memory, on any device.
#[derive(Debug)]
pub struct Tensor {
    storage: Storage,
    layout: Layout,
    device: Device,
}

impl Tensor {
    /// Copies a slice into a new tensor on `device`.
    pub fn from_slice<T: Element>(data: &[T], shape: &[usize], device: &Device) -> Result<Self> {
        let layout = Layout::contiguous(T::DTYPE, shape)?.filling(data.len())?;
        let mut tensor = Self::allocate(layout, device)?;
        match &mut tensor.storage {
            // SAFETY: the buffer is new, aligned and as long as `data`.
            Storage::Host(buffer) => unsafe {
                buffer.data().cast::<T>().copy_from_nonoverlapping(data.as_ptr(), data.len());
            },
            #[cfg(feature = "cuda")]
            Storage::Cuda(buffer) => buffer.upload(data)?,
        }
        Ok(tensor)
    }

    /// # Safety
    ///
    /// Every element must be written before the tensor is read or handed to a user.
    pub(crate) unsafe fn uninit(spec: &TensorSpec, device: &Device) -> Result<Self> {
        // A result too large to address is the limit of one too large to allocate.
        let layout = Layout::contiguous(spec.dtype(), spec.shape())
            .map_err(|error| Error::new(crate::ErrorKind::Memory, error))?;
        Self::allocate(layout, device)
    }

    /// One element whose bytes are zero. This does not wait for a GPU.
    pub(crate) fn zero(dtype: DType, device: &Device) -> Result<Self> {
        let tensor = Self::allocate(Layout::contiguous(dtype, &[])?, device)?;
        match &tensor.storage {
            // SAFETY: the buffer is new, and has room for the element.
            Storage::Host(buffer) => unsafe { buffer.data().write_bytes(0, dtype.size()) },
            #[cfg(feature = "cuda")]
            Storage::Cuda(buffer) => buffer.zero_start(&buffer.stream().queue()?, dtype.size())?,
        }
        Ok(tensor)
    }

    fn allocate(layout: Layout, device: &Device) -> Result<Self> {
        let bytes = layout.len * layout.dtype.size();
        let storage = match device {
            Device::Cpu => Storage::Host(HostBuffer::for_tensor(bytes, layout.dtype)?),
            #[cfg(feature = "cuda")]
            Device::Cuda(stream) => Storage::Cuda(crate::cuda::DeviceBuffer::new(stream, bytes)?),
        };
        Ok(Self { storage, layout, device: device.clone() })
    }

    /// Keeps the first `len` rows.
    pub(crate) fn truncated(self, len: usize) -> Result<Self> {
        let mut shape = self.layout.shape.clone();
        assert!(len <= std::mem::replace(&mut shape[0], len));
        Ok(Self { layout: Layout::contiguous(self.dtype(), &shape)?, ..self })
    }

    /// The same elements on the CPU. This waits for a GPU's stream.
    #[cfg(feature = "cuda")]
    pub(crate) fn into_host(self) -> Result<Self> {
        let Storage::Cuda(buffer) = &self.storage else { return Ok(self) };
        let on_host = Self::allocate(self.layout.clone(), &Device::Cpu)?;
        let bytes = self.layout.len * self.dtype().size();
        // SAFETY: the new tensor has that many bytes, and nothing else refers to them.
        buffer.download::<u8>(unsafe {
            std::slice::from_raw_parts_mut(on_host.data().cast(), bytes)
        })?;
        Ok(on_host)
    }

    /// The same memory as a vector of `u8`.
    #[cfg(test)]
    pub(crate) fn into_bytes(self) -> Self {
        let bytes = self.layout.len * self.dtype().size();
        Self { layout: Layout::contiguous(DType::U8, &[bytes]).unwrap(), ..self }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.layout.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// Where the elements are.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Borrows the whole tensor as an operator's input.
    pub fn view(&self) -> View<'_> {
        // SAFETY: the storage is aligned, holds the layout, and is borrowed with `self`.
        unsafe { View::from_layout(self.data(), self.layout.clone(), &self.device) }
    }

    /// Borrows the whole tensor as an operator's output.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut::exclusive(self.view()).expect("a row-major layout does not overlap itself")
    }

    /// Borrows part of the tensor, as [`View::strided`] does of a slice.
    pub fn strided_view(
        &self,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<View<'_>> {
        let all = (self.data().cast_const(), self.layout.len);
        // SAFETY: as in `view`.
        unsafe { View::part_of(all, self.dtype(), shape, strides, offset, &self.device) }
    }

    /// Borrows part of the tensor as an operator's output.
    pub fn strided_view_mut(
        &mut self,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<ViewMut<'_>> {
        ViewMut::exclusive(self.strided_view(shape, strides, offset)?)
    }

    /// The elements in row-major order. The tensor must be on the CPU and hold `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.expect_element::<T>()?;
        if self.device != Device::Cpu {
            let device = &self.device;
            return Err(Error::value(format!(
                "the tensor is on {device}; `to_vec` copies it back"
            )));
        }
        // SAFETY: the storage is aligned host memory that holds `len` initialised values of `T`.
        Ok(unsafe { std::slice::from_raw_parts(self.data().cast(), self.layout.len) })
    }

    /// Copies the elements to the host in row-major order, waiting for a GPU's stream.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.expect_element::<T>()?;
        let mut elements = cpu::vec_with_capacity(self.layout.len)?;
        match &self.storage {
            Storage::Host(_) => elements.extend_from_slice(self.as_slice()?),
            #[cfg(feature = "cuda")]
            Storage::Cuda(buffer) => {
                buffer.download(&mut elements.spare_capacity_mut()[..self.layout.len])?;
                // SAFETY: the download has filled that many elements with the tensor's values.
                unsafe { elements.set_len(self.layout.len) };
            }
        }
        Ok(elements)
    }

    /// [`Self::to_vec`], without a copy where a `Vec` can take over the memory.
    #[cfg(feature = "ndarray-0_17")]
    pub(crate) fn into_vec<T: Element>(self) -> Result<Vec<T>> {
        self.expect_element::<T>()?;
        match self.storage {
            Storage::Host(buffer) if buffer.suits_vec_of::<T>() => {
                // SAFETY: the buffer starts with `len` values of `T`.
                Ok(unsafe { buffer.into_vec(self.layout.len) })
            }
            _ => self.to_vec(),
        }
    }

    #[cfg(feature = "cudarc-0_19")]
    pub(crate) fn into_device_buffer(self) -> Option<crate::cuda::DeviceBuffer> {
        match self.storage {
            Storage::Host(_) => None,
            Storage::Cuda(buffer) => Some(buffer),
        }
    }

    pub(crate) fn expect_element<T: Element>(&self) -> Result<()> {
        if self.dtype() == T::DTYPE {
            return Ok(());
        }
        Err(Error::dtype(format!("the tensor holds {}, not {}", self.dtype(), T::DTYPE)))
    }

    fn data(&self) -> *mut u8 {
        match &self.storage {
            Storage::Host(buffer) => buffer.data(),
            #[cfg(feature = "cuda")]
            Storage::Cuda(buffer) => buffer.data(),
        }
    }
}
