//! XLA's stream, with scratch from XLA's pool, which by default has most of the GPU's memory.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use rifflebox::Device;
use rifflebox::cuda::{Allocator, Stream};

use super::abi::{Allocate, Api, CallFrame, DestroyError, Free, Function, Header, InContext};
use crate::error::{Error, Result};

/// What the core needs, and what XLA's pools give, although they promise less.
const ALIGNMENT: usize = 256;

struct Execution {
    api: &'static Api,
    context: *mut c_void,
}

// SAFETY: the core uses a stream's allocator only on the calling thread.
unsafe impl Send for Execution {}
// SAFETY: as for `Send`.
unsafe impl Sync for Execution {}

/// # Safety
///
/// `frame` must be that of a call on a GPU, which outlasts the device.
pub(super) unsafe fn device(api: &'static Api, frame: &CallFrame) -> Result<Device> {
    let execution = Execution { api, context: frame.context };
    let stream = execution.ask(api.stream, ptr::null_mut());
    let Some((stream, ordinal)) = stream.zip(execution.ask(api.device_ordinal, 0)) else {
        return Err(Error::internal("XLA has no stream for the call"));
    };
    // SAFETY: XLA keeps the stream for the call, and its contexts for the life of the process.
    let stream = unsafe { Stream::from_raw(ordinal as usize, stream) }?;
    Ok(Device::Cuda(stream.with_allocator(Arc::new(execution))))
}

impl Execution {
    /// The fields as `function` has left them, unless it has failed.
    fn ask<T>(&self, function: Function<InContext<T>>, fields: T) -> Option<T> {
        let header = Header::of::<InContext<T>>();
        let mut arguments = InContext { header, context: self.context, fields };
        // SAFETY: the context is alive, and an error is ours to destroy.
        unsafe {
            let error = function(&mut arguments);
            if !error.is_null() {
                let header = Header::of::<DestroyError>();
                (self.api.destroy_error)(&mut DestroyError { header, error });
            }
            error.is_null().then_some(arguments.fields)
        }
    }
}

// SAFETY: XLA reuses freed memory in the order of its stream, and the alignment is checked.
unsafe impl Allocator for Execution {
    fn allocate(&self, _: &Stream, bytes: usize) -> Option<NonNull<u8>> {
        let request = Allocate { bytes, alignment: 1, data: ptr::null_mut() };
        let data = self.ask(self.api.allocate, request)?.data;
        assert!(data.addr().is_multiple_of(ALIGNMENT), "XLA's scratch is misaligned");
        NonNull::new(data)
    }

    unsafe fn free(&self, _: &Stream, memory: NonNull<u8>, bytes: usize) {
        self.ask(self.api.free, Free { bytes, data: memory.as_ptr() });
    }
}
