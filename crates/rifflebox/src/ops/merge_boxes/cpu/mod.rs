//! Merging on the CPU: run NMS, find each dropped box's owner, and join the members of each.

mod owners;

use owners::LEFT_OUT;

use super::{MergeMethod, Out, bad_weight};
use crate::Result;
use crate::boxes::Problem;
use crate::boxes::cpu::{Candidate, NANOS_PER_BOX, Scene, select_among};
use crate::boxes::geometry::{BoxWriter, Joinable, Quad, Rotated, ShapeKind, Upright};
use crate::cpu::{
    Workers, collected, filled_vec, for_each_batch, read_vector, with_workers, write_rows,
};

pub(super) fn solve(problem: &Problem<'_>, method: MergeMethod, out: Out<'_, '_>) -> Result<usize> {
    let solve_as = match problem.geometry.shape_kind() {
        ShapeKind::UprightF32 => solve_as::<Upright<f32>, 4>,
        ShapeKind::UprightF64 => solve_as::<Upright<f64>, 4>,
        ShapeKind::Rotated => solve_as::<Rotated, 5>,
        ShapeKind::Quad => solve_as::<Quad, 8>,
        ShapeKind::Cuboid => unreachable!("the checks refuse 3-D boxes"),
    };
    with_workers(problem.count * 2 * NANOS_PER_BOX, |workers| {
        solve_as(problem, method, out, workers)
    })
}

fn solve_as<B: Joinable<N>, const N: usize>(
    problem: &Problem<'_>,
    method: MergeMethod,
    out: Out<'_, '_>,
    workers: Workers<'_>,
) -> Result<usize> {
    let (scene, candidates) = Scene::<B>::read(problem, workers)?;
    let unclaimed = owners::unclaimed(problem, &candidates)?;
    let kept = select_among(problem, &scene, candidates, workers)?;
    let owners = owners::find(problem, &scene, &kept, unclaimed, workers)?;

    let families = Families { problem, scene: &scene, kept: &kept, owners: &owners };
    let mut boxes = filled_vec([0.0; N], kept.len())?;
    families.for_each_member(|row, place, numbers| {
        if kept[place].position == row {
            boxes[place] = *numbers;
        }
        Ok(())
    })?;
    match method {
        MergeMethod::Hull => families.grow(&mut boxes),
        MergeMethod::Mean => families.average(&mut boxes),
    }?;
    let writer = BoxWriter::new(out.boxes);
    for (place, numbers) in boxes.into_iter().enumerate() {
        // SAFETY: the output has a row for every box of the input.
        unsafe { writer.write(place, numbers) };
    }
    write_rows(out.indices, kept.iter().map(|candidate| [i64::from(candidate.position)]));
    write_rows(out.owners, owners.iter().map(|&owner| [i64::from(owner.cast_signed())]));
    Ok(kept.len())
}

/// The kept boxes, and which of them owns each row.
struct Families<'a, B> {
    problem: &'a Problem<'a>,
    scene: &'a Scene<B>,
    kept: &'a [Candidate],
    owners: &'a [u32],
}

impl<B> Families<'_, B> {
    /// Gives `visit` each row that has an owner, in order, with that one's place and its own numbers.
    fn for_each_member<const N: usize>(
        &self,
        mut visit: impl FnMut(u32, usize, &[f64; N]) -> Result<()>,
    ) -> Result<()> {
        for_each_batch::<f64, N, _>(self.problem.boxes, 0..self.problem.count, |first, batch| {
            let rows = (first as u32..).zip(&*batch).zip(&self.owners[first..]);
            rows.filter(|(_, owner)| **owner != LEFT_OUT)
                .try_for_each(|((row, numbers), &owner)| visit(row, owner as usize, numbers))
        })
    }

    /// Turns the kept boxes' numbers into those of their hulls.
    fn grow<const N: usize>(&self, boxes: &mut [[f64; N]]) -> Result<()>
    where
        B: Joinable<N>,
    {
        let shapes = self.kept.iter().map(|kept| self.scene.shape(kept.position));
        let mut hulls = collected(shapes.map(|shape| (*shape, shape.first_hull())))?;
        for (row, &owner) in (0..).zip(self.owners) {
            if self.kept.get(owner as usize).is_some_and(|kept| kept.position != row) {
                let (shape, hull) = &mut hulls[owner as usize];
                *hull = hull.with(shape.cover_of(self.scene.shape(row)));
            }
        }
        for (numbers, (shape, hull)) in boxes.iter_mut().zip(hulls) {
            *numbers = shape.grown(*numbers, hull, &self.problem.geometry);
        }
        Ok(())
    }

    /// Turns the kept boxes' numbers into their means. `mean.cuh` adds in the same order.
    fn average<const N: usize>(&self, boxes: &mut [[f64; N]]) -> Result<()>
    where
        B: Joinable<N>,
    {
        let Self { problem, scene, kept, .. } = *self;
        let scores = problem.scores.map_or_else(|| filled_vec(1.0, problem.count), read_vector)?;
        let is_weight = |score: f64| (0.0..f64::INFINITY).contains(&score);
        let mut sums = filled_vec(([0.0; N], 0.0), boxes.len())?;
        self.for_each_member(|row, place, numbers| {
            let (owner, (sum, total)) = (kept[place].position, &mut sums[place]);
            let score = scores[row as usize];
            if !is_weight(score) {
                return if problem.check { Err(bad_weight(row as usize)) } else { Ok(()) };
            }
            // The owner's score is the highest, so the total cannot overflow.
            let weight = score / scores[owner as usize];
            let (own, member) = ((scene.shape(owner), &boxes[place]), (scene.shape(row), numbers));
            for (sum, step) in sum.iter_mut().zip(B::step(own, member, &problem.geometry)) {
                *sum += weight * step;
            }
            *total += weight;
            Ok(())
        })?;
        for (numbers, (sum, total)) in boxes.iter_mut().zip(sums) {
            let mut mean = *numbers;
            for (number, sum) in mean.iter_mut().zip(sum) {
                // The total is NaN if all scores are zero.
                if total > 0.0 && sum != 0.0 {
                    *number += sum / total;
                }
            }
            if B::is_good_mean(&mean, &problem.geometry) {
                *numbers = mean;
            }
        }
        Ok(())
    }
}
