//! Running on the threads of a host, such as PyTorch.
//!
//! After each of its own operators, a host's threads spin on every core for milliseconds. Ours
//! would queue behind them, while they are ready to start at once.

use std::cell::Cell;
use std::hint::spin_loop;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::board::{Board, Panic, Work};
use super::interrupt;

/// A member that has been idle for this long takes naps of a twentieth of it.
const MEMBER_SPIN: Duration = Duration::from_millis(2);

/// The threads of a host, which CPU operators can [borrow](borrow_threads).
pub trait Team: Sync {
    /// How many threads it has for a call from this thread, which is one of them.
    fn size(&self) -> usize;

    /// Runs `work` with each number below the size, side by side, and returns when all is done.
    /// Numbers that cannot all start at once must start in order. `work` does not panic.
    fn run(&self, work: &(dyn Fn(usize) + Sync));
}

static TEAM: OnceLock<&dyn Team> = OnceLock::new();

/// Makes CPU operators run on `team` wherever it has at least half of
/// [`num_threads`](crate::num_threads), which stays the most that they use. Only the first call
/// in a process counts.
pub fn borrow_threads(team: &'static dyn Team) {
    _ = TEAM.set(team);
}

thread_local! {
    /// It comes before [`TEAM`].
    static SCOPED: Cell<Option<&'static dyn Team>> = const { Cell::new(None) };
}

/// As [`borrow_threads`], for just the calls that `body` makes on this thread.
pub fn with_team<R>(team: &dyn Team, body: impl FnOnce() -> R) -> R {
    struct Restore(Option<&'static dyn Team>);

    impl Drop for Restore {
        fn drop(&mut self) {
            SCOPED.set(self.0);
        }
    }

    // SAFETY: it is taken out again before this returns or unwinds, and no loan outlives its call.
    let team = unsafe { std::mem::transmute::<&dyn Team, &'static dyn Team>(team) };
    let _restore = Restore(SCOPED.replace(Some(team)));
    body()
}

/// A team, for the length of one call.
pub(super) struct Loan {
    team: &'static dyn Team,
    /// How many of its members may work.
    pub(super) count: usize,
    /// For the steps that tasks start while the team is out.
    board: Board,
    is_out: AtomicBool,
}

impl Loan {
    /// Half will do, since hosts often take a thread for each core, and we one for each hyperthread.
    pub(super) fn of_up_to(count: usize) -> Option<Self> {
        let team = SCOPED.get().or(TEAM.get().copied())?;
        let size = team.size();
        (size > 1 && 2 * size >= count).then(|| Self::new(team, count.min(size)))
    }

    fn new(team: &'static dyn Team, count: usize) -> Self {
        Self { team, count, board: Board::default(), is_out: AtomicBool::new(false) }
    }

    /// Runs `work` on this thread, and on up to `helpers` others.
    pub(super) fn run(&self, helpers: usize, work: Work<'_>) {
        if self.is_out.swap(true, Relaxed) {
            return self.board.run(helpers, work, drop);
        }
        let (busy, is_done, panic) =
            (AtomicUsize::new(0), AtomicBool::new(false), Panic::default());
        self.team.run(&|member| {
            if member <= helpers {
                busy.fetch_add(1, AcqRel);
                panic.catch(|| work(member));
                // The tasks have run out, so those that are left are in the hands of the busy.
                if busy.fetch_sub(1, AcqRel) == 1 {
                    is_done.store(true, Release);
                }
            }
            if member < self.count {
                self.help_until(&is_done, member);
            }
        });
        self.is_out.store(false, Relaxed);
        panic.resume();
        assert!(is_done.into_inner(), "the team has not run the work");
    }

    fn help_until(&self, is_done: &AtomicBool, member: usize) {
        let (mut seen, mut idle_since) = (0, Instant::now());
        while !is_done.load(Acquire) {
            let posts = self.board.posts();
            if std::mem::replace(&mut seen, posts) != posts {
                while let Some(step) = self.board.take_seat() {
                    step.help(member + 1);
                    idle_since = Instant::now();
                }
            } else if idle_since.elapsed() < MEMBER_SPIN {
                spin_loop();
            } else {
                sleep(MEMBER_SPIN / 20);
                interrupt::is_stopped();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::sync::{Barrier, Mutex};

    use super::*;

    struct Scoped(usize);

    impl Team for Scoped {
        fn size(&self) -> usize {
            self.0
        }

        fn run(&self, work: &(dyn Fn(usize) + Sync)) {
            std::thread::scope(|scope| {
                (1..self.0).for_each(|member| _ = scope.spawn(move || work(member)));
                work(0);
            });
        }
    }

    #[test]
    fn only_as_many_members_work_as_are_asked_for() {
        let loan = Loan::new(&Scoped(5), 4);
        for helpers in [3, 0, 1] {
            let members = Mutex::new(Vec::new());
            loan.run(helpers, &|member| members.lock().unwrap().push(member));
            let mut members = members.into_inner().unwrap();
            members.sort_unstable();
            assert!(members.into_iter().eq(0..=helpers));
        }
    }

    #[test]
    fn a_scoped_team_is_lent_inside_its_scope_alone() {
        let lent = || Loan::of_up_to(8).map(|loan| loan.count);
        let counts = with_team(&Scoped(5), || [with_team(&Scoped(6), lent), lent()]);
        assert_eq!((counts, lent()), ([Some(6), Some(5)], None));
    }

    #[test]
    fn idle_members_join_a_step_that_a_task_starts() {
        let (loan, together) = (Loan::new(&Scoped(5), 3), Barrier::new(3));
        let runs = AtomicUsize::new(0);
        loan.run(0, &|_| {
            loan.run(4, &|_| {
                runs.fetch_add(1, Relaxed);
                together.wait();
            });
        });
        assert_eq!(runs.into_inner(), 3);
    }

    #[test]
    fn a_members_panic_reaches_the_caller() {
        let loan = Loan::new(&Scoped(3), 3);
        for failing in 0..3 {
            let work = |member| {
                if member == failing {
                    resume_unwind(Box::new(member));
                }
            };
            let panic = catch_unwind(AssertUnwindSafe(|| loan.run(2, &work))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&failing));
        }
    }
}
