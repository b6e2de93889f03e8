//! A little device memory that a stream keeps from call to call.
//!
//! The blocks of a launch leave their results there and count themselves, so that the last can
//! finish the work. That spares a short call an allocation and a second launch.

use std::ptr::without_provenance_mut;
use std::sync::Mutex;

use cudarc::driver::sys;

use super::context::lock;
use super::driver::{self, fetch, outside_capture};
use super::{DevicePointer, Queue};
use crate::{ErrorKind, Result};

/// Together they take 2 MiB, which is one page of the GPU's. Later streams go without.
const WORKSPACES: usize = 64;
const WORKSPACE_BYTES: usize = 32 << 10;
const COUNTER_BYTES: usize = 4 << 10;

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD_STREAM: usize = 2;

/// The workspaces of one context.
#[derive(Default)]
pub(super) struct Workspaces(Mutex<Owners>);

#[derive(Default)]
struct Owners {
    address: Option<usize>,
    /// By their ids, which unlike their handles are never used again.
    streams: Vec<u64>,
}

pub(crate) struct Workspace {
    /// Each `u32` is zero when a launch starts, and must be when it ends.
    pub(crate) counters: DevicePointer,
    /// What a launch writes here is its own only until it ends.
    pub(crate) results: DevicePointer,
}

impl Queue {
    /// The stream's workspace, if it can have one that is this large. A graph gets none, since it
    /// may be replayed on any stream, and nor does the name that each thread has for a stream of
    /// its own.
    pub(crate) fn workspace(
        &self,
        counters: usize,
        result_bytes: usize,
    ) -> Result<Option<Workspace>> {
        let fits = counters <= COUNTER_BYTES / size_of::<u32>()
            && result_bytes <= WORKSPACE_BYTES - COUNTER_BYTES;
        if !fits || self.raw.addr() == PER_THREAD_STREAM || self.is_capturing()? {
            return Ok(None);
        }
        // SAFETY: the stream is alive.
        let stream = unsafe { driver::stream_id(self.raw) }?;
        let mut owners = lock(&self.context.workspaces.0);
        let known = owners.streams.iter().position(|&owner| owner == stream);
        let number = known.unwrap_or(owners.streams.len());
        if owners.address.is_none() {
            owners.address = allocate_workspaces()?;
        }
        let Some(address) = owners.address.filter(|_| number < WORKSPACES) else { return Ok(None) };
        let start: *mut u8 = without_provenance_mut(address + number * WORKSPACE_BYTES);
        if known.is_none() {
            // SAFETY: these are the counters of a workspace that no stream has had.
            unsafe { self.zero(start, COUNTER_BYTES) }?;
            owners.streams.push(stream);
        }
        let counters = DevicePointer::new(start);
        Ok(Some(Workspace { counters, results: counters.add_bytes(COUNTER_BYTES) }))
    }
}

/// They are never freed. On a full GPU, the caller's allocator may still have scratch to give.
fn allocate_workspaces() -> Result<Option<usize>> {
    // SAFETY: the call writes the address.
    let allocate = || unsafe {
        fetch("allocating", |out| sys::cuMemAlloc_v2(out, WORKSPACES * WORKSPACE_BYTES))
    };
    match outside_capture(allocate) {
        Ok(address) => Ok(Some(address as usize)),
        Err(error) if error.kind() == ErrorKind::Memory => Ok(None),
        Err(error) => Err(error),
    }
}
