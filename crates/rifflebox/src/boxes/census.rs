//! Telling when the boxes of a call are not what their format says.
//!
//! Boxes that are read in the wrong format, or whose size `f32` cannot hold at their position,
//! overlap nothing. NMS would keep them all, and the result would look plausible. A detector can
//! give a few such boxes, so only a majority is an error. `census.cuh` is the twin of this file.

use std::ops::Range;

use fearless_simd::dispatch;

use super::Problem;
use super::geometry::{Geometry, Real};
use crate::cpu::{self, Number, Workers, for_each_batch, vec_with_capacity};
use crate::{BoxFormat, DType, Error, Result, View};

/// A size below this many steps of `f32` is changed by over 6% when it becomes two corners.
const FEWEST_STEPS: f32 = 16.0;

kernel_struct! {
    /// How many boxes show each sign. It is also `Census` of the kernels.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Census {
        flipped: u32,
        too_fine: u32,
    }
}

/// Its width and height.
#[inline(always)]
fn sizes<R: Real>(row: &[R], geometry: &Geometry) -> [R; 2] {
    let extra = if geometry.plus_one { R::ONE } else { R::ZERO };
    let start = if geometry.format == BoxFormat::Xyxy { [row[0], row[1]] } else { [R::ZERO; 2] };
    [row[2] - start[0] + extra, row[3] - start[1] + extra]
}

/// Whether rounding at a box's position spoils a positive size of it. Its numbers must be `f32`.
#[inline(always)]
fn is_too_fine<R: Real>(row: &[R], geometry: &Geometry) -> bool {
    let spoils = |position: R, size: R| {
        let (position, size) = (f32::from_f64(position.into()), f32::from_f64(size.into()));
        let power_of_two = f32::from_bits(position.to_bits() & f32::INFINITY.to_bits());
        (size > 0.0) & (size < power_of_two * (FEWEST_STEPS * f32::EPSILON))
    };
    let [width, height] = sizes(row, geometry);
    spoils(row[0], width) | spoils(row[1], height)
}

/// In rising order. The geometry must [round corners to `f32`](Geometry::rounds_corners_to_f32).
pub(crate) fn too_fine_rows(boxes: &View<'_>, geometry: &Geometry) -> Result<Vec<usize>> {
    let (count, mut fine) = (boxes.shape()[0], Vec::new());
    for_each_batch::<f32, 4, Error>(boxes, 0..count, |first, rows| {
        // With no early exit, this vectorises.
        if dispatch!(cpu::level(), _simd => rows.iter().fold(false, |any, row| any | is_too_fine(row, geometry)))
        {
            if fine.is_empty() {
                fine = vec_with_capacity(count - first)?;
            }
            let numbered = (first..).zip(&*rows);
            fine.extend(
                numbered.filter(|(_, row)| is_too_fine(*row, geometry)).map(|found| found.0),
            );
        }
        Ok(())
    })?;
    Ok(fine)
}

impl Census {
    /// On the CPU. Where no piece has a majority, the whole has none.
    pub(super) fn check(problem: &Problem<'_>, workers: Workers<'_>) -> Result<()> {
        let outcome = workers.try_for_each_piece(problem.count, |rows| {
            let Self { flipped, too_fine } = Self::take(problem, rows.clone());
            if flipped.max(too_fine) as usize <= rows.len() / 2 { Ok(()) } else { Err(()) }
        });
        outcome.or_else(|()| Self::take(problem, 0..problem.count).expect_plausible(problem))
    }

    /// It stops once neither sign can reach a majority of `rows`.
    fn take(problem: &Problem<'_>, rows: Range<usize>) -> Self {
        let count = match (problem.geometry.working_type, problem.geometry.format) {
            (_, BoxFormat::Cuboid) => Self::take_as::<f64, 7>,
            (DType::F32, BoxFormat::Cxcywha) => Self::take_as::<f32, 5>,
            (DType::F32, _) => Self::take_as::<f32, 4>,
            (_, BoxFormat::Cxcywha) => Self::take_as::<f64, 5>,
            _ => Self::take_as::<f64, 4>,
        };
        count(problem, rows)
    }

    fn take_as<R: Real, const COLUMNS: usize>(problem: &Problem<'_>, all: Range<usize>) -> Self {
        let (Problem { boxes, geometry, .. }, mut census) = (*problem, Self::default());
        let _ = for_each_batch::<R, COLUMNS, ()>(boxes, all.clone(), |first, rows| {
            dispatch!(cpu::level(), _simd => census.add(rows, &geometry));
            let unseen = all.end - first - rows.len();
            let most = census.flipped.max(census.too_fine) as usize + unseen;
            if is_majority(most, all.len()) { Ok(()) } else { Err(()) }
        });
        census
    }

    #[inline(always)]
    fn add<R: Real, const COLUMNS: usize>(&mut self, rows: &[[R; COLUMNS]], geometry: &Geometry) {
        let any_negative =
            |sizes: &[R]| sizes.iter().fold(false, |any, &size| any | (size < R::ZERO));
        let is_flipped = |row: &[R]| match COLUMNS == BoxFormat::Cuboid.columns() {
            true => any_negative(&row[3..6]),
            false => any_negative(&sizes(row, geometry)),
        };
        self.flipped += rows.iter().map(|row| u32::from(is_flipped(row))).sum::<u32>();
        if geometry.rounds_corners_to_f32() {
            self.too_fine +=
                rows.iter().map(|row| u32::from(is_too_fine(row, geometry))).sum::<u32>();
        }
    }

    pub(super) fn expect_plausible(self, problem: &Problem<'_>) -> Result<()> {
        let (Self { flipped, too_fine }, count) = (self, problem.count);
        let format = problem.geometry.format;
        if is_majority(flipped as usize, count) {
            let advice = match format {
                BoxFormat::Xyxy => {
                    "pass box_format=\"xywh\" if they are a corner and a size, or, if y points up, \
                     order the corners so that x1 <= x2 and y1 <= y2"
                }
                BoxFormat::Cuboid => "the columns must be x, y, z, three sizes and a yaw",
                _ => {
                    "check box_format, or, if y points up, order the corners before you work out \
                     the sizes"
                }
            };
            return Err(Error::value(format!(
                "{flipped} of {count} boxes have a negative width or height as \"{format}\", so they \
                 would overlap nothing: {advice}"
            )));
        }
        if is_majority(too_fine as usize, count) {
            return Err(Error::value(format!(
                "{too_fine} of {count} boxes lie so far from the origin that float32 cannot hold \
                 their corners: make the boxes float64 from the start"
            )));
        }
        Ok(())
    }
}

/// More than half, and at least two.
fn is_majority(some: usize, all: usize) -> bool {
    some >= 2 && some > all / 2
}
