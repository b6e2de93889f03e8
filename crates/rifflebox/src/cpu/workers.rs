//! Sharing out work: among the caller's rayon pool if it is in one, a host's team if that can be
//! borrowed, or else the private pool.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::blocks;
use super::crew::{Crew, number_in_pool};
use super::interrupt::Role;
use super::payoff::{PAYOFF, Stopwatch};
use super::team::Loan;
use super::territories::{Territories, nth_part};
use super::threads::{private_pool, threads_for_call};
use super::tuning::WORTH_WAKING_NANOS;

/// What the tasks of a call may hold beyond the size of its inputs: half of what a call may.
const FREE_SCRATCH_BYTES: usize = 2 << 20;

/// The threads that one step of a call runs on.
#[derive(Clone, Copy)]
pub(crate) struct Workers<'a> {
    pool: Pool<'a>,
    count: usize,
}

#[derive(Clone, Copy)]
enum Pool<'a> {
    Callers,
    Borrowed(&'a Loan),
    Private(&'a Crew),
}

/// Runs `body` with as many threads as suit work of about `nanos` on one.
pub(crate) fn with_workers<R>(nanos: usize, body: impl FnOnce(Workers<'_>) -> R) -> R {
    let (mut loan, mut crew) = (None, None);
    let result = body(match nanos >= WORTH_WAKING_NANOS {
        true => Workers::find(nanos, &mut loan, &mut crew),
        false => Workers::SERIAL,
    });
    crew.inspect(|crew| crew.note_end_of_call());
    result
}

impl<'a> Workers<'a> {
    /// They are kept in one of the two places.
    fn find(nanos: usize, loan: &'a mut Option<Loan>, crew: &'a mut Option<Arc<Crew>>) -> Self {
        if rayon::current_thread_index().is_some() {
            return Self { pool: Pool::Callers, count: rayon::current_num_threads() };
        }
        let count = threads_for_call(nanos);
        if count == 1 {
            return Self::SERIAL;
        }
        *loan = Loan::of_up_to(count);
        if let Some(loan) = loan {
            return Self { pool: Pool::Borrowed(loan), count: loan.count };
        }
        *crew = private_pool(count);
        // Unit tests reach the threads with small cases.
        let crew = crew.as_deref().filter(|crew| cfg!(test) || crew.suits(nanos));
        crew.map_or(Self::SERIAL, |crew| Self { pool: Pool::Private(crew), count })
    }
}

impl Workers<'_> {
    pub(crate) const SERIAL: Self = Self { pool: Pool::Callers, count: 1 };

    /// Those that suit a step of about `nanos` on one thread.
    pub(crate) fn for_nanos(self, nanos: usize) -> Self {
        if nanos >= WORTH_WAKING_NANOS { self } else { Self::SERIAL }
    }

    pub(crate) fn count(self) -> usize {
        self.count
    }

    pub(crate) fn at_most(self, count: usize) -> Self {
        Self { count: self.count.min(count), ..self }
    }

    /// Those for each of `tasks` tasks that run side by side.
    pub(crate) fn for_one_of(self, tasks: usize) -> Self {
        if tasks < self.count {
            self.at_most(self.count.div_ceil(tasks.max(1)))
        } else {
            Self::SERIAL
        }
    }

    /// As many as can each hold `task_bytes`, within the scratch that such inputs are allowed.
    pub(crate) fn within_scratch(self, input_bytes: usize, task_bytes: usize) -> Self {
        self.at_most((input_bytes.saturating_add(FREE_SCRATCH_BYTES) / task_bytes.max(1)).max(1))
    }

    /// Enough to even out the loads of threads that run at different speeds.
    pub(crate) fn piece_count(self) -> usize {
        if self.count > 1 { 8 * self.count } else { 1 }
    }

    /// A length that cuts `len` items into half of [`Self::piece_count`], for tasks that cost more
    /// to start.
    pub(crate) fn piece_len(self, len: usize) -> usize {
        len.div_ceil(self.piece_count().div_ceil(2)).max(1)
    }

    /// The items below `len`, in pieces of [`Self::piece_len`].
    pub(crate) fn pieces(self, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        blocks(0..len, self.piece_len(len))
    }

    /// Runs `work` on the items below `len`, in even pieces, as [`Self::for_each_number`] would.
    pub(crate) fn for_each_piece(self, len: usize, work: impl Fn(Range<usize>) + Sync) {
        let Ok(()) = self.try_for_each_piece(len, infallible(work));
    }

    pub(crate) fn try_for_each_piece<E: Send>(
        self,
        len: usize,
        work: impl Fn(Range<usize>) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let count = self.piece_count().min(len);
        self.try_for_each_number(count, |number| work(nth_part(len, count, number)))
    }

    /// Runs `work` on each number below `count`, in the order of [`Territories`].
    pub(crate) fn for_each_number(self, count: usize, work: impl Fn(usize) + Sync) {
        let Ok(()) = self.try_for_each_number(count, infallible(work));
    }

    /// As [`Self::for_each_number`], and returns the error of any task that fails.
    pub(crate) fn try_for_each_number<E: Send>(
        self,
        count: usize,
        work: impl Fn(usize) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let threads = count.min(self.count);
        if threads <= 1 {
            return (0..count).try_for_each(work);
        }
        let (territories, outcome) = (Territories::new(count, threads), Mutex::new(Ok(())));
        self.run_on(threads, &|thread| {
            let mut done = 0;
            let mut claims = territories.claims(thread).inspect(|_| done += 1);
            if let failure @ Err(_) = claims.try_for_each(&work) {
                *outcome.lock().unwrap_or_else(PoisonError::into_inner) = failure;
            }
            drop(claims);
            done
        });
        outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` on every task, and starts them in order.
    pub(crate) fn for_each<T>(
        self,
        tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(T) + Sync,
    ) {
        let Ok(()) = self.try_for_each(tasks, infallible(work));
    }

    /// As [`Self::for_each`], and returns the error of the earliest task that fails.
    pub(crate) fn try_for_each<T, E: Send>(
        self,
        mut tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(T) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let threads = tasks.size_hint().1.map_or(self.count, |tasks| tasks.min(self.count));
        if threads <= 1 {
            return tasks.try_for_each(work);
        }
        let tasks = Mutex::new(tasks.enumerate());
        let failures = Mutex::new(Vec::new());
        let next_task = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        self.run_on(threads, &|_| {
            let mut done = 0;
            while let Some((position, task)) = next_task() {
                done += 1;
                if let Err(error) = work(task) {
                    failures.lock().unwrap_or_else(PoisonError::into_inner).push((position, error));
                    break;
                }
            }
            done
        });
        let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
        failures
            .into_iter()
            .min_by_key(|failure| failure.0)
            .map_or(Ok(()), |failure| Err(failure.1))
    }

    /// `drain` is given a thread's number, takes tasks until none is left, and says how many it did.
    /// The calling thread takes part, so the work starts at once.
    fn run_on(self, threads: usize, drain: &(dyn Fn(usize) -> usize + Sync)) {
        let (watch, role) = (Stopwatch::start(), Role::of_this_thread());
        let drain = |thread| role.help(|| drain(thread));
        let timed = |thread| watch.time_tasks(|| drain(thread));
        match self.pool {
            Pool::Borrowed(loan) => loan.run(threads - 1, &timed),
            Pool::Private(crew) => crew.run(threads - 1, &timed),
            // While it waits, this thread may run tasks of other calls.
            Pool::Callers => Role::None.play(|| {
                rayon::in_place_scope(|scope| {
                    (1..threads).for_each(|_| scope.spawn(|_| _ = drain(number_in_pool())));
                    role.play(|| drain(number_in_pool()));
                })
            }),
        }
        PAYOFF.enter(watch.stop(threads));
    }
}

fn infallible<T>(work: impl Fn(T) + Sync) -> impl Fn(T) -> Result<(), Infallible> + Sync {
    move |task| {
        work(task);
        Ok(())
    }
}
