//! Painting a window.
//!
//! A row of pixels lies between two rows of cells. Each of those is summed under the window only,
//! and stretched to a logit for each column of pixels. That is done once for all the rows of pixels
//! that use it, which are then only a blend of two vectors and a comparison:
//!
//! ```text
//! cells    o-------o-------o      summed, then stretched: `upper`
//! pixels    . . . . . . . .       blend(upper, lower, share) > threshold
//!           . . . . . . . .
//! cells    o-------o-------o      `lower`, and next the `upper` of the rows below
//! ```
//!
//! A wide window is painted in bands of columns, so that these rows have a fixed size.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::super::problem::Problem;
use super::super::sampling::{Tap, Window, blend};
use super::sums::{self, sum_cells};
use crate::Result;
use crate::boxes::cpu::Canvas;
use crate::cpu::{Matrix, filled_vec};

/// The most pixels and cells across a band. Its rows take 14 KB, which stay in the first cache.
const BAND_PIXELS: usize = 512;
const BAND_CELLS: usize = 512;

/// The pixels that are compared at once.
const LANES: usize = 32;

/// What one task paints with.
pub(super) struct Painter<'a> {
    problem: &'a Problem<'a>,
    level: Level,
    weights: Vec<f32>,
    band: Band,
    stretched: [[f32; BAND_PIXELS]; 2],
}

impl<'a> Painter<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, level: Level) -> Result<Self> {
        let weights = filled_vec(0.0, problem.channels)?;
        let taps = [Tap::default(); BAND_PIXELS];
        let band = Band { taps, width: 0, cells: 0..0, sums: [0.0; BAND_CELLS] };
        Ok(Self { problem, level, weights, band, stretched: [[0.0; BAND_PIXELS]; 2] })
    }

    /// Paints `part` of an object's window, with its first pixel at the start of `canvas`.
    ///
    /// # Safety
    ///
    /// The canvas must have room for the part, and no other thread may use that room.
    pub(super) unsafe fn paint(&mut self, object: usize, part: &Window, canvas: Canvas<u8>) {
        let Self { problem, level, band, .. } = self;
        let all_weights = Matrix::new(problem.inputs.weights);
        let weights = match &mut self.weights[..] {
            [] => &[],
            room => all_weights.read(object, 0, room),
        };
        let mut pixels = [0; BAND_PIXELS];
        let mut left = part.columns.start;
        while left < part.columns.end {
            band.cover(problem, left..part.columns.end);
            let [mut upper, mut lower] = self.stretched.each_mut();
            let (mut upper_row, mut lower_row) = (None, None);
            dispatch!(*level, _simd => for row in part.rows.clone() {
                let tap = problem.down.tap(row);
                if upper_row != Some(tap.low) && lower_row == Some(tap.low) {
                    std::mem::swap(&mut upper, &mut lower);
                    std::mem::swap(&mut upper_row, &mut lower_row);
                }
                if upper_row.replace(tap.low) != Some(tap.low) {
                    band.stretch(problem, *level, weights, tap.low, upper);
                }
                if lower_row.replace(tap.high) != Some(tap.high) {
                    band.stretch(problem, *level, weights, tap.high, lower);
                }
                let padded = &mut pixels[..band.width.next_multiple_of(LANES)];
                compare(upper, lower, tap.share, problem.threshold, padded);
                let (down, across) = (row - part.rows.start, left - part.columns.start);
                // SAFETY: this row of the band lies in the part.
                unsafe { canvas.at(down as usize, across as usize).write(&pixels[..band.width]) };
            });
            left += band.width as u32;
        }
    }
}

/// Neighbouring columns of pixels, and the cells under them.
struct Band {
    /// Their cells count from the first of `cells`.
    taps: [Tap; BAND_PIXELS],
    width: usize,
    cells: Range<usize>,
    sums: [f32; BAND_CELLS],
}

impl Band {
    /// Takes as many of the first `columns` as fit, and at least one.
    fn cover(&mut self, problem: &Problem<'_>, columns: Range<u32>) {
        let across = &problem.across;
        // The sums are fastest with whole vectors of cells, so there must be room for one.
        let first =
            across.tap(columns.start).low.min(across.cells.saturating_sub(sums::LANES as u32));
        self.width = 0;
        for column in columns.take(BAND_PIXELS) {
            let Tap { low, high, share } = across.tap(column);
            if (high - first) as usize >= BAND_CELLS {
                break;
            }
            self.taps[self.width] = Tap { low: low - first, high: high - first, share };
            self.width += 1;
        }
        let cells = sums::LANES.max(self.taps[self.width - 1].high as usize + 1);
        self.cells = first as usize..(across.cells as usize).min(first as usize + cells);
    }

    /// Gives each column its logit on a `row` of cells.
    fn stretch(
        &mut self,
        problem: &Problem<'_>,
        level: Level,
        weights: &[f32],
        row: u32,
        logits: &mut [f32; BAND_PIXELS],
    ) {
        let sums = &mut self.sums[..self.cells.len()];
        sum_cells(
            level,
            problem.inputs.prototypes,
            weights,
            [row as usize, self.cells.start],
            sums,
        );
        // The remainder changes nothing, and spares the loop its bounds checks.
        let sum = |cell: u32| self.sums[cell as usize % BAND_CELLS];
        for (logit, tap) in logits.iter_mut().zip(&self.taps[..self.width]) {
            *logit = blend(sum(tap.low), sum(tap.high), tap.share);
        }
    }
}

/// `pixels` is whole vectors long.
#[inline(always)]
fn compare(upper: &[f32], lower: &[f32], share: f32, threshold: f32, pixels: &mut [u8]) {
    let logits = upper.as_chunks::<LANES>().0.iter().zip(lower.as_chunks::<LANES>().0);
    for (pixels, (upper, lower)) in pixels.as_chunks_mut::<LANES>().0.iter_mut().zip(logits) {
        for lane in 0..LANES {
            pixels[lane] = u8::from(blend(upper[lane], lower[lane], share) > threshold);
        }
    }
}
