//! Pieces on the CPU.

use super::Strips;
use crate::Result;
use crate::primitives::copy::{self, CopyPlan};

/// # Safety
///
/// As for [`CopyPlan::execute`], for every strip and plan.
pub(super) unsafe fn copy(strips: Option<&Strips>, others: &[CopyPlan]) -> Result<()> {
    let plans = strips.iter().flat_map(|all| all.strips.iter().map(|strip| all.plan(strip)));
    // SAFETY: the caller vouches for the memory.
    plans.chain(others.iter().cloned()).try_for_each(|plan| unsafe { copy::cpu::copy(&plan) })
}
