//! Rectangles at any angle.
//!
//! To intersect two, move the larger into the frame of the smaller, which becomes the upright
//! rectangle `|x| <= w, |y| <= h`. By Green's theorem the area that they share is the integral of
//! `clamp(y, -h, h)` over `x`, along those parts of the larger one's edges that have `|x| <= w`.
//! That is continuous in every input and needs no list of crossing points, so collinear edges and
//! touching corners are not special and there is no epsilon.

use super::frame::{Direction, Extent, LongSide};
use super::shape::{Areas, Rows, larger, smaller};
use super::{Geometry, Overlap, Shape, trig};

/// Widens an outline past the rounding errors of `bounding_overlap`.
const OUTLINE_MARGIN: f64 = 1.000000001;

/// Pairs with an area below this are magnified by 2^600, or products of lengths would underflow.
const TINY_AREA: f64 = 1e-270;
const MAGNIFICATION: f64 = f64::from_bits((1023 + 600) << 52);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rotated {
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) half_width: f64,
    pub(super) half_height: f64,
    /// The width runs along `(cos, sin)`.
    pub(super) cos: f64,
    pub(super) sin: f64,
}

impl Rotated {
    pub(super) fn new([x, y, width, height, angle]: [f64; 5], geometry: &Geometry) -> Option<Self> {
        if ![x, y, width * height, angle].into_iter().all(f64::is_finite) {
            return None;
        }
        if width <= 0.0 || height <= 0.0 {
            return Some(Self::EMPTY);
        }
        let (sin, cos) = trig::sin_cos(angle, geometry.angle);
        Some(Self { x, y, half_width: width * 0.5, half_height: height * 0.5, cos, sin })
    }

    #[inline(always)]
    pub(super) fn seen_from(&self, origin: &Self, scale: f64) -> Self {
        Self {
            x: (self.x - origin.x) * scale,
            y: (self.y - origin.y) * scale,
            half_width: self.half_width * scale,
            half_height: self.half_height * scale,
            ..*self
        }
    }

    /// Areas are kept as quarters, so that the sum of two cannot overflow.
    #[inline(always)]
    fn quarter_area(&self) -> f64 {
        self.half_width * self.half_height
    }

    /// Half the width and height of the upright bounding box.
    #[inline(always)]
    pub(super) fn reach(&self) -> (f64, f64) {
        let (cos, sin) = (self.cos.abs(), self.sin.abs());
        (
            self.half_width * cos + self.half_height * sin,
            self.half_width * sin + self.half_height * cos,
        )
    }

    /// A quarter of the area that the bounding boxes share.
    #[inline(always)]
    fn bounding_overlap(&self, other: &Self) -> f64 {
        let (mine, theirs) = (self.reach(), other.reach());
        half_shared(mine.0, theirs.0, other.x - self.x)
            * half_shared(mine.1, theirs.1, other.y - self.y)
    }

    #[inline(always)]
    pub(super) fn areas(&self, other: &Self) -> Areas {
        let is_tiny = smaller(self.quarter_area(), other.quarter_area()) < TINY_AREA;
        let scale = if is_tiny { MAGNIFICATION } else { 1.0 };
        let (a, b) = (self.seen_from(self, scale), other.seen_from(self, scale));
        let (area_a, area_b) = (a.quarter_area(), b.quarter_area());
        // Capping the area by what the outlines allow makes the screen right despite rounding.
        let most = smaller(a.bounding_overlap(&b), smaller(area_a, area_b));
        if most == 0.0 {
            return Areas::DISJOINT;
        }
        let (frame, moved) = if area_a <= area_b { (&a, &b) } else { (&b, &a) };
        let inter = smaller(larger(frame.clip(moved), 0.0), most);
        Areas { inter, a: area_a, b: area_b }
    }

    /// Where the centre of `other` is in this box's frame.
    #[inline(always)]
    pub(super) fn place_of(&self, other: &Self) -> (f64, f64) {
        self.in_own_axes(other.x - self.x, other.y - self.y)
    }

    /// How far a step goes along this box's width and its height.
    #[inline(always)]
    pub(super) fn in_own_axes(&self, dx: f64, dy: f64) -> (f64, f64) {
        (dx * self.cos + dy * self.sin, dy * self.cos - dx * self.sin)
    }

    /// The inverse of [`Self::in_own_axes`].
    #[inline(always)]
    pub(super) fn in_common_axes(&self, along: f64, across: f64) -> (f64, f64) {
        (along * self.cos - across * self.sin, along * self.sin + across * self.cos)
    }

    /// A quarter of the area shared with `other`, worked out in this box's frame.
    #[inline(always)]
    fn clip(&self, other: &Self) -> f64 {
        let (w, h) = (self.half_width, self.half_height);
        let (x, y) = self.place_of(other);
        let (sin, cos) = self.turn_to(other);
        // Half of each side of `other`.
        let (ux, uy) = (other.half_width * cos, other.half_width * sin);
        let (vx, vy) = (-other.half_height * sin, other.half_height * cos);

        // Without this test of the four separating axes, disjoint boxes would share rounding noise.
        let meets = x.abs() < w + ux.abs() + vx.abs()
            && y.abs() < h + uy.abs() + vy.abs()
            && (x * cos + y * sin).abs() < other.half_width + w * cos.abs() + h * sin.abs()
            && (y * cos - x * sin).abs() < other.half_height + w * sin.abs() + h * cos.abs();
        if !meets {
            return 0.0;
        }
        let xs = [x + ux + vx, x + ux - vx, x - ux - vx, x - ux + vx];
        let ys = [y + uy + vy, y + uy - vy, y - uy - vy, y - uy + vy];
        let (next_xs, next_ys) = ([xs[1], xs[2], xs[3], xs[0]], [ys[1], ys[2], ys[3], ys[0]]);
        let mut edges = [0.0; 4];
        for i in 0..4 {
            edges[i] = under_edge((xs[i], ys[i]), (next_xs[i], next_ys[i]), w, h);
        }
        (edges[0] + edges[2]) + (edges[1] + edges[3])
    }

    /// The sine and cosine of the angle from this box to `other`, exact for parallel sides.
    #[inline(always)]
    pub(super) fn turn_to(&self, other: &Self) -> (f64, f64) {
        let sin = other.sin * self.cos - other.cos * self.sin;
        let cos = other.cos * self.cos + other.sin * self.sin;
        // A rectangle is the same after half a turn, so the signs of the ones don't matter.
        (if cos == 0.0 { 1.0 } else { sin }, if sin == 0.0 { 1.0 } else { cos })
    }
}

/// Half of what two stretches share, from their half lengths and the distance of their middles.
#[inline(always)]
pub(super) fn half_shared(a: f64, b: f64, distance: f64) -> f64 {
    larger(smaller((a + b - distance.abs()) * 0.5, smaller(a, b)), 0.0)
}

#[inline(always)]
pub(super) fn clamp(value: f64, limit: f64) -> f64 {
    smaller(larger(value, -limit), limit)
}

/// A quarter of the integral of `clamp(y, h)` over `x`, along the part of an edge with `|x| <= w`.
/// It has no branches, so the four edges share one vector.
#[inline(always)]
fn under_edge((x0, y0): (f64, f64), (x1, y1): (f64, f64), w: f64, h: f64) -> f64 {
    let (start, end) = (clamp(x0, w), clamp(x1, w));
    let slope = (y1 - y0) / (x1 - x0);
    let (y_start, y_end) = (y0 + (start - x0) * slope, y0 + (end - x0) * slope);
    let (low, high) = (smaller(y_start, y_end), larger(y_start, y_end));
    let (inner_low, inner_high) = (clamp(low, h), clamp(high, h));
    // The stretches of `low..high` below, inside and above the band weigh the mean of `clamp(y)`.
    let below = larger(smaller(high, -h) - low, 0.0);
    let inside = inner_high - inner_low;
    let above = larger(high - larger(low, h), 0.0);
    let total = below + inside + above;
    let weighted = (inside * (inner_low + inner_high) * 0.5 + (above - below) * h) / total;
    let mean = if total > 0.0 { weighted } else { inner_low };
    if start == end { 0.0 } else { (end - start) * 0.25 * mean }
}

impl Shape for Rotated {
    const EMPTY: Self =
        Self { x: 0.0, y: 0.0, half_width: 0.0, half_height: 0.0, cos: 1.0, sin: 0.0 };

    const OVERLAP_NANOS: usize = 60;

    #[inline(always)]
    fn read(rows: Rows<'_, Self>) {
        rows.read_each(Self::new);
    }

    #[inline(always)]
    fn extent(&self, geometry: &Geometry, direction: Direction) -> Option<Extent> {
        let [x, y] = direction.project(self.x, self.y);
        let [cos, sin] = direction.project(self.cos, self.sin);
        let turned = Self { cos, sin, ..*self };
        let ((along, across), factor) = match geometry.overlap {
            Overlap::ProbIou => (turned.spread(), f64::from(geometry.deviations)),
            _ => (turned.reach(), OUTLINE_MARGIN),
        };
        let (along, across) = (along * factor, across * factor);
        (self.half_width != 0.0).then_some(Extent {
            low: [x - along, y - across],
            high: [x + along, y + across],
            area: 4.0 * self.quarter_area(),
        })
    }

    /// Its other side gives the same axes.
    #[inline(always)]
    fn long_side(&self) -> Option<LongSide> {
        let (width, height) = (self.half_width, self.half_height);
        (width != 0.0).then_some(LongSide {
            direction: Direction { cos: self.cos, sin: self.sin },
            elongation: larger(width, height) / smaller(width, height),
        })
    }

    #[inline(always)]
    fn overlap(&self, other: &Self, geometry: &Geometry) -> f64 {
        if geometry.overlap == Overlap::ProbIou {
            return geometry.round(self.gaussian_overlap(other));
        }
        geometry.round(self.areas(other).ratio(geometry.overlap))
    }
}
