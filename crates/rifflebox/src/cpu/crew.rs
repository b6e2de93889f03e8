//! The threads of the private pool, and how a step reaches them.
//!
//! A caller posts its step and starts on it. Helpers join for as long as it is open, and then watch
//! briefly for another, as the steps of a call and the calls of a model follow closely. So a caller
//! seldom has to wake a helper, and never waits for one that has not started.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread::yield_now;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// How long a helper watches for another step. On 16 Xeon cores, that saves 30 to 60 µs a step, and
/// five times as long saves no more.
const HELPER_SPIN: Duration = Duration::from_micros(100);

/// How long a caller stays awake for its helpers to finish their last tasks.
const CALLER_SPIN: Duration = Duration::from_micros(500);

type Work<'a> = &'a (dyn Fn() + Sync);

pub(super) struct Crew {
    pool: ThreadPool,
    board: Arc<Board>,
}

impl Crew {
    /// `None` if the system refuses the threads.
    pub(super) fn new(helpers: usize) -> Option<Self> {
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("rifflebox-{index}"));
        Some(Self { pool: builder.num_threads(helpers).build().ok()?, board: Arc::default() })
    }

    pub(super) fn helpers(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Runs `work` on this thread, and on up to `helpers` others. None joins once a run has ended, so
    /// each must take tasks until none is left.
    pub(super) fn run(&self, helpers: usize, work: Work<'_>) {
        // SAFETY: helpers follow the reference only while they hold the step's lock, and dropping
        // `open` takes it back under that lock, even if `work` panics.
        let lent = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
        let step = Arc::new(Step {
            seats: AtomicUsize::new(helpers),
            work: RwLock::new(Some(lent)),
            panic: Mutex::new(None),
        });
        let open = Open(&step);
        self.post(&step, helpers);
        work();
        drop(open);
        if let Some(panic) = step.panic.lock().unwrap_or_else(PoisonError::into_inner).take() {
            resume_unwind(panic);
        }
    }

    fn post(&self, step: &Arc<Step>, helpers: usize) {
        let mut steps = self.board.steps.write().unwrap_or_else(PoisonError::into_inner);
        steps.retain(|step| step.seats.load(Relaxed) > 0);
        steps.push(Arc::clone(step));
        let seats: usize = steps.iter().map(|step| step.seats.load(Relaxed)).sum();
        drop(steps);
        // A watcher that leaves just now either sees this post, or is not counted.
        self.board.posts.0.fetch_add(1, SeqCst);
        for _ in 0..seats.saturating_sub(self.board.watchers.0.load(SeqCst)).min(helpers) {
            self.board.watchers.0.fetch_add(1, Relaxed);
            let board = Arc::clone(&self.board);
            self.pool.spawn(move || board.watch());
        }
    }
}

/// A count in a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Counter(pub(super) AtomicUsize);

#[derive(Default)]
struct Board {
    /// Several callers, or the tasks of one, may each have a step open.
    steps: RwLock<Vec<Arc<Step>>>,
    posts: Counter,
    /// Helpers that look for a step, or have been asked to.
    watchers: Counter,
}

impl Board {
    fn watch(&self) {
        let (mut seen, mut idle_since) = (None, Instant::now());
        loop {
            let posts = Some(self.posts.0.load(Acquire));
            if posts != seen {
                seen = posts;
                while let Some(step) = self.take_seat() {
                    self.watchers.0.fetch_sub(1, Relaxed);
                    step.help();
                    self.watchers.0.fetch_add(1, Relaxed);
                    idle_since = Instant::now();
                }
            } else if idle_since.elapsed() < HELPER_SPIN {
                yield_now();
            } else {
                self.watchers.0.fetch_sub(1, SeqCst);
                if Some(self.posts.0.load(SeqCst)) == seen {
                    return;
                }
                self.watchers.0.fetch_add(1, Relaxed);
            }
        }
    }

    fn take_seat(&self) -> Option<Arc<Step>> {
        let take = |step: &&Arc<Step>| {
            step.seats.fetch_update(Relaxed, Relaxed, |seats| seats.checked_sub(1)).is_ok()
        };
        self.steps.read().unwrap_or_else(PoisonError::into_inner).iter().find(take).cloned()
    }
}

struct Step {
    /// How many more helpers may join.
    seats: AtomicUsize,
    /// Helpers hold it while they work.
    work: RwLock<Option<Work<'static>>>,
    /// A helper's, for the caller to resume.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Step {
    fn help(&self) {
        if let Ok(Some(work)) = self.work.try_read().as_deref() {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
                *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            }
            // The tasks have run out, so that no one need come back for more.
            self.seats.store(0, Relaxed);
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
                // The lock would sleep, and waking takes long beside a short call.
                Err(_) if start.elapsed() < CALLER_SPIN => yield_now(),
                Err(_) => break step.work.write().unwrap_or_else(PoisonError::into_inner),
            }
        };
        *work = None;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread::{current, scope, sleep};

    use super::*;

    #[test]
    fn as_many_helpers_join_as_are_asked_for_whether_awake_or_asleep() {
        let crew = Crew::new(3).unwrap();
        for helpers in [3, 1, 0, 2, 3].repeat(4) {
            let (runs, start) = (AtomicUsize::new(0), Instant::now());
            crew.run(helpers, &|| {
                runs.fetch_add(1, Relaxed);
                while runs.load(Relaxed) <= helpers && start.elapsed().as_secs() < 20 {
                    yield_now();
                }
            });
            assert_eq!(runs.into_inner(), helpers + 1);
            sleep(HELPER_SPIN * helpers as u32);
        }
    }

    #[test]
    fn a_caller_waits_for_helpers_that_have_joined_and_for_no_others() {
        let (crew, together) = (Crew::new(1).unwrap(), Barrier::new(2));
        let (caller, runs) = (current().id(), AtomicUsize::new(0));
        crew.run(1, &|| {
            together.wait();
            if current().id() == caller {
                // The only helper is busy until this step is over.
                crew.run(1, &|| _ = runs.fetch_add(1, Relaxed));
                together.wait();
            } else {
                together.wait();
                sleep(4 * CALLER_SPIN);
                runs.fetch_add(10, Relaxed);
            }
        });
        assert_eq!(runs.into_inner(), 11);
    }

    #[test]
    fn a_panic_on_either_side_reaches_the_caller_and_the_crew_lives_on() {
        let (crew, caller) = (Crew::new(1).unwrap(), current().id());
        for is_callers in [false, true, false] {
            let together = Barrier::new(2);
            let work = || {
                together.wait();
                if (current().id() == caller) == is_callers {
                    resume_unwind(Box::new(is_callers));
                }
            };
            let panic = catch_unwind(AssertUnwindSafe(|| crew.run(1, &work))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&is_callers));
        }
    }

    #[test]
    fn steps_of_several_callers_and_steps_within_them_do_every_task_once() {
        fn count_leaves(crew: &Crew, depth: u32) -> usize {
            let (next, leaves) = (AtomicUsize::new(0), AtomicUsize::new(0));
            crew.run(2, &|| {
                while next.fetch_add(1, Relaxed) < 5 {
                    let below = if depth == 0 { 1 } else { count_leaves(crew, depth - 1) };
                    leaves.fetch_add(below, Relaxed);
                }
            });
            leaves.into_inner()
        }
        let crew = Crew::new(3).unwrap();
        scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| (0..100).for_each(|_| assert_eq!(count_leaves(&crew, 2), 125)));
            }
        });
    }
}
