//! Overlaps on the CPU.
//!
//! The result is cut into tiles that threads take one at a time. A tile's boxes of `b` are laid
//! out for SIMD once and stay in the first-level cache while the tile's rows go by.

use fearless_simd::{Simd, dispatch};

use super::Problem;
use crate::boxes::cpu::Canvas;
use crate::boxes::geometry::screen::{Block, LANES, Screen, set_lanes};
use crate::boxes::geometry::{
    Cuboid, Frame, Geometry, Quad, Real, Rotated, Shape, ShapeKind, Upright, read_shapes,
};
use crate::boxes::too_fine_rows;
use crate::cpu::{self, Workers, blocks, with_workers};
use crate::{DType, Result, ViewMut};

const TILE_COLUMNS: usize = 1024;
const TILE_PAIRS: usize = 128 * TILE_COLUMNS;

/// Pairs of rows that one task reads and compares.
pub(super) const ALIGNED_PIECE: usize = 2048;

pub(super) fn solve(problem: &Problem<'_>, out: &mut ViewMut<'_>) -> Result<()> {
    match (problem.geometry.shape_kind(), problem.geometry.working_type) {
        (ShapeKind::UprightF32, _) => solve_as::<f32, UprightColumns<f32>>(problem, out),
        (ShapeKind::UprightF64, _) => solve_as::<f64, UprightColumns<f64>>(problem, out),
        (ShapeKind::Rotated, DType::F32) => solve_as::<f32, ScreenedColumns<Rotated>>(problem, out),
        (ShapeKind::Rotated, _) => solve_as::<f64, ScreenedColumns<Rotated>>(problem, out),
        (ShapeKind::Quad, DType::F32) => solve_as::<f32, ScreenedColumns<Quad>>(problem, out),
        (ShapeKind::Quad, _) => solve_as::<f64, ScreenedColumns<Quad>>(problem, out),
        (ShapeKind::Cuboid, DType::F32) => solve_as::<f32, ScreenedColumns<Cuboid>>(problem, out),
        (ShapeKind::Cuboid, _) => solve_as::<f64, ScreenedColumns<Cuboid>>(problem, out),
    }
}

fn solve_as<R: Real, C: Columns<R>>(problem: &Problem<'_>, out: &mut ViewMut<'_>) -> Result<()> {
    assert_eq!(out.dtype(), R::DTYPE);
    let out = Canvas { start: out.data().cast::<R>(), strides: out.matrix_strides() };
    match problem.aligned {
        true => fill_aligned::<R, C::Shape>(problem, out),
        false => fill_matrix::<R, C>(problem, out),
    }?;
    if problem.geometry.rounds_corners_to_f32() { redo_fine_pairs(problem, out) } else { Ok(()) }
}

/// Works the pairs again in `f64` that have a box whose corners `f32` cannot hold.
fn redo_fine_pairs<R: Real>(problem: &Problem<'_>, out: Canvas<R>) -> Result<()> {
    let (geometry, [height, width]) = (&problem.geometry, problem.counts());
    let (fine_a, fine_b) =
        (too_fine_rows(problem.a, geometry)?, too_fine_rows(problem.b, geometry)?);
    if fine_a.is_empty() && fine_b.is_empty() {
        return Ok(());
    }
    let a = read_shapes::<Upright<f64>>("a", problem.a, geometry, 0..height)?;
    let b = read_shapes::<Upright<f64>>("b", problem.b, geometry, 0..width)?;
    let redo = |row: usize, other: usize| {
        let overlap = R::from_f64(a[row].overlap(&b[other], geometry));
        // SAFETY: the pair is in the result, and only one task has its row.
        unsafe { out.at(row, if problem.aligned { 0 } else { other }).write(&[overlap]) }
    };
    if problem.aligned {
        fine_a.iter().chain(&fine_b).for_each(|&row| redo(row, row));
        return Ok(());
    }
    with_workers(fine_a.len() * width + height * fine_b.len(), |workers| {
        workers.for_each_piece(height, |rows| {
            for row in rows {
                match fine_a.binary_search(&row) {
                    Ok(_) => (0..width).for_each(|other| redo(row, other)),
                    Err(_) => fine_b.iter().for_each(|&other| redo(row, other)),
                }
            }
        });
    });
    Ok(())
}

fn fill_aligned<R: Real, B: Shape>(problem: &Problem<'_>, out: Canvas<R>) -> Result<()> {
    let (geometry, count) = (&problem.geometry, problem.counts()[0]);
    with_workers(count * 3 * B::OVERLAP_NANOS, |workers| {
        workers.try_for_each(blocks(0..count, ALIGNED_PIECE), |rows| {
            let a = read_shapes::<B>("a", problem.a, geometry, rows.clone())?;
            let b = read_shapes::<B>("b", problem.b, geometry, rows.clone())?;
            for ((row, a), b) in rows.zip(&a).zip(&b) {
                // SAFETY: the row is in the vector, and in this task's piece alone.
                unsafe { out.at(row, 0).write(&[R::from_f64(a.overlap(b, geometry))]) };
            }
            Ok(())
        })
    })
}

fn fill_matrix<R: Real, C: Columns<R>>(problem: &Problem<'_>, out: Canvas<R>) -> Result<()> {
    let (geometry, [height, width], level) = (&problem.geometry, problem.counts(), cpu::level());
    let a = read_shapes::<C::Shape>("a", problem.a, geometry, 0..height)?;
    let b = read_shapes::<C::Shape>("b", problem.b, geometry, 0..width)?;
    let tiles = blocks(0..height, TILE_PAIRS / width.clamp(LANES, TILE_COLUMNS)).flat_map(|rows| {
        blocks(0..width, TILE_COLUMNS).map(move |columns| (rows.clone(), columns))
    });
    with_workers(height * width, |workers| {
        workers.for_each(tiles, |(rows, columns)| {
            let prepared = C::new(&b[columns.clone()], geometry);
            let overlaps = &mut [R::ZERO; TILE_COLUMNS][..columns.len()];
            dispatch!(level, simd => {
                for row in rows {
                    prepared.compare(simd, &a[row], geometry, overlaps);
                    // SAFETY: the tile is inside the matrix, and no other task has it.
                    unsafe { out.at(row, columns.start).write(overlaps) };
                }
            });
        });
    });
    Ok(())
}

/// A tile's boxes of `b`, laid out to be compared with one box at a time.
trait Columns<R> {
    type Shape: Shape;

    fn new(shapes: &[Self::Shape], geometry: &Geometry) -> Self;

    fn compare<S: Simd>(
        &self,
        simd: S,
        shape: &Self::Shape,
        geometry: &Geometry,
        overlaps: &mut [R],
    );
}

/// Upright overlap is cheap enough to compute for every pair, which the compiler vectorises.
struct UprightColumns<R>([Vec<R>; 4]);

impl<R: Real> Columns<R> for UprightColumns<R> {
    type Shape = Upright<R>;

    fn new(shapes: &[Upright<R>], _: &Geometry) -> Self {
        let column =
            |index: usize| shapes.iter().map(|s| [s.x1, s.y1, s.x2, s.y2][index]).collect();
        Self(std::array::from_fn(column))
    }

    #[inline(always)]
    fn compare<S: Simd>(&self, _: S, shape: &Upright<R>, geometry: &Geometry, overlaps: &mut [R]) {
        let (shape, geometry) = (*shape, *geometry);
        let [x1, y1, x2, y2] = &self.0;
        let corners = x1.iter().zip(y1).zip(x2.iter().zip(y2));
        for (overlap, ((&x1, &y1), (&x2, &y2))) in overlaps.iter_mut().zip(corners) {
            *overlap = shape.overlap_as_real(&Upright { x1, y1, x2, y2 }, &geometry);
        }
    }
}

/// Other shapes compute an overlap only where the bounding boxes meet.
pub(super) struct ScreenedColumns<B> {
    shapes: Vec<B>,
    frame: Frame,
    outlines: Vec<Block>,
    screen: Screen,
}

impl<B: Shape> ScreenedColumns<B> {
    pub(super) fn of(shapes: &[B], geometry: &Geometry) -> Self {
        let frame = Frame::fit(shapes, |shape| *shape, geometry, Workers::SERIAL);
        let mut outlines = vec![Block::EMPTY; shapes.len().div_ceil(LANES)];
        for (column, shape) in shapes.iter().enumerate() {
            outlines[column / LANES].set(column % LANES, &shape.outline(geometry, &frame));
        }
        Self { shapes: shapes.to_vec(), frame, outlines, screen: Screen::new(0.0, geometry) }
    }

    /// Gives `visit` each column that may overlap `shape`, in rising order, with its box.
    #[inline(always)]
    pub(super) fn for_each_near<S: Simd>(
        &self,
        simd: S,
        shape: &B,
        geometry: &Geometry,
        mut visit: impl FnMut(usize, &B),
    ) {
        let probe = self.screen.probe(&shape.outline(geometry, &self.frame));
        let sieve = self.screen.sieve(shape, geometry);
        for (index, block) in self.outlines.iter().enumerate() {
            for lane in set_lanes(probe.passing(simd, block, &block.area)) {
                let column = index * LANES + lane;
                if sieve.passes(&self.shapes[column], geometry) {
                    visit(column, &self.shapes[column]);
                }
            }
        }
    }
}

impl<R: Real, B: Shape> Columns<R> for ScreenedColumns<B> {
    type Shape = B;

    fn new(shapes: &[B], geometry: &Geometry) -> Self {
        Self::of(shapes, geometry)
    }

    #[inline(always)]
    fn compare<S: Simd>(&self, simd: S, shape: &B, geometry: &Geometry, overlaps: &mut [R]) {
        overlaps.fill(R::ZERO);
        self.for_each_near(
            simd,
            shape,
            geometry,
            #[inline(always)]
            |column, other| overlaps[column] = R::from_f64(shape.overlap(other, geometry)),
        );
    }
}
