//! One pass over the scores of an image, in the order that they lie in memory.
//!
//! Classes are compared by a *key*: the score itself, or with logits the class's logit. A loose test
//! of keys rules out nearly every anchor, and only the rest get sigmoids. Where anchors are
//! neighbours in memory, or scores are integers, the best keys of a whole tile are found first.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::decode::sigmoid;
use super::maxima::{CLASSES_PER_STEP, TILE, first_largest, improve, of_integers};
use super::run::Run;
use super::shortlist::Shortlist;
use crate::boxes::geometry::screen::set_bits;
use crate::boxes::geometry::{Real, larger, smaller};
use crate::cpu::filled_vec;
use crate::ops::detect::Problem;
use crate::ops::detect::census::Census;
use crate::{DType, DetectOptions, Result};

/// Fewer classes than this don't fill a vector, wherever they lie.
const FEW_CLASSES: usize = 8;

/// The bits of a mask.
const WORD: usize = u32::BITS as usize;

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
            _ => dispatch!(level, _simd => scanner.anchor_by_anchor(&mut tile[..len], &mut room)),
        }?;
    }
    Ok(())
}

struct Scanner<'a, R> {
    problem: &'a Problem<'a>,
    run: Run<'a, R>,
    list: &'a mut Shortlist<R>,
    census: &'a mut Census,
    /// The score that brings an anchor into the census. Unlike the list's bar, it never rises.
    counted_above: R,
    highest_key: R,
    logits: bool,
    /// Whether even a logit of -∞ may pass.
    admits_all: bool,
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
            let boxes = &self.run.boxes;
            self.census.add(
                best,
                self.problem.options,
                #[inline(always)]
                || boxes.values(column, 0),
            );
        }
    }

    /// `maxima` is room for a number for each anchor, and `room` for an anchor's classes.
    #[inline(always)]
    fn anchor_by_anchor(&mut self, maxima: &mut [R], room: &mut [R]) -> Result<()> {
        let (scores, first) = (self.run.scores, self.problem.first_class());
        let (stored, classes) = (&scores.stored, first..first + room.len());
        let found = match self.run.level.scores.dtype {
            DType::U8 => of_integers::<u8, R>(stored, classes, maxima),
            DType::I8 => of_integers::<i8, R>(stored, classes, maxima),
            DType::U16 => of_integers::<u16, R>(stored, classes, maxima),
            DType::I16 => of_integers::<i16, R>(stored, classes, maxima),
            _ => None,
        };
        let (by_anchor, has_maxima) = (stored.transposed(), found.is_some());
        let (logits, admits_all) = (self.logits, self.admits_all);
        let DetectOptions { objectness: has_objectness, ref quantization, .. } =
            *self.problem.options;
        let (mut objectness, mut screen) = (self.objectness(0), self.screen());
        // `try_for_each` would not be inlined, and so miss the SIMD level.
        for (column, &maximum) in maxima.iter().enumerate() {
            if has_objectness {
                objectness = self.objectness(column);
            }
            let factor = if logits { R::ONE } else { objectness };
            // A negative factor makes the largest score the smallest.
            let fails =
                has_maxima && scores.value_of(maximum) * factor <= screen && factor >= R::ZERO;
            if (fails || logits && objectness <= screen) && !admits_all {
                continue;
            }
            let stored = by_anchor.read(column, first, room);
            // With no early exit, this vectorises.
            let mut passing = u32::from(admits_all || quantization.is_some());
            for &stored in stored {
                passing |= u32::from(stored * factor > screen);
            }
            if passing != 0 {
                let best = self.offer_classes(column, stored, objectness, screen)?;
                self.count(column, best);
                screen = self.screen();
            }
        }
        Ok(())
    }

    /// Offers an anchor's candidates whose key is above `screen`, and returns its best score.
    #[inline(always)]
    fn offer_classes(
        &mut self,
        column: usize,
        stored: &[R],
        objectness: R,
        screen: R,
    ) -> Result<R> {
        let key_of = self.keys(objectness);
        if !self.problem.options.multi_label {
            let Some(class) = first_largest(stored, key_of) else { return Ok(R::NAN) };
            let score = self.score(key_of(stored[class]), objectness);
            return self.offer(score, column, class).map(|()| score);
        }
        let mut best = R::NEG_INFINITY;
        for (some, first) in stored.chunks(WORD).zip((0..).step_by(WORD)) {
            let mut passing = 0;
            for (place, &stored) in some.iter().enumerate() {
                passing |= u32::from((key_of(stored) > screen) | self.admits_all) << place;
            }
            for place in set_bits(passing) {
                let score = self.score(key_of(some[place]), objectness);
                best = larger(score, best);
                self.offer(score, column, first + place)?;
            }
        }
        Ok(best)
    }

    /// For scores that are not quantised. `tile` is room.
    #[inline(always)]
    fn tile(&mut self, len: usize, tile: &mut [R]) -> Result<()> {
        let (problem, stored) = (self.problem, self.run.scores.stored);
        let (boxes, highest) = (self.run.boxes.stored, self.highest_key);
        let mut rooms = tile.chunks_exact_mut(len);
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

        let bar = if self.logits { self.screen() } else { self.list.bar };
        let (product, capped) =
            (|score, factor| score * factor, |logit, _| smaller(highest, logit));
        for first in (0..problem.classes).step_by(CLASSES_PER_STEP) {
            // The last step repeats the last class, which changes nothing.
            let class_at = |step: usize| (first + step).min(problem.classes - 1);
            let mut rows = [&objectness[..0]; CLASSES_PER_STEP];
            for (step, (row, room)) in rows.iter_mut().zip(&mut rooms).enumerate() {
                *row = &stored.read(problem.first_class() + class_at(step), 0, room)[..len];
            }
            let (tile, first) = ((&mut *best, &mut *best_steps, objectness), (first as u32, bar));
            match (self.logits, problem.options.multi_label) {
                (false, false) => improve::<R, false>(tile, rows, first, product),
                (false, true) => improve::<R, true>(tile, rows, first, product),
                (true, false) => improve::<R, false>(tile, rows, first, capped),
                (true, true) => improve::<R, true>(tile, rows, first, capped),
            }
        }

        let screen = self.screen();
        for (keys, start) in best.chunks(WORD).zip((0..).step_by(WORD)) {
            let mut passing = 0;
            for (place, &key) in keys.iter().enumerate() {
                passing |= u32::from(key > screen) << place;
            }
            for column in set_bits(passing).map(|place| start + place) {
                if !self.logits || objectness[column] > screen {
                    let numbers = [best[column], objectness[column], bar];
                    self.take_best(column, numbers, best_steps[column])?;
                }
            }
        }
        Ok(())
    }

    /// For an anchor with this best `key`, and the `steps` that [`improve`] has found under `bar`.
    #[inline(always)]
    fn take_best(
        &mut self,
        column: usize,
        [key, objectness, bar]: [R; 3],
        steps: u32,
    ) -> Result<()> {
        let (score, problem) = (self.score(key, objectness), self.problem);
        self.count(column, score);
        // A sigmoid may fall in its last bit, so another class could still have a better score.
        if score <= self.list.bar && !(self.logits && problem.options.multi_label) {
            return Ok(());
        }
        if !problem.options.multi_label {
            let keys = self.keys_of_step(column, steps as usize, objectness);
            let found = keys.into_iter().position(|own| own == key);
            return found.map_or(Ok(()), |place| self.offer(score, column, steps as usize + place));
        }
        let mut start = 0;
        while start < problem.classes {
            for first in set_bits(steps).map(|step| start + step * CLASSES_PER_STEP) {
                let (keys, mut passing) = (self.keys_of_step(column, first, objectness), 0);
                for (place, key) in keys.into_iter().enumerate() {
                    passing |= u32::from((key > bar) & (first + place < problem.classes)) << place;
                }
                for place in set_bits(passing) {
                    let own = keys[place % CLASSES_PER_STEP];
                    let score =
                        if self.logits && own == key { score } else { self.score(own, objectness) };
                    self.offer(score, column, first + place)?;
                }
            }
            start += WORD * CLASSES_PER_STEP;
        }
        Ok(())
    }

    /// The last class stands in for those beyond it.
    #[inline(always)]
    fn keys_of_step(&self, column: usize, first: usize, objectness: R) -> [R; CLASSES_PER_STEP] {
        let (first_class, last) = (self.problem.first_class(), self.problem.classes - 1);
        let (key_of, mut keys) = (self.keys(objectness), [R::ZERO; CLASSES_PER_STEP]);
        for (class, key) in (first..).zip(&mut keys) {
            *key = key_of(self.run.scores.stored.get(first_class + class.min(last), column));
        }
        keys
    }
}
