//! The strided copy on the CPU.

use super::CopyPlan;
use crate::Result;
use crate::cpu::Stores;
use crate::tensor::for_each_offset;

/// # Safety
///
/// As for [`CopyPlan::execute`].
pub(crate) unsafe fn copy(plan: &CopyPlan) -> Result<()> {
    let stores = Stores::for_output(plan.bytes());
    for_each_offset(&plan.axes, 0..plan.runs(), |[source, target]| {
        // SAFETY: the caller vouches for every run of the plan.
        unsafe { stores.copy(plan.source.offset(source), plan.target.offset(target), plan.run) };
    });
    stores.fence();
    Ok(())
}
