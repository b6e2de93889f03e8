//! Quadrilaterals, convex or concave.
//!
//! A vertical line meets a polygon in stretches that its edges open and close. Give each edge the
//! sign of its direction along x. The length that two polygons share on such a line is then minus
//! half the sum, over all pairs of an edge of each, of their signs times their vertical distance.
//! Integrating that over x takes sixteen terms in closed form. It needs no list of crossing points
//! and no convexity, so collinear edges and touching corners are not special.

use super::frame::{Direction, Extent, LongSide};
use super::shape::{Areas, Rows, larger, smaller};
use super::{Geometry, Shape};
use crate::DType;

/// What rounding can leave in a sum of products, as a share of their size: 2^-47.
const NOISE: f64 = 32.0 * f64::EPSILON;

/// An edge that spans less of a frame than this adds nothing, and its slope might overflow.
const NARROW: f64 = 1e-150;

/// Stands for an area that overflows in the frame of a far smaller quad.
const HUGE_AREA: f64 = 1e300;

/// The corners run in the direction that makes `twice_area` positive.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quad {
    pub(super) xs: [f64; 4],
    pub(super) ys: [f64; 4],
}

/// An upright box, measured in powers of two that bring its sides to between one and two.
struct Frame {
    left: f64,
    top: f64,
    x_scale: f64,
    y_scale: f64,
    width: f64,
    height: f64,
}

impl Frame {
    #[inline(always)]
    fn new([left, top, right, bottom]: [f64; 4]) -> Self {
        let scale_for = |length: f64| {
            let exponent = (length.to_bits() >> 52 & 0x7ff).min(2045);
            f64::from_bits((2046 - exponent) << 52)
        };
        let (width, height) = (right - left, bottom - top);
        let (x_scale, y_scale) = (scale_for(width), scale_for(height));
        Self { left, top, x_scale, y_scale, width: width * x_scale, height: height * y_scale }
    }
}

/// The part of an edge that lies between a frame's left and right sides.
#[derive(Clone, Copy)]
struct Edge {
    start: f64,
    end: f64,
    /// At `start`.
    y: f64,
    slope: f64,
    sign: f64,
    /// The greatest `|y|` on it.
    reach: f64,
}

impl Edge {
    /// It starts from its left end, so an edge that two quads share is the same line in both.
    #[inline(always)]
    fn new(from: (f64, f64), to: (f64, f64), frame: &Frame) -> Self {
        let is_forward = from.0 < to.0;
        let either = |forward: f64, backward: f64| if is_forward { forward } else { backward };
        let (x0, y0) = (either(from.0, to.0), either(from.1, to.1));
        let (x1, y1) = (either(to.0, from.0), either(to.1, from.1));
        let (start, end) = (larger(x0, 0.0), smaller(x1, frame.width));
        let slope = (y1 - y0) / (x1 - x0);
        let (y_start, y_end) = (y0 + (start - x0) * slope, y0 + (end - x0) * slope);
        // Beyond the frame at most one quad has any area, so an edge out there may as well lie on
        // the frame's side, where it adds no large terms to cancel.
        let is_past = smaller(y_start, y_end) >= frame.height;
        let is_slanted = (end - start > NARROW) & (larger(y_start, y_end) > 0.0) & !is_past;
        let side = if is_past { frame.height } else { 0.0 };
        Self {
            start,
            end,
            y: if is_slanted { y_start } else { side },
            slope: if is_slanted { slope } else { 0.0 },
            sign: either(1.0, -1.0),
            reach: if is_slanted { larger(y_start.abs(), y_end.abs()) } else { 0.0 },
        }
    }

    /// The area between two edges, times their signs.
    #[inline(always)]
    fn area_to(&self, other: &Self) -> f64 {
        let (start, end) = (larger(self.start, other.start), smaller(self.end, other.end));
        let gap = |x: f64| {
            (self.y + (x - self.start) * self.slope) - (other.y + (x - other.start) * other.slope)
        };
        let (first, last) = (gap(start), gap(end));
        let (total, crossing) = (first.abs() + last.abs(), -(first * last));
        let saved = crossing / total;
        let mean = total * 0.5 - if crossing > 0.0 { saved } else { 0.0 };
        if start < end { (end - start) * mean * (self.sign * other.sign) } else { 0.0 }
    }
}

/// The edges of a quad as a structure of arrays, so that the four share each vector.
struct Edges([[f64; 4]; 6]);

impl Edges {
    #[inline(always)]
    fn get(&self, lane: usize) -> Edge {
        let [start, end, y, slope, sign, reach] = &self.0;
        let (start, end, y) = (start[lane], end[lane], y[lane]);
        Edge { start, end, y, slope: slope[lane], sign: sign[lane], reach: reach[lane] }
    }
}

#[inline(always)]
fn least(values: [f64; 4]) -> f64 {
    smaller(smaller(values[0], values[2]), smaller(values[1], values[3]))
}

#[inline(always)]
fn greatest(values: [f64; 4]) -> f64 {
    larger(larger(values[0], values[2]), larger(values[1], values[3]))
}

impl Quad {
    #[inline(always)]
    pub(super) fn new(values: [f64; 8], geometry: &Geometry) -> Option<Self> {
        let [x0, y0, x1, y1, x2, y2, x3, y3] = values;
        let quad = Self { xs: [x0, x1, x2, x3], ys: [y0, y1, y2, y3] };
        let frame = Frame::new(quad.bounds());
        let twice_area = quad.twice_area(frame.x_scale, frame.y_scale);
        let area = twice_area * 0.5 / frame.x_scale / frame.y_scale;
        let are_finite = values.iter().all(|value| value.is_finite());
        if !(are_finite && area.is_finite() && (frame.width + frame.height).is_finite())
            || quad.crosses_itself(&frame, geometry)
        {
            return None;
        }
        Some(match twice_area {
            _ if twice_area.abs() <= NOISE => Self::EMPTY,
            ..0.0 => Self { xs: [x0, x3, x2, x1], ys: [y0, y3, y2, y1] },
            _ => quad,
        })
    }

    /// Such a quad turns left twice and right twice. Turns that the rounding of the coordinates
    /// could explain don't count, or four points on a line would be refused at random.
    #[inline(always)]
    fn crosses_itself(&self, frame: &Frame, geometry: &Geometry) -> bool {
        let is_narrow = geometry.working_type == DType::F32;
        let epsilon = if is_narrow { f64::from(f32::EPSILON) } else { f64::EPSILON };
        let distance = frame.left.abs() * frame.x_scale + frame.top.abs() * frame.y_scale;
        let tolerance = (distance + 4.0) * (4.0 * epsilon);
        let (mut lefts, mut rights) = (0, 0);
        for corner in 0..4 {
            let side = |from: usize| {
                let (from, to) = (from % 4, (from + 1) % 4);
                let (dx, dy) = (self.xs[to] - self.xs[from], self.ys[to] - self.ys[from]);
                (dx * frame.x_scale, dy * frame.y_scale)
            };
            let (before, after) = (side(corner), side(corner + 1));
            let turn = before.0 * after.1 - after.0 * before.1;
            lefts += u32::from(turn > tolerance);
            rights += u32::from(turn < -tolerance);
        }
        lefts == 2 && rights == 2
    }

    #[inline(always)]
    fn bounds(&self) -> [f64; 4] {
        [least(self.xs), least(self.ys), greatest(self.xs), greatest(self.ys)]
    }

    /// The cross product of the diagonals.
    #[inline(always)]
    pub(super) fn twice_area(&self, x_scale: f64, y_scale: f64) -> f64 {
        let Self { xs, ys } = self;
        ((xs[2] - xs[0]) * x_scale) * ((ys[3] - ys[1]) * y_scale)
            - ((xs[3] - xs[1]) * x_scale) * ((ys[2] - ys[0]) * y_scale)
    }

    #[inline(always)]
    fn area_in(&self, frame: &Frame) -> f64 {
        smaller(self.twice_area(frame.x_scale, frame.y_scale) * 0.5, HUGE_AREA)
    }

    #[inline(always)]
    fn edges_in(&self, frame: &Frame) -> Edges {
        let (mut xs, mut ys) = (self.xs, self.ys);
        for corner in 0..4 {
            xs[corner] = (xs[corner] - frame.left) * frame.x_scale;
            ys[corner] = (ys[corner] - frame.top) * frame.y_scale;
        }
        let (next_xs, next_ys) = ([xs[1], xs[2], xs[3], xs[0]], [ys[1], ys[2], ys[3], ys[0]]);
        let mut fields = [[0.0; 4]; 6];
        for lane in 0..4 {
            let Edge { start, end, y, slope, sign, reach } =
                Edge::new((xs[lane], ys[lane]), (next_xs[lane], next_ys[lane]), frame);
            for (field, value) in fields.iter_mut().zip([start, end, y, slope, sign, reach]) {
                field[lane] = value;
            }
        }
        Edges(fields)
    }

    #[inline(always)]
    pub(super) fn areas(&self, other: &Self) -> Areas {
        let (a, b) = (self.bounds(), other.bounds());
        let (left, top) = (larger(a[0], b[0]), larger(a[1], b[1]));
        let (right, bottom) = (smaller(a[2], b[2]), smaller(a[3], b[3]));
        if right <= left || bottom <= top {
            return Areas::DISJOINT;
        }
        let frame = Frame::new([left, top, right, bottom]);
        let (area_a, area_b) = (self.area_in(&frame), other.area_in(&frame));
        // Capping the area by what the outlines allow makes the screen right despite rounding.
        let most = smaller(frame.width * frame.height, smaller(area_a, area_b));
        let inter = self.intersection(other, &frame, most);
        Areas { inter, a: area_a, b: area_b }
    }

    /// Powers of two that bring its width and height to between one and two.
    #[inline(always)]
    pub(super) fn scales(&self) -> (f64, f64) {
        let frame = Frame::new(self.bounds());
        (frame.x_scale, frame.y_scale)
    }

    /// Puts `values`, two for each corner, in the order of the `numbers` that this was read from.
    pub(super) fn in_order_of(&self, numbers: &[f64; 8], mut values: [f64; 8]) -> [f64; 8] {
        if self.xs[1] != numbers[2] || self.ys[1] != numbers[3] {
            values.swap(2, 6);
            values.swap(3, 7);
        }
        values
    }

    /// The area shared with `other` inside `frame`, from zero to `most`.
    #[inline(always)]
    fn intersection(&self, other: &Self, frame: &Frame, most: f64) -> f64 {
        let (mine, theirs) = (self.edges_in(frame), other.edges_in(frame));
        let (mut sums, mut reaches) = ([0.0; 4], [0.0; 4]);
        for (index, reach) in reaches.iter_mut().enumerate() {
            let own = mine.get(index);
            for (lane, sum) in sums.iter_mut().enumerate() {
                *sum += own.area_to(&theirs.get(lane));
            }
            *reach = larger(own.reach, theirs.get(index).reach);
        }
        let area = ((sums[0] + sums[2]) + (sums[1] + sums[3])) * -0.5;
        // Disjoint quads must share exactly nothing, and nested ones exactly the smaller.
        let noise = (frame.height + greatest(reaches)) * frame.width * NOISE;
        match area + area > most {
            true if area < most - noise => area,
            true => most,
            false if area > noise => area,
            false => 0.0,
        }
    }
}

impl Shape for Quad {
    const EMPTY: Self = Self { xs: [0.0; 4], ys: [0.0; 4] };

    const OVERLAP_NANOS: usize = 100;

    #[inline(always)]
    fn read(rows: Rows<'_, Self>) {
        rows.read_each(Self::new);
    }

    #[inline(always)]
    fn extent(&self, _: &Geometry, direction: Direction) -> Option<Extent> {
        let mut turned = *self;
        for corner in 0..4 {
            [turned.xs[corner], turned.ys[corner]] =
                direction.project(self.xs[corner], self.ys[corner]);
        }
        let [left, top, right, bottom] = turned.bounds();
        let area = self.twice_area(1.0, 1.0) * 0.5;
        (least(self.xs) != greatest(self.xs)).then_some(Extent {
            low: [left, top],
            high: [right, bottom],
            area,
        })
    }

    #[inline(always)]
    fn long_side(&self) -> Option<LongSide> {
        let mut longest = (0.0, 0.0, 0.0);
        for (from, to) in [(0, 1), (1, 2), (2, 3), (3, 0)] {
            let (dx, dy) = (self.xs[to] - self.xs[from], self.ys[to] - self.ys[from]);
            let side = (dx * dx + dy * dy, dx, dy);
            longest = std::hint::select_unpredictable(side.0 > longest.0, side, longest);
        }
        let (squared, dx, dy) = longest;
        let per_length = 1.0 / squared.sqrt();
        // Otherwise the direction would be no unit vector.
        squared.is_normal().then_some(LongSide {
            direction: Direction { cos: dx * per_length, sin: dy * per_length },
            elongation: 2.0 * squared / self.twice_area(1.0, 1.0),
        })
    }

    #[inline(always)]
    fn overlap(&self, other: &Self, geometry: &Geometry) -> f64 {
        geometry.round(self.areas(other).ratio(geometry.overlap))
    }
}
