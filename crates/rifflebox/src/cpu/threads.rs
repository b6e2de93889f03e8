//! The number of threads, and the private pool that holds them.
//!
//! Rayon's global pool will not do: it hangs in a forked child, whose copy of it has no threads.

use std::num::NonZeroUsize;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::crew::Crew;
use super::payoff::PAYOFF;
use crate::{Error, Result};

const MAX_THREADS: usize = 1024;

/// Zero until it is set or first read.
static THREAD_COUNT: AtomicUsize = AtomicUsize::new(0);

/// The number of threads that a CPU operator may use.
///
/// Until [`set_num_threads`] is called, it is the environment variable `RIFFLEBOX_NUM_THREADS`,
/// or else the number of cores available. A call from inside a rayon pool uses that pool instead.
pub fn num_threads() -> usize {
    if THREAD_COUNT.load(Ordering::Relaxed) == 0 {
        let from_environment = std::env::var("RIFFLEBOX_NUM_THREADS").ok();
        let count = from_environment
            .and_then(|text| text.parse().ok())
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
            .min(MAX_THREADS);
        // Losing to `set_num_threads` on another thread is right.
        _ = THREAD_COUNT.compare_exchange(0, count, Ordering::Relaxed, Ordering::Relaxed);
    }
    THREAD_COUNT.load(Ordering::Relaxed)
}

/// Sets the number of threads that CPU operators may use, from 1 to 1,024, for the whole process.
/// Results do not depend on it.
pub fn set_num_threads(count: usize) -> Result<()> {
    if !(1..=MAX_THREADS).contains(&count) {
        return Err(Error::value(format!(
            "set_num_threads: count is {count}, but must be from 1 to {MAX_THREADS}"
        )));
    }
    THREAD_COUNT.store(count, Ordering::Relaxed);
    Ok(())
}

/// The number of threads for a call that this thread makes, which takes about `nanos` on one.
pub(super) fn threads_for_call(nanos: usize) -> usize {
    #[cfg(test)]
    if let Some(count) = FORCED.get() {
        return count;
    }
    if PAYOFF.allows_threads(nanos) { num_threads() } else { 1 }
}

#[cfg(test)]
thread_local! {
    static FORCED: std::cell::Cell<Option<usize>> = const { std::cell::Cell::new(None) };
}

/// As [`set_num_threads`], for just the calls that `body` makes on this thread.
#[cfg(test)]
pub(crate) fn with_threads<R>(count: usize, body: impl FnOnce() -> R) -> R {
    let previous = FORCED.replace(Some(count));
    let result = body();
    FORCED.set(previous);
    result
}

/// A forked child leaks its parent's slot, whose lock may have been held at the fork.
struct PoolSlot {
    process: u32,
    pool: Mutex<Option<Arc<Crew>>>,
}

/// The pool that helps a calling thread make up `count`. Without one, the call runs serially.
pub(super) fn private_pool(count: usize) -> Option<Arc<Crew>> {
    let helpers = count - 1;
    let mut pool = slot_of_this_process().pool.lock().unwrap_or_else(PoisonError::into_inner);
    if pool.as_ref().is_none_or(|pool| pool.helpers() != helpers) {
        *pool = Crew::new(helpers).map(Arc::new);
    }
    pool.clone()
}

fn slot_of_this_process() -> &'static PoolSlot {
    static SLOT: AtomicPtr<PoolSlot> = AtomicPtr::new(ptr::null_mut());
    let process = std::process::id();
    loop {
        let current = SLOT.load(Ordering::Acquire);
        // SAFETY: the pointer is null, or from a box that is never freed.
        if let Some(slot) = unsafe { current.as_ref() }.filter(|slot| slot.process == process) {
            return slot;
        }
        let fresh = Box::into_raw(Box::new(PoolSlot { process, pool: Mutex::new(None) }));
        // A thread that loses this race leaks one empty slot.
        _ = SLOT.compare_exchange(current, fresh, Ordering::AcqRel, Ordering::Acquire);
    }
}
