//! Device memory.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use cudarc::driver::sys;

use super::driver::{check, fetch};
use super::{DevicePointer, Queue, Stream};
use crate::{Error, ErrorKind, Result};

/// What every allocation, and every part carved from one, is aligned to.
const ALIGNMENT: usize = 256;

/// A source of device memory, such as a framework's caching allocator.
///
/// # Safety
///
/// Memory from `allocate` must be on the GPU of `stream`, aligned to 256 bytes, and free for work
/// queued on the stream from then on. `free` is called while such work may still be queued, so
/// the memory may be reused only by work that comes later in that stream's order.
pub unsafe trait Allocator: Send + Sync {
    /// Returns `bytes` of device memory, or `None` if they cannot be had. `bytes` is never zero.
    fn allocate(&self, stream: &Stream, bytes: usize) -> Option<NonNull<u8>>;

    /// Takes memory back.
    ///
    /// # Safety
    ///
    /// `memory` must come from `allocate(stream, bytes)` of this allocator, and be freed only once.
    unsafe fn free(&self, stream: &Stream, memory: NonNull<u8>, bytes: usize);
}

/// Uninitialised device memory that is allocated and freed in the order of a stream.
#[derive(Debug)]
pub(crate) struct DeviceBuffer {
    data: NonNull<u8>,
    bytes: usize,
    stream: Stream,
}

// SAFETY: the buffer owns its memory, and the host never follows the pointer.
unsafe impl Send for DeviceBuffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for DeviceBuffer {}

impl DeviceBuffer {
    pub(crate) fn new(stream: &Stream, bytes: usize) -> Result<Self> {
        let bytes = bytes.max(1);
        let data = match &stream.allocator {
            Some(allocator) => allocator.allocate(stream, bytes),
            None => allocate_from_pool(&stream.queue()?, bytes)?,
        };
        let place = format_args!("cuda:{}", stream.ordinal());
        let data = data.ok_or_else(|| Error::out_of_memory(bytes, place))?;
        Ok(Self { data, bytes, stream: stream.clone() })
    }

    /// Allocates the parts that `carve` takes. It runs twice: to learn their size, and to place them.
    pub(crate) fn carved<T>(
        stream: &Stream,
        mut carve: impl FnMut(&mut Carver) -> T,
    ) -> Result<(Self, T)> {
        let mut sizing = Carver::default();
        carve(&mut sizing);
        let buffer = Self::new(stream, sizing.used)?;
        let parts =
            carve(&mut Carver { base: DevicePointer::new(buffer.data()), ..Carver::default() });
        if sizing.zeroed > 0 {
            buffer.zero_start(&stream.queue()?, sizing.zeroed)?;
        }
        Ok((buffer, parts))
    }

    pub(crate) fn data(&self) -> *mut u8 {
        self.data.as_ptr()
    }

    pub(crate) fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Gives up the memory if it is the pool's, which anybody may free in the stream's order.
    #[cfg(feature = "cudarc-0_19")]
    pub(crate) fn leak(self) -> Option<*mut u8> {
        if self.stream.allocator.is_some() {
            return None;
        }
        let mut buffer = std::mem::ManuallyDrop::new(self);
        // SAFETY: the buffer is never dropped, and its stream is not used again.
        unsafe { std::ptr::drop_in_place(&raw mut buffer.stream) };
        Some(buffer.data.as_ptr())
    }

    fn address(&self) -> sys::CUdeviceptr {
        self.data.addr().get() as sys::CUdeviceptr
    }

    /// Queues the zeroing of the first `bytes`.
    pub(crate) fn zero_start(&self, queue: &Queue, bytes: usize) -> Result<()> {
        assert!(bytes <= self.bytes);
        // SAFETY: the range is inside the buffer.
        unsafe { queue.zero(self.data(), bytes) }
    }

    pub(crate) fn upload<T>(&mut self, values: &[T]) -> Result<()> {
        let (queue, bytes) = (self.stream.queue()?, size_of_val(values));
        assert!(bytes <= self.bytes);
        let source = values.as_ptr().cast();
        // SAFETY: both ranges are valid, and the wait below ends the copy while `values` lives.
        let status = unsafe { sys::cuMemcpyHtoDAsync_v2(self.address(), source, bytes, queue.raw) };
        check("copying to the GPU", status)?;
        queue.wait()
    }

    pub(crate) fn download<T>(&self, values: &mut [MaybeUninit<T>]) -> Result<()> {
        let (queue, bytes) = (self.stream.queue()?, size_of_val(values));
        assert!(bytes <= self.bytes);
        let target = values.as_mut_ptr().cast();
        // SAFETY: as in `upload`.
        let status = unsafe { sys::cuMemcpyDtoHAsync_v2(target, self.address(), bytes, queue.raw) };
        check("copying from the GPU", status)?;
        queue.wait()
    }
}

impl Queue {
    /// # Safety
    ///
    /// The bytes must be writable on the queue's GPU.
    pub(crate) unsafe fn zero(&self, start: *mut u8, bytes: usize) -> Result<()> {
        let address = start.addr() as sys::CUdeviceptr;
        // SAFETY: the caller vouches for the bytes.
        check("clearing memory", unsafe { sys::cuMemsetD8Async(address, 0, bytes, self.raw) })
    }
}

fn allocate_from_pool(queue: &Queue, bytes: usize) -> Result<Option<NonNull<u8>>> {
    let pool = queue.context.pool()?;
    // SAFETY: the pool and the stream are alive, and the call writes the address.
    let address = unsafe {
        fetch("allocating", |out| sys::cuMemAllocFromPoolAsync(out, bytes, pool, queue.raw))
    };
    match address {
        Ok(address) => Ok(NonNull::new(std::ptr::without_provenance_mut(address as usize))),
        Err(error) if error.kind() == ErrorKind::Memory => Ok(None),
        Err(error) => Err(error),
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        if let Some(allocator) = &self.stream.allocator {
            // SAFETY: `new` had this memory from this allocator.
            unsafe { allocator.free(&self.stream, self.data, self.bytes) };
        } else if let Ok(queue) = self.stream.queue() {
            // SAFETY: the memory is from the pool, and all its users were queued on this stream.
            unsafe { sys::cuMemFreeAsync(self.address(), queue.raw) };
        }
    }
}

/// Hands out the parts of one scratch buffer. A copy hands out the same memory again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Carver {
    base: DevicePointer,
    used: usize,
    zeroed: usize,
}

impl Carver {
    pub(crate) fn take(&mut self, bytes: usize) -> DevicePointer {
        let part = self.base.add_bytes(self.used);
        // A size that saturates is one that no allocator has.
        self.used = self.used.saturating_add(bytes.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT));
        part
    }

    /// Has all that was taken so far cleared, ahead of any work that is queued later.
    pub(crate) fn zero_taken(&mut self) {
        self.zeroed = self.used;
    }

    pub(crate) fn used(&self) -> usize {
        self.used
    }
}
