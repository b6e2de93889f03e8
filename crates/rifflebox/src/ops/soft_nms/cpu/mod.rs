//! Soft-NMS on the CPU. Each group goes into NMS's tree, so that a pick visits only its neighbours,
//! and a tournament among the leaves names the next pick.

mod group;
mod tournament;

use fearless_simd::dispatch;
use group::Group;
use tournament::Standing;

use super::Problem;
use crate::boxes::cpu::{Groups, Scene};
use crate::boxes::geometry::{Shape, with_shape};
use crate::cpu::{Workers, filled_vec, read_vector, with_workers, write_rows};
use crate::{Result, ViewMut};

/// About what a box costs in a sparse scene.
const NANOS_PER_BOX: usize = 1000;

#[derive(Clone, Copy)]
struct Pick {
    standing: Standing,
    /// The worst pick of its group so far. A pick can beat an earlier one of its group, by a tie
    /// or as a negative score rises, and still has to wait for it.
    worst: Standing,
    /// How many picks of its group came before it.
    turn: u32,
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
    let standings = picks.iter().map(|pick| pick.standing);
    write_rows(rows, standings.clone().map(|standing| [i64::from(standing.row)]));
    match problem.decay.rounds_to_f32 {
        true => write_rows(scores, standings.map(|standing| [standing.score as f32])),
        false => write_rows(scores, standings.map(|standing| [standing.score])),
    }
    Ok(picks.len())
}

fn pick_all<B: Shape>(problem: &Problem<'_>, workers: Workers<'_>) -> Result<Vec<Pick>> {
    let (scene, mut candidates) = Scene::<B>::read(&problem.nms, workers)?;
    let scores = read_vector::<f64>(problem.scores)?;
    let groups = Groups::sort(&mut candidates, problem.nms.groups, workers)?;
    let unused = Pick { standing: Standing::NOBODY, worst: Standing::NOBODY, turn: 0 };
    let mut picks = filled_vec(unused, candidates.len())?;
    groups.try_for_each(&mut picks, workers, |start, picks, workers| {
        let members = &candidates[start..start + picks.len()];
        let mut group = Group::new(problem, &scene, members, &scores, workers)?;
        let wanted = problem.nms.max_output.min(picks.len());
        dispatch!(scene.level, simd => group.pick_into(simd, &mut picks[..wanted]));
        Ok(())
    })?;
    picks.retain(|pick| pick.standing != Standing::NOBODY);
    if problem.nms.groups.is_some() {
        // A stable sort would end the process if it lacked memory.
        picks.sort_unstable_by(|a, b| a.worst.order(&b.worst).then(a.turn.cmp(&b.turn)));
    }
    picks.truncate(problem.nms.max_output);
    Ok(picks)
}
