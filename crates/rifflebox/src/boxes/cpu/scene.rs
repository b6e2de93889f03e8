//! Reading the boxes, refusing or leaving out bad ones, and comparing the rest.

use std::cmp::Ordering;
use std::convert::Infallible;
use std::mem::MaybeUninit;

use fearless_simd::{Level, Simd, dispatch};

use crate::boxes::census::Census;
use crate::boxes::geometry::screen::{Block, LANES, Outline, Screen, Sieve};
use crate::boxes::geometry::{Frame, Geometry, Overlap, Real, Rows, Shape, overlapping_lanes};
use crate::boxes::{Fault, Problem};
use crate::cpu::{self, Number, Workers, filled_vec, for_each_batch, prefetch, vec_with_capacity};
use crate::primitives::sort::cpu::{Keyed, sort};
use crate::{Result, View};

/// A box that takes part: its row, and a key that never falls as scores do.
pub(crate) type Candidate = Keyed<u32>;

/// In place of the row of a box that takes no part.
const LEFT_OUT: u32 = u32::MAX;

/// It fills unused lanes. No candidate has its key, which would be that of a NaN.
pub(super) const NOBODY: Candidate = Keyed { key: u32::MAX, position: LEFT_OUT };

const READING_NANOS: usize = 5;

/// At most `LANES` candidates, filled up with `NOBODY`.
#[inline(always)]
pub(crate) fn padded(candidates: &[Candidate]) -> [Candidate; LANES] {
    candidates.try_into().unwrap_or_else(|_| {
        let mut padded = [NOBODY; LANES];
        padded[..candidates.len()].copy_from_slice(candidates);
        padded
    })
}

/// The boxes of a call, read and ready to be compared.
pub(crate) struct Scene<B> {
    /// By row.
    shapes: Vec<B>,
    /// By row, where scores have more bits than keys. Otherwise it is empty.
    wide_scores: Vec<f64>,
    geometry: Geometry,
    threshold: f64,
    pub(super) greedy: bool,
    pub(crate) screen: Screen,
    pub(crate) level: Level,
}

impl<B: Shape> Scene<B> {
    pub(crate) fn read(
        problem: &Problem<'_>,
        workers: Workers<'_>,
    ) -> Result<(Self, Vec<Candidate>)> {
        let Problem { count, geometry, threshold, greedy, .. } = *problem;
        let mut shapes = vec_with_capacity(count)?;
        let mut candidates = vec_with_capacity(count)?;
        let mut wide_scores = filled_vec(0.0, if problem.has_wide_scores() { count } else { 0 })?;

        let workers = workers.for_nanos(count * READING_NANOS);
        let piece = workers.piece_len(count);
        let mut wide_pieces = wide_scores.chunks_mut(piece);
        let pieces = (shapes.spare_capacity_mut()[..count].chunks_mut(piece))
            .zip(candidates.spare_capacity_mut()[..count].chunks_mut(piece))
            .map(|(shapes, candidates)| (shapes, candidates, wide_pieces.next()));
        let level = cpu::level();
        workers.try_for_each(pieces.enumerate(), |(index, (shapes, candidates, wide))| {
            dispatch!(level, _simd => read_piece(problem, index * piece, shapes, candidates, wide))
        })?;
        // SAFETY: every piece has succeeded, and so has written all its shapes and candidates.
        unsafe {
            shapes.set_len(count);
            candidates.set_len(count);
        }

        if problem.takes_census {
            Census::check(problem, workers)?;
        }
        if !problem.check || problem.score_threshold.is_some() {
            candidates.retain(|candidate| candidate.position != LEFT_OUT);
        }
        let screen = Screen::new(threshold, &geometry);
        Ok((Self { shapes, wide_scores, geometry, threshold, greedy, screen, level }, candidates))
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, row: u32) {
        prefetch(self.shape(row));
    }

    /// For a loop to call once a search has found so many `leaves`.
    #[inline(always)]
    pub(crate) fn check_interrupt(&self, leaves: usize) -> Result<()> {
        cpu::check_interrupt((leaves + 1) * LANES * B::OVERLAP_NANOS)
    }

    /// Whether a [`Judge`] has to look at the shapes.
    #[inline(always)]
    pub(crate) fn suspects_need_confirming(&self) -> bool {
        !B::is_its_outline(&self.geometry)
    }

    pub(super) fn frame_for(&self, candidates: &[Candidate], workers: Workers<'_>) -> Frame {
        Frame::fit(candidates, |candidate| *self.shape(candidate.position), &self.geometry, workers)
    }

    #[inline(always)]
    pub(super) fn outlines(&self, candidates: &[Candidate; LANES], frame: &Frame) -> Block {
        self.outlines_of(|lane| candidates[lane].position, frame)
    }

    /// Unused lanes get empty ones. Copying the shapes first lets their loads overlap.
    #[inline(always)]
    pub(crate) fn outlines_of(&self, row_of: impl Fn(usize) -> u32, frame: &Frame) -> Block {
        let mut shapes = [B::EMPTY; LANES];
        for (lane, shape) in shapes.iter_mut().enumerate() {
            *shape = *self.shapes.get(row_of(lane) as usize).unwrap_or(&B::EMPTY);
        }
        B::outlines(&shapes, &self.geometry, frame)
    }

    /// For each of `blocks`, reports a bit for each box that may overlap `query` enough.
    /// A [`Judge`] has the last word.
    #[inline(always)]
    pub(crate) fn find_suspects<'a, S: Simd, T>(
        &self,
        simd: S,
        query: &Outline,
        blocks: impl Iterator<Item = (T, &'a Block)>,
        mut report: impl FnMut(T, u32),
    ) {
        let (probe, threshold) = (self.screen.probe(query), self.threshold as f32);
        // A loop for each test keeps the choice out of it.
        match (B::is_its_outline(&self.geometry), self.geometry.overlap) {
            (true, Overlap::Iou) => {
                for (label, block) in blocks {
                    report(label, overlapping_lanes(simd, query, block, Overlap::Iou, threshold));
                }
            }
            (true, Overlap::Ios) => {
                for (label, block) in blocks {
                    report(label, overlapping_lanes(simd, query, block, Overlap::Ios, threshold));
                }
            }
            _ => {
                for (label, block) in blocks {
                    report(label, probe.passing(simd, block, &block.area));
                }
            }
        }
    }

    /// [`Self::find_suspects`] in one block.
    #[inline(always)]
    pub(crate) fn suspects_in<S: Simd>(&self, simd: S, query: &Outline, block: &Block) -> u32 {
        let mut suspects = 0;
        self.find_suspects(simd, query, std::iter::once(((), block)), |(), lanes| suspects = lanes);
        suspects
    }

    #[inline(always)]
    pub(crate) fn judge(&self, row: u32) -> Judge<'_, B> {
        Judge {
            sieve: self.screen.sieve(self.shape(row), &self.geometry),
            ..self.judge_of_few(row)
        }
    }

    /// For too few suspects to pay for a sieve.
    #[inline(always)]
    pub(super) fn judge_of_few(&self, row: u32) -> Judge<'_, B> {
        let Self { ref shapes, geometry, threshold, .. } = *self;
        Judge { shapes, geometry, threshold, own: self.shape(row), sieve: Sieve::NONE }
    }

    /// `work` is compiled once more for the commonest geometry, whose overlap then has no choices.
    #[inline(always)]
    pub(super) fn with_judge<T>(&self, row: u32, mut work: impl FnMut(Judge<'_, B>) -> T) -> T {
        let own = *self.shape(row);
        let mut judge = Judge { own: &own, ..self.judge(row) };
        if B::is_its_outline(&self.geometry) && self.geometry.overlap == Overlap::Iou {
            (judge.geometry.overlap, judge.geometry.plus_one) = (Overlap::Iou, false);
            return work(judge);
        }
        work(judge)
    }

    #[inline(always)]
    pub(crate) fn shape(&self, row: u32) -> &B {
        &self.shapes[row as usize]
    }

    #[inline(always)]
    pub(crate) fn outline(&self, row: u32, frame: &Frame) -> Outline {
        self.shape(row).outline(&self.geometry, frame)
    }

    /// The better box is the lesser.
    #[inline(always)]
    pub(super) fn order(&self, a: &Candidate, b: &Candidate) -> Ordering {
        let wide_score = |candidate: &Candidate| self.wide_scores.get(candidate.position as usize);
        { a.key }
            .cmp(&{ b.key })
            .then_with(|| wide_score(b).partial_cmp(&wide_score(a)).unwrap_or(Ordering::Equal))
            .then_with(|| { a.position }.cmp(&{ b.position }))
    }

    /// Puts the best first.
    pub(super) fn sort(&self, candidates: &mut [Candidate], workers: Workers<'_>) -> Result<()> {
        sort(candidates, workers)?;
        for tied in candidates.chunk_by_mut(|a, b| a.key == b.key).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by(|a, b| self.order(a, b));
        }
        Ok(())
    }
}

/// The last word on the suspects of one box. Overlaps can differ in the last bit when two boxes
/// change sides, so it matters which of them is kept.
pub(crate) struct Judge<'a, B> {
    /// Copies of the scene's, which a loop can keep in registers.
    shapes: &'a [B],
    geometry: Geometry,
    threshold: f64,
    own: &'a B,
    sieve: Sieve,
}

impl<B: Shape> Judge<'_, B> {
    /// With any row, and this box as the kept one. It may be zero unless it is above the threshold.
    #[inline(always)]
    pub(crate) fn overlap(&self, other: u32) -> f64 {
        let (other, geometry) = (&self.shapes[other as usize], &self.geometry);
        if self.sieve.passes(other, geometry) { self.own.overlap(other, geometry) } else { 0.0 }
    }

    #[inline(always)]
    pub(super) fn overlaps_enough(&self, other: u32) -> bool {
        self.overlap(other) > self.threshold
    }

    #[inline(always)]
    pub(crate) fn drops(&self, suspect: u32) -> bool {
        B::is_its_outline(&self.geometry) || self.overlaps_enough(suspect)
    }

    #[inline(always)]
    pub(super) fn is_dropped_by(&self, suspect: u32) -> bool {
        let (other, geometry) = (&self.shapes[suspect as usize], &self.geometry);
        B::is_its_outline(geometry)
            || self.sieve.passes(other, geometry)
                && other.overlap(self.own, geometry) > self.threshold
    }
}

/// Reads the rows from `first` on. Without scores, rows are the keys.
#[inline(always)]
fn read_piece<B: Shape>(
    problem: &Problem<'_>,
    first: usize,
    room: &mut [MaybeUninit<B>],
    candidates: &mut [MaybeUninit<Candidate>],
    wide: Option<&mut [f64]>,
) -> Result<()> {
    for (candidate, row) in candidates.iter_mut().zip(first as u32..) {
        candidate.write(Keyed { key: row, position: row });
    }
    // SAFETY: the loop has written them all.
    let candidates = unsafe { candidates.assume_init_mut() };
    let mut bad_box = None;
    let on_bad = &mut |row: usize| {
        candidates[row - first].position = LEFT_OUT;
        bad_box.get_or_insert(row);
    };
    B::read(Rows { boxes: problem.boxes, geometry: &problem.geometry, first, room, on_bad });
    let bad_score = match (problem.scores, wide) {
        (None, _) => None,
        (Some(scores), None) => read_keys::<f32>(problem, scores, first, candidates, &mut []).err(),
        (Some(scores), Some(wide)) => read_keys(problem, scores, first, candidates, wide).err(),
    };
    let float_groups = problem.groups.filter(|groups| groups.dtype().is_float());
    let bad_group = float_groups.and_then(|groups| leave_out_fractions(groups, first, candidates));
    let faults = [(bad_box, Fault::Box), (bad_score, Fault::Score), (bad_group, Fault::Group)];
    match faults.into_iter().filter_map(|(row, fault)| Some((row?, fault))).min() {
        Some((row, fault)) if problem.check => Err(problem.error(row, fault)),
        _ => Ok(()),
    }
}

/// Leaves out the candidates whose group no `i64` equals, and returns the first such row.
fn leave_out_fractions(
    groups: &View<'_>,
    first: usize,
    candidates: &mut [Candidate],
) -> Option<usize> {
    let (rows, mut bad) = (first..first + candidates.len(), None);
    let Ok(()) = for_each_batch::<f64, 1, Infallible>(groups, rows, |start, batch| {
        for (row, &[group]) in (start..).zip(&*batch) {
            if !(group.abs() < 2f64.powi(63) && group as i64 as f64 == group) {
                candidates[row - first].position = LEFT_OUT;
                bad.get_or_insert(row);
            }
        }
        Ok(())
    });
    bad
}

/// Fills in the keys of `candidates`, and `copies` of the scores unless it is empty. Both start at
/// the row `first`. It fails with the row of a NaN.
#[inline(always)]
fn read_keys<R: Real>(
    problem: &Problem<'_>,
    scores: &View<'_>,
    first: usize,
    candidates: &mut [Candidate],
    copies: &mut [R],
) -> Result<(), usize> {
    // Nothing is at or below NaN.
    let threshold = R::from_f64(problem.score_threshold.unwrap_or(f64::NAN));
    for_each_batch::<R, 1, _>(
        scores,
        first..first + candidates.len(),
        #[inline(always)]
        |start, batch| {
            let (scores, places) =
                (batch.as_flattened(), start - first..start - first + batch.len());
            let mut has_nan = false;
            for (candidate, &score) in candidates[places.clone()].iter_mut().zip(scores) {
                let rounded = f32::from_f64(score.into());
                // Adding zero turns -0 into +0.
                let bits = (rounded + 0.0).to_bits();
                candidate.key = if bits >> 31 == 0 { bits ^ (u32::MAX >> 1) } else { bits };
                candidate.position |=
                    if rounded.is_nan() | (score <= threshold) { LEFT_OUT } else { 0 };
                has_nan |= rounded.is_nan();
            }
            if let Some(copies) = copies.get_mut(places) {
                copies.copy_from_slice(scores);
            }
            if has_nan && problem.check {
                let before = scores.iter().take_while(|&&score| !score.is_nan()).count();
                return Err(start + before);
            }
            Ok(())
        },
    )
}
