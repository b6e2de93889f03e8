//! Where a thread posts a step, and idle threads join it.
//!
//! A caller posts its step and starts on it. Helpers join for as long as it is open, so the caller
//! never waits for one that has not started.

use std::any::Any;
use std::hint::spin_loop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::interrupt;

/// How long a caller stays awake for its helpers to finish their last tasks. It does not yield,
/// since another library's spinning thread would then keep its core for milliseconds.
const CALLER_SPIN: Duration = Duration::from_micros(200);

/// It takes tasks until none is left. It is given the thread's number, which is 0 for the caller.
pub(super) type Work<'a> = &'a (dyn Fn(usize) + Sync);

/// A count in a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Counter(pub(super) AtomicUsize);

#[derive(Default)]
pub(super) struct Board {
    /// Several callers, or the tasks of one, may each have a step open.
    steps: RwLock<Vec<Arc<Step>>>,
    posts: Counter,
}

impl Board {
    /// Runs `work` on this thread, and on up to `helpers` others. `summon` is told how many seats
    /// are free on the whole board.
    pub(super) fn run(&self, helpers: usize, work: Work<'_>, summon: impl FnOnce(usize)) {
        // SAFETY: helpers follow the reference only while they hold the step's lock, and dropping
        // `open` takes it back under that lock, even if `work` panics.
        let lent = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
        let step = Arc::new(Step {
            seats: AtomicUsize::new(helpers),
            work: RwLock::new(Some(lent)),
            panic: Panic::default(),
            caller: thread::current(),
        });
        let open = Open(&step);
        summon(self.post(&step));
        work(0);
        drop(open);
        step.panic.resume();
    }

    fn post(&self, step: &Arc<Step>) -> usize {
        let mut steps = self.steps.write().unwrap_or_else(PoisonError::into_inner);
        steps.retain(|step| step.seats.load(Relaxed) > 0);
        steps.push(Arc::clone(step));
        let seats = steps.iter().map(|step| step.seats.load(Relaxed)).sum();
        drop(steps);
        self.posts.0.fetch_add(1, SeqCst);
        seats
    }

    /// It changes whenever there is a new step to look at.
    pub(super) fn posts(&self) -> usize {
        self.posts.0.load(SeqCst)
    }

    pub(super) fn take_seat(&self) -> Option<Arc<Step>> {
        let take = |step: &&Arc<Step>| {
            step.seats.fetch_update(Relaxed, Relaxed, |seats| seats.checked_sub(1)).is_ok()
        };
        self.steps.read().unwrap_or_else(PoisonError::into_inner).iter().find(take).cloned()
    }
}

pub(super) struct Step {
    /// How many more helpers may join.
    seats: AtomicUsize,
    /// Helpers hold it while they work.
    work: RwLock<Option<Work<'static>>>,
    panic: Panic,
    /// It may be asleep, waiting for the helpers.
    caller: Thread,
}

impl Step {
    pub(super) fn help(&self, thread: usize) {
        if let Ok(Some(work)) = self.work.try_read().as_deref() {
            self.panic.catch(|| work(thread));
            // The tasks have run out, so that no one need come back for more.
            self.seats.store(0, Relaxed);
        }
        self.caller.unpark();
    }
}

/// A helper's panic, for the caller to resume.
#[derive(Default)]
pub(super) struct Panic(Mutex<Option<Box<dyn Any + Send>>>);

impl Panic {
    pub(super) fn catch(&self, work: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }

    pub(super) fn resume(&self) {
        if let Some(panic) = self.0.lock().unwrap_or_else(PoisonError::into_inner).take() {
            resume_unwind(panic);
        }
    }
}

/// Dropping it waits for the helpers that have joined the step, and keeps out the rest.
struct Open<'a>(&'a Step);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let Self(step) = self;
        step.seats.store(0, Relaxed);
        let start = Instant::now();
        let mut work = loop {
            match step.work.try_write() {
                Ok(work) => break work,
                // Waking takes long beside a short call.
                Err(_) if start.elapsed() < CALLER_SPIN => spin_loop(),
                Err(_) => {
                    interrupt::is_stopped();
                    thread::park_timeout(interrupt::ASKING_PERIOD);
                }
            }
        };
        *work = None;
    }
}
