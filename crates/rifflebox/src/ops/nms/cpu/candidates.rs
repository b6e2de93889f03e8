//! Reading the boxes, refusing or leaving out bad ones, and ranking the rest.

use std::ops::Range;

use crate::cpu::{Workers, filled_vec, for_each_row, vec_with_capacity};
use crate::ops::nms::{Problem, nan_score};
use crate::primitives::boxes::{Shape, bad_box};
use crate::primitives::sort::cpu::{Key, Keyed, sort};
use crate::{Error, Result};

/// In place of the position of a box that takes no part.
const LEFT_OUT: u32 = u32::MAX;

pub(super) struct Candidates<B> {
    /// By row.
    pub(super) shapes: Vec<B>,
    /// The rows that take part, best first.
    pub(super) ranking: Vec<u32>,
}

/// Keys that rise as scores fall.
trait ScoreKey: Key {
    fn of(score: f64) -> Self;
}

impl ScoreKey for u32 {
    #[inline(always)]
    fn of(score: f64) -> Self {
        // Adding zero turns -0 into +0.
        let bits = (score as f32 + 0.0).to_bits();
        if bits >> 31 == 0 { bits ^ (u32::MAX >> 1) } else { bits }
    }
}

impl ScoreKey for u64 {
    #[inline(always)]
    fn of(score: f64) -> Self {
        let bits = (score + 0.0).to_bits();
        if bits >> 63 == 0 { bits ^ (u64::MAX >> 1) } else { bits }
    }
}

impl<B: Shape> Candidates<B> {
    pub(super) fn read(problem: &Problem<'_>, workers: Workers<'_>) -> Result<Self> {
        match problem.has_wide_scores() {
            true => Self::read_with::<u64>(problem, workers),
            false => Self::read_with::<u32>(problem, workers),
        }
    }

    fn read_with<K: ScoreKey>(problem: &Problem<'_>, workers: Workers<'_>) -> Result<Self> {
        let count = problem.count;
        let mut shapes = vec_with_capacity(count)?;
        let mut items = filled_vec(Keyed::<K>::default(), count)?;
        let piece = workers.piece_len(count);
        let pieces =
            shapes.spare_capacity_mut()[..count].chunks_mut(piece).zip(items.chunks_mut(piece));
        workers.try_for_each(pieces.enumerate(), |(index, (shapes, items))| {
            let first = index * piece;
            let rows = first..first + items.len();
            let boxes_read =
                B::read(problem.boxes, &problem.geometry, rows.clone(), |row, shape| {
                    if shape.is_none() && problem.check {
                        return Err(row);
                    }
                    shapes[row - first].write(shape.unwrap_or(B::EMPTY));
                    items[row - first].position =
                        if shape.is_some() { row as u32 } else { LEFT_OUT };
                    Ok(())
                });
            // A NaN score is the first fault only if it comes before the first bad box.
            read_scores(problem, first..boxes_read.err().unwrap_or(rows.end), items)?;
            boxes_read.map_err(|row| bad_box("boxes", row))
        })?;
        // SAFETY: every piece has succeeded, and so has written all its shapes.
        unsafe { shapes.set_len(count) };

        items.retain(|item| item.position != LEFT_OUT);
        sort(&mut items, workers)?;
        let mut ranking = vec_with_capacity(items.len())?;
        ranking.extend(items.iter().map(|item| item.position));
        Ok(Self { shapes, ranking })
    }
}

/// Fills in the keys of `items`, which start at the first of `rows`.
fn read_scores<K: ScoreKey>(
    problem: &Problem<'_>,
    rows: Range<usize>,
    items: &mut [Keyed<K>],
) -> Result<(), Error> {
    let Some(scores) = problem.scores else { return Ok(()) };
    // Nothing is at or below NaN.
    let (first, threshold) = (rows.start, problem.score_threshold.unwrap_or(f64::NAN));
    for_each_row(scores, rows, |row, [score]: [f64; 1]| {
        if score.is_nan() && problem.check {
            return Err(row);
        }
        let item = &mut items[row - first];
        item.key = K::of(score);
        item.position |= if score.is_nan() || score <= threshold { LEFT_OUT } else { 0 };
        Ok(())
    })
    .map_err(nan_score)
}
