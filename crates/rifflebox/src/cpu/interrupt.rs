//! Stopping a long call from outside.
//!
//! A loop that may run long reports its work to [`check_interrupt`]. The calling thread asks the
//! host's hook now and then, also while it waits for its helpers, and those see the answer in a flag.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result};

/// Python's hook may wait 5 ms for the interpreter's lock.
pub(super) const ASKING_PERIOD: Duration = Duration::from_millis(100);

/// A thread looks at the clock and the flag after about this much work.
const NANOS_PER_LOOK: usize = 1_000_000;

pub(super) struct Watch<'a> {
    should_stop: &'a dyn Fn() -> bool,
    /// The clock starts at the first look, which a short call never takes.
    last_asked: Cell<Option<Instant>>,
    is_stopped: AtomicBool,
}

/// What a thread is to the [`interruptible`] that it works for, which outlives the role.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    None,
    Caller(*const Watch<'static>),
    Helper(*const Watch<'static>),
}

// SAFETY: other threads get a role only through `help`, and a helper reads only the atomic flag.
unsafe impl Sync for Role {}

thread_local! {
    static ROLE: Cell<Role> = const { Cell::new(Role::None) };
    static NANOS_SINCE_LOOK: Cell<usize> = const { Cell::new(0) };
}

/// Runs `body`, in which long CPU calls of the operators on boxes can be stopped.
///
/// Such a call asks `should_stop` about ten times a second, always on this thread. Once that says
/// yes or panics, it and later long calls in `body` fail with [`ErrorKind::Interrupted`], and leave
/// their outputs unspecified. A call from inside a rayon pool does not ask while it only waits for
/// the pool's other threads.
///
/// ```
/// use std::time::Instant;
///
/// use rifflebox::{NmsOptions, View, interruptible, nms};
///
/// let (boxes, start) = (View::new(&[0, 0, 9, 9], &[1, 4])?, Instant::now());
/// let is_late = || start.elapsed().as_secs() >= 5;
/// let kept = interruptible(&is_late, || nms(&boxes, None, &NmsOptions::new(0.5)))?;
/// assert_eq!(kept.as_slice::<i64>()?, [0]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn interruptible<R>(should_stop: &dyn Fn() -> bool, body: impl FnOnce() -> R) -> R {
    let watch = Watch { should_stop, last_asked: Cell::new(None), is_stopped: false.into() };
    Role::Caller(std::ptr::from_ref(&watch).cast()).play(body)
}

/// For a loop to call after about `nanos` of work. It costs an addition.
#[inline]
pub(crate) fn check_interrupt(nanos: usize) -> Result<()> {
    let total = NANOS_SINCE_LOOK.get().saturating_add(nanos);
    NANOS_SINCE_LOOK.set(if total < NANOS_PER_LOOK { total } else { 0 });
    if total < NANOS_PER_LOOK || !is_stopped() { Ok(()) } else { Err(interrupted()) }
}

#[cold]
fn interrupted() -> Error {
    Error::new(ErrorKind::Interrupted, "the call was interrupted")
}

/// On the calling thread it asks the hook, if that is due.
#[cold]
pub(super) fn is_stopped() -> bool {
    let watch = match ROLE.get() {
        Role::None => return false,
        // SAFETY: the watch outlives the role, and its flag is atomic.
        Role::Helper(watch) => return unsafe { (*watch).is_stopped.load(Relaxed) },
        // SAFETY: the watch outlives the role, and is this thread's own.
        Role::Caller(watch) => unsafe { &*watch },
    };
    let Some(last_asked) = watch.last_asked.get() else {
        watch.last_asked.set(Some(Instant::now()));
        return false;
    };
    if !watch.is_stopped.load(Relaxed) && last_asked.elapsed() >= ASKING_PERIOD {
        // The hook may make calls of its own. Unwinding from here would leave helpers at work.
        let answer = Role::None.play(|| catch_unwind(AssertUnwindSafe(watch.should_stop)));
        watch.is_stopped.store(answer.unwrap_or(true), Relaxed);
        watch.last_asked.set(Some(Instant::now()));
    }
    watch.is_stopped.load(Relaxed)
}

impl Role {
    pub(super) fn of_this_thread() -> Self {
        ROLE.get()
    }

    /// Runs `work` on any thread, for the call that this role is in. That call must wait for it.
    pub(super) fn help<R>(self, work: impl FnOnce() -> R) -> R {
        match self {
            Self::Caller(watch) | Self::Helper(watch) if ROLE.get() != Self::Caller(watch) => {
                Self::Helper(watch).play(work)
            }
            _ => work(),
        }
    }

    /// Only for a role that this thread has had.
    pub(super) fn play<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(Role);
        impl Drop for Restore {
            fn drop(&mut self) {
                ROLE.set(self.0);
            }
        }
        let _restore = Restore(ROLE.replace(self));
        work()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread::current;

    use super::*;
    use crate::cpu::{with_threads, with_workers};
    use crate::{NmsOptions, SoftNmsOptions, View, nms, soft_nms};

    #[test]
    fn a_caller_that_only_waits_still_stops_its_helper() {
        let (caller, together, start) = (current().id(), Barrier::new(2), Instant::now());
        let task = |_| {
            together.wait();
            while current().id() != caller && start.elapsed().as_secs() < 20 {
                check_interrupt(1000)?;
            }
            Result::<()>::Ok(())
        };
        let call = || with_workers(usize::MAX, |workers| workers.try_for_each_number(2, task));
        let outcome = with_threads(2, || interruptible(&|| current().id() == caller, call));
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Interrupted);
        assert!(check_interrupt(usize::MAX).is_ok());
    }

    #[test]
    fn quadratic_calls_stop_and_short_ones_never_ask() {
        // Needles through one point overlap each other, and none by much.
        let star = |row: usize| [0.0, 0.0, 1e6, 1.0, row as f64 * 1e-5];
        let boxes = Vec::from_iter((0..300_000).flat_map(star));
        let scores = Vec::from_iter((0..300_000).map(|row| f64::from(row % 1000 + 1)));
        let angle = crate::Angle::CwRadians;
        type Call<'a> = &'a dyn Fn(&View<'_>, &View<'_>) -> Result<()>;
        let calls: [Call<'_>; 3] = [
            &|boxes, scores| nms(boxes, Some(scores), &NmsOptions::new(0.9).angle(angle)).map(drop),
            &|boxes, scores| {
                nms(boxes, Some(scores), &NmsOptions::new(0.9).angle(angle).greedy(false)).map(drop)
            },
            &|boxes, scores| soft_nms(boxes, scores, &SoftNmsOptions::new().angle(angle)).map(drop),
        ];
        for (call, threads) in calls.into_iter().flat_map(|call| [(call, 1), (call, 3)]) {
            let run = |count: usize| {
                let boxes = View::new(&boxes[..5 * count], &[count, 5])?;
                call(&boxes, &View::new(&scores[..count], &[count])?)
            };
            let error = with_threads(threads, || interruptible(&|| true, || run(300_000)));
            assert_eq!(error.unwrap_err().kind(), ErrorKind::Interrupted);
            interruptible(&|| true, || run(3)).unwrap();
        }
    }
}
