//! The gradients on the CPU.
//!
//! Most pairs don't overlap, and the screen skips those. A task takes a tile of one run of `a` by
//! one run of `b`, and works out each pair once for both. The tiles' sums are added afterwards.

use std::ops::Range;

use fearless_simd::dispatch;

use super::super::Problem;
use super::super::cpu::{ALIGNED_PIECE, ScreenedColumns};
use crate::boxes::geometry::{
    BoxWriter, Cuboid, Differentiable, Geometry, Quad, Rotated, ShapeKind, Upright, read_shapes,
};
use crate::cpu::{self, Matrix, blocks, filled_vec, for_each_batch, with_workers};
use crate::{Result, View};

const RUN: usize = super::RUN as usize;

/// The gradients of `a` and `b`, if they are wanted.
type Out = [Option<BoxWriter>; 2];

pub(super) fn solve(problem: &Problem<'_>, grad: &View<'_>, out: Out) -> Result<()> {
    match problem.geometry.shape_kind() {
        ShapeKind::UprightF32 | ShapeKind::UprightF64 => {
            solve_as::<Upright<f64>, _>(problem, grad, out)
        }
        ShapeKind::Rotated => solve_as::<Rotated, _>(problem, grad, out),
        ShapeKind::Quad => solve_as::<Quad, _>(problem, grad, out),
        ShapeKind::Cuboid => solve_as::<Cuboid, _>(problem, grad, out),
    }
}

fn solve_as<B: Differentiable<N>, const N: usize>(
    problem: &Problem<'_>,
    grad: &View<'_>,
    out: Out,
) -> Result<()> {
    match problem.aligned {
        true => solve_aligned::<B, N>(problem, grad, out),
        false => solve_matrix::<B, N>(problem, grad, out),
    }
}

/// Adds what a pair gives to the sums of its two boxes.
#[inline(always)]
fn add_pair<B: Differentiable<N>, const N: usize>(
    pair: [&B; 2],
    weight: f64,
    geometry: &Geometry,
    sums: [Option<&mut [f64; N]>; 2],
) {
    if weight == 0.0 {
        return;
    }
    let Some(rates) = pair[0].rates(pair[1], geometry) else { return };
    for (side, sum) in sums.into_iter().enumerate() {
        let Some(sum) = sum else { continue };
        let slopes = pair[side].slopes(pair[1 - side], rates[side], geometry);
        for column in 0..N {
            sum[column] += weight * slopes[column];
        }
    }
}

/// Writes the gradients of `rows` of `boxes`. `summed` gives a row's shape and the sum of its slopes.
///
/// # Safety
///
/// `out` must have the shape of `boxes`, and no other thread may write these rows.
unsafe fn write<B: Differentiable<N>, const N: usize>(
    (boxes, out): (&View<'_>, BoxWriter),
    rows: Range<usize>,
    geometry: &Geometry,
    summed: impl Fn(usize) -> (B, [f64; N]),
) -> Result<()> {
    for_each_batch::<f64, N, _>(boxes, rows, |first, batch| {
        for (row, numbers) in (first..).zip(&*batch) {
            let (shape, sum) = summed(row);
            // SAFETY: the caller vouches for the row.
            unsafe { out.write(row, shape.by_numbers(sum, numbers, geometry)) };
        }
        Ok(())
    })
}

fn solve_aligned<B: Differentiable<N>, const N: usize>(
    problem: &Problem<'_>,
    grad: &View<'_>,
    out: Out,
) -> Result<()> {
    let (geometry, count, level) = (&problem.geometry, problem.counts()[0], cpu::level());
    with_workers(count * 6 * B::OVERLAP_NANOS, |workers| {
        workers.try_for_each(blocks(0..count, ALIGNED_PIECE / 4), |rows| {
            let a = read_shapes::<B>("a", problem.a, geometry, rows.clone())?;
            let b = read_shapes::<B>("b", problem.b, geometry, rows.clone())?;
            let mut sums = vec![[[0.0; N]; 2]; rows.len()];
            for_each_batch::<f64, 1, crate::Error>(grad, rows.clone(), |first, weights| {
                dispatch!(level, _simd => {
                    for (at, &[weight]) in (first - rows.start..).zip(&*weights) {
                        let [of_a, of_b] = &mut sums[at];
                        let sums = [out[0].and(Some(of_a)), out[1].and(Some(of_b))];
                        add_pair([&a[at], &b[at]], weight, geometry, sums);
                    }
                });
                Ok(())
            })?;
            for (side, (boxes, shapes)) in
                [(problem.a, &a), (problem.b, &b)].into_iter().enumerate()
            {
                let Some(out) = out[side] else { continue };
                let summed = |row: usize| (shapes[row - rows.start], sums[row - rows.start][side]);
                // SAFETY: the checks have matched the shapes, and the rows are this task's alone.
                unsafe { write((boxes, out), rows.clone(), geometry, summed) }?;
            }
            Ok(())
        })
    })
}

fn solve_matrix<B: Differentiable<N>, const N: usize>(
    problem: &Problem<'_>,
    grad: &View<'_>,
    out: Out,
) -> Result<()> {
    let (geometry, counts, level) = (&problem.geometry, problem.counts(), cpu::level());
    let a = read_shapes::<B>("a", problem.a, geometry, 0..counts[0])?;
    let b = read_shapes::<B>("b", problem.b, geometry, 0..counts[1])?;
    let grad = Matrix::new(grad);
    let [down, across] = counts.map(|count| count.div_ceil(RUN));
    // Each tile has sums for its boxes of `a`, and then for those of `b`.
    let lens = [0, 1].map(|side| out[side].map_or(0, |_| counts[side].min(RUN)));
    let tile_len = lens[0] + lens[1];
    let mut sums = filled_vec([0.0; N], (down * across).saturating_mul(tile_len))?;

    with_workers(counts[0] * counts[1], |workers| {
        workers.for_each(sums.chunks_mut(tile_len).enumerate(), |(tile, sums)| {
            let (top, left) = (tile / across * RUN, tile % across * RUN);
            let columns = ScreenedColumns::of(&b[left..counts[1].min(left + RUN)], geometry);
            let (of_a, of_b) = sums.split_at_mut(lens[0]);
            dispatch!(level, simd => {
                for (row, shape) in a[top..].iter().take(RUN).enumerate() {
                    columns.for_each_near(simd, shape, geometry, #[inline(always)] |column, other| {
                        let weight = grad.read(top + row, left + column, &mut [0.0])[0];
                        let sums = [of_a.get_mut(row), of_b.get_mut(column)];
                        add_pair([shape, other], weight, geometry, sums);
                    });
                }
            });
        });
        // The tiles of a box are `count` that lie `step` apart, from its run's number times `pitch`.
        let sides = [(problem.a, &a, [across, 1, across]), (problem.b, &b, [down, across, 1])];
        for (side, (boxes, shapes, [count, step, pitch])) in sides.into_iter().enumerate() {
            let Some(out) = out[side] else { continue };
            let summed = |row: usize| {
                let first = row / RUN * pitch * tile_len + side * lens[0] + row % RUN;
                let parts = sums[first..].iter().step_by(step * tile_len).take(count);
                let add =
                    |sum: [f64; N], part: &[f64; N]| std::array::from_fn(|i| sum[i] + part[i]);
                (shapes[row], parts.fold([0.0; N], add))
            };
            workers.for_nanos(shapes.len() * count * N).try_for_each_piece(
                shapes.len(),
                |rows| {
                    // SAFETY: the checks have matched the shapes, and the rows are this task's alone.
                    unsafe { write((boxes, out), rows, geometry, summed) }
                },
            )?;
        }
        Ok(())
    })
}
