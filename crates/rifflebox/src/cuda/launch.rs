//! Launching kernels.

use std::ffi::CStr;
use std::ptr;

use cudarc::driver::sys;

use super::driver::{self, check};
use super::{KernelData, Program, Queue};
use crate::Result;

/// The shared memory that a block may have on any GPU without asking for more.
pub(crate) const MAX_SHARED_BYTES: usize = 48 << 10;

pub(crate) const WARP: usize = 32;

impl Queue {
    /// Queues the kernel `name` on a grid of `blocks` (x and y), compiling it if need be.
    ///
    /// # Safety
    ///
    /// The kernel's only parameter must be the twin of `A`, and the kernel must stay inside
    /// the memory that `argument` describes when run on this grid.
    pub(crate) unsafe fn launch<A: KernelData>(
        &self,
        program: &'static Program,
        name: &'static CStr,
        blocks: [u32; 2],
        threads: u32,
        argument: &A,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.launch_as(&self.grid(blocks, threads), program, name, argument) }
    }

    /// [`launch`](Self::launch) on a row of blocks.
    ///
    /// # Safety
    ///
    /// As for `launch`.
    pub(crate) unsafe fn launch_row<A: KernelData>(
        &self,
        program: &'static Program,
        name: &'static CStr,
        blocks: usize,
        threads: u32,
        argument: &A,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.launch(program, name, row(blocks)?, threads, argument) }
    }

    /// [`launch_row`](Self::launch_row) with `shared_bytes` of dynamic memory to a block. Where the
    /// GPU allows, it starts while the kernel before it ends, which saves about 1 µs on an H100.
    ///
    /// # Safety
    ///
    /// As for `launch`, and the kernel must begin with `wait_for_earlier_work`.
    pub(crate) unsafe fn launch_early<A: KernelData>(
        &self,
        program: &'static Program,
        name: &'static CStr,
        blocks: usize,
        threads: u32,
        shared_bytes: usize,
        argument: &A,
    ) -> Result<()> {
        // SAFETY: an attribute of zeros is one that the driver ignores.
        let mut early: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
        early.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        early.value.programmaticStreamSerializationAllowed = 1;
        let config = sys::CUlaunchConfig {
            sharedMemBytes: shared_bytes as u32,
            attrs: &mut early,
            numAttrs: self.context.starts_kernels_early.into(),
            ..self.grid(row(blocks)?, threads)
        };
        // SAFETY: the caller vouches for the kernel, and the attribute outlives the call.
        unsafe { self.launch_as(&config, program, name, argument) }
    }

    fn grid(&self, [x, y]: [u32; 2], threads: u32) -> sys::CUlaunchConfig {
        sys::CUlaunchConfig {
            gridDimX: x,
            gridDimY: y,
            gridDimZ: 1,
            blockDimX: threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: self.raw,
            attrs: ptr::null_mut(),
            numAttrs: 0,
        }
    }

    /// # Safety
    ///
    /// As for `launch`, and the attributes of `config` must be readable and suit the kernel.
    unsafe fn launch_as<A: KernelData>(
        &self,
        config: &sys::CUlaunchConfig,
        program: &'static Program,
        name: &'static CStr,
        argument: &A,
    ) -> Result<()> {
        let is_listed = || program.twins.iter().any(|twin| twin.1 == A::LAYOUT);
        debug_assert!(is_listed(), "the parameter of {name:?} is not among its program's twins");
        let function = self.function(program, name)?;
        let mut parameters = [ptr::from_ref(argument).cast_mut().cast()];
        // SAFETY: the caller vouches for the kernel; the driver copies the argument at once.
        let status = unsafe {
            sys::cuLaunchKernelEx(config, function, parameters.as_mut_ptr(), ptr::null_mut())
        };
        check("launching a kernel", status)
    }
}

fn row(blocks: usize) -> Result<[u32; 2]> {
    let too_many = |_| driver::error(format!("{blocks} blocks of work exceed one launch"));
    Ok([i32::try_from(blocks).map_err(too_many)?.cast_unsigned(), 1])
}
