//! Runs that are long enough to be copied as they are.
//!
//! The processor cannot guess where the next run starts. So a large copy is cut into batches, and
//! each is prefetched while the one before it is written.

use std::ops::Range;

use super::{CopyPlan, Mode};
use crate::cpu::tuning::CHUNK_BYTES;
use crate::cpu::{LINE, Runs, Stores, Writer};
use crate::tensor::for_each_offset;

/// Copies these `bytes` of the plan, counted in the target's order.
///
/// # Safety
///
/// As for [`CopyPlan::execute`], for those bytes.
pub(super) unsafe fn copy(plan: &CopyPlan, bytes: Range<usize>, mode: Mode) {
    let mut pipeline = Pipeline::new(mode, 1);
    let (mut skipped, mut left) = (bytes.start % plan.run, bytes.len());
    let runs = bytes.start / plan.run..bytes.end.div_ceil(plan.run);
    for_each_offset(&plan.axes, runs, |[source, target]| {
        let len = left.min(plan.run - skipped);
        // SAFETY: the bytes are in a run of the plan.
        unsafe {
            let (source, target) = (plan.source.offset(source), plan.target.offset(target));
            pipeline.copy(0, source.add(skipped), target.add(skipped), len);
        }
        (skipped, left) = (0, left - len);
    });
}

/// A [`Writer`] for sources that are not in the cache yet. Dropping it completes the target.
pub(crate) struct Pipeline {
    writer: Writer,
    stores: Stores,
    /// The batch that has been prefetched and the one after it, as runs with their lanes.
    batches: [Vec<(usize, Runs)>; 2],
}

impl Pipeline {
    pub(crate) fn new(Mode { level, stores }: Mode, lanes: usize) -> Self {
        Self { writer: Writer::new(level, stores, lanes), stores, batches: Default::default() }
    }

    /// # Safety
    ///
    /// As for [`Writer::write`], and the source must stay as it is until the pipeline is dropped.
    #[inline]
    pub(crate) unsafe fn copy(
        &mut self,
        lane: usize,
        source: *const u8,
        target: *mut u8,
        len: usize,
    ) {
        // SAFETY: the caller vouches for the bytes.
        unsafe {
            if self.stores == Stores::Cached {
                return target.copy_from_nonoverlapping(source, len);
            }
            let mut at = 0;
            while at < len {
                // Cuts between the target's lines leave the writer nothing to hold back.
                let part = (CHUNK_BYTES - target.add(at).addr() % LINE).min(len - at);
                self.batches[1].push((lane, Runs::one(source.add(at), target.add(at), part)));
                self.writer.ahead.push(source.add(at), part);
                if self.writer.ahead.left() * LINE >= CHUNK_BYTES / 2 {
                    self.advance();
                }
                at += part;
            }
        }
    }

    fn advance(&mut self) {
        for (lane, run) in self.batches[0].drain(..) {
            // SAFETY: the caller of `copy` has vouched for the run.
            unsafe { self.writer.write(lane, run) };
        }
        self.writer.ahead.finish();
        self.batches.swap(0, 1);
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.advance();
        self.advance();
    }
}
