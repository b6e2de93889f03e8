//! Numbered tasks, dealt so that a thread gets the same ones in call after call.
//!
//! Each thread starts on a stretch of its own, and then helps with the others. So what it wrote in
//! one step or call is still in its own cache for the next.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::board::Counter;

/// The items in part `index` when `len` of them are cut into `count` nearly equal parts.
pub(crate) fn nth_part(len: usize, count: usize, index: usize) -> Range<usize> {
    let start = |index: usize| len / count * index + index.min(len % count);
    start(index)..start(index + 1)
}

pub(super) struct Territories {
    tasks: usize,
    /// How many times a task was asked of each.
    asked: Vec<Counter>,
}

impl Territories {
    pub(super) fn new(tasks: usize, threads: usize) -> Self {
        Self { tasks, asked: (0..threads).map(|_| Counter::default()).collect() }
    }

    /// Every task goes to exactly one of these iterators, whichever threads have them.
    pub(super) fn claims(&self, thread: usize) -> impl Iterator<Item = usize> {
        let count = self.asked.len();
        (thread..thread + count).flat_map(move |place| {
            let place = place % count;
            let (asked, Range { start: first, end }) =
                (&self.asked[place].0, nth_part(self.tasks, count, place));
            std::iter::from_fn(move || {
                // Only reading a territory that is done leaves its line in every cache.
                let has_more = first + asked.load(Relaxed) < end;
                has_more.then(|| first + asked.fetch_add(1, Relaxed)).filter(|&task| task < end)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_starts_on_its_own_tasks_and_then_takes_what_is_left() {
        let territories = Territories::new(8, 3);
        assert!(territories.claims(2).take(1).eq([6]));
        assert!(territories.claims(1).eq([3, 4, 5, 7, 0, 1, 2]));
        assert_eq!(territories.claims(0).next(), None);
    }

    #[test]
    fn racing_threads_claim_each_task_once() {
        for (tasks, threads) in [(0, 2), (1, 4), (7, 3), (64, 16), (5000, 5)] {
            let territories = &Territories::new(tasks, threads);
            let mut claimed: Vec<usize> = std::thread::scope(|scope| {
                // Two of a pool's threads may start on the same territory.
                let claim =
                    |seat| scope.spawn(move || Vec::from_iter(territories.claims(2 * seat)));
                let handles: Vec<_> = (0..threads).map(claim).collect();
                handles.into_iter().flat_map(|handle| handle.join().unwrap()).collect()
            });
            claimed.sort_unstable();
            assert!(claimed.into_iter().eq(0..tasks), "{tasks} tasks on {threads} threads");
        }
    }
}
