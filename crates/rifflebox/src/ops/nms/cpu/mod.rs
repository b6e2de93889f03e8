//! NMS on the CPU: rank the candidates, split them by group, and let each group select on its own.

mod candidates;
mod placement;
mod select;
mod strike;
mod tree;

use candidates::Candidates;
use select::Selector;

use super::Problem;
use crate::cpu::{self, Workers, filled_vec, for_each_row, vec_with_capacity, with_workers};
use crate::primitives::boxes::screen::Screen;
use crate::primitives::boxes::{Rotated, Shape, ShapeKind, Upright};
use crate::primitives::sort::cpu::{Keyed, sort};
use crate::{Result, View, ViewMut};

/// About what one box costs in the steps that threads can share.
const NANOS_PER_BOX: usize = 30;

/// With groups, `max_output` stops early by trying ever longer prefixes of the ranking.
const PREFIX_GROWTH: usize = 4;

#[cfg(test)]
pub(super) const SWITCH_SIZES: &[usize] = &[
    16,
    96,
    256,
    select::FEW_KEPT,
    select::FEW_KEPT + select::FEW_LEFT,
    4096 + select::FEW_KEPT,
    5000,
    crate::primitives::sort::cpu::CACHED,
];

pub(super) fn solve(problem: &Problem<'_>, out: &mut ViewMut<'_>) -> Result<usize> {
    let kept = with_workers(problem.count * NANOS_PER_BOX, |workers| {
        match problem.geometry.shape_kind() {
            ShapeKind::UprightF32 => kept_rows::<Upright<f32>>(problem, workers),
            ShapeKind::UprightF64 => kept_rows::<Upright<f64>>(problem, workers),
            ShapeKind::Rotated => kept_rows::<Rotated>(problem, workers),
        }
    })?;
    assert!(kept.len() <= out.shape()[0]);
    let (data, [stride, _]) = (out.data().cast::<i64>(), out.matrix_strides());
    for (position, &row) in (0isize..).zip(&kept) {
        // SAFETY: `out` is a host vector of `i64` with at least this many elements.
        unsafe { data.offset(position * stride).write(row.into()) };
    }
    Ok(kept.len())
}

fn kept_rows<B: Shape>(problem: &Problem<'_>, workers: Workers<'_>) -> Result<Vec<u32>> {
    let Candidates { shapes, ranking } = Candidates::<B>::read(problem, workers)?;
    let selector = Selector {
        shapes: &shapes,
        geometry: problem.geometry,
        threshold: problem.threshold,
        screen: Screen::new(problem.threshold, &problem.geometry),
        max_output: problem.max_output,
        level: cpu::level(),
    };
    let Some(groups) = problem.groups else {
        let mut ranking = ranking;
        let count = selector.keep(&mut ranking, workers)?;
        ranking.truncate(count);
        return Ok(ranking);
    };

    let groups = read_groups(groups)?;
    let mut prefix = problem.max_output;
    loop {
        prefix = prefix.saturating_mul(PREFIX_GROWTH);
        // Stopping just short of the end would nearly double the work.
        let is_whole = prefix >= ranking.len() / 2;
        let rows = if is_whole { &ranking } else { &ranking[..prefix] };
        let kept = keep_by_group(&selector, rows, &groups, workers)?;
        if is_whole || kept.len() == problem.max_output {
            return Ok(kept);
        }
    }
}

fn read_groups(view: &View<'_>) -> Result<Vec<i64>> {
    let count = view.shape()[0];
    let mut groups = vec_with_capacity(count)?;
    for_each_row(view, 0..count, |_, [group]| {
        groups.push(group);
        Result::<()>::Ok(())
    })?;
    Ok(groups)
}

/// The first `max_output` kept ones of `ranking`.
fn keep_by_group<B: Shape>(
    selector: &Selector<'_, B>,
    ranking: &[u32],
    groups: &[i64],
    workers: Workers<'_>,
) -> Result<Vec<u32>> {
    let mut members = vec_with_capacity(ranking.len())?;
    {
        let mut by_group = vec_with_capacity(ranking.len())?;
        let keyed = |&row: &u32| Keyed { key: groups[row as usize] as u64, position: row };
        by_group.extend(ranking.iter().map(keyed));
        sort(&mut by_group, workers)?;
        members.extend(by_group.iter().map(|item| item.position));
    }

    const DROPPED: u32 = u32::MAX;
    let runs = members.chunk_by_mut(|&a, &b| groups[a as usize] == groups[b as usize]);
    workers.try_for_each(runs, |run| {
        // Only a group that holds most of the boxes leaves other threads idle.
        let workers = if run.len() > ranking.len() / 2 { workers } else { Workers::SERIAL };
        selector.keep(run, workers).map(|count| run[count..].fill(DROPPED))
    })?;

    let mut is_kept = filled_vec(false, groups.len())?;
    for &row in members.iter().filter(|&&row| row != DROPPED) {
        is_kept[row as usize] = true;
    }
    members.clear();
    members.extend(ranking.iter().filter(|&&row| is_kept[row as usize]).take(selector.max_output));
    Ok(members)
}
