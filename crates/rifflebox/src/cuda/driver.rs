//! Loading the CUDA driver, its errors, and what it says about the GPUs.

use std::ffi::c_int;
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::sync::LazyLock;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute, CUresult, CUstream};
use libloading::Library;

use crate::{Error, ErrorKind, Result};

const LIBRARY_NAMES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: this only tries to open the driver's library.
    LIBRARY_NAMES.iter().find_map(|&name| unsafe { Library::new(name) }.ok())
});

/// A GPU that the driver offers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuInfo {
    /// The number by which [`Stream::new`](super::Stream::new) names it.
    pub ordinal: usize,
    /// The product name.
    pub name: String,
    /// The major and minor compute capability.
    pub compute_capability: (u32, u32),
    /// The size of its memory.
    pub memory_bytes: usize,
}

/// The GPUs of this machine, or an error that says why there are none.
pub fn gpus() -> Result<Vec<GpuInfo>> {
    let describe = |ordinal| {
        let device = device(ordinal)?;
        Ok(GpuInfo {
            ordinal,
            name: result::device::get_name(device).map_err(failure("naming a GPU"))?,
            compute_capability: compute_capability(device)?,
            // SAFETY: the device handle comes from the driver.
            memory_bytes: unsafe { result::device::total_mem(device) }
                .map_err(failure("sizing a GPU"))?,
        })
    };
    (0..device_count()?).map(describe).collect()
}

pub(super) fn error(message: impl Display) -> Error {
    Error::new(ErrorKind::Cuda, message)
}

pub(crate) fn failure(action: &str) -> impl Fn(DriverError) -> Error {
    move |cause| {
        let kind = match cause.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::Memory,
            _ => ErrorKind::Cuda,
        };
        let name = cause.error_name().unwrap_or(c"unknown error").to_string_lossy();
        let meaning = cause.error_string().unwrap_or_default().to_string_lossy();
        Error::new(kind, format!("CUDA failed while {action}: {meaning} ({name})"))
    }
}

/// Turns the status of a driver call into a result. `action` completes "failed while".
pub(super) fn check(action: &str, status: CUresult) -> Result<()> {
    status.result().map_err(failure(action))
}

/// Makes a driver call that returns a value through a pointer.
///
/// # Safety
///
/// `call` must write through the pointer when it succeeds.
pub(super) unsafe fn fetch<T>(action: &str, call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    let mut value = MaybeUninit::uninit();
    check(action, call(value.as_mut_ptr()))?;
    // SAFETY: the call has succeeded.
    Ok(unsafe { value.assume_init() })
}

/// Runs set-up that queues nothing. Without this, the driver may refuse it, and spoil the graph,
/// while any stream of the process is being captured.
pub(super) fn outside_capture<T>(set_up: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the call swaps `mode` with this thread's.
    let mut swap =
        || check("setting up", unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) });
    swap()?;
    let outcome = set_up();
    swap().and(outcome)
}

/// Loads and starts the driver, and returns the major and minor CUDA version that it supports.
/// cudarc panics without the library, so this must come before any other driver call.
pub(super) fn start() -> Result<(u32, u32)> {
    static STARTED: LazyLock<Result<(u32, u32)>> = LazyLock::new(|| {
        // cudarc's own test is missing from a build in which another crate has it link the driver.
        if LIBRARY.is_none() {
            return Err(error(
                "the NVIDIA driver (libcuda) was not found: install it from nvidia.com/drivers \
                 or your system's packages, and give a container its GPUs (docker run --gpus all)",
            ));
        }
        result::init().map_err(failure("starting the driver"))?;
        // SAFETY: the call writes the version.
        let version: c_int =
            unsafe { fetch("reading its version", |out| sys::cuDriverGetVersion(out)) }?;
        match version as u32 / 1000 {
            major @ 12.. => Ok((major, version as u32 % 1000 / 10)),
            major => Err(error(format!(
                "the NVIDIA driver supports CUDA {major}, but 12 is needed: install 525 or later"
            ))),
        }
    });
    STARTED.clone()
}

/// A number that no other stream of the process has had.
///
/// # Safety
///
/// The stream must be alive.
pub(super) unsafe fn stream_id(stream: CUstream) -> Result<u64> {
    type GetId = unsafe extern "system" fn(CUstream, *mut u64) -> CUresult;
    // Every driver that we start has it, but cudarc lacks it if it is built beside CUDA 11.
    static GET_ID: LazyLock<Option<GetId>> = LazyLock::new(|| {
        // SAFETY: that is the function's type, and the library is never closed.
        unsafe { LIBRARY.as_ref()?.get(b"cuStreamGetId\0") }.ok().map(|symbol| *symbol)
    });
    let get_id = GET_ID.ok_or_else(|| error("the NVIDIA driver lacks cuStreamGetId"))?;
    // SAFETY: the caller vouches for the stream, and the call writes its id.
    unsafe { fetch("identifying a stream", |out| get_id(stream, out)) }
}

fn device_count() -> Result<usize> {
    start()?;
    Ok(result::device::get_count().map_err(failure("counting GPUs"))? as usize)
}

pub(super) fn device(ordinal: usize) -> Result<CUdevice> {
    let count = device_count()?;
    if ordinal >= count {
        return Err(error(format!("there is no GPU {ordinal}: the driver offers {count}")));
    }
    result::device::get(ordinal as c_int).map_err(failure("opening a GPU"))
}

pub(super) fn attribute(device: CUdevice, attribute: CUdevice_attribute) -> Result<u32> {
    // SAFETY: the driver checks the device handle.
    let value = unsafe { result::device::get_attribute(device, attribute) };
    Ok(value.map_err(failure("describing a GPU"))? as u32)
}

pub(super) fn compute_capability(device: CUdevice) -> Result<(u32, u32)> {
    use CUdevice_attribute::*;
    Ok((
        attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
        attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
    ))
}
