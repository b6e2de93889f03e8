//! A cheap test in `f32` that rules out most pairs, and never one that overlaps enough.
//!
//! Two boxes share no more than their bounding boxes do, nor more than either's area. IoU above
//! `t` needs an intersection above `t / (1 + t)` of the summed areas, and IoS above `t` one above
//! `t` of the smaller area. Given the bounds of a whole set of boxes and the range of their areas,
//! the same test rules out the set. Pairs that pass go on to the exact overlap.
//!
//! Boxes that lie askew in their [frame](super::frame) pass too often. So before the overlap, a
//! *sieve* repeats the test in `f64`, along the sides of one box of the pair.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::frame::{Direction, Extent};
use super::shape::{larger, smaller};
use super::{Geometry, Overlap, Shape};

/// The needed area is lowered by these, which cover the rounding and the underflow of `f32`.
const RELATIVE_SLACK: f64 = 1e-5;
const ABSOLUTE_SLACK: f32 = 1e-36;

/// A sieve takes no area to be larger than this, or smaller than its inverse, so that neither
/// overflow nor underflow rules out a pair.
const LARGEST_AREA: f64 = 1e260;

/// A sieve spares more overlaps the longer its box is. It pays once the box's elongation times the
/// cost of an overlap is above this.
const WORTH_SIEVING_NANOS: f64 = 150.0;

/// The number of outlines in a [`Block`].
pub(crate) const LANES: usize = 16;

/// A box that contains a shape, along the axes of a frame, and the shape's own area, which is at
/// most `f32::MAX`.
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
        area: f32::MAX,
    };

    #[inline(always)]
    pub(super) fn exactly([x1, y1, x2, y2]: [f32; 4], area: f32) -> Self {
        Self { x1, y1, x2, y2, area: smaller(area, f32::MAX) }
    }

    /// Rounds outwards, by enough to cover a rounding in the corners' own computation.
    #[inline(always)]
    pub(super) fn around([x1, y1, x2, y2]: [f64; 4], area: f64) -> Self {
        let up = |value: f64| {
            let nearest = larger(value as f32, f32::MIN);
            nearest + (nearest.abs() * f32::EPSILON + f32::MIN_POSITIVE)
        };
        Self::exactly([-up(-x1), -up(-y1), up(x2), up(y2)], area as f32)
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

    #[inline(always)]
    pub(crate) fn get(&self, lane: usize) -> Outline {
        let Self { x1, y1, x2, y2, area } = self;
        Outline { x1: x1[lane], y1: y1[lane], x2: x2[lane], y2: y2[lane], area: area[lane] }
    }

    #[inline(always)]
    pub(crate) fn sides(&self) -> [&[f32; LANES]; 4] {
        [&self.x1, &self.y1, &self.x2, &self.y2]
    }

    /// `x1`, `y1`, `x2`, `y2` and `area` of a vector of lanes.
    #[inline(always)]
    pub(crate) fn vectors<S: Simd>(&self, simd: S, first: usize) -> [S::f32s; 5] {
        let Self { x1, y1, x2, y2, area } = self;
        [
            vector(simd, x1, first),
            vector(simd, y1, first),
            vector(simd, x2, first),
            vector(simd, y2, first),
            vector(simd, area, first),
        ]
    }

    /// The bounds of all lanes, with their least area.
    #[inline(always)]
    pub(crate) fn union<S: Simd>(&self, simd: S) -> Outline {
        let (x1, y1, area) =
            (least(simd, &self.x1), least(simd, &self.y1), least(simd, &self.area));
        Outline { x1, y1, x2: greatest(simd, &self.x2), y2: greatest(simd, &self.y2), area }
    }
}

#[inline(always)]
fn least<S: Simd>(simd: S, lanes: &[f32; LANES]) -> f32 {
    f32x16::from_slice(simd, lanes).reduce_min()
}

#[inline(always)]
pub(crate) fn greatest<S: Simd>(simd: S, lanes: &[f32; LANES]) -> f32 {
    f32x16::from_slice(simd, lanes).reduce_max()
}

/// It goes by halves, which vectorises where a fold would not.
#[inline(always)]
pub(crate) fn reduce<T: Copy>(mut lanes: [T; LANES], combine: impl Fn(T, T) -> T) -> T {
    for half in [LANES / 2, LANES / 4, LANES / 8, 1] {
        for lane in 0..half {
            lanes[lane] = combine(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

kernel_struct! {
    /// The test for one threshold. It is `Screen` of `screen.cuh` too.
    ///
    /// The needed intersection is `of_sum * (a + b) + of_smaller * min(a, b) + offset`.
    #[derive(Clone, Copy, Debug, Default)]
    pub(crate) struct Screen {
        of_sum: f32,
        of_smaller: f32,
        offset: f32,
    }
}

impl Screen {
    /// Passes all outlines that meet.
    pub(crate) const MEETING: Self = Self { of_sum: 0.0, of_smaller: 0.0, offset: -ABSOLUTE_SLACK };

    /// Passes every pair whose overlap may be above `threshold`.
    pub(crate) fn new(threshold: f64, geometry: &Geometry) -> Self {
        // A denormal factor would be rounded too coarsely for the slack.
        let lowered =
            |share: f64| if share < 1e-30 { 0.0 } else { (share * (1.0 - RELATIVE_SLACK)) as f32 };
        let (of_sum, of_smaller) = match geometry.overlap {
            Overlap::Iou => (lowered(threshold / (1.0 + threshold)), 0.0),
            // The area of the box of `a` is at least the smaller one.
            Overlap::Ios | Overlap::Iof => (0.0, lowered(threshold)),
            // Its outlines only have to meet.
            Overlap::ProbIou => (0.0, 0.0),
        };
        let offset = if threshold < 1.0 { -ABSOLUTE_SLACK } else { f32::INFINITY };
        Self { of_sum, of_smaller, offset }
    }

    #[inline(always)]
    pub(crate) fn probe(&self, query: &Outline) -> Probe {
        // At least one of the two shares is zero.
        let cap = if self.of_smaller > 0.0 { query.area } else { f32::INFINITY };
        let (share, base) = (self.of_sum + self.of_smaller, self.of_sum * query.area + self.offset);
        Probe { query: *query, cap, share, base }
    }

    /// Passes all that any box of a set would. `bounds` has the least of their areas.
    #[inline(always)]
    pub(crate) fn probe_of_set(&self, bounds: &Outline, largest_area: f32) -> Probe {
        Probe { query: Outline { area: largest_area, ..*bounds }, ..self.probe(bounds) }
    }

    /// For an outline that passes: the most that its `x1` and `y1` can be and the least for `x2`
    /// and `y2`, and the range of its area.
    #[inline(always)]
    pub(crate) fn limits(&self, query: &Outline) -> ([f32; 4], [f32; 2]) {
        // Each of two boxes has at least the area that they share.
        let rest = 1.0 - self.of_sum;
        let shared = larger((self.of_sum * query.area + self.offset) * (1.0 / rest), 0.0);
        let most = smaller((rest * query.area - self.offset) * (1.0 / self.of_sum), f32::INFINITY);
        // Outlines reach beyond `f32`, where an infinite length would say more than is known.
        let length = |across: f32| smaller(shared / across, f32::MAX);
        let (width, height) = (length(query.y2 - query.y1), length(query.x2 - query.x1));
        ([query.x2 - width, query.y2 - height, query.x1 + width, query.y1 + height], [shared, most])
    }

    #[inline(always)]
    pub(crate) fn sieve<B: Shape>(&self, query: &B, geometry: &Geometry) -> Sieve {
        // The outlines of Gaussians are so loose that nearly all would pass again.
        let side = query.long_side().filter(|side| {
            geometry.overlap != Overlap::ProbIou
                && side.elongation > WORTH_SIEVING_NANOS / B::OVERLAP_NANOS as f64
        });
        let Some(side) = side else { return Sieve::NONE };
        let Some(extent) = query.extent(geometry, side.direction) else { return Sieve::NONE };
        Sieve(Some((*self, side.direction, extent.widened(side.direction))))
    }
}

/// The test against one box, along its own sides. All pass where there is no test.
pub(crate) struct Sieve(Option<(Screen, Direction, Extent)>);

impl Sieve {
    pub(crate) const NONE: Self = Self(None);

    /// Each step passes over a NaN, or lets the pair pass.
    #[inline(always)]
    pub(crate) fn passes(&self, other: &impl Shape, geometry: &Geometry) -> bool {
        let Some((screen, direction, own)) = &self.0 else { return true };
        let Some(other) = other.extent(geometry, *direction) else { return false };
        let slack = 2.0 * other.slack();
        let width = smaller(other.high[0], own.high[0]) - larger(other.low[0], own.low[0]) + slack;
        let height = smaller(other.high[1], own.high[1]) - larger(other.low[1], own.low[1]) + slack;
        let (a, b) = (smaller(own.area, LARGEST_AREA), smaller(other.area, LARGEST_AREA));
        let needed = f64::from(screen.of_sum) * (a + b)
            + f64::from(screen.of_smaller) * smaller(a, b)
            - 1.0 / LARGEST_AREA;
        !((width <= 0.0) | (height <= 0.0) | (width * height < needed) | (smaller(a, b) < needed))
    }
}

/// The test against one box. Another of area `a` must share `min(a, cap) * share + base` with it.
pub(crate) struct Probe {
    query: Outline,
    cap: f32,
    share: f32,
    base: f32,
}

impl Probe {
    /// A bit for each lane of `block` that passes. For sets of boxes, `largest_area` is the
    /// greatest in each; for single boxes it is their area again.
    #[inline(always)]
    pub(crate) fn passing<S: Simd>(
        &self,
        simd: S,
        block: &Block,
        largest_area: &[f32; LANES],
    ) -> u32 {
        let query = &self.query;
        lanes_where(
            simd,
            #[inline(always)]
            |first| {
                let [x1, y1, x2, y2, least] = block.vectors(simd, first);
                let largest = vector(simd, largest_area, first);
                let width = x2.min(query.x2) - x1.max(query.x1);
                let height = y2.min(query.y2) - y1.max(query.y1);
                let most = (width * height).min(largest.min(query.area));
                let needed = least.min(self.cap) * self.share + self.base;
                width.min(height).simd_gt(0.0) & most.simd_ge(needed)
            },
        )
    }
}

#[inline(always)]
fn vector<S: Simd>(simd: S, lanes: &[f32; LANES], first: usize) -> S::f32s {
    S::f32s::from_slice(simd, &lanes[first..first + S::f32s::LEN])
}

/// A bit for each lane that passes `test`, which is given the first lane of each vector.
#[inline(always)]
pub(crate) fn lanes_where<S: Simd>(_: S, test: impl Fn(usize) -> S::mask32s) -> u32 {
    let mut lanes = 0;
    for index in 0..LANES / S::f32s::LEN {
        let first = index * S::f32s::LEN;
        lanes |= (test(first).to_bitmask() as u32) << first;
    }
    lanes
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub(crate) fn set_bits(bits: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut bits = bits.into();
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(position)
    })
}

/// [`set_bits`] of a block's lanes, which need no bounds checks.
#[inline(always)]
pub(crate) fn set_lanes(bits: u32) -> impl Iterator<Item = usize> {
    set_bits(bits).map(|lane| lane % LANES)
}
