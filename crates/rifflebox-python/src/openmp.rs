//! PyTorch's OpenMP threads, lent to the core. Nothing is linked: PyTorch has loaded its OpenMP
//! library for the whole process, and those of GNU, LLVM and Intel all have these functions.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::{fs, process, ptr};

use libloading::os::unix::Library;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use rifflebox::Team;

type Query = unsafe extern "C" fn() -> c_int;
type Member = unsafe extern "C" fn(*mut c_void);

struct OpenMp {
    /// It takes the members' function and its argument, the size of the team, and flags.
    parallel: unsafe extern "C" fn(Member, *mut c_void, c_uint, c_uint),
    thread_number: Query,
    max_threads: Query,
    in_parallel: Query,
    /// In a forked child, GNU's library would wait for its parent's threads forever.
    process: u32,
}

static OPEN_MP: OnceLock<Option<OpenMp>> = OnceLock::new();

/// Lends the threads if the program has imported PyTorch by now.
#[inline]
pub(crate) fn lend_threads(py: Python<'_>) -> PyResult<()> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    if OPEN_MP.get().is_none()
        && MODULES.import(py, "sys", "modules")?.contains(intern!(py, "torch._C"))?
        && let Some(team) = OPEN_MP.get_or_init(|| OpenMp::look_up().filter(|_| !is_forked()))
    {
        rifflebox::borrow_threads(team);
    }
    Ok(())
}

/// Whether this process is a copy of another, perhaps from before this module was imported.
fn is_forked() -> bool {
    const FORKED_WITHOUT_EXEC: u32 = 0x40;
    let status = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    // The flags are the seventh field after the program's name.
    let flags = status.rsplit(')').next().and_then(|fields| fields.split_whitespace().nth(6));
    // Sandboxes such as gVisor show no flags. A copy also shares the addresses that its parent got.
    let addresses = |process| fs::read(format!("/proc/{process}/auxv")).ok();
    flags.and_then(|flags| flags.parse::<u32>().ok()).unwrap_or(0) & FORKED_WITHOUT_EXEC != 0
        || addresses(process::id()) == addresses(std::os::unix::process::parent_id())
}

impl OpenMp {
    fn look_up() -> Option<Self> {
        let loaded = Library::this();
        // SAFETY: these are the functions' types, and Python never unloads an extension's libraries.
        unsafe {
            Some(Self {
                parallel: *loaded.get(b"GOMP_parallel").ok()?,
                thread_number: *loaded.get(b"omp_get_thread_num").ok()?,
                max_threads: *loaded.get(b"omp_get_max_threads").ok()?,
                in_parallel: *loaded.get(b"omp_in_parallel").ok()?,
                process: process::id(),
            })
        }
    }
}

impl Team for OpenMp {
    fn size(&self) -> usize {
        // SAFETY: the queries have no conditions.
        unsafe {
            let is_free = process::id() == self.process && (self.in_parallel)() == 0;
            if is_free { (self.max_threads)() as usize } else { 1 }
        }
    }

    fn run(&self, work: &(dyn Fn(usize) + Sync)) {
        type Job<'a> = (&'a (dyn Fn(usize) + Sync), Query);

        unsafe extern "C" fn member(job: *mut c_void) {
            // SAFETY: `run` passes its job, and waits for the team.
            unsafe {
                let (work, thread_number) = *job.cast::<Job<'_>>();
                work(thread_number() as usize);
            }
        }

        let mut job: Job<'_> = (work, self.thread_number);
        // A size of zero keeps the team as PyTorch has it: a change would end and start threads.
        // SAFETY: `member` suits the job.
        unsafe { (self.parallel)(member, ptr::from_mut(&mut job).cast(), 0, 0) }
    }
}
