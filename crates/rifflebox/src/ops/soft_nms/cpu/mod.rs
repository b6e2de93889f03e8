//! Soft-NMS on the CPU. Each group goes into NMS's tree, so that a pick visits only its neighbours,
//! and a tournament among the leaves names the next pick. Threads take groups, or the parts of a
//! large one that do not touch.

mod group;
mod parts;
mod tournament;

use fearless_simd::dispatch;
use group::Group;
use tournament::Standing;

use super::Problem;
use crate::boxes::cpu::{Groups, Scene, Tree};
use crate::boxes::geometry::{Shape, with_shape};
use crate::cpu::{
    Workers, collected, filled_vec, read_vector, vec_with_capacity, with_workers, write_rows,
};
use crate::primitives::sort::cpu::{Keyed, sort};
use crate::{Result, ViewMut};

/// About what a box costs in a sparse scene.
const NANOS_PER_BOX: usize = 1000;

/// A group is cut into parts if it has this many boxes, and if one in `FEW_PICKS` may be picked:
/// each part has to make as many picks as the whole might take from it.
pub(super) const WORTH_SPLITTING: usize = 2048;
const FEW_PICKS: usize = 8;

#[derive(Clone, Copy)]
struct Pick {
    standing: Standing,
    /// The worst pick of its group or part so far. A pick can beat an earlier one, by a tie
    /// or as a negative score rises, and still has to wait for it.
    worst: Standing,
}

pub(super) fn solve(
    problem: &Problem<'_>,
    rows: &mut ViewMut<'_>,
    scores: &mut ViewMut<'_>,
) -> Result<usize> {
    let picks = with_workers(
        problem.nms.count * NANOS_PER_BOX,
        |workers| with_shape!(problem.nms.geometry, B => pick_all::<B>(problem, workers)),
    )?;
    let standings = picks.iter();
    write_rows(rows, standings.clone().map(|standing| [i64::from(standing.row)]));
    match problem.decay.rounds_to_f32 {
        true => write_rows(scores, standings.map(|standing| [standing.score as f32])),
        false => write_rows(scores, standings.map(|standing| [standing.score])),
    }
    Ok(picks.len())
}

fn pick_all<B: Shape>(problem: &Problem<'_>, workers: Workers<'_>) -> Result<Vec<Standing>> {
    let (scene, mut candidates) = Scene::<B>::read(&problem.nms, workers)?;
    let scores = read_vector::<f64>(problem.nms.scores.expect("soft-NMS needs scores"))?;
    let groups = Groups::sort(&mut candidates, problem.nms.groups, workers)?;
    let unused = Pick { standing: Standing::NOBODY, worst: Standing::NOBODY };
    let mut picks = filled_vec(unused, candidates.len())?;
    let pick_among = |boxes: (Tree, usize), picks: &mut [Pick]| {
        let mut group = Group::new(problem, &scene, boxes, &scores)?;
        let wanted = problem.nms.max_output.min(picks.len());
        dispatch!(scene.level, simd => group.pick_into(simd, &mut picks[..wanted]))
    };
    groups.try_for_each(&mut picks, workers, |start, picks, workers| {
        let count = picks.len();
        let tree = Tree::new(&scene, &candidates[start..start + count], workers)?;
        let parts = match count >= WORTH_SPLITTING && problem.nms.max_output >= count / FEW_PICKS {
            true => parts::split(&scene, &tree, count, workers)?,
            false => None,
        };
        let Some((members, parts)) = parts else { return pick_among((tree, count), picks) };
        let frame = { tree }.frame;
        parts.try_for_each(picks, workers, |start, picks, workers| {
            let members = &members[start..start + picks.len()];
            pick_among((Tree::of_arranged(&scene, frame, members, workers)?, picks.len()), picks)
        })
    })?;
    interleaved(&picks, problem.nms.max_output, workers)
}

/// The first `most` picks, in the order that one loop over all boxes would have made them.
fn interleaved(picks: &[Pick], most: usize, workers: Workers<'_>) -> Result<Vec<Standing>> {
    let mut order = vec_with_capacity(picks.len())?;
    let made = (0..).zip(picks).filter(|(_, pick)| pick.standing != Standing::NOBODY);
    order.extend(made.map(|(position, pick)| {
        // Adding zero turns -0 into +0.
        let bits = (pick.worst.score + 0.0).to_bits();
        Keyed { key: if bits >> 63 == 0 { bits ^ (u64::MAX >> 1) } else { bits }, position }
    }));
    sort(&mut order, workers)?;
    for tied in order.chunk_by_mut(|a, b| a.key == b.key).filter(|tied| tied.len() > 1) {
        tied.sort_unstable_by_key(|item| (picks[item.position as usize].worst.row, item.position));
    }
    collected(order.iter().take(most).map(|item| picks[item.position as usize].standing))
}
