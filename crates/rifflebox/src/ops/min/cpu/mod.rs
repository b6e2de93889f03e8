//! The search on the CPU: how threads share it.
//!
//! Threads take whole tiles of slices. Where tiles are too few, each is searched in parts whose
//! winners are merged. A slice with several axes is searched along one of them, and the winners of
//! all those searches are merged.

mod job;
mod lengthwise;
mod reordered;
mod side_by_side;
mod winners;

use std::cmp::Reverse;
use std::sync::{Mutex, PoisonError};

use self::job::{Job, Searcher};
use self::winners::{Results, Winner, Winners};
use super::plan::Search;
use crate::Result;
use crate::cpu::{Workers, with_workers};
use crate::primitives::order::cpu::{INDICES, Key, Layout, Parts, with_key};
use crate::tensor::{Axes, Axis, volume};

/// A part of a slice with fewer elements is not worth a merge.
const LEAST_PART: usize = 256;

/// An innermost axis of this length is worth searching along, though another is longer.
const LONG_AXIS: usize = 1024;

/// # Safety
///
/// The plan's elements must be readable in `x`, and writable and apart in the results.
pub(super) unsafe fn search(plan: &Search) -> Result<()> {
    // SAFETY: the caller vouches for the plan.
    unsafe {
        reordered::band(plan)
            .map_or_else(|| search_directly(plan), |band| reordered::search(plan, band))
    }
}

/// # Safety
///
/// As for [`search`].
unsafe fn search_directly(plan: &Search) -> Result<()> {
    // SAFETY: the caller vouches for the plan, and the key is as wide as an element.
    unsafe { with_key!(plan.slices.dtype, search_by(plan)) }
}

/// # Safety
///
/// As for [`search`], with elements as wide as `K`.
unsafe fn search_by<K: Key>(Search { slices, within }: &Search) -> Result<()> {
    let (along, others) = split_off_searched(within);
    let is_flat = slices.axes.is_empty();
    let axes = if is_flat { &others } else { &slices.axes };
    let (size, count) = (size_of::<K>(), volume(axes));
    let layout = Layout { x: slices.x, axes, len: along.len, step: along.steps[0], size };
    let job = Job::<K>::new(slices, &layout);
    let nanos = (count * along.len / 16).saturating_mul(size).saturating_add(count);
    with_workers(nanos, |workers| {
        let parts = job.tiling.parts(workers, LEAST_PART);
        // SAFETY: the job covers the plan's elements.
        unsafe {
            if is_flat {
                search_flat(&job, along.steps[1], parts, workers)
            } else if parts.count() > 1 {
                search_in_parts(&job, parts, workers)
            } else {
                search_whole(&job, workers)
            }
        }
    })
}

/// The axis of a slice to search along, and the others with their steps in the reported index.
fn split_off_searched(within: &[Axis<2>]) -> (Axis<2>, Axes<3>) {
    let mut others = Axes::from_slice(within);
    let along = match within.last() {
        Some(last) if last.len >= LONG_AXIS => Some(within.len() - 1),
        _ => (0..within.len()).max_by_key(|&position| within[position].len),
    };
    let along = along.map_or(Axis::SINGLE, |position| others.remove(position));
    let others =
        others.iter().map(|&Axis { len, steps }| Axis { len, steps: [steps[0], 0, steps[1]] });
    (along, others.collect())
}

/// # Safety
///
/// The job's elements must be readable, and its results writable.
unsafe fn search_whole<K: Key>(job: &Job<'_, K>, workers: Workers<'_>) -> Result<()> {
    workers.try_for_each_piece(job.tiling.count(), |numbers| {
        let (mut searcher, mut results) = (Searcher::new(job)?, Results::new(job));
        for tile in job.tiling.tiles(numbers) {
            // SAFETY: the caller vouches for the memory, and no other task has this tile.
            unsafe {
                searcher.search(&tile, 0..job.tiling.len)?;
                results.store(&tile, &searcher.winners);
            }
        }
        Ok(())
    })
}

/// # Safety
///
/// As for [`search_whole`].
unsafe fn search_in_parts<K: Key>(
    job: &Job<'_, K>,
    parts: Parts,
    workers: Workers<'_>,
) -> Result<()> {
    let tiles = job.tiling.count();
    let merged: Vec<Mutex<Option<Winners<K>>>> = (0..tiles).map(|_| Mutex::new(None)).collect();
    workers.try_for_each_number(tiles * parts.count(), |task| {
        let mut searcher = Searcher::new(job)?;
        // SAFETY: the caller vouches for the elements.
        unsafe { searcher.search(&job.tiling.tile(task % tiles), parts.get(task / tiles)) }?;
        match &mut *merged[task % tiles].lock().unwrap_or_else(PoisonError::into_inner) {
            Some(winners) => winners.merge(&searcher.winners),
            none => *none = Some(searcher.winners),
        }
        Ok(())
    })?;
    let mut results = Results::new(job);
    let merged = merged.into_iter().filter_map(|winners| winners.into_inner().ok()?);
    for (tile, winners) in job.tiling.tiles(0..tiles).zip(merged) {
        // SAFETY: the caller vouches for the results.
        unsafe { results.store(&tile, &winners) };
    }
    Ok(())
}

/// Finds one winner for the whole job. A step along its slices adds `index_step` to the index.
///
/// # Safety
///
/// The job's elements must be readable, and one result writable at the start of its slices.
unsafe fn search_flat<K: Key>(
    job: &Job<'_, K>,
    index_step: isize,
    parts: Parts,
    workers: Workers<'_>,
) -> Result<()> {
    let (Job { slices, tiling, .. }, none) = (job, (K::MIN, Reverse(i64::MAX), K::MIN));
    let overall: Mutex<Winner<K>> = Mutex::new(none);
    let tasks = workers.pieces(tiling.count());
    let tasks =
        tasks.flat_map(|numbers| (0..parts.count()).map(move |part| (numbers.clone(), part)));
    workers.try_for_each(tasks, |(numbers, part)| {
        let (mut searcher, mut best) = (Searcher::new(job)?, none);
        for tile in tiling.tiles(numbers) {
            // SAFETY: the caller vouches for the elements.
            unsafe { searcher.search(&tile, parts.get(part)) }?;
            for slice in 0..tile.width {
                let (key, Reverse(position), bits) = searcher.winners.get(slice);
                if key >= best.0 {
                    let start = tile.offsets[INDICES] + tiling.offsets_in_tile(slice)[INDICES];
                    let index = start as i64 + position * index_step as i64;
                    best = best.max((key, Reverse(index), bits));
                }
            }
        }
        let mut overall = overall.lock().unwrap_or_else(PoisonError::into_inner);
        *overall = best.max(*overall);
        Ok(())
    })?;
    let (_, Reverse(index), bits) = overall.into_inner().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the caller vouches for the results.
    unsafe {
        slices.indices.cast::<i64>().write(index);
        if !slices.values.is_null() {
            slices.values.cast::<K>().write(bits);
        }
    }
    Ok(())
}
