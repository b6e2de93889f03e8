//! The pairs on the CPU.
//!
//! Sixteen neighbouring boxes of `a` search the tree of `b` together. They share one list of what
//! they find, sorted by row of `b`, with a bit for each box of `a` that makes a pair:
//!
//! ```text
//! row of b        3  8  9  14
//! box 0 of a      1  0  1  1     pairs with 3, 9 and 14
//! box 1 of a      0  1  1  0     pairs with 8 and 9
//! ```
//!
//! The bits give each row's count, and so its place in the results. Then each box picks its pairs
//! out of the list, already in order, while the list's boxes of `b` are in the cache.

mod results;
mod search;
mod write;

use fearless_simd::prelude::*;
use fearless_simd::u16x16;

use super::{Counted, Sides};
use crate::Result;
use crate::boxes::cpu::Scene;
use crate::boxes::geometry::screen::LANES;
use crate::boxes::geometry::{Geometry, Shape, with_shape};
use crate::boxes::too_fine_rows;
use crate::cpu::{Workers, filled_vec, with_workers};

/// About what it costs to put a box in the tree, or to search for one.
const NANOS_PER_BOX: usize = 60;

pub(super) fn count(sides: &Sides<'_>) -> Result<Counted> {
    let [a, b] = &sides.problems;
    let nanos = (a.count + b.count) * NANOS_PER_BOX;
    with_workers(
        nanos.max(a.count * b.count / 16),
        |workers| with_shape!(b.geometry, B => count_as::<B>(sides, workers)),
    )
}

fn count_as<B: Shape + 'static>(sides: &Sides<'_>, workers: Workers<'_>) -> Result<Counted> {
    let Sides { problems: [of_a, of_b], geometry, threshold } = *sides;
    let ((a, candidates_a), (b, candidates_b)) =
        (Scene::<B>::read(&of_a, workers)?, Scene::read(&of_b, workers)?);
    let fine_rows = match geometry.rounds_corners_to_f32() {
        true => {
            Some([too_fine_rows(of_a.boxes, &geometry)?, too_fine_rows(of_b.boxes, &geometry)?])
        }
        false => None,
    };
    let scenes = Scenes { a, b, geometry, threshold, fine_rows };
    let groups = [of_a.groups, of_b.groups];
    let finds = search::search(&scenes, [candidates_a, candidates_b], groups, workers)?;
    let starts = starts(&finds, of_a.count)?;
    let count = starts[of_a.count];
    Ok(Counted { count, write: Box::new(move |out| write::write(&scenes, &finds, &starts, out)) })
}

struct Scenes<B> {
    a: Scene<B>,
    b: Scene<B>,
    geometry: Geometry,
    threshold: f64,
    /// Where corners are rounded to `f32`: the rows of each side that are too fine for that.
    fine_rows: Option<[Vec<usize>; 2]>,
}

impl<B: Shape> Scenes<B> {
    /// What `box_iou` gives.
    #[inline(always)]
    fn overlap(&self, row: u32, other: u32) -> f64 {
        let (a, b, geometry) = (self.a.shape(row), self.b.shape(other), &self.geometry);
        let Some([fine_a, fine_b]) = &self.fine_rows else { return a.overlap(b, geometry) };
        match fine_a.binary_search(&(row as usize)).or(fine_b.binary_search(&(other as usize))) {
            Ok(_) => geometry.round(a.overlap(b, geometry)),
            Err(_) => a.overlap_in_f32(b, geometry),
        }
    }
}

/// A part of a list: rising rows of `b`, and for each the lanes of `a` that it makes a pair with.
#[derive(Clone, Copy, Default)]
struct Run {
    others: [u32; LANES],
    lanes: [u16; LANES],
}

impl Run {
    /// A bit for each of `others` that makes a pair with `lane`.
    #[inline(always)]
    fn places_of<S: Simd>(&self, simd: S, lane: usize) -> u32 {
        let bit = 1 << lane;
        (u16x16::from_slice(simd, &self.lanes) & bit).simd_eq(bit).to_bitmask() as u32
    }
}

/// What some neighbouring boxes of `a` have found.
struct Find {
    rows: [u32; LANES],
    counts: [u32; LANES],
    list: Vec<Run>,
}

impl Find {
    /// The lane, row and count of each box that has pairs.
    #[inline(always)]
    fn members(&self) -> impl Iterator<Item = (usize, u32, usize)> {
        let all = (0..LANES).map(|lane| (lane, self.rows[lane], self.counts[lane] as usize));
        all.filter(|&(_, _, count)| count > 0)
    }
}

/// Where the pairs of each of `rows` start in the results, and then where the last end.
fn starts(finds: &[Vec<Find>], rows: usize) -> Result<Vec<usize>> {
    let mut starts = filled_vec(0, rows + 1)?;
    for find in finds.iter().flatten() {
        for (_, row, count) in find.members() {
            starts[row as usize] = count;
        }
    }
    let mut end = 0;
    for start in &mut starts {
        end += std::mem::replace(start, end);
    }
    Ok(starts)
}
