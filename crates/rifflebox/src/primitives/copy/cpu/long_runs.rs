//! Runs that are long enough to be copied as they are.
//!
//! The processor cannot guess where the next run starts. So a large copy is cut into segments, and
//! each is asked for a few segments before it is written.

use std::ops::Range;

use super::{CopyPlan, Mode};
use crate::cpu::{Runs, Stores, Writer, prefetch_bytes};
use crate::tensor::for_each_offset;

/// Together, about as many lines as a core can wait for at once.
const SEGMENT_BYTES: usize = 1024;
const SEGMENTS_AHEAD: usize = 4;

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
    /// A ring of segments with their lanes, whose oldest is at `next`.
    waiting: [Option<(usize, Runs)>; SEGMENTS_AHEAD],
    next: usize,
}

impl Pipeline {
    pub(crate) fn new(Mode { level, stores }: Mode, lanes: usize) -> Self {
        let writer = Writer::new(level, stores, lanes);
        Self { writer, stores, waiting: [None; SEGMENTS_AHEAD], next: 0 }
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
            let size = SEGMENT_BYTES;
            for at in (0..len).step_by(size) {
                let segment = Runs::one(source.add(at), target.add(at), size.min(len - at));
                prefetch_bytes(segment.source, segment.len);
                self.advance(Some((lane, segment)));
            }
        }
    }

    #[inline]
    fn advance(&mut self, newest: Option<(usize, Runs)>) {
        if let Some((lane, oldest)) = std::mem::replace(&mut self.waiting[self.next], newest) {
            // SAFETY: the caller of `copy` has vouched for the segment.
            unsafe { self.writer.write(lane, oldest) };
        }
        self.next = (self.next + 1) % SEGMENTS_AHEAD;
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        (0..SEGMENTS_AHEAD).for_each(|_| self.advance(None));
    }
}
