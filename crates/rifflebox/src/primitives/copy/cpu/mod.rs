//! The strided copy on the CPU.

mod blocking;
mod blocks;
mod channels;
mod gaps;
mod gather;
mod group;
mod moves;
mod place;
#[cfg(test)]
pub(crate) mod tests;
mod tiles;
mod vectors;

use std::ops::Range;

use fearless_simd::Level;

use self::blocking::Blocking;
pub(crate) use self::gather::{Block, gather, gather_planes, gather_runs, lanes};
pub(crate) use self::moves::with_move_size;
pub(crate) use self::vectors::VECTOR;
use super::{CopyPlan, SOURCE, TARGET};
use crate::cpu::tuning::{LIBRARY_RUN_BYTES, LONG_RUN_BYTES};
use crate::cpu::{self, Runs, Stores, Workers, Writer, with_workers};
use crate::tensor::{Axis, for_each_offset, for_each_stretch, volume};

/// Up to this many runs, choosing blocks takes longer than it saves.
const FEW_RUNS: usize = 256;

/// A shorter read ends before the processor's own prefetches reach full speed.
const LONG_READ_BYTES: usize = 4 << 10;

#[derive(Debug, PartialEq, Eq)]
enum Route {
    /// Long runs are copied one by one, in the target's order.
    LongRuns,
    /// Short ones are copied in blocks that are long in both the source and the target, so that
    /// every cache line is used whole.
    Blocks,
    /// A few short ones are copied by a plain loop.
    FewRuns,
}

impl Route {
    fn choose(plan: &CopyPlan, stores: Stores) -> Self {
        let are_many = plan.runs() > FEW_RUNS;
        // Blocks join such runs into longer reads, which is 1.2 to 1.7 times as fast on Zen 3.
        let blocks_read_longer = stores == Stores::Streaming
            && plan.run < LONG_READ_BYTES
            && are_many
            && plan.axes.iter().any(|axis| axis.steps[SOURCE] == plan.run as isize);
        if plan.axes.is_empty() || (plan.run >= LONG_RUN_BYTES && !blocks_read_longer) {
            Self::LongRuns
        } else if are_many {
            Self::Blocks
        } else {
            Self::FewRuns
        }
    }
}

/// What a call settles once, on its own thread.
#[derive(Clone, Copy)]
pub(crate) struct Mode {
    pub(crate) level: Level,
    pub(crate) stores: Stores,
}

impl Mode {
    pub(crate) fn for_output(bytes: usize) -> Self {
        Self { level: cpu::level(), stores: Stores::for_output(bytes) }
    }

    pub(crate) fn for_footprint(written: usize, read: usize) -> Self {
        Self { level: cpu::level(), stores: Stores::for_footprint(written, read) }
    }

    /// For a copy of `bytes`, in runs of about `run`.
    pub(crate) fn for_runs(bytes: usize, run: usize) -> Self {
        if run < LIBRARY_RUN_BYTES {
            Self::for_output(bytes)
        } else {
            Self::for_footprint(bytes, bytes)
        }
    }
}

/// One of `count` nearly equal parts of a job.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    index: usize,
    count: usize,
}

impl Share {
    pub(crate) const WHOLE: Self = Self { index: 0, count: 1 };

    /// The shares of a job of `nanos`, each of about `task_nanos`.
    pub(crate) fn all(nanos: usize, task_nanos: usize) -> impl Iterator<Item = Self> + Send {
        let count = nanos.div_ceil(task_nanos).max(1);
        (0..count).map(move |index| Self { index, count })
    }

    /// Runs `work` on each of the shares that suit these workers.
    pub(crate) fn for_each(workers: Workers<'_>, work: impl Fn(Self) + Sync) {
        let count = workers.piece_count();
        workers.for_each_number(count, |index| work(Self { index, count }));
    }

    /// Its part of `len` items.
    pub(crate) fn of(self, len: usize) -> Range<usize> {
        cpu::nth_part(len, self.count, self.index)
    }
}

/// Roughly how long one thread takes to copy `runs` that hold `bytes` in all.
pub(crate) fn nanos(runs: usize, bytes: usize) -> usize {
    1 + bytes / 16 + runs / 16
}

/// # Safety
///
/// As for [`CopyPlan::execute`].
pub(crate) unsafe fn copy(plan: &CopyPlan) {
    let (mode, nanos) = (Mode::for_runs(plan.bytes(), plan.run), nanos(plan.runs(), plan.bytes()));
    with_workers(nanos, |workers| {
        // SAFETY: the caller vouches for the plan, and each share is copied once.
        Share::for_each(workers, |share| unsafe { copy_share(plan, share, mode) });
    });
}

/// # Safety
///
/// As for [`CopyPlan::execute`], and no other thread may have the same share.
pub(crate) unsafe fn copy_share(plan: &CopyPlan, share: Share, mode: Mode) {
    // SAFETY: each route copies a part of the plan that no other share has.
    unsafe {
        match Route::choose(plan, mode.stores) {
            Route::LongRuns => {
                let mut writer = Writer::new(mode.level, mode.stores, 1);
                let (run, bytes) = (Axis { len: plan.run, steps: [1; 2] }, share.of(plan.bytes()));
                for_each_stretch(&plan.axes, run, bytes, |part, [source, target]| {
                    let (source, target) = (plan.source.offset(source), plan.target.offset(target));
                    writer.write(0, Runs::one(source, target, part.len()));
                });
            }
            Route::Blocks => {
                let blocking = Blocking::new(plan, mode.stores, share.count);
                blocks::copy(&blocking, share.of(blocking.blocks()), mode);
            }
            Route::FewRuns => {
                let (0, [outer @ .., inner]) = (share.index, &plan.axes[..]) else { return };
                for_each_offset(outer, 0..volume(outer), |[source, target]| {
                    moves::move_runs(Runs {
                        source: plan.source.offset(source),
                        source_step: inner.steps[SOURCE],
                        target: plan.target.offset(target),
                        target_step: inner.steps[TARGET],
                        count: inner.len,
                        len: plan.run,
                    });
                });
            }
        }
    }
}
