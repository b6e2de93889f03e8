//! The search on the CPU. Each group of `b` has a tree, and threads take rows of `a`.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Simd, dispatch};

use super::{Counted, Sides, too_many};
use crate::boxes::cpu::{Frontier, Groups, Scene, Tree};
use crate::boxes::geometry::screen::set_lanes;
use crate::boxes::geometry::{Geometry, Overlap, Shape, with_shape};
use crate::boxes::too_fine_rows;
use crate::cpu::{
    Workers, check_interrupt, filled_vec, read_vector, vec_with_capacity, with_workers,
};
use crate::tensor::Output;
use crate::{DType, Result, ViewMut};

/// About what it costs to put a box in the tree, or to search for one.
const NANOS_PER_BOX: usize = 200;

/// The rows of `a` that a thread takes at a time.
const PIECE: usize = 256;

/// The count stops to ask whether memory could hold the pairs each time that it passes a multiple
/// of this. Rows with fewer than `LONG_ROW` cannot make a job long, and are left out of that.
const PAIRS_BETWEEN_QUESTIONS: usize = 1 << 24;
const LONG_ROW: usize = 256;

pub(super) fn count(sides: &Sides<'_>) -> Result<Counted> {
    let [a, b] = &sides.problems;
    let nanos = (a.count + b.count) * NANOS_PER_BOX;
    with_workers(
        nanos.max(a.count * b.count / 16),
        |workers| with_shape!(b.geometry, B => count_as::<B>(sides, workers)),
    )
}

fn count_as<B: Shape + 'static>(sides: &Sides<'_>, workers: Workers<'_>) -> Result<Counted> {
    let (search, rows) = (Search::<B>::new(sides, workers)?, sides.problems[0].count);
    let piece = workers.piece_len(rows).min(PIECE);
    let pair_bytes = 2 * size_of::<i64>() + sides.geometry.working_type.size();
    let (mut counts, in_long_rows) = (filled_vec(0, rows.div_ceil(piece))?, AtomicUsize::new(0));
    let rows_of = move |index: usize| index * piece..rows.min((index + 1) * piece);
    workers.try_for_each(counts.iter_mut().enumerate(), |(index, total)| {
        search.count(rows_of(index), &mut |count| {
            *total += count;
            check_interrupt(NANOS_PER_BOX + count * B::OVERLAP_NANOS)?;
            let before = if count < LONG_ROW { 0 } else { in_long_rows.fetch_add(count, Relaxed) };
            if before % PAIRS_BETWEEN_QUESTIONS + count < PAIRS_BETWEEN_QUESTIONS {
                return Ok(());
            }
            let room = vec_with_capacity::<u8>((before + count).saturating_mul(pair_bytes));
            room.map(|room| drop(std::hint::black_box(room))).map_err(|_| too_many(before + count))
        })
    })?;
    let count = counts.iter().sum();
    let write = move |mut out: [Output<'_>; 3]| {
        let out = Vectors(out.each_mut().map(|out| Vector::new(out)));
        let mut end = 0;
        let places = counts.iter().enumerate().map(move |(index, count)| {
            end += count;
            (index, end - count..end)
        });
        with_workers(rows * NANOS_PER_BOX + count * B::OVERLAP_NANOS, |workers| {
            // SAFETY: the vectors have room for all pairs, and each task has places of its own.
            workers.for_each(places, |(index, places)| unsafe {
                search.write(rows_of(index), places, &out);
            });
        });
        Ok(())
    };
    Ok(Counted { count, write: Box::new(write) })
}

struct Search<B> {
    a: Scene<B>,
    b: Scene<B>,
    /// Empty without groups.
    groups_a: Vec<i64>,
    /// By rising group.
    trees: Vec<(i64, Tree)>,
    geometry: Geometry,
    threshold: f64,
    /// Where corners are rounded to `f32`: the rows of each side that are too fine for that.
    fine_rows: Option<[Vec<usize>; 2]>,
}

impl<B: Shape> Search<B> {
    fn new(sides: &Sides<'_>, workers: Workers<'_>) -> Result<Self> {
        let Sides { problems: [of_a, of_b], geometry, threshold } = *sides;
        let ((a, _), (b, mut candidates)) =
            (Scene::read(&of_a, workers)?, Scene::read(&of_b, workers)?);
        let [groups_a, groups_b] =
            [of_a.groups, of_b.groups].map(|groups| groups.map_or(Ok(Vec::new()), read_vector));
        let (groups_b, trees) = (groups_b?, Mutex::new(Vec::new()));
        let groups = Groups::sort(&mut candidates, of_b.groups, workers)?;
        groups.try_for_each(&mut candidates, workers, |_, members, workers| {
            let group = groups_b.get(members[0].position as usize).copied().unwrap_or(0);
            let tree = Tree::new(&b, members, workers)?;
            trees.lock().unwrap_or_else(PoisonError::into_inner).push((group, tree));
            Ok(())
        })?;
        let mut trees = trees.into_inner().unwrap_or_else(PoisonError::into_inner);
        trees.sort_unstable_by_key(|(group, _)| *group);
        let fine_rows = match geometry.rounds_corners_to_f32() {
            true => {
                Some([too_fine_rows(of_a.boxes, &geometry)?, too_fine_rows(of_b.boxes, &geometry)?])
            }
            false => None,
        };
        Ok(Self { a, b, groups_a: groups_a?, trees, geometry, threshold, fine_rows })
    }

    /// What `box_iou` gives.
    #[inline(always)]
    fn overlap(&self, row: usize, other: u32) -> f64 {
        let (a, b, geometry) = (self.a.shape(row as u32), self.b.shape(other), &self.geometry);
        let Some([fine_a, fine_b]) = &self.fine_rows else { return a.overlap(b, geometry) };
        match fine_a.binary_search(&row).or(fine_b.binary_search(&(other as usize))) {
            Ok(_) => geometry.round(a.overlap(b, geometry)),
            Err(_) => a.overlap_in_f32(b, geometry),
        }
    }

    /// Reports rows of `b`, and a bit for each of them that may overlap `row` enough.
    #[inline(always)]
    fn find_suspects<S: Simd>(
        &self,
        simd: S,
        row: usize,
        frontier: &mut Frontier,
        report: impl FnMut(&[u32; 16], u32),
    ) {
        let group = self.groups_a.get(row).copied().unwrap_or(0);
        let Ok(place) = self.trees.binary_search_by_key(&group, |(group, _)| *group) else {
            return;
        };
        let tree = &self.trees[place].1;
        let outline = self.a.outline(row as u32, &tree.frame);
        let leaves = tree.search(simd, &self.b.screen.probe(&outline), frontier);
        let leaves = leaves.iter().map(|&leaf| &tree.leaves[leaf as usize]);
        self.b.find_suspects(
            simd,
            &outline,
            leaves.map(|leaf| (&leaf.rows, &leaf.outlines)),
            report,
        );
    }

    /// Gives `add` the number of pairs of each row, until it fails.
    fn count(&self, rows: Range<usize>, add: &mut dyn FnMut(usize) -> Result<()>) -> Result<()> {
        let are_sure = !self.b.suspects_need_confirming() && self.geometry.overlap != Overlap::Iof;
        let mut frontier = Frontier::default();
        dispatch!(self.b.level, simd => {
            for row in rows {
                let mut count = 0;
                self.find_suspects(simd, row, &mut frontier, #[inline(always)] |others, suspects| {
                    if are_sure {
                        count += suspects.count_ones() as usize;
                        return;
                    }
                    for lane in set_lanes(suspects) {
                        count += usize::from(self.overlap(row, others[lane]) > self.threshold);
                    }
                });
                add(count)?;
            }
            Ok(())
        })
    }

    /// Writes the pairs of `rows`, which are as many as `places`.
    ///
    /// # Safety
    ///
    /// The places must be in the vectors, and no other thread may write them.
    unsafe fn write(&self, rows: Range<usize>, mut places: Range<usize>, out: &Vectors) {
        let (mut frontier, mut suspects) = (Frontier::default(), Vec::new());
        dispatch!(self.b.level, simd => {
            for row in rows {
                suspects.clear();
                self.find_suspects(simd, row, &mut frontier, #[inline(always)] |others, lanes| {
                    for lane in set_lanes(lanes) {
                        self.b.prefetch(others[lane]);
                        suspects.push(others[lane]);
                    }
                });
                suspects.sort_unstable();
                for &other in &suspects {
                    let overlap = self.overlap(row, other);
                    if overlap > self.threshold {
                        let place = places.next().expect("both searches find the same pairs");
                        // SAFETY: the caller vouches for the place.
                        unsafe { out.write(place, row, other, overlap) };
                    }
                }
            }
        });
        assert!(places.is_empty(), "both searches find the same pairs");
    }
}

struct Vector {
    data: *mut u8,
    step: isize,
    dtype: DType,
}

impl Vector {
    fn new(view: &mut ViewMut<'_>) -> Self {
        Self { data: view.data(), step: view.layout().step(0), dtype: view.dtype() }
    }
}

/// The results, which tasks write disjoint parts of.
struct Vectors([Vector; 3]);

// SAFETY: the only access is `write`, whose callers keep to their own elements.
unsafe impl Sync for Vectors {}

impl Vectors {
    /// # Safety
    ///
    /// The place must be in the vectors, and no other thread may write it.
    #[inline(always)]
    unsafe fn write(&self, place: usize, row: usize, other: u32, overlap: f64) {
        // SAFETY: the caller vouches for the elements, whose types the checks have matched.
        unsafe {
            let at =
                |vector: usize| self.0[vector].data.offset(place as isize * self.0[vector].step);
            at(0).cast::<i64>().write(row as i64);
            at(1).cast::<i64>().write(other.into());
            match self.0[2].dtype {
                DType::F32 => at(2).cast::<f32>().write(overlap as f32),
                _ => at(2).cast::<f64>().write(overlap),
            }
        }
    }
}
