//! Streams, and queueing work on them.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUstream};

use super::Allocator;
use super::context::{Context, Current};
use super::driver::{self, check, fetch};
use super::kernels::Compilers;
use crate::Result;

/// A CUDA stream on one GPU. Operators queue their work on the stream of their operands' device,
/// and leave the thread's current context as they found it. Clones name the same stream.
#[derive(Clone)]
pub struct Stream {
    handle: Arc<Handle>,
    pub(super) allocator: Option<Arc<dyn Allocator>>,
}

struct Handle {
    context: &'static Context,
    raw: CUstream,
    owner: Owner,
}

enum Owner {
    Handle,
    Caller,
    #[cfg(feature = "cudarc-0_19")]
    Cudarc(Arc<cudarc::driver::CudaStream>),
}

// SAFETY: the driver lets any thread use a stream.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Stream {
    /// A new stream on the GPU `ordinal`, in its primary context.
    pub fn new(ordinal: usize) -> Result<Self> {
        let context = Context::primary(ordinal)?;
        let _current = context.enter()?;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call writes the stream.
        let raw = unsafe { fetch("creating a stream", |out| sys::cuStreamCreate(out, flags)) }?;
        Ok(Self::of(context, raw, Owner::Handle))
    }

    /// Borrows the caller's `CUstream` or `cudaStream_t` on the GPU `ordinal`, with its context.
    ///
    /// Null and the other default streams are those of the thread's current context if that is on
    /// this GPU, and else those of the GPU's primary context.
    ///
    /// # Safety
    ///
    /// The stream must outlive this value, its clones and the tensors made on it. Its context
    /// must live for as long as this crate is used, since kernels stay loaded in it. The
    /// per-thread default stream must be used from one thread only.
    pub unsafe fn from_raw(ordinal: usize, stream: *mut c_void) -> Result<Self> {
        driver::start()?;
        let raw: CUstream = stream.cast();
        // The handles 0, 1 and 2 stand for default streams.
        let is_default = raw.addr() <= 2;
        // SAFETY: the caller vouches for the stream and its context, which the call writes.
        let context = unsafe {
            let context = match is_default {
                true => Current::raw()?,
                false => fetch("reading a stream's context", |out| sys::cuStreamGetCtx(raw, out))?,
            };
            if context.is_null() { None } else { Context::adopt(context, ordinal)? }
        };
        let context = match context {
            Some(context) => context,
            None if is_default => Context::primary(ordinal)?,
            None => return Err(driver::error(format!("stream {raw:p} is not on GPU {ordinal}"))),
        };
        Ok(Self::of(context, raw, Owner::Caller))
    }

    /// # Safety
    ///
    /// The stream's context must live for as long as this crate is used, and it may not be the
    /// per-thread default stream.
    #[cfg(feature = "cudarc-0_19")]
    pub(crate) unsafe fn sharing(stream: Arc<cudarc::driver::CudaStream>) -> Result<Self> {
        driver::start()?;
        let (raw, ordinal) = (stream.cu_stream(), stream.context().ordinal());
        // SAFETY: the caller vouches for the context.
        let context = unsafe { Context::adopt(stream.context().cu_ctx(), ordinal) }?
            .ok_or_else(|| driver::error(format!("stream {raw:p} is not on GPU {ordinal}")))?;
        Ok(Self::of(context, raw, Owner::Cudarc(stream)))
    }

    /// The stream of cudarc that this [shares](Self::sharing), if any.
    #[cfg(feature = "cudarc-0_19")]
    pub(crate) fn shared(&self) -> Option<&Arc<cudarc::driver::CudaStream>> {
        if let Owner::Cudarc(stream) = &self.handle.owner { Some(stream) } else { None }
    }

    fn of(context: &'static Context, raw: CUstream, owner: Owner) -> Self {
        Self { handle: Arc::new(Handle { context, raw, owner }), allocator: None }
    }

    /// Takes scratch memory and new tensors from `allocator` instead of this crate's pool. Apart
    /// from either, `detect` and searches of long rows keep 2 MiB on each GPU.
    #[must_use]
    pub fn with_allocator(self, allocator: Arc<dyn Allocator>) -> Self {
        Self { allocator: Some(allocator), ..self }
    }

    /// The number of the GPU.
    pub fn ordinal(&self) -> usize {
        self.handle.context.ordinal
    }

    /// The `CUstream`.
    pub fn as_raw(&self) -> *mut c_void {
        self.handle.raw.cast()
    }

    /// Waits for all work queued on the stream.
    pub fn synchronize(&self) -> Result<()> {
        self.queue()?.wait()
    }

    pub(crate) fn queue(&self) -> Result<Queue> {
        let Handle { context, raw, .. } = *self.handle;
        Ok(Queue { context, raw, compilers: Compilers::default(), _current: context.enter()? })
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        self.handle.raw == other.handle.raw && self.handle.context.is(other.handle.context)
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Stream({:p} on cuda:{})", self.handle.raw, self.ordinal())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if matches!(self.owner, Owner::Handle)
            && let Ok(_current) = self.context.enter()
        {
            // SAFETY: nothing else names the stream, and the driver lets its queued work finish.
            unsafe { sys::cuStreamDestroy_v2(self.raw) };
        }
    }
}

/// A stream whose context is current on this thread, for the length of one call.
pub(crate) struct Queue {
    pub(super) context: &'static Context,
    pub(super) raw: CUstream,
    pub(super) compilers: Compilers,
    _current: Current,
}

impl Queue {
    pub(crate) fn multiprocessors(&self) -> u32 {
        self.context.multiprocessors
    }

    pub(crate) fn l2_bytes(&self) -> usize {
        self.context.l2_bytes as usize
    }

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        // SAFETY: the stream is alive, and the call writes its status.
        let status =
            unsafe { fetch("examining a stream", |out| sys::cuStreamIsCapturing(self.raw, out)) }?;
        Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Refuses a call that must wait while the stream is being captured into a graph.
    pub(crate) fn expect_no_capture(&self, reason: &str) -> Result<()> {
        if !self.is_capturing()? {
            return Ok(());
        }
        Err(driver::error(format!(
            "the call waits for the GPU, so it cannot be captured in a CUDA graph: {reason}"
        )))
    }

    pub(super) fn wait(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        check("waiting for a stream", unsafe { sys::cuStreamSynchronize(self.raw) })
    }
}
