//! One pass over the scores of an image, in the order that they lie in memory.
//!
//! Classes are compared by a *key*: the score itself, or with logits the class's logit. A loose test
//! of keys rules out nearly every anchor, and only the rest get sigmoids. Where anchors are
//! neighbours in memory, or scores are integers, the best keys of a whole tile are found first.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::decode::sigmoid;
use super::maxima::{CLASSES_PER_STEP, TILE, improve, of_integers};
use super::run::Run;
use super::shortlist::Shortlist;
use crate::boxes::geometry::{Real, larger, smaller};
use crate::cpu::filled_vec;
use crate::ops::detect::Problem;
use crate::ops::detect::census::Census;
use crate::{DType, Result};

/// Fewer classes than this don't fill a vector, wherever they lie.
const FEW_CLASSES: usize = 8;

/// Offers the candidates of `anchors`, and takes their census.
pub(super) fn scan<R: Real>(
    problem: &Problem<'_>,
    level: Level,
    image: usize,
    mut anchors: Range<usize>,
    list: &mut Shortlist<R>,
    census: &mut Census,
) -> Result<()> {
    let (options, thresholds) = (problem.options, &problem.thresholds);
    let mut room = filled_vec(R::ZERO, problem.classes)?;
    let mut tile_room = filled_vec(R::ZERO, (CLASSES_PER_STEP + 2) * TILE.min(anchors.len()))?;
    while !anchors.is_empty() {
        let run = Run::from(problem, image, anchors.start);
        let len = run.len.min(anchors.len()).min(TILE);
        anchors.start += len;
        let mut scanner = Scanner {
            problem,
            run,
            room: &mut room,
            list,
            census,
            counted_above: match problem.takes_census() {
                true => R::from_f64(thresholds.lowest),
                false => R::INFINITY,
            },
            highest_key: R::from_f64(problem.highest_logit()),
            logits: options.logits,
            admits_all: options.logits && thresholds.lowest_logit == f64::NEG_INFINITY,
        };
        let tile = &mut tile_room[..(CLASSES_PER_STEP + 2) * len];
        let has_rows = scanner.run.scores.stored.is_row_major() || problem.classes < FEW_CLASSES;
        match options.quantization {
            None if has_rows && !scanner.admits_all => {
                dispatch!(level, _simd => scanner.tile(len, tile))
            }
            _ => dispatch!(level, _simd => scanner.anchor_by_anchor(&mut tile[..len])),
        }?;
    }
    Ok(())
}

struct Scanner<'a, R> {
    problem: &'a Problem<'a>,
    run: Run<'a, R>,
    /// For an anchor's classes.
    room: &'a mut [R],
    list: &'a mut Shortlist<R>,
    census: &'a mut Census,
    /// The score that brings an anchor into the census. Unlike the list's bar, it never rises.
    counted_above: R,
    highest_key: R,
    logits: bool,
    /// Whether even a logit of -∞ may pass.
    admits_all: bool,
}

/// Whether `key` takes the place of `best`. As in `max`, the first of equals stays and NaN wins.
#[inline(always)]
fn beats<R: Real>(key: R, best: R) -> bool {
    (key > best) | key.is_nan()
}

impl<'a, R: Real> Scanner<'a, R> {
    /// What a key must be above to matter.
    #[inline(always)]
    fn screen(&self) -> R {
        match self.logits {
            true => R::from_f64(self.problem.thresholds.lowest_logit),
            false => smaller(self.list.bar, self.counted_above),
        }
    }

    /// As a value of the head. Without one, it is that of certainty.
    #[inline(always)]
    fn objectness(&self, column: usize) -> R {
        match self.problem.options.objectness {
            true => self.run.boxes.values::<1>(column, self.problem.box_channels())[0],
            false if self.logits => R::INFINITY,
            false => R::ONE,
        }
    }

    /// What turns an anchor's stored scores into keys.
    #[inline(always)]
    fn keys(&self, objectness: R) -> impl Fn(R) -> R + Copy + use<'a, R> {
        let (scores, highest) = (self.run.scores, self.highest_key);
        let factor = if self.logits { R::ONE } else { objectness };
        move |stored| smaller(highest, scores.value_of(stored)) * factor
    }

    #[inline(always)]
    fn score(&self, key: R, objectness: R) -> R {
        match self.problem.options.objectness {
            _ if !self.logits => key,
            true => sigmoid(key) * sigmoid(objectness),
            false => sigmoid(key),
        }
    }

    #[inline(always)]
    fn offer(&mut self, score: R, column: usize, class: usize) -> Result<()> {
        match &self.problem.thresholds.by_class {
            Some(thresholds) if score.into() <= thresholds[class] => Ok(()),
            _ => self.list.offer(score, self.run.first_anchor + column, class),
        }
    }

    #[inline(always)]
    fn count(&mut self, column: usize, best: R) {
        if best > self.counted_above {
            self.census.add(best, self.problem.options, || self.run.boxes.values(column, 0));
        }
    }

    /// `maxima` is room for a number for each anchor.
    #[inline(always)]
    fn anchor_by_anchor(&mut self, maxima: &mut [R]) -> Result<()> {
        let (stored, first) = (&self.run.scores.stored, self.problem.first_class());
        let classes = first..first + self.problem.classes;
        let found = match self.run.level.scores.dtype {
            DType::U8 => of_integers::<u8, R>(stored, classes, maxima),
            DType::I8 => of_integers::<i8, R>(stored, classes, maxima),
            DType::U16 => of_integers::<u16, R>(stored, classes, maxima),
            DType::I16 => of_integers::<i16, R>(stored, classes, maxima),
            _ => None,
        };
        let has_maxima = found.is_some() && !self.admits_all;
        // `try_for_each` would not be inlined, and so miss the SIMD level.
        for (column, &maximum) in maxima.iter().enumerate() {
            let (objectness, screen) = (self.objectness(column), self.screen());
            // A negative factor makes the largest score the smallest.
            let is_reversed = objectness < R::ZERO && !self.logits;
            if has_maxima && !is_reversed && self.keys(objectness)(maximum) <= screen {
                continue;
            }
            let best = self.anchor(column, objectness, screen)?;
            self.count(column, best);
        }
        Ok(())
    }

    /// Offers the candidates of an anchor that has a key above `screen`, and returns its best score.
    #[inline(always)]
    fn anchor(&mut self, column: usize, objectness: R, screen: R) -> Result<R> {
        if self.logits && !self.admits_all && objectness <= screen {
            return Ok(R::NEG_INFINITY);
        }
        let (room, by_anchor) =
            (std::mem::take(&mut self.room), self.run.scores.stored.transposed());
        let stored = by_anchor.read(column, self.problem.first_class(), room);
        let best = self.offer_classes(column, stored, objectness, screen);
        self.room = room;
        best
    }

    #[inline(always)]
    fn offer_classes(
        &mut self,
        column: usize,
        stored: &[R],
        objectness: R,
        screen: R,
    ) -> Result<R> {
        let key_of = self.keys(objectness);
        // With no early exit, this vectorises.
        let mut passing = u32::from(self.admits_all);
        for &stored in stored {
            passing |= u32::from(key_of(stored) > screen);
        }
        if passing == 0 {
            return Ok(R::NEG_INFINITY);
        }
        let mut best = (0, R::NEG_INFINITY);
        if self.problem.options.multi_label {
            for (class, key) in stored.iter().copied().map(key_of).enumerate() {
                if key > screen || self.admits_all {
                    let score = self.score(key, objectness);
                    best.1 = larger(score, best.1);
                    self.offer(score, column, class)?;
                }
            }
            return Ok(best.1);
        }
        for next in stored.iter().copied().map(key_of).enumerate() {
            best = if beats(next.1, best.1) { next } else { best };
        }
        let score = self.score(best.1, objectness);
        self.offer(score, column, best.0).map(|()| score)
    }

    /// For scores that are not quantised.
    #[inline(always)]
    fn tile(&mut self, len: usize, room: &mut [R]) -> Result<()> {
        let (problem, stored) = (self.problem, self.run.scores.stored);
        let (boxes, highest) = (self.run.boxes.stored, self.highest_key);
        let mut rooms = room.chunks_exact_mut(len);
        let mut take = || rooms.next().expect("there is room for a tile");
        let (best, objectness) = (take(), take());
        let mut rooms: [_; CLASSES_PER_STEP] = std::array::from_fn(|_| take());
        let best_steps = &mut [0u32; TILE][..len];
        best.fill(R::NEG_INFINITY);
        objectness.fill(self.objectness(0));
        let objectness = match problem.options.objectness {
            true => boxes.read(problem.box_channels(), 0, objectness),
            false => objectness,
        };

        let (product, capped) =
            (|score, factor| score * factor, |logit, _| smaller(highest, logit));
        for first in (0..problem.classes).step_by(CLASSES_PER_STEP) {
            // The last step repeats the last class, which changes nothing.
            let class_at = |step: usize| (first + step).min(problem.classes - 1);
            let mut rows = [&objectness[..0]; CLASSES_PER_STEP];
            for (step, (row, room)) in rows.iter_mut().zip(&mut rooms).enumerate() {
                *row = &stored.read(problem.first_class() + class_at(step), 0, room)[..len];
            }
            let (tile, first) = ((&mut *best, &mut *best_steps, objectness), first as u32);
            match (self.logits, problem.options.multi_label) {
                (false, false) => improve::<R, false>(tile, rows, first, product),
                (false, true) => improve::<R, true>(tile, rows, first, product),
                (true, false) => improve::<R, false>(tile, rows, first, capped),
                (true, true) => improve::<R, true>(tile, rows, first, capped),
            }
        }

        let screen = self.screen();
        for (column, &key) in best.iter().enumerate() {
            if key > screen && (!self.logits || objectness[column] > screen) {
                self.take_best(column, key, objectness[column], best_steps[column] as usize)?;
            }
        }
        Ok(())
    }

    /// For an anchor whose best `key` is in the step that starts at the class `first`.
    #[inline(always)]
    fn take_best(&mut self, column: usize, key: R, objectness: R, first: usize) -> Result<()> {
        let score = self.score(key, objectness);
        self.count(column, score);
        if self.problem.options.multi_label {
            // A sigmoid may fall in its last bit, so only without one is this score surely the best.
            let is_outdone = !self.logits && score <= self.list.bar;
            let screen = if self.logits { self.screen() } else { self.list.bar };
            return if is_outdone {
                Ok(())
            } else {
                self.anchor(column, objectness, screen).map(drop)
            };
        }
        if score <= self.list.bar {
            return Ok(());
        }
        let (by_anchor, mut room) =
            (self.run.scores.stored.transposed(), [R::ZERO; CLASSES_PER_STEP]);
        let room = &mut room[..CLASSES_PER_STEP.min(self.problem.classes - first)];
        let stored = by_anchor.read(column, self.problem.first_class() + first, room);
        let found = stored.iter().copied().map(self.keys(objectness)).position(|own| own == key);
        found.map_or(Ok(()), |place| self.offer(score, column, first + place))
    }
}
