//! NMS on the CPU: split the candidates by group, let each group select on its own, and sort only
//! the boxes that are kept.

mod candidates;
mod climb;
mod placement;
mod roster;
mod sweep;
mod tree;

use candidates::{Candidates, Entrant, NOBODY};

use super::Problem;
use crate::cpu::{Workers, for_each_batch, vec_with_capacity, with_workers};
use crate::primitives::boxes::{Rotated, Shape, ShapeKind, Upright};
use crate::primitives::sort::cpu::{Keyed, sort};
use crate::{Result, View, ViewMut};

/// About what one box costs in the longest step that threads can share.
const NANOS_PER_BOX: usize = 30;

/// `max_output` stops early by trying ever larger shares of the best boxes.
const PREFIX_GROWTH: usize = 4;

#[cfg(test)]
pub(super) const SWITCH_SIZES: &[usize] = &[
    16,
    96,
    128,
    256,
    sweep::break_even(1) + sweep::TRIAL_SWEEPS,
    sweep::MAX_COUNT,
    4096,
    5000,
    30_000,
    crate::primitives::sort::cpu::CACHED,
];

pub(super) fn solve(problem: &Problem<'_>, out: &mut ViewMut<'_>) -> Result<usize> {
    let kept = with_workers(problem.count * NANOS_PER_BOX, |workers| {
        match problem.geometry.shape_kind() {
            ShapeKind::UprightF32 => best_kept::<Upright<f32>>(problem, workers),
            ShapeKind::UprightF64 => best_kept::<Upright<f64>>(problem, workers),
            ShapeKind::Rotated => best_kept::<Rotated>(problem, workers),
        }
    })?;
    assert!(kept.len() <= out.shape()[0]);
    let (data, [stride, _]) = (out.data().cast::<i64>(), out.matrix_strides());
    for (place, entrant) in (0isize..).zip(&kept) {
        // SAFETY: `out` is a host vector of `i64` with at least this many elements.
        unsafe { data.offset(place * stride).write(entrant.position.into()) };
    }
    Ok(kept.len())
}

/// The first `max_output` kept boxes, best first.
fn best_kept<B: Shape>(problem: &Problem<'_>, workers: Workers<'_>) -> Result<Vec<Entrant>> {
    let (candidates, mut entrants) = Candidates::<B>::read(problem, workers)?;
    let groups = problem.groups.map(read_groups).transpose()?;
    let (mut prefix, mut kept) = (0, 0);
    while kept < problem.max_output && prefix < entrants.len() {
        let wanted = prefix.max(problem.max_output).saturating_mul(PREFIX_GROWTH);
        // Stopping just short of the end would nearly double the work.
        let end = if wanted >= entrants.len() / 2 { entrants.len() } else { wanted };
        if end < entrants.len() {
            entrants[prefix..].select_nth_unstable_by(end - prefix, |a, b| candidates.order(a, b));
        }
        // The boxes dropped so far can go: they drop nobody.
        entrants.copy_within(prefix..end, kept);
        let open = &mut entrants[..kept + end - prefix];
        kept = match &groups {
            Some(groups) => keep_by_group(&candidates, open, groups, workers),
            None => keep(&candidates, open, workers),
        }?;
        prefix = end;
    }
    entrants.truncate(kept);
    candidates.sort(&mut entrants, workers)?;
    entrants.truncate(problem.max_output);
    Ok(entrants)
}

/// Moves the kept ones of one group to the front, in any order, and counts them.
fn keep<B: Shape>(
    candidates: &Candidates<B>,
    group: &mut [Entrant],
    workers: Workers<'_>,
) -> Result<usize> {
    let open = match group.len() {
        len @ (0 | 1) => len..len,
        ..=sweep::MAX_COUNT => sweep::keep(candidates, group),
        len => 0..len,
    };
    if open.is_empty() {
        return Ok(open.start);
    }
    Ok(open.start + climb::keep(candidates, &mut group[open], workers)?)
}

fn read_groups(view: &View<'_>) -> Result<Vec<i64>> {
    let count = view.shape()[0];
    let mut groups = vec_with_capacity(count)?;
    for_each_batch::<i64, 1, _>(view, 0..count, |_, batch| {
        groups.extend_from_slice(batch.as_flattened());
        Result::<()>::Ok(())
    })?;
    Ok(groups)
}

/// As `keep`, for boxes of any groups.
fn keep_by_group<B: Shape>(
    candidates: &Candidates<B>,
    entrants: &mut [Entrant],
    groups: &[i64],
    workers: Workers<'_>,
) -> Result<usize> {
    let group_of = |entrant: &Entrant| groups[entrant.position as usize];
    let mut members = vec_with_capacity(entrants.len())?;
    {
        let mut by_group = vec_with_capacity(entrants.len())?;
        let keyed = |(entrant, position)| Keyed { key: group_of(entrant) as u64, position };
        by_group.extend(entrants.iter().zip(0..).map(keyed));
        sort(&mut by_group, workers)?;
        members.extend(by_group.iter().map(|item| entrants[item.position as usize]));
    }

    // The groups and their members use up half of the memory that threads may have.
    let shared = workers.at_most(climb::MAX_THREADS / 2);
    let runs = members.chunk_by_mut(|a, b| group_of(a) == group_of(b));
    workers.try_for_each(runs, |run| {
        // Only a group that holds most of the boxes leaves other threads idle.
        let workers = if run.len() > entrants.len() / 2 { shared } else { Workers::SERIAL };
        keep(candidates, run, workers).map(|count| run[count..].fill(NOBODY))
    })?;
    members.retain(|member| member.position != NOBODY.position);
    entrants[..members.len()].copy_from_slice(&members);
    Ok(members.len())
}
