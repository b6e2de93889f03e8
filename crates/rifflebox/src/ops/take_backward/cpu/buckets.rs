//! Summing a bucket of rows at a time.
//!
//! Positions are grouped into buckets of rows whose sums fit in the cache. A bucket's terms are
//! added in order of position, each to the slot of its run, and its rows are then written once.
//! Threads take whole buckets, and then share each that has much of the work: by panels if there
//! are enough, and else by runs.

use std::sync::{Mutex, PoisonError};

use super::Plan;
use super::runs::{all_terms, assign, most_slots};
use super::slots::Slots;
use super::sorted::Sorted;
use crate::Result;
use crate::cpu::Workers;
use crate::primitives::indices::cpu::{Bucket, Buckets};

/// # Safety
///
/// The plan's gradient must be readable at the buckets' positions, and its rows writable.
pub(super) unsafe fn sum(plan: &Plan<'_>, buckets: &Buckets, workers: Workers<'_>) -> Result<()> {
    // SAFETY: the caller vouches for the memory, and each bucket has rows of its own.
    let sum =
        |bucket: &Bucket<'_>, workers: Workers<'_>| unsafe { sum_bucket(plan, bucket, workers) };
    let shared = Mutex::new(Vec::new());
    workers.try_for_each_number(buckets.count(), |number| match buckets.get(number) {
        bucket if bucket.rows.is_empty() => Ok(()),
        bucket if plan.is_shared(&bucket, workers) => {
            shared.lock().unwrap_or_else(PoisonError::into_inner).push(bucket);
            Ok(())
        }
        bucket => sum(&bucket, Workers::SERIAL),
    })?;
    let shared = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
    shared.iter().try_for_each(|bucket| sum(bucket, workers))
}

/// Writes the rows of one bucket.
///
/// # Safety
///
/// As for [`sum`], of this bucket.
unsafe fn sum_bucket(plan: &Plan<'_>, bucket: &Bucket<'_>, workers: Workers<'_>) -> Result<()> {
    let (rows, panels) = (bucket.rows.clone(), plan.panel_count());
    let new_slots = || Slots::new(most_slots(bucket), plan.width(), plan.first.dtype);
    if workers.count() > 1 && !plan.shares_panels(workers) {
        let (sorted, mut slots) = (Sorted::new(bucket, workers)?, new_slots()?);
        // SAFETY: the caller vouches for every panel, and each run has a slot of its own.
        plan.for_each_panel(0..panels, |panel| unsafe {
            slots.clear(panel);
            sorted.share(workers, &|terms| slots.add(panel, terms));
            slots.finish(panel, &sorted.folds, rows.clone());
        });
        return Ok(());
    }
    // A single panel takes its terms as they come, which spares the memory for a list of them.
    if panels == 1 {
        let (panel, mut slots) = (&plan.first, new_slots()?);
        // SAFETY: the caller vouches for the panel, and the slots are this task's alone.
        unsafe {
            slots.clear(panel);
            let folds = assign(bucket, &mut |terms| slots.add(panel, terms))?;
            slots.finish(panel, &folds, rows);
        }
        return Ok(());
    }
    let (terms, folds) = all_terms(bucket)?;
    workers.try_for_each_piece(panels, |piece| {
        let mut slots = new_slots()?;
        // SAFETY: the caller vouches for every panel, and these are this task's alone.
        plan.for_each_panel(piece, |panel| unsafe {
            slots.clear(panel);
            slots.add(panel, &terms);
            slots.finish(panel, &folds, rows.clone());
        });
        Ok(())
    })
}
