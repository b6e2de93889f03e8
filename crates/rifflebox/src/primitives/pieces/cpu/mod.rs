//! Pieces on the CPU.
//!
//! A row of the whole is cut into *parts*: a segment of one wide strip, or several narrow strips
//! that touch. Tasks take a band of rows of one part after another, in the order of the whole.
//! Narrow strips are gathered in a buffer, so that they too leave in whole cache lines.

mod bands;
mod cutting;
#[cfg(test)]
mod tests;

use self::cutting::Cutting;
use super::Strips;
use crate::Result;
use crate::cpu::with_workers;
use crate::primitives::copy::CopyPlan;
use crate::primitives::copy::cpu::{Mode, Share, copy_share, nanos};

/// # Safety
///
/// As for [`CopyPlan::execute`], for every strip and plan.
pub(super) unsafe fn copy(strips: Option<&Strips>, others: &[CopyPlan]) -> Result<()> {
    let cutting = strips.map(Cutting::new).transpose()?;
    let strip_bytes = cutting.as_ref().map_or(0, Cutting::bytes);
    let bytes = strip_bytes + others.iter().map(CopyPlan::bytes).sum::<usize>();
    if let Some(cutting) = &cutting {
        let mode = Mode::for_runs(bytes, cutting.mean);
        with_workers(cutting.nanos(), |workers| {
            // SAFETY: the caller vouches for the memory, and each share is copied once.
            Share::for_each(workers, |share| unsafe { bands::copy(cutting, share, mode) });
        });
    }
    if !others.is_empty() {
        // SAFETY: the caller vouches for the plans.
        unsafe { copy_plans(others, Mode::for_output(bytes)) };
    }
    Ok(())
}

/// # Safety
///
/// As for [`CopyPlan::execute`], for every plan.
unsafe fn copy_plans(plans: &[CopyPlan], mode: Mode) {
    let nanos_of =
        |plans: &[CopyPlan]| plans.iter().map(|plan| nanos(plan.runs(), plan.bytes())).sum();
    let total = nanos_of(plans);
    with_workers(total, |workers| {
        let tasks = plans.chunks(workers.piece_len(plans.len())).flat_map(|plans| {
            Share::all(nanos_of(plans), workers.piece_len(total)).map(move |share| (plans, share))
        });
        // SAFETY: the caller vouches for the memory, and each share is copied once.
        workers.for_each(tasks, |(plans, share)| unsafe {
            plans.iter().for_each(|plan| copy_share(plan, share, mode));
        });
    });
}
