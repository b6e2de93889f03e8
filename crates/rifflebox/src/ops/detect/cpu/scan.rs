//! One pass over the scores of an image, in the order that they lie in memory.
//!
//! Where anchors are neighbours, a tile of them keeps its best scores in the cache while the classes
//! go by. Where classes are, one vector test rules out nearly every anchor.

use std::hint::{black_box, select_unpredictable};
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::shortlist::Shortlist;
use crate::Result;
use crate::boxes::geometry::{Real, larger, smaller};
use crate::cpu::{Matrix, filled_vec};
use crate::ops::detect::census::Census;
use crate::ops::detect::{BOX_CHANNELS, Problem};

/// The anchors of a tile. With `f32`, all that it keeps fits a first-level cache of 32 kB.
const TILE: usize = 1024;

/// Reading this many classes in one step saves most loads and stores of the best so far.
const CLASSES_PER_STEP: usize = 4;

/// Fewer classes than this don't fill a vector, wherever they lie.
const FEW_CLASSES: usize = 8;

/// Offers the candidates of `anchors`, and takes their census. `head` has a row for each channel.
pub(super) fn scan<R: Real>(
    problem: &Problem<'_>,
    level: Level,
    head: &Matrix<'_>,
    anchors: Range<usize>,
    list: &mut Shortlist<R>,
    census: &mut Census,
) -> Result<()> {
    let (by_anchor, room) = (head.transposed(), filled_vec(R::ZERO, problem.classes + 1)?);
    let counted_above =
        if problem.takes_census() { R::from_f64(problem.score_threshold) } else { R::INFINITY };
    let mut scanner = Scanner { problem, by_anchor, room, list, census, counted_above };
    if !head.is_row_major() && problem.classes >= FEW_CLASSES {
        return dispatch!(level, _simd => scanner.anchor_by_anchor(anchors));
    }
    let mut room = filled_vec(R::ZERO, (CLASSES_PER_STEP + 2) * TILE.min(anchors.len()))?;
    for first in anchors.clone().step_by(TILE) {
        let tile = first..anchors.end.min(first + TILE);
        match problem.options.multi_label {
            true => dispatch!(level, _simd => scanner.tile::<true>(head, tile, &mut room)),
            false => dispatch!(level, _simd => scanner.tile::<false>(head, tile, &mut room)),
        }?;
    }
    Ok(())
}

struct Scanner<'a, R> {
    problem: &'a Problem<'a>,
    by_anchor: Matrix<'a>,
    /// For an anchor's objectness and classes.
    room: Vec<R>,
    list: &'a mut Shortlist<R>,
    census: &'a mut Census,
    /// The score that brings an anchor into the census. Unlike the list's bar, it never rises.
    counted_above: R,
}

/// Whether `score` takes the place of `best`. As in `max`, the first of equals stays and NaN wins.
#[inline(always)]
fn beats<R: Real>(score: R, best: R) -> bool {
    (score > best) | score.is_nan()
}

impl<R: Real> Scanner<'_, R> {
    #[inline(always)]
    fn anchor_by_anchor(&mut self, anchors: Range<usize>) -> Result<()> {
        // `try_for_each` would not be inlined, and so miss the SIMD level.
        for anchor in anchors {
            let best = self.anchor(anchor, smaller(self.list.bar, self.counted_above))?;
            self.count(anchor, best);
        }
        Ok(())
    }

    #[inline(always)]
    fn count(&mut self, anchor: usize, best: R) {
        if best > self.counted_above {
            self.census.add(best, self.by_anchor.read(anchor, 0, &mut [R::ZERO; BOX_CHANNELS]));
        }
    }

    /// Offers the candidates of an anchor that has a score above `bar`, and returns its best score.
    #[inline(always)]
    fn anchor(&mut self, anchor: usize, bar: R) -> Result<R> {
        let skipped = self.problem.first_class() - BOX_CHANNELS;
        let room = &mut self.room[..skipped + self.problem.classes];
        let (objectness, classes) =
            self.by_anchor.read(anchor, BOX_CHANNELS, room).split_at(skipped);
        let factor = objectness.first().copied().unwrap_or(R::ONE);
        // With no early exit, this vectorises.
        let mut passing = 0;
        for &score in classes {
            passing |= u32::from(score * factor > bar);
        }
        if passing == 0 {
            return Ok(R::NEG_INFINITY);
        }
        let mut scores = classes.iter().map(|&score| score * factor).enumerate();
        if self.problem.options.multi_label {
            return scores.try_fold(R::NEG_INFINITY, |best, (class, score)| {
                self.list.offer(score, anchor, class).map(|()| larger(score, best))
            });
        }
        let better =
            |best: (usize, R), next: (usize, R)| if beats(next.1, best.1) { next } else { best };
        let (class, score) = scores.fold((0, R::NEG_INFINITY), better);
        self.list.offer(score, anchor, class).map(|()| score)
    }

    #[inline(always)]
    fn tile<const MULTI_LABEL: bool>(
        &mut self,
        head: &Matrix<'_>,
        anchors: Range<usize>,
        room: &mut [R],
    ) -> Result<()> {
        let (problem, len) = (self.problem, anchors.len());
        let mut rooms = room.chunks_exact_mut(len);
        let mut take = || rooms.next().expect("there is room for a tile");
        let (best, factors) = (take(), take());
        let mut rooms: [_; CLASSES_PER_STEP] = std::array::from_fn(|_| take());
        let best_steps = &mut [0u32; TILE][..len];
        best.fill(R::NEG_INFINITY);
        factors.fill(R::ONE);
        let factors = match problem.options.objectness {
            true => head.read(BOX_CHANNELS, anchors.start, factors),
            false => factors,
        };

        for first in (0..problem.classes).step_by(CLASSES_PER_STEP) {
            // The last step repeats the last class, which changes nothing.
            let class_at = |step: usize| (first + step).min(problem.classes - 1);
            let mut rows = [&factors[..0]; CLASSES_PER_STEP];
            for (step, (row, room)) in rows.iter_mut().zip(&mut rooms).enumerate() {
                *row =
                    &head.read(problem.first_class() + class_at(step), anchors.start, room)[..len];
            }
            improve::<R, MULTI_LABEL>(best, best_steps, factors, rows, first as u32);
        }

        let lowest_bar = smaller(self.list.bar, self.counted_above);
        for (index, anchor) in anchors.enumerate() {
            if best[index] > lowest_bar {
                self.count(anchor, best[index]);
                if best[index] <= self.list.bar {
                    continue;
                }
                let first = best_steps[index] as usize;
                match MULTI_LABEL {
                    true => self.anchor(anchor, self.list.bar).map(drop),
                    false => self.best_of_step(anchor, first, best[index], factors[index]),
                }?;
            }
        }
        Ok(())
    }

    /// Offers the class that has the `best` score, in the step that starts at the class `first`.
    fn best_of_step(&mut self, anchor: usize, first: usize, best: R, factor: R) -> Result<()> {
        let room = &mut self.room[..CLASSES_PER_STEP.min(self.problem.classes - first)];
        let scores = self.by_anchor.read(anchor, self.problem.first_class() + first, room);
        let found =
            scores.iter().map(|&score| score * factor).zip(first..).find(|found| found.0 == best);
        found.map_or(Ok(()), |(score, class)| self.list.offer(score, anchor, class))
    }
}

/// Takes in the scores of the step that starts at the class `first`. With `MULTI_LABEL`, a NaN
/// spoils no others.
#[inline(always)]
fn improve<R: Real, const MULTI_LABEL: bool>(
    best: &mut [R],
    steps: &mut [u32],
    factors: &[R],
    rows: [&[R]; CLASSES_PER_STEP],
    first: u32,
) {
    let len = best.len();
    let (steps, factors, [a, b, c, d]) = (&mut steps[..len], &factors[..len], rows);
    let (a, b, c, d) = (&a[..len], &b[..len], &c[..len], &d[..len]);
    // Steps only rise. If the compiler saw that zero keeps one, it would make a masked store, which
    // is very slow on AMD's Zen.
    let zero = black_box(0);
    for index in 0..len {
        let (factor, old) = (factors[index], best[index]);
        let (a, b, c, d) =
            (a[index] * factor, b[index] * factor, c[index] * factor, d[index] * factor);
        // `larger` passes over a NaN on its left, and keeps one on its right.
        let new = larger(d, larger(c, larger(b, larger(a, old))));
        let is_spoiled = !MULTI_LABEL & ((a.is_nan() | b.is_nan()) | (c.is_nan() | d.is_nan()));
        steps[index] = steps[index].max(select_unpredictable(new > old, first, zero));
        best[index] = select_unpredictable(is_spoiled, R::NAN, new);
    }
}
