//! PyTorch's OpenMP threads, lent to the core. Nothing is linked: PyTorch has loaded its OpenMP
//! library for the whole process, and those of GNU, LLVM and Intel all have these functions. The
//! oldest versions of PyTorch bring one that cannot pause, which is left alone.

use std::cell::Cell;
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
    /// It ends the threads of this thread's team, until they are needed again.
    pause: unsafe extern "C" fn(c_int) -> c_int,
    /// In a forked child, GNU's library would wait for its parent's threads forever.
    process: u32,
}

static OPEN_MP: OnceLock<Option<OpenMp>> = OnceLock::new();

thread_local! {
    /// Each thread has a team of its own. So that a server's threads don't all start one, only the
    /// main thread borrows it, and those that work with tensors.
    static MAY_BORROW: Cell<bool> = const { Cell::new(false) };
}

/// Lends the threads if the program has imported PyTorch by now.
#[inline]
pub(crate) fn lend_threads(py: Python<'_>, has_tensors: bool) -> PyResult<()> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    thread_local! {
        // SAFETY: the call has no conditions.
        static IS_MAIN: bool = unsafe { libc::syscall(libc::SYS_gettid) } as u32 == process::id();
    }
    if MAY_BORROW.get() || !(has_tensors || IS_MAIN.with(|&is_main| is_main)) {
        return Ok(());
    }
    let Some(core) = MODULES.import(py, "sys", "modules")?.get_item(intern!(py, "torch._C"))?
    else {
        return Ok(());
    };
    // That makes PyTorch apply its number of threads to this thread.
    core.call_method0("get_num_threads")?;
    if let Some(team) = OPEN_MP.get_or_init(start) {
        rifflebox::borrow_threads(team);
    }
    MAY_BORROW.set(true);
    Ok(())
}

fn start() -> Option<OpenMp> {
    /// If we have started the team, a child must not inherit it, or PyTorch would hang there.
    extern "C" fn before_fork() {
        const SOFTLY: c_int = 1;
        let team = OPEN_MP.get().and_then(Option::as_ref);
        if let Some(team) = team.filter(|team| MAY_BORROW.get() && team.is_in_its_process()) {
            // SAFETY: the team is this process's own. In a parallel region, the call does nothing.
            unsafe { (team.pause)(SOFTLY) };
        }
    }

    let team = OpenMp::look_up().filter(|_| !is_forked())?;
    // SAFETY: Python never unloads this module.
    (unsafe { libc::pthread_atfork(Some(before_fork), None, None) } == 0).then_some(team)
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
    fn is_in_its_process(&self) -> bool {
        process::id() == self.process
    }

    fn look_up() -> Option<Self> {
        let loaded = Library::this();
        // SAFETY: these are the functions' types, and Python never unloads an extension's libraries.
        unsafe {
            Some(Self {
                parallel: *loaded.get(b"GOMP_parallel").ok()?,
                thread_number: *loaded.get(b"omp_get_thread_num").ok()?,
                max_threads: *loaded.get(b"omp_get_max_threads").ok()?,
                in_parallel: *loaded.get(b"omp_in_parallel").ok()?,
                pause: *loaded.get(b"omp_pause_resource_all").ok()?,
                process: process::id(),
            })
        }
    }
}

impl Team for OpenMp {
    fn size(&self) -> usize {
        // SAFETY: the queries have no conditions.
        unsafe {
            let is_free = MAY_BORROW.get() && self.is_in_its_process() && (self.in_parallel)() == 0;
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
