//! Whether threads have paid off lately.
//!
//! Where other programs or pools keep the cores busy, a caller can wait longer for its helpers than
//! they save it. So steps enter what they gain or lose in a balance. While that is negative, calls
//! run on one thread and slowly pay it off, which keeps the cost of trying again to a few percent.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

/// Enough to outlast the odd stall on a machine that is not crowded.
const MOST_CREDIT_NANOS: i64 = 8_000_000;
/// About a time slice. A longer wait is more likely for a long task than for a core.
const MOST_LOSS_NANOS: i64 = 4_000_000;
/// What a new try may lose at first, since it has to wake the helpers.
const TRIAL_NANOS: i64 = 200_000;
/// A thread that was held up overrates the tasks, so gains count for this much less.
const GAIN_DISCOUNT: i64 = 4;
/// One thread would not have cut the work into tasks. That is taken to cost half of what threads
/// could save, up to this.
const MOST_TASK_OVERHEAD_NANOS: f64 = 100_000.0;
/// Work on one thread pays off a loss that is this many times shorter.
const WORK_PER_LOSS: i64 = 32;

pub(super) static PAYOFF: Payoff = Payoff(AtomicI64::new(MOST_CREDIT_NANOS));

/// The balance, in nanoseconds. Of two callers that race, one's entry may be lost.
pub(super) struct Payoff(AtomicI64);

/// A step. The thread that did the most tasks is the least likely to have lost its core meanwhile,
/// so it shows how long they take.
pub(super) struct Timing {
    threads: usize,
    most_tasks: usize,
    all_tasks: usize,
    /// The time that that thread spent on its tasks.
    busy: Duration,
    total: Duration,
}

pub(super) struct Stopwatch {
    start: Instant,
    all_tasks: AtomicUsize,
    /// A thread's tasks in the high half, and its nanoseconds in the low.
    busiest: AtomicU64,
}

impl Stopwatch {
    pub(super) fn start() -> Self {
        Self { start: Instant::now(), all_tasks: 0.into(), busiest: 0.into() }
    }

    /// `work` says how many tasks it did.
    pub(super) fn time_tasks(&self, work: impl FnOnce() -> usize) {
        let (start, tasks) = (Instant::now(), work());
        let half = |number: u128| number.min(u32::MAX.into()) as u64;
        self.all_tasks.fetch_add(tasks, Relaxed);
        self.busiest
            .fetch_max(half(tasks as u128) << 32 | half(start.elapsed().as_nanos()), Relaxed);
    }

    pub(super) fn stop(self, threads: usize) -> Timing {
        let busiest = self.busiest.into_inner();
        Timing {
            threads,
            most_tasks: (busiest >> 32) as usize,
            all_tasks: self.all_tasks.into_inner(),
            busy: Duration::from_nanos((busiest as u32).into()),
            total: self.start.elapsed(),
        }
    }
}

impl Payoff {
    /// Whether work of about `nanos` on one thread should use more.
    pub(super) fn allows_threads(&self, nanos: usize) -> bool {
        let balance = self.0.load(Relaxed);
        if balance >= 0 {
            return true;
        }
        let paid = balance + i64::try_from(nanos).unwrap_or(i64::MAX) / WORK_PER_LOSS;
        self.0.store(if paid >= 0 { TRIAL_NANOS } else { paid }, Relaxed);
        paid >= 0
    }

    pub(super) fn enter(&self, Timing { threads, most_tasks, all_tasks, busy, total }: Timing) {
        if most_tasks == 0 {
            return;
        }
        let alone = busy.as_nanos() as f64 * all_tasks as f64 / most_tasks as f64;
        let overhead = ((alone - alone / threads as f64) / 2.0).min(MOST_TASK_OVERHEAD_NANOS);
        let gain = (alone - overhead - total.as_nanos() as f64) as i64;
        let entry = if gain > 0 { gain / GAIN_DISCOUNT } else { gain.max(-MOST_LOSS_NANOS) };
        let before = self.0.load(Relaxed);
        let after = (before + entry).clamp(-MOST_LOSS_NANOS, MOST_CREDIT_NANOS);
        // What the next try is granted has to be paid for too.
        self.0.store(if before >= 0 && after < 0 { after - TRIAL_NANOS } else { after }, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALONE_MICROS: u64 = 400;

    /// The time of 10,000 calls over that on one thread, if the `n`th with threads takes this long.
    fn time_against_one_thread(payoff: &Payoff, micros: impl Fn(u64) -> u64) -> f64 {
        let (mut sum, mut tries) = (0, 0);
        for _ in 0..10_000 {
            if !payoff.allows_threads(1000 * ALONE_MICROS as usize) {
                sum += ALONE_MICROS;
                continue;
            }
            let (busy, total) = (ALONE_MICROS / 8, micros(tries));
            (sum, tries) = (sum + total, tries + 1);
            let [busy, total] = [busy, total].map(Duration::from_micros);
            payoff.enter(Timing { threads: 8, most_tasks: 8, all_tasks: 64, busy, total });
        }
        sum as f64 / (10_000 * ALONE_MICROS) as f64
    }

    #[test]
    fn threads_stop_while_they_lose_and_come_back_when_they_gain() {
        let payoff = Payoff(AtomicI64::new(MOST_CREDIT_NANOS));
        assert!(time_against_one_thread(&payoff, |_| 3000) < 1.04);
        assert!(time_against_one_thread(&payoff, |_| 450) < 1.04);
        let wakes_slowly = |tries| if tries == 0 { 500 } else { 50 };
        assert!(time_against_one_thread(&payoff, wakes_slowly) < 0.15);
        let stalls_seldom = |tries| if tries % 100 == 99 { 3050 } else { 50 };
        assert_eq!(time_against_one_thread(&payoff, stalls_seldom), 0.2);
    }

    #[test]
    fn a_thread_that_is_held_up_does_not_set_the_time_of_a_task() {
        let (watch, stall) = (Stopwatch::start(), Duration::from_millis(5));
        watch.time_tasks(|| {
            std::thread::sleep(stall);
            1
        });
        watch.time_tasks(|| 15);
        let Timing { most_tasks, all_tasks, busy, total, .. } = watch.stop(2);
        assert_eq!((most_tasks, all_tasks), (15, 16));
        assert!(busy + stall <= total);
    }

    #[test]
    fn a_long_call_always_tries() {
        assert!(Payoff(AtomicI64::new(-MOST_LOSS_NANOS - TRIAL_NANOS)).allows_threads(140_000_000));
    }
}
