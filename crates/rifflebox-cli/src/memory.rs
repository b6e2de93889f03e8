//! Ends the program with an error when memory runs out, where Rust would abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{panic, process};

use crate::{interrupts, messages};

static EXITS: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CALLER_HANDLES_FAILURE: Cell<bool> = const { Cell::new(false) };
}

/// The system's allocator. Once [`run`](crate::run) has been called, a failure removes unfinished
/// outputs and ends the process with a message and status 1. Until then it changes nothing.
pub struct Allocator;

// SAFETY: every call goes to `System` as it came, and `checked` does not unwind.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        checked(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`, and `block` came from `System`.
        checked(unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `realloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

pub(crate) fn exit_when_exhausted() {
    EXITS.store(true, Relaxed);
    // A new thread maps a stack for signals past the allocator, and its panic would abort.
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if panic.payload_as_str().is_some_and(|cause| cause.contains("alternative stack")) {
            on_failure();
        }
        usual_hook(panic);
    }));
}

/// Lets `reserve` see a failure, for a caller that can say better what was too large.
pub(crate) fn attempt<T>(reserve: impl FnOnce() -> T) -> T {
    CALLER_HANDLES_FAILURE.set(true);
    let outcome = reserve();
    CALLER_HANDLES_FAILURE.set(false);
    outcome
}

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        on_failure();
    }
    block
}

#[cold]
fn on_failure() {
    // The flag also keeps a failure in what follows from coming back here.
    if !EXITS.load(Relaxed) || CALLER_HANDLES_FAILURE.replace(true) {
        return;
    }
    // Other threads that fail wait here, so that the message comes once.
    let _only_speaker = io::stderr().lock();
    interrupts::remove_unfinished();
    messages::report(
        "error: out of memory: the whole input is held at once, \
         so split it by image, or allow more memory",
    );
    process::exit(1);
}
