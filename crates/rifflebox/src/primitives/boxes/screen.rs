//! A cheap test in `f32` that rules out most pairs, and never one that overlaps enough.
//!
//! Two boxes share no more than their bounding boxes do, nor more than either's area. IoU above
//! `t` needs an intersection above `t / (1 + t)` of the summed areas, and IoS above `t` one above
//! `t` of the smaller area. Given the bounds of a whole set of boxes and the range of their areas,
//! the same test rules out the set. Pairs that pass go on to the exact overlap.

use fearless_simd::prelude::*;

use super::shape::{larger, smaller};
use super::{Geometry, Overlap};

/// Areas are capped here, so that the test cannot overflow. A smaller area only asks for less.
const LARGEST_AREA: f64 = 1e30;

/// The needed area is lowered by these, which cover the rounding and the underflow of `f32`.
const RELATIVE_SLACK: f64 = 1e-5;
const ABSOLUTE_SLACK: f32 = 1e-36;

/// The number of outlines in a [`Block`].
pub(crate) const LANES: usize = 16;

/// An upright box that contains a shape, and the shape's own area.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outline {
    pub(crate) x1: f32,
    pub(crate) y1: f32,
    pub(crate) x2: f32,
    pub(crate) y2: f32,
    pub(crate) area: f32,
}

impl Outline {
    /// It passes no screen, and leaves any union of bounds as it is.
    pub(crate) const EMPTY: Self = Self {
        x1: f32::INFINITY,
        y1: f32::INFINITY,
        x2: f32::NEG_INFINITY,
        y2: f32::NEG_INFINITY,
        area: LARGEST_AREA as f32,
    };

    #[inline(always)]
    pub(super) fn exactly([x1, y1, x2, y2]: [f32; 4], area: f64) -> Self {
        Self { x1, y1, x2, y2, area: smaller(area, LARGEST_AREA) as f32 }
    }

    /// Rounds outwards, by enough to cover a rounding in the corners' own computation.
    #[inline(always)]
    pub(super) fn around([x1, y1, x2, y2]: [f64; 4], area: f64) -> Self {
        let up = |value: f64| {
            let nearest = larger(value as f32, f32::MIN);
            nearest + (nearest.abs() * f32::EPSILON + f32::MIN_POSITIVE)
        };
        Self::exactly([-up(-x1), -up(-y1), up(x2), up(y2)], area)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.x1 == f32::INFINITY
    }
}

/// Outlines as a structure of arrays. For sets of boxes, `area` is the least in each.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Block {
    x1: [f32; LANES],
    y1: [f32; LANES],
    x2: [f32; LANES],
    y2: [f32; LANES],
    pub(crate) area: [f32; LANES],
}

impl Block {
    pub(crate) const EMPTY: Self = {
        let Outline { x1, y1, x2, y2, area } = Outline::EMPTY;
        Self {
            x1: [x1; LANES],
            y1: [y1; LANES],
            x2: [x2; LANES],
            y2: [y2; LANES],
            area: [area; LANES],
        }
    };

    #[inline(always)]
    pub(crate) fn set(&mut self, lane: usize, outline: &Outline) {
        self.x1[lane] = outline.x1;
        self.y1[lane] = outline.y1;
        self.x2[lane] = outline.x2;
        self.y2[lane] = outline.y2;
        self.area[lane] = outline.area;
    }

    /// The bounds of all lanes, with their least area.
    pub(crate) fn union(&self) -> Outline {
        let least = |lanes: [f32; LANES]| lanes.into_iter().fold(f32::INFINITY, smaller);
        let (x1, y1, area) = (least(self.x1), least(self.y1), least(self.area));
        Outline { x1, y1, x2: greatest(&self.x2), y2: greatest(&self.y2), area }
    }
}

pub(crate) fn greatest(lanes: &[f32; LANES]) -> f32 {
    lanes.iter().copied().fold(f32::NEG_INFINITY, larger)
}

/// The test for one threshold. It is `Screen` of `screen.cuh` too.
///
/// The needed intersection is `of_sum * (a + b) + of_smaller * min(a, b) + offset`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Screen {
    of_sum: f32,
    of_smaller: f32,
    offset: f32,
}

impl Screen {
    /// Passes every pair whose overlap may be above `threshold`.
    pub(crate) fn new(threshold: f64, geometry: &Geometry) -> Self {
        // A denormal factor would be rounded too coarsely for the slack.
        let lowered =
            |share: f64| if share < 1e-30 { 0.0 } else { (share * (1.0 - RELATIVE_SLACK)) as f32 };
        let (of_sum, of_smaller) = match geometry.overlap {
            Overlap::Iou => (lowered(threshold / (1.0 + threshold)), 0.0),
            Overlap::Ios => (0.0, lowered(threshold)),
        };
        let offset = if threshold < 1.0 { -ABSOLUTE_SLACK } else { f32::INFINITY };
        Self { of_sum, of_smaller, offset }
    }

    /// A bit for each lane of `block` that passes against `query`. For sets of boxes,
    /// `largest_area` is the greatest in each; for single boxes it is their area again.
    #[inline(always)]
    pub(crate) fn passing<S: Simd>(
        &self,
        simd: S,
        query: &Outline,
        block: &Block,
        largest_area: &[f32; LANES],
    ) -> u32 {
        let mut passing = 0;
        for vector in 0..LANES / S::f32s::LEN {
            let first = vector * S::f32s::LEN;
            let lanes = first..first + S::f32s::LEN;
            let x1 = S::f32s::from_slice(simd, &block.x1[lanes.clone()]);
            let y1 = S::f32s::from_slice(simd, &block.y1[lanes.clone()]);
            let x2 = S::f32s::from_slice(simd, &block.x2[lanes.clone()]);
            let y2 = S::f32s::from_slice(simd, &block.y2[lanes.clone()]);
            let least = S::f32s::from_slice(simd, &block.area[lanes.clone()]);
            let largest = S::f32s::from_slice(simd, &largest_area[lanes]);

            let width = x2.min(query.x2) - x1.max(query.x1);
            let height = y2.min(query.y2) - y1.max(query.y1);
            let most = (width * height).min(largest.min(query.area));
            let needed = (least + query.area) * self.of_sum
                + (least.min(query.area) * self.of_smaller + self.offset);
            let passes = width.min(height).simd_gt(0.0) & most.simd_ge(needed);
            passing |= (passes.to_bitmask() as u32) << first;
        }
        passing
    }
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub(crate) fn set_lanes(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize % LANES)?;
        bits &= bits - 1;
        Some(lane)
    })
}
