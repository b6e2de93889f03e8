//! The kernels of one context. Each is compiled by itself on its first use, since a call needs few
//! of those in its file.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr;
use std::sync::Mutex;
use std::thread::{self, JoinHandle};

use cudarc::driver::sys::{self, CUfunction};

use super::context::{Context, lock};
use super::driver::{self, fetch, outside_capture};
use super::nvrtc::{self, Compiled};
use super::{Program, Queue, cache};
use crate::Result;

/// As much as a main thread has, since NVRTC recurses deeply.
const COMPILER_STACK_BYTES: usize = 8 << 20;

/// By the address of the program, and the name.
#[derive(Default)]
pub(super) struct Kernels(Mutex<HashMap<(usize, &'static CStr), &'static Kernel>>);

struct Kernel {
    program: &'static Program,
    name: &'static CStr,
    /// The lock lets one thread compile it, while other kernels stay usable.
    function: Mutex<Option<CUfunction>>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Sync for Kernel {}

impl Kernels {
    fn find(&self, program: &'static Program, name: &'static CStr) -> &'static Kernel {
        let new = || Kernel { program, name, function: Mutex::new(None) };
        lock(&self.0)
            .entry((ptr::from_ref(program).addr(), name))
            .or_insert_with(|| Box::leak(Box::new(new())))
    }
}

impl Kernel {
    /// `context` is current. A failure is not remembered, so that installing NVRTC can still help.
    fn function(&self, context: &Context) -> Result<CUfunction> {
        match &mut *lock(&self.function) {
            Some(function) => Ok(*function),
            none => Ok(*none.insert(self.compile_and_load(context.architecture)?)),
        }
    }

    fn compile_and_load(&self, architecture: u32) -> Result<CUfunction> {
        let entry = cache::Entry::new(self.program, self.name, architecture, driver::start()?.0);
        if let Some(function) = entry.read().and_then(|compiled| load(&compiled).ok()) {
            return Ok(function);
        }
        let compiled = nvrtc::compile_to_run(self.program, self.name, architecture)?;
        entry.write(&compiled);
        load(&compiled)
    }
}

fn load(Compiled { cubin, symbol }: &Compiled) -> Result<CUfunction> {
    let action = "loading a kernel";
    // SAFETY: the image is a whole CUBIN, fresh from NVRTC or proven by the cache's checksum, and
    // each call writes its handle.
    outside_capture(|| unsafe {
        let module = fetch(action, |out| sys::cuModuleLoadData(out, cubin.as_ptr().cast()))?;
        fetch(action, |out| sys::cuModuleGetFunction(out, module, symbol.as_ptr()))
    })
}

/// Threads that compile for a call. None outlives it, so none can be in NVRTC at the process's exit.
#[derive(Default)]
pub(super) struct Compilers(RefCell<Vec<JoinHandle<()>>>);

impl Drop for Compilers {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|thread| _ = thread.join());
    }
}

impl Queue {
    pub(super) fn function(
        &self,
        program: &'static Program,
        name: &'static CStr,
    ) -> Result<CUfunction> {
        self.context.kernels.find(program, name).function(self.context)
    }

    /// Starts compiling kernels that this call will launch later, side by side. If that fails, the
    /// launch tries again and reports it.
    pub(crate) fn compile_ahead(&self, program: &'static Program, names: &[&'static CStr]) {
        let context = self.context;
        let kernels = names.iter().map(|name| context.kernels.find(program, name));
        // One that is locked is loaded already, or soon will be.
        let is_missing = |kernel: &&Kernel| kernel.function.try_lock().is_ok_and(|f| f.is_none());
        for kernel in kernels.filter(is_missing) {
            let compile = move || _ = context.enter().and_then(|_current| kernel.function(context));
            let thread = thread::Builder::new().stack_size(COMPILER_STACK_BYTES).spawn(compile);
            self.compilers.0.borrow_mut().extend(thread);
        }
    }
}
