//! Outlines in five bytes each, of which a vector rules out dozens at once.
//!
//! Rounding to bytes keeps the order of numbers. So an outline that is within some limits is still
//! within them after both have been rounded.

use fearless_simd::prelude::*;
use fearless_simd::{i8x64, mask8x64};

use crate::boxes::geometry::screen::{Block, LANES, Screen};
use crate::boxes::geometry::{larger, smaller};

/// The outlines of a [`Chunk`].
pub(super) const WIDTH: usize = 64;

/// Numbers are rounded to within this of zero.
const LAST_STEP: i8 = 126;
/// The first side of an outline that is removed.
const GONE: i8 = i8::MAX;

/// A sample misses the outermost boxes, so it gets only this many of the steps.
const SAMPLED_STEPS: f32 = 220.0;

/// With this shift, a float's bits count eighths of a doubling.
const AREA_SHIFT: u32 = 20;

/// How numbers are rounded. Those beyond its ends get the end's step.
pub(super) struct Grid {
    middle: [f32; 2],
    steps_per_unit: [f32; 2],
    least_area: i32,
}

impl Grid {
    #[inline(always)]
    pub(super) fn around<S: Simd>(simd: S, sample: &Block) -> Self {
        let all = sample.union(simd);
        let finite = |value: f32, least: f32| smaller(larger(value, least), f32::MAX);
        let middle = |low: f32, high: f32| finite(low * 0.5 + high * 0.5, f32::MIN);
        let scale = |low: f32, high: f32| finite(SAMPLED_STEPS / (high - low), f32::MIN_POSITIVE);
        Self {
            middle: [middle(all.x1, all.x2), middle(all.y1, all.y2)],
            steps_per_unit: [scale(all.x1, all.x2), scale(all.y1, all.y2)],
            least_area: all.area.to_bits().cast_signed() >> AREA_SHIFT,
        }
    }

    #[inline(always)]
    fn step(&self, axis: usize, coordinate: f32) -> u32 {
        // Adding this leaves the nearest integer in the low bits.
        const ROUNDER: f32 = (3 << 22) as f32;
        let steps = (coordinate - self.middle[axis]) * self.steps_per_unit[axis];
        let last = f32::from(LAST_STEP);
        (smaller(larger(steps, -last), last) + ROUNDER).to_bits()
    }

    #[inline(always)]
    fn area_step(&self, area: f32) -> u32 {
        let steps = (area.to_bits().cast_signed() >> AREA_SHIFT) - self.least_area;
        steps.clamp((-LAST_STEP).into(), LAST_STEP.into()).cast_unsigned()
    }

    /// For each outline, the place of its centre on a path that winds through 16 by 16 cells.
    #[inline(always)]
    pub(super) fn cells(&self, outlines: &Block) -> [u8; LANES] {
        let ([x1, y1, x2, y2], mut cells) = (outlines.sides(), [0; LANES]);
        let cell =
            |axis, low: f32, high: f32| (self.step(axis, (low + high) * 0.5) ^ 0x80) >> 4 & 15;
        for lane in 0..LANES {
            let (column, row) = (cell(0, x1[lane], x2[lane]), cell(1, y1[lane], y2[lane]));
            cells[lane] = row << 4 | column ^ ((row & 1) * 15);
        }
        cells.map(|cell| cell as u8)
    }

    /// For each of `queries`, the limits on an outline that passes `screen`.
    #[inline(always)]
    pub(super) fn limits(&self, screen: &Screen, queries: &Block) -> Limits {
        let mut steps = [[0; LANES]; 6];
        for lane in 0..LANES {
            let (core, [least, most]) = screen.limits(&queries.get(lane));
            for (axis, (steps, side)) in [0, 1, 0, 1].into_iter().zip(steps.iter_mut().zip(core)) {
                steps[lane] = self.step(axis, side);
            }
            (steps[4][lane], steps[5][lane]) = (self.area_step(least), self.area_step(most));
        }
        Limits(steps)
    }
}

/// [`Screen::limits`] for each lane of a block, in the low bytes.
pub(super) struct Limits([[u32; LANES]; 6]);

impl Limits {
    #[inline(always)]
    pub(super) fn of<S: Simd>(&self, simd: S, lane: usize) -> [i8x64<S>; 6] {
        let mut limits = [i8x64::splat(simd, 0); 6];
        for (limit, steps) in limits.iter_mut().zip(&self.0) {
            *limit = i8x64::splat(simd, steps[lane] as i8);
        }
        limits
    }
}

/// `x1`, `y1`, `x2`, `y2` and the area.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Chunk([[i8; WIDTH]; 5]);

impl Chunk {
    pub(super) const EMPTY: Self = Self([[GONE; WIDTH]; 5]);

    /// Fills the `part`th run of `LANES`.
    #[inline(always)]
    pub(super) fn set(&mut self, part: usize, outlines: &Block, grid: &Grid) {
        let [x1, y1, x2, y2] = outlines.sides();
        let mut steps = [[0; LANES]; 5];
        for lane in 0..LANES {
            (steps[0][lane], steps[1][lane]) = (grid.step(0, x1[lane]), grid.step(1, y1[lane]));
            (steps[2][lane], steps[3][lane]) = (grid.step(0, x2[lane]), grid.step(1, y2[lane]));
            steps[4][lane] = grid.area_step(outlines.area[lane]);
        }
        for (bytes, steps) in self.0.iter_mut().zip(&steps) {
            for (byte, &step) in bytes.as_chunks_mut::<LANES>().0[part].iter_mut().zip(steps) {
                *byte = step as i8;
            }
        }
    }

    #[inline(always)]
    pub(super) fn copy_lane(&mut self, place: usize, from: &Self, lane: usize) {
        for (to, from) in self.0.iter_mut().zip(&from.0) {
            to[place] = from[lane];
        }
    }

    #[inline(always)]
    pub(super) fn remove_if(&mut self, lane: usize, is_removed: bool) {
        self.0[0][lane] = std::hint::select_unpredictable(is_removed, GONE, self.0[0][lane]);
    }

    #[inline(always)]
    pub(super) fn truncate(&mut self, len: usize) {
        // The others would widen its bounds.
        for (sides, side) in self.0.iter_mut().zip([GONE, GONE, i8::MIN, i8::MIN]) {
            sides[len..].fill(side);
        }
    }

    /// Makes `lane` the bounds of all outlines of `chunk`, which only [`Self::reaching`] may ask.
    #[inline(always)]
    pub(super) fn set_bounds<S: Simd>(&mut self, simd: S, lane: usize, chunk: &Self) {
        for (index, (bounds, sides)) in self.0.iter_mut().zip(&chunk.0).take(4).enumerate() {
            let sides = i8x64::from_slice(simd, sides);
            bounds[lane] = if index < 2 { sides.reduce_min() } else { sides.reduce_max() };
        }
    }

    /// A bit for each outline whose sides are within `limits`.
    #[inline(always)]
    pub(super) fn reaching<S: Simd>(&self, simd: S, limits: &[i8x64<S>; 6]) -> u64 {
        !self.falls_short(simd, limits).to_bitmask()
    }

    /// A bit for each outline that is within `limits`.
    #[inline(always)]
    pub(super) fn within<S: Simd>(&self, simd: S, limits: &[i8x64<S>; 6]) -> u64 {
        let (area, &[.., least, most]) = (i8x64::from_slice(simd, &self.0[4]), limits);
        !(self.falls_short(simd, limits) | (least.simd_gt(area) | area.simd_gt(most))).to_bitmask()
    }

    #[inline(always)]
    fn falls_short<S: Simd>(&self, simd: S, limits: &[i8x64<S>; 6]) -> mask8x64<S> {
        let ([x1, y1, x2, y2, _], &[left, top, right, bottom, ..]) = (&self.0, limits);
        (i8x64::from_slice(simd, x1).simd_gt(left) | i8x64::from_slice(simd, y1).simd_gt(top))
            | (right.simd_gt(i8x64::from_slice(simd, x2))
                | bottom.simd_gt(i8x64::from_slice(simd, y2)))
    }
}
