//! `take_backward` on the CPU.
//!
//! Positions are grouped into buckets of rows whose sums fit in the cache. A bucket's terms are
//! added in order of position, each to the slot of its run, and its rows are then written once.
//! Threads take whole buckets, and then share each that has much of the work: by strips of columns
//! if there are enough, and else by runs. Long rows may need no slots: see [`row_by_row`]. Rows of
//! one element and small slices may need no buckets: see [`scalars`] and [`small_slices`].

mod plan;
mod row;
mod row_by_row;
mod runs;
mod scalars;
mod side_by_side;
mod slots;
mod small_slices;
mod sorted;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::Sums;
use crate::Result;
use crate::cpu::{Float, Workers, vec_with_capacity, with_float, with_workers};
use crate::primitives::indices::cpu::{Buckets, RowReader};
use crate::tensor::{Axis, for_each_offset, merged};
use plan::Plan;
use row_by_row::RowByRow;
use runs::Runs;
use scalars::Scalars;
use side_by_side::SideBySide;
use slots::Slots;
use small_slices::SmallSlices;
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
        if SmallSlices::suit(sums) {
            let slices = SmallSlices::new(sums, &reader)?;
            if check && slices.has_bad {
                sums.indices.expect_in_range()?;
            }
            // SAFETY: the caller vouches for the memory, and each piece has slices of its own.
            workers.for_each_piece(slices.groups(), |piece| unsafe { slices.sum(piece) });
            return Ok(());
        }
        let workers = workers.at_most(plan.max_threads());
        let plan = plan.narrowed_for(workers, sums);
        let tiling = SideBySide::new(sums);
        if tiling.is_none()
            && let Some(workers) = plan.in_one_pass(workers)
        {
            // SAFETY: the caller vouches for the memory, and the plan for its shape.
            let has_bad =
                unsafe { with_float!(sums.dtype, T => sum_scalars::<T>(&plan, &reader, workers)) }?;
            return if check && has_bad { sums.indices.expect_in_range() } else { Ok(()) };
        }
        let row_bits = if tiling.is_some() { plan.all_row_bits() } else { plan.row_bits(workers) };
        let buckets = Buckets::new(&reader, row_bits, workers)?;
        if check && buckets.has_bad {
            sums.indices.expect_in_range()?;
        }
        if let Some(tiling) = tiling {
            let runs = Runs::new(&buckets, 0);
            let ((terms, folds), dtype) = (runs.all_terms()?, sums.dtype);
            // SAFETY: the caller vouches for the memory, and each piece has tiles of its own.
            return workers.try_for_each_piece(tiling.tiles(), |tiles| unsafe {
                with_float!(dtype, T => tiling.sum::<T>(tiles, (&terms, &folds, runs.slots())))
            });
        }
        // SAFETY: the caller vouches for the memory, and each bucket has rows of its own.
        let sum = |runs: &Runs<'_>, workers| unsafe { sum_bucket(&plan, runs, workers) };
        let shared = Mutex::new(Vec::new());
        workers.try_for_each_number(buckets.count(), |bucket| {
            match Runs::new(&buckets, bucket) {
                runs if runs.rows().is_empty() => Ok(()),
                runs if plan.is_shared(&runs, workers) => {
                    shared.lock().unwrap_or_else(PoisonError::into_inner).push(runs);
                    Ok(())
                }
                runs => sum(&runs, Workers::SERIAL),
            }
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

/// Writes every row, and tells if any index is out of range.
///
/// # Safety
///
/// As for [`Scalars::sum`] of each strip.
unsafe fn sum_scalars<T: Float>(
    plan: &Plan<'_>,
    reader: &RowReader<'_>,
    workers: Workers<'_>,
) -> Result<bool> {
    let (count, has_bad) = (plan.strip_count(), AtomicBool::new(false));
    let share = count.div_ceil(workers.count());
    // A lack of memory must show before any thread has started.
    let task = |first: usize| Ok((first..count.min(first + share), Scalars::<T>::new(reader)?));
    let tasks = (0..count).step_by(share).map(task).collect::<Result<Vec<_>>>()?;
    workers.for_each(tasks.into_iter(), |(strips, mut scalars)| {
        plan.for_each_strip(strips, |strip| {
            // SAFETY: the caller vouches for every strip, and these are this task's alone.
            has_bad.fetch_or(unsafe { scalars.sum(strip, reader) }, Relaxed);
        });
    });
    Ok(has_bad.into_inner())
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
    if workers.count() > 1 && !plan.shares_strips(workers) {
        let (sorted, mut slots) = (Sorted::new(runs, workers)?, new_slots()?);
        // SAFETY: the caller vouches for every strip, and each run has a slot of its own.
        plan.for_each_strip(0..strips, |strip| unsafe {
            slots.clear(strip);
            sorted.share(workers, &|terms| slots.add(strip, terms));
            slots.finish(strip, &sorted.folds, rows.clone());
        });
        return Ok(());
    }
    if plan.has_long_rows()
        && let sorted = Sorted::new(runs, Workers::SERIAL)?
        && sorted.folds.is_empty()
    {
        return workers.try_for_each_piece(strips, |piece| {
            let mut task = RowByRow::<T>::new(&plan.first)?;
            // SAFETY: the caller vouches for every strip, and these are this task's alone.
            plan.for_each_strip(piece, |strip| unsafe { task.sum(strip, &sorted, rows.clone()) });
            Ok(())
        });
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
    let (terms, folds) = runs.all_terms()?;
    workers.try_for_each_piece(strips, |piece| {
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
