//! `take_backward` on the CPU.
//!
//! Positions are grouped into buckets of rows whose sums fit in the cache. A bucket's terms are added
//! in order of position, each to the slot of its run, and its rows are then written once. Threads
//! take whole buckets, and then share each that has much of the work: by strips of columns if there
//! are many, and else by runs.

mod plan;
mod row;
mod runs;
mod slots;
mod sorted;

use std::sync::{Mutex, PoisonError};

use super::Sums;
use crate::Result;
use crate::cpu::{Float, Workers, vec_with_capacity, with_float, with_workers};
use crate::primitives::indices::cpu::{Buckets, RowReader};
use crate::tensor::{Axis, for_each_offset, merged};
use plan::Plan;
use runs::Runs;
use slots::Slots;
use sorted::Sorted;

/// # Safety
///
/// The gradient and the indices must be readable, and every row of the output writable.
pub(super) unsafe fn sum(sums: &Sums<'_>, check: bool) -> Result<()> {
    let sum_bucket: unsafe fn(&Plan<'_>, &Runs<'_>, Workers<'_>) -> Result<()> =
        with_float!(sums.dtype, T => sum_bucket::<T>);
    let offsets = uneven_offsets(sums)?;
    let (plan, reader) = (Plan::new(sums, offsets.as_deref()), RowReader::new(sums.indices));
    with_workers(plan.nanos(), |workers| {
        let workers = workers.at_most(plan.max_threads());
        let buckets = Buckets::new(&reader, plan.row_bits(workers), workers)?;
        if check && buckets.has_bad {
            sums.indices.expect_in_range()?;
        }
        // SAFETY: the caller vouches for the memory, and each bucket has rows of its own.
        let sum = |runs: &Runs<'_>, workers| unsafe { sum_bucket(&plan, runs, workers) };
        let shared = Mutex::new(Vec::new());
        workers.try_for_each(0..buckets.count(), |bucket| match Runs::new(&buckets, bucket) {
            runs if runs.rows().is_empty() => Ok(()),
            runs if plan.is_shared(&runs, workers) => {
                shared.lock().unwrap_or_else(PoisonError::into_inner).push(runs);
                Ok(())
            }
            runs => sum(&runs, Workers::SERIAL),
        })?;
        let shared = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        shared.iter().try_for_each(|runs| sum(runs, workers))
    })
}

/// The offset in the gradient of each position, unless one step gives them all.
fn uneven_offsets(sums: &Sums<'_>) -> Result<Option<Vec<isize>>> {
    let in_grad = |axis: &Axis<2>| Axis { len: axis.len, steps: [axis.steps[0]] };
    let axes = merged(sums.positions.iter().map(in_grad));
    if axes.len() <= 1 {
        return Ok(None);
    }
    let len = sums.indices.view.len();
    let mut offsets = vec_with_capacity(len)?;
    for_each_offset(&axes, 0..len, |[offset]| offsets.push(offset));
    Ok(Some(offsets))
}

/// Writes the rows of one bucket.
///
/// # Safety
///
/// The gradient must hold `T` at the bucket's positions, and its rows must be writable.
unsafe fn sum_bucket<T: Float>(
    plan: &Plan<'_>,
    runs: &Runs<'_>,
    workers: Workers<'_>,
) -> Result<()> {
    let (rows, strips) = (runs.rows(), plan.strip_count());
    let new_slots = || Slots::<T>::new(runs.slots(), plan.width());
    if workers.count() > 1 && !plan.has_strips_for(workers) {
        let (sorted, mut slots) = (Sorted::new(runs, workers)?, new_slots()?);
        // SAFETY: the caller vouches for every strip, and each run has a slot of its own.
        plan.for_each_strip(0..strips, |strip| unsafe {
            slots.clear(strip);
            sorted.share(workers, &|terms| slots.add(strip, terms));
            slots.finish(strip, &sorted.folds, rows.clone());
        });
        return Ok(());
    }
    if strips == 1 {
        let (strip, mut slots) = (&plan.first, new_slots()?);
        // SAFETY: the caller vouches for the strip, and the slots are this task's alone.
        unsafe {
            slots.clear(strip);
            let folds = runs.assign(&mut |terms| slots.add(strip, terms))?;
            slots.finish(strip, &folds, rows);
        }
        return Ok(());
    }
    let mut terms = vec_with_capacity(runs.terms)?;
    let folds = runs.assign(&mut |batch| terms.extend_from_slice(batch))?;
    workers.try_for_each(workers.pieces(strips), |piece| {
        let mut slots = new_slots()?;
        // SAFETY: the caller vouches for every strip, and these are this task's alone.
        plan.for_each_strip(piece, |strip| unsafe {
            slots.clear(strip);
            slots.add(strip, &terms);
            slots.finish(strip, &folds, rows.clone());
        });
        Ok(())
    })
}
