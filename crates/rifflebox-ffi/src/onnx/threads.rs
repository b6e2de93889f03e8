//! A session's threads, lent to the core for one call.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use ort_sys::OrtKernelContext;
use rifflebox::Team;

use super::api::Api;
use crate::floats::StandardFloats;

pub(super) struct Session {
    api: Api,
    context: *const OrtKernelContext,
    /// The runtime's loops cannot be nested.
    is_out: AtomicBool,
}

// SAFETY: the core calls a team only on the thread that has lent it.
unsafe impl Sync for Session {}

impl Session {
    /// # Safety
    ///
    /// `context` must be that of a call that this thread is in, and outlive the result.
    pub(super) unsafe fn of(api: Api, context: *const OrtKernelContext) -> Self {
        Self { api, context, is_out: false.into() }
    }
}

impl Team for Session {
    /// The runtime does not tell. If it has fewer threads, the late numbers find the work done.
    fn size(&self) -> usize {
        if self.is_out.load(Relaxed) { 1 } else { rifflebox::num_threads() }
    }

    fn run(&self, work: &(dyn Fn(usize) + Sync)) {
        type Job<'a> = (&'a (dyn Fn(usize) + Sync), AtomicUsize);

        unsafe extern "C" fn member(job: *mut c_void, _: usize) {
            // SAFETY: `run` passes its job, and waits for the loop.
            let (work, arrivals) = unsafe { &*job.cast::<Job<'_>>() };
            let _floats = StandardFloats::enter();
            // The loop's own numbers may start in any order.
            work(arrivals.fetch_add(1, Relaxed));
        }

        let (api, mut job): (_, Job<'_>) = (self.api, (work, 0.into()));
        let (job, size) = ((&raw mut job).cast(), rifflebox::num_threads());
        self.is_out.store(true, Relaxed);
        // SAFETY: `member` suits the job. The core notices if a failure has left its work undone.
        _ = unsafe {
            api.check((api.KernelContext_ParallelFor)(self.context, member, size, 0, job))
        };
        self.is_out.store(false, Relaxed);
    }
}
