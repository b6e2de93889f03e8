//! The strided copy on the CPU.
//!
//! Long runs are copied one by one in the target's order. Short ones are copied in blocks that are
//! long in both the source and the target, so that every cache line is used whole.

mod blocking;
mod blocks;
mod channels;
mod fills;
mod gaps;
mod gather;
mod group;
mod long_runs;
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
pub(crate) use self::long_runs::Pipeline;
use super::{CopyPlan, SOURCE, TARGET};
use crate::cpu::{self, Runs, Stores, Workers, with_workers};
use crate::tensor::{for_each_offset, volume};

/// Up to this many runs, choosing blocks takes longer than it saves.
const FEW_RUNS: usize = 256;
/// Beside a copy this short, even the divisions that share out a job would show.
const TINY_NANOS: usize = 1000;
/// A run of this length uses its cache lines well by itself.
const LONG_RUN_BYTES: usize = 512;

/// A shorter read ends before the processor's own prefetches reach full speed.
const LONG_READ_BYTES: usize = 4 << 10;

/// While the cache holds source and target, the C library's copy of such runs beats streaming: by a
/// tenth on 16 Xeon cores, and by up to half on Zen 5. On runs under a kilobyte, it loses by half.
const LIBRARY_RUN_BYTES: usize = 16 << 10;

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

    /// For a copy of `bytes`, in runs of about `run`.
    pub(crate) fn for_runs(bytes: usize, run: usize) -> Self {
        if run < LIBRARY_RUN_BYTES {
            return Self::for_output(bytes);
        }
        Self { level: cpu::level(), stores: Stores::for_footprint(bytes, bytes) }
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
    if nanos < TINY_NANOS {
        // SAFETY: the caller vouches for the plan.
        return unsafe { copy_share(plan, Share::WHOLE, mode) };
    }
    with_workers(nanos, |workers| {
        // SAFETY: the caller vouches for the plan, and each share is copied once.
        Share::for_each(workers, |share| unsafe { copy_share(plan, share, mode) });
    });
}

/// # Safety
///
/// As for [`CopyPlan::execute`], and no other thread may have the same share.
pub(crate) unsafe fn copy_share(plan: &CopyPlan, share: Share, mode: Mode) {
    // SAFETY: each way copies a part of the plan that no other share has.
    unsafe {
        if has_long_runs(plan, mode.stores) {
            long_runs::copy(plan, share.of(plan.bytes()), mode);
        } else if mode.stores == Stores::Cached && fills::suits(plan) {
            fills::copy(plan, share, mode.level);
        } else if plan.runs() > FEW_RUNS {
            let blocking = Blocking::new(plan, mode.stores, share.count);
            blocks::copy(&blocking, share.of(blocking.blocks()), mode);
        } else if let (0, [outer @ .., inner]) = (share.index, &plan.axes[..]) {
            let lines = volume(outer);
            for_each_offset(outer, 0..lines, |[source, target]| {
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

/// Whether the plan is best copied run by run, in the target's order.
fn has_long_runs(plan: &CopyPlan, stores: Stores) -> bool {
    let blocks_read_longer = stores == Stores::Streaming
        && plan.run < LONG_READ_BYTES
        && plan.runs() > FEW_RUNS
        && plan.axes.iter().any(|axis| axis.steps[SOURCE] == plan.run as isize);
    plan.axes.is_empty() || (plan.run >= LONG_RUN_BYTES && !blocks_read_longer)
}
