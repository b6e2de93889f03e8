//! The threads of the private pool.
//!
//! After a step they watch the board briefly for another, as the steps of a call and the calls of a
//! model follow closely. So a caller seldom has to wake one.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::yield_now;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::board::{Board, Counter, Work};

/// How long a helper watches for another step. On 16 Xeon cores, that saves 30 to 60 µs a step, and
/// five times as long saves no more.
const HELPER_SPIN: Duration = Duration::from_micros(100);

/// Waking 15 helpers takes up to 300 µs on a virtual machine whose cores have other work.
const WORTH_WAKING_FOR_ONE_CALL_NANOS: usize = 600_000;

pub(super) struct Crew {
    last_call_ended: Mutex<Instant>,
    pool: ThreadPool,
    watch: Arc<Watch>,
}

impl Crew {
    /// `None` if the system refuses the threads.
    pub(super) fn new(helpers: usize) -> Option<Self> {
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("rifflebox-{index}"));
        let pool = builder.num_threads(helpers).build().ok()?;
        Some(Self { pool, watch: Arc::default(), last_call_ended: Instant::now().into() })
    }

    /// A short call gains only if it is one of a series, for which the helpers stay awake.
    pub(super) fn suits(&self, nanos: usize) -> bool {
        nanos >= WORTH_WAKING_FOR_ONE_CALL_NANOS || self.last_call_ended().elapsed() < HELPER_SPIN
    }

    pub(super) fn note_end_of_call(&self) {
        *self.last_call_ended() = Instant::now();
    }

    fn last_call_ended(&self) -> MutexGuard<'_, Instant> {
        self.last_call_ended.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn helpers(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Runs `work` on this thread, and on up to `helpers` others.
    pub(super) fn run(&self, helpers: usize, work: Work<'_>) {
        let Watch { board, watchers: Counter(watchers) } = &*self.watch;
        board.run(helpers, work, |seats| {
            // A watcher that leaves just now either sees this post, or is not counted.
            for _ in 0..seats.saturating_sub(watchers.load(SeqCst)).min(helpers) {
                watchers.fetch_add(1, Relaxed);
                let watch = Arc::clone(&self.watch);
                self.pool.spawn(move || watch.keep());
            }
        });
    }
}

/// The number of this thread in its rayon pool, counted from 1, or else 0.
pub(super) fn number_in_pool() -> usize {
    rayon::current_thread_index().map_or(0, |index| index + 1)
}

#[derive(Default)]
struct Watch {
    board: Board,
    /// Helpers that look for a step, or have been asked to.
    watchers: Counter,
}

impl Watch {
    fn keep(&self) {
        let Self { board, watchers: Counter(watchers) } = self;
        let (mut seen, mut idle_since) = (None, Instant::now());
        loop {
            let posts = Some(board.posts());
            if posts != seen {
                seen = posts;
                while let Some(step) = board.take_seat() {
                    watchers.fetch_sub(1, Relaxed);
                    step.help(number_in_pool());
                    watchers.fetch_add(1, Relaxed);
                    idle_since = Instant::now();
                }
            } else if idle_since.elapsed() < HELPER_SPIN {
                yield_now();
            } else {
                watchers.fetch_sub(1, SeqCst);
                if Some(board.posts()) == seen {
                    return;
                }
                watchers.fetch_add(1, Relaxed);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::sync::Barrier;
    use std::sync::atomic::AtomicUsize;
    use std::thread::{current, scope, sleep};

    use super::*;

    #[test]
    fn as_many_helpers_join_as_are_asked_for_whether_awake_or_asleep() {
        let crew = Crew::new(3).unwrap();
        for helpers in [3, 1, 0, 2, 3].repeat(4) {
            let (runs, start) = (AtomicUsize::new(0), Instant::now());
            crew.run(helpers, &|_| {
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
        crew.run(1, &|_| {
            together.wait();
            if current().id() == caller {
                // The only helper is busy until this step is over.
                crew.run(1, &|_| _ = runs.fetch_add(1, Relaxed));
                together.wait();
            } else {
                together.wait();
                sleep(Duration::from_millis(2));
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
            let work = |_| {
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
            crew.run(2, &|_| {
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
