//! Merging on the CPU: run NMS, find each dropped box's owner, and grow the owners.

mod owners;

use owners::LEFT_OUT;

use super::Merged;
use crate::boxes::Problem;
use crate::boxes::cpu::{NANOS_PER_BOX, Scene, select_among};
use crate::boxes::geometry::{Real, Upright, larger, smaller};
use crate::cpu::{
    Workers, filled_vec, for_each_batch, vec_with_capacity, with_workers, write_rows,
};
use crate::{BoxFormat, DType, Result, ViewMut};

pub(super) fn solve(problem: &Problem<'_>, out: Merged<&mut ViewMut<'_>>) -> Result<usize> {
    with_workers(problem.count * 2 * NANOS_PER_BOX, |workers| match problem.geometry.working_type {
        DType::F32 => solve_as::<f32>(problem, out, workers),
        _ => solve_as::<f64>(problem, out, workers),
    })
}

fn solve_as<R: Real>(
    problem: &Problem<'_>,
    out: Merged<&mut ViewMut<'_>>,
    workers: Workers<'_>,
) -> Result<usize> {
    let (scene, candidates) = Scene::<Upright<R>>::read(problem, workers)?;
    let unclaimed = owners::unclaimed(problem, &candidates)?;
    let kept = select_among(problem, &scene, candidates, workers)?;
    let owners = owners::find(problem, &scene, &kept, unclaimed, workers)?;

    let mut hulls = vec_with_capacity(kept.len())?;
    hulls.extend(kept.iter().map(|candidate| *scene.shape(candidate.position)));
    for (row, &owner) in (0..).zip(&owners).filter(|(_, owner)| **owner != LEFT_OUT) {
        let (hull, member) = (&mut hulls[owner as usize], scene.shape(row));
        (hull.x1, hull.y1) = (smaller(hull.x1, member.x1), smaller(hull.y1, member.y1));
        (hull.x2, hull.y2) = (larger(hull.x2, member.x2), larger(hull.y2, member.y2));
    }
    let mut boxes = filled_vec([R::ZERO; 4], kept.len())?;
    for_each_batch::<R, 4, _>(problem.boxes, 0..problem.count, |first, batch| {
        for ((row, &numbers), &owner) in (first as u32..).zip(&*batch).zip(&owners[first..]) {
            if kept.get(owner as usize).is_some_and(|kept| kept.position == row) {
                let (hull, own) = (&hulls[owner as usize], scene.shape(row));
                boxes[owner as usize] = grown(numbers, own, hull, problem.geometry.format);
            }
        }
        Result::<()>::Ok(())
    })?;

    write_rows(out.boxes, boxes);
    write_rows(out.indices, kept.iter().map(|candidate| [i64::from(candidate.position)]));
    write_rows(out.owners, owners.iter().map(|&owner| [i64::from(owner.cast_signed())]));
    Ok(kept.len())
}

/// The `numbers` of the box `own`, rewritten along each axis on which `hull` is larger.
fn grown<R: Real>(
    mut numbers: [R; 4],
    own: &Upright<R>,
    hull: &Upright<R>,
    format: BoxFormat,
) -> [R; 4] {
    let spans = |shape: &Upright<R>| [(shape.x1, shape.x2), (shape.y1, shape.y2)];
    for (axis, (span, own)) in spans(hull).into_iter().zip(spans(own)).enumerate() {
        // Adding zero turns -0 into +0, so that the order of the members leaves no trace.
        let (low, high) = (span.0 + R::ZERO, span.1 + R::ZERO);
        (numbers[axis], numbers[axis + 2]) = match format {
            _ if span == own => continue,
            BoxFormat::Xywh => (low, high - low),
            BoxFormat::Cxcywh => (low * R::HALF + high * R::HALF, high - low),
            _ => (low, high),
        };
    }
    numbers
}
