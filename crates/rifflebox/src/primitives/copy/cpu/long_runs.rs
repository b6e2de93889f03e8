//! Runs that are long enough to be copied as they are.

use std::ops::Range;

use super::{CopyPlan, Mode};
use crate::cpu::{Runs, Writer};
use crate::tensor::for_each_offset;

/// Copies these `bytes` of the plan, counted in the target's order.
///
/// # Safety
///
/// As for [`CopyPlan::execute`], for those bytes.
pub(super) unsafe fn copy(plan: &CopyPlan, bytes: Range<usize>, mode: Mode) {
    let mut writer = Writer::new(mode.level, mode.stores, 1);
    let (mut skipped, mut left) = (bytes.start % plan.run, bytes.len());
    let runs = bytes.start / plan.run..bytes.end.div_ceil(plan.run);
    for_each_offset(&plan.axes, runs, |[source, target]| {
        let len = left.min(plan.run - skipped);
        // SAFETY: the bytes are in a run of the plan.
        unsafe {
            let (source, target) = (plan.source.offset(source), plan.target.offset(target));
            writer.write(0, Runs::one(source.add(skipped), target.add(skipped), len));
        }
        (skipped, left) = (0, left - len);
    });
}
