//! NMS on the CPU: split the candidates by group, let each group select on its own, and sort only
//! the boxes that are kept.

mod arrange;
mod bytes;
mod canvas;
mod climb;
mod fast;
mod groups;
mod handful;
mod leaf;
mod open;
mod placement;
mod route;
mod scene;
mod sweep;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use arrange::arrange;
pub(crate) use canvas::Canvas;
pub(crate) use groups::Groups;
pub(crate) use leaf::Leaf;
use route::Route;
use scene::NOBODY;
pub(crate) use scene::{Candidate, Scene, padded};
pub(crate) use tree::{Frontier, Tree};

use super::Problem;
use crate::boxes::geometry::{Shape, with_shape};
use crate::cpu::{Workers, check_interrupt, with_workers, write_rows};
use crate::{Result, View, ViewMut};

/// About what one box costs in the longest step that threads can share.
pub(crate) const NANOS_PER_BOX: usize = 30;

/// `max_output` stops early by trying ever larger shares of the best boxes.
const PREFIX_GROWTH: usize = 4;

#[cfg(test)]
pub(crate) const SWITCH_SIZES: &[usize] = &[
    16,
    96,
    handful::MAX_COUNT,
    256,
    sweep::MAX_COUNT_IF_SHARED,
    sweep::WORTH_GROUPING,
    arrange::BUCKET,
    sweep::MAX_COUNT,
    crate::primitives::sort::cpu::CACHED,
];

/// Writes the kept rows to the start of `out`, and counts them.
pub(crate) fn solve(problem: &Problem<'_>, out: &mut ViewMut<'_>) -> Result<usize> {
    let kept = with_workers(problem.count * NANOS_PER_BOX, |workers| select(problem, workers))?;
    write_rows(out, kept.iter().map(|candidate| [i64::from(candidate.position)]));
    Ok(kept.len())
}

/// The first `max_output` kept boxes, best first.
pub(crate) fn select(problem: &Problem<'_>, workers: Workers<'_>) -> Result<Vec<Candidate>> {
    with_shape!(problem.geometry, B => {
        let (scene, candidates) = Scene::<B>::read(problem, workers)?;
        select_among(problem, &scene, candidates, workers)
    })
}

/// [`select`] for boxes that have been read.
pub(crate) fn select_among<B: Shape>(
    problem: &Problem<'_>,
    scene: &Scene<B>,
    mut candidates: Vec<Candidate>,
    workers: Workers<'_>,
) -> Result<Vec<Candidate>> {
    let (mut prefix, mut kept) = (0, 0);
    while kept < problem.max_output && prefix < candidates.len() {
        let wanted = prefix.max(problem.max_output).saturating_mul(PREFIX_GROWTH);
        // Stopping just short of the end would nearly double the work.
        let is_last = wanted >= candidates.len() / 2 || !scene.greedy;
        let end = if is_last { candidates.len() } else { wanted };
        if end < candidates.len() {
            candidates[prefix..].select_nth_unstable_by(end - prefix, |a, b| scene.order(a, b));
        }
        // The boxes dropped so far can go: they drop nobody in greedy NMS.
        candidates.copy_within(prefix..end, kept);
        let open = &mut candidates[..kept + end - prefix];
        kept = match problem.groups {
            Some(groups) => keep_by_group(scene, open, groups, workers),
            None => keep(scene, open, workers),
        }?;
        prefix = end;
    }
    candidates.truncate(kept);
    scene.sort(&mut candidates, workers)?;
    candidates.truncate(problem.max_output);
    Ok(candidates)
}

/// Moves the kept ones of one group to the front, in any order, and counts them.
fn keep<B: Shape>(
    scene: &Scene<B>,
    group: &mut [Candidate],
    workers: Workers<'_>,
) -> Result<usize> {
    check_interrupt(group.len() * NANOS_PER_BOX)?;
    let open = match Route::choose::<B>(group.len(), scene.greedy, workers.count()) {
        Route::Alone => return Ok(group.len()),
        Route::Fast => return fast::keep(scene, group, workers),
        Route::Handful => return Ok(handful::keep(scene, group)),
        Route::Sweep => sweep::keep(scene, group)?,
        Route::Climb => 0..group.len(),
    };
    if open.is_empty() {
        return Ok(open.start);
    }
    Ok(open.start + climb::keep(scene, &mut group[open], workers)?)
}

/// As `keep`, for boxes of any groups.
fn keep_by_group<B: Shape>(
    scene: &Scene<B>,
    candidates: &mut [Candidate],
    groups: &View<'_>,
    workers: Workers<'_>,
) -> Result<usize> {
    let (total, groups) = (candidates.len(), Groups::sort(candidates, Some(groups), workers)?);
    groups.try_for_each(candidates, workers, |_, group, workers| {
        keep(scene, group, workers).map(|count| group[count..].fill(NOBODY))
    })?;
    let mut kept = 0;
    for index in 0..total {
        candidates[kept] = candidates[index];
        kept += usize::from(candidates[kept].position != NOBODY.position);
    }
    Ok(kept)
}
