//! What is kept for each CUDA context, for the life of the process.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUmemoryPool};

use super::driver::{self, check, fetch, outside_capture};
use super::kernels::Kernels;
use super::workspace::Workspaces;
use crate::Result;

/// The oldest GPUs that the kernels are written for: Turing.
pub(super) const OLDEST_ARCHITECTURE: u32 = 75;

/// Freed memory up to this much stays in our pool, so that repeated calls don't map it again.
const POOL_KEEPS_BYTES: u64 = 256 << 20;

/// The size of the pinned memory through which a kernel reports to the host.
pub(super) const MAILBOX_BYTES: usize = 64;

pub(super) struct Context {
    raw: CUcontext,
    device: CUdevice,
    is_primary: bool,
    pub(super) ordinal: usize,
    pub(super) multiprocessors: u32,
    pub(super) l2_bytes: u32,
    /// Whether a kernel may start before the one ahead of it has ended.
    pub(super) starts_kernels_early: bool,
    /// Compute capability 9.0 is 90.
    pub(super) architecture: u32,
    pub(super) kernels: Kernels,
    pub(super) workspaces: Workspaces,
    resources: Mutex<Resources>,
}

#[derive(Default)]
struct Resources {
    pool: Option<CUmemoryPool>,
    idle_mailboxes: Vec<*mut c_void>,
}

// SAFETY: the driver's handles may be used from any thread, and what changes has a lock.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

static CONTEXTS: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The number by which NVRTC names a compute capability, if the kernels can run on that GPU.
pub(super) fn architecture(ordinal: usize, (major, minor): (u32, u32)) -> Result<u32> {
    match major * 10 + minor {
        architecture @ OLDEST_ARCHITECTURE.. => Ok(architecture),
        _ => Err(driver::error(format!(
            "GPU {ordinal} has compute capability {major}.{minor}, but 7.5 or later is needed"
        ))),
    }
}

impl Context {
    /// The context of a GPU that the CUDA runtime, and so every framework, uses.
    pub(super) fn primary(ordinal: usize) -> Result<&'static Self> {
        let mut contexts = lock(&CONTEXTS);
        if let Some(known) = contexts.iter().find(|c| c.is_primary && c.ordinal == ordinal) {
            return Ok(known);
        }
        let device = driver::device(ordinal)?;
        // SAFETY: the call writes the context. It is never released.
        let raw =
            unsafe { fetch("opening a GPU", |out| sys::cuDevicePrimaryCtxRetain(out, device)) }?;
        let context = Self::leaked(raw, ordinal, true)?;
        contexts.push(context);
        Ok(context)
    }

    /// The record of the context `raw`, if that is on the GPU `ordinal`.
    ///
    /// # Safety
    ///
    /// `raw` must be a context that lives as long as this crate is used.
    pub(super) unsafe fn adopt(raw: CUcontext, ordinal: usize) -> Result<Option<&'static Self>> {
        let mut contexts = lock(&CONTEXTS);
        if let Some(known) = contexts.iter().find(|context| context.raw == raw) {
            return Ok((known.ordinal == ordinal).then_some(known));
        }
        // SAFETY: the caller vouches for the context, and the call writes its device.
        let device = unsafe {
            let _current = Current::enter(raw)?;
            fetch("finding a context's GPU", |out| sys::cuCtxGetDevice(out))?
        };
        if device != driver::device(ordinal)? {
            return Ok(None);
        }
        let context = Self::leaked(raw, ordinal, false)?;
        contexts.push(context);
        Ok(Some(context))
    }

    fn leaked(raw: CUcontext, ordinal: usize, is_primary: bool) -> Result<&'static Self> {
        let device = driver::device(ordinal)?;
        let architecture = architecture(ordinal, driver::compute_capability(device)?)?;
        let multiprocessors = driver::attribute(
            device,
            sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        )?;
        let l2_bytes =
            driver::attribute(device, sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?;
        // Before CUDA 12.3, a graph cannot capture such a launch.
        let starts_kernels_early = architecture >= 90 && driver::start()? >= (12, 3);
        let context = Self {
            raw,
            device,
            is_primary,
            ordinal,
            multiprocessors,
            l2_bytes,
            starts_kernels_early,
            architecture,
            kernels: Kernels::default(),
            workspaces: Workspaces::default(),
            resources: Mutex::default(),
        };
        Ok(Box::leak(Box::new(context)))
    }

    /// Whether both records are of one context.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.raw == other.raw
    }

    /// Makes this the thread's context until the guard drops. The methods below need that.
    pub(super) fn enter(&self) -> Result<Current> {
        // SAFETY: a recorded context lives as long as the crate is used.
        unsafe { Current::enter(self.raw) }
    }

    /// A pool of our own, since the settings of the GPU's default pool are the application's.
    pub(super) fn pool(&self) -> Result<CUmemoryPool> {
        let mut resources = lock(&self.resources);
        if let Some(pool) = resources.pool {
            return Ok(pool);
        }
        let mut keep = POOL_KEEPS_BYTES;
        // SAFETY: zero is valid for every field, and the location is a type and an `int` under
        // every version's field names. The attribute takes a `u64`.
        let pool = outside_capture(|| unsafe {
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            let on_device = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32;
            (&raw mut properties.location).cast::<[i32; 2]>().write([on_device, self.device]);
            let pool =
                fetch("creating a memory pool", |out| sys::cuMemPoolCreate(out, &properties))?;
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            let status = sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast());
            check("creating a memory pool", status).map(|()| pool)
        })?;
        resources.pool = Some(pool);
        Ok(pool)
    }

    /// Pinned host memory of `MAILBOX_BYTES`, which kernels reach at the same address.
    pub(super) fn take_mailbox(&self) -> Result<*mut c_void> {
        if let Some(mailbox) = lock(&self.resources).idle_mailboxes.pop() {
            return Ok(mailbox);
        }
        let flags = sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the call writes the address.
        outside_capture(|| unsafe {
            fetch("pinning memory", |out| sys::cuMemHostAlloc(out, MAILBOX_BYTES, flags))
        })
    }

    /// No queued kernel may still write to `mailbox`.
    pub(super) fn return_mailbox(&self, mailbox: *mut c_void) {
        lock(&self.resources).idle_mailboxes.push(mailbox);
    }
}

/// Keeps a context current on this thread, and then puts back the one that was.
pub(super) struct Current {
    pushed: bool,
    this_thread_only: PhantomData<*const ()>,
}

impl Current {
    /// The thread's context, which may be null.
    pub(super) fn raw() -> Result<CUcontext> {
        // SAFETY: the call writes the context.
        unsafe { fetch("reading the current context", |out| sys::cuCtxGetCurrent(out)) }
    }

    /// # Safety
    ///
    /// `context` must outlive the guard.
    unsafe fn enter(context: CUcontext) -> Result<Self> {
        let pushed = Self::raw()? != context;
        if pushed {
            // SAFETY: the caller vouches for the context.
            check("switching context", unsafe { sys::cuCtxPushCurrent_v2(context) })?;
        }
        Ok(Self { pushed, this_thread_only: PhantomData })
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: this undoes the push of `enter`, on the same thread.
            unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        }
    }
}
