//! The strided copy on the CPU.

use super::CopyPlan;
use crate::Result;
use crate::tensor::for_each_offset;

/// # Safety
///
/// As for [`CopyPlan::execute`].
pub(crate) unsafe fn copy(plan: &CopyPlan) -> Result<()> {
    for_each_offset(&plan.axes, 0..plan.runs(), |[source, target]| {
        // SAFETY: the caller vouches for every run of the plan.
        unsafe {
            plan.target
                .offset(target)
                .copy_from_nonoverlapping(plan.source.offset(source), plan.run);
        }
    });
    Ok(())
}
