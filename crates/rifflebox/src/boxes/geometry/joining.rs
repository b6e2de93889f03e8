//! Making one box of a kept one and its members: their hull, or their mean.
//!
//! Both are worked out from the kept box's point of view. A hull is an extent along its own axes,
//! and a mean is one of the steps from its numbers to each member's.

use std::array::from_fn;
use std::f64::consts::FRAC_PI_2;

use super::shape::{larger, smaller};
use super::{BoxFormat, Geometry, Quad, Real, Rotated, Shape, Upright};

/// The least and the greatest coordinate along each of two axes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Cover {
    low: [f64; 2],
    high: [f64; 2],
}

impl Cover {
    const EMPTY: Self = Self { low: [f64::INFINITY; 2], high: [f64::NEG_INFINITY; 2] };

    #[inline(always)]
    pub(crate) fn with(self, other: Self) -> Self {
        Self {
            low: from_fn(|axis| smaller(self.low[axis], other.low[axis])),
            high: from_fn(|axis| larger(self.high[axis], other.high[axis])),
        }
    }

    /// Adding zero turns -0 into +0, so that the order of the members leaves no trace.
    fn along(self, axis: usize) -> (f64, f64) {
        (self.low[axis] + 0.0, self.high[axis] + 0.0)
    }
}

/// A shape that is written with `N` numbers. Each method is that of a kept box.
pub(crate) trait Joinable<const N: usize>: Shape {
    /// Where `member` lies along this box's axes.
    fn cover_of(&self, member: &Self) -> Cover;

    /// The hull before any member has stretched it.
    fn first_hull(&self) -> Cover {
        self.cover_of(self)
    }

    /// Rewrites this box's `numbers` as `hull`.
    fn grown(&self, numbers: [f64; N], hull: Cover, geometry: &Geometry) -> [f64; N];

    /// From this box's numbers to those of a member that is written as nearly like it as can be.
    /// Each shape comes with the numbers that it was read from.
    fn step(kept: (&Self, &[f64; N]), member: (&Self, &[f64; N]), _: &Geometry) -> [f64; N] {
        from_fn(|column| member.1[column] - kept.1[column])
    }

    /// Whether a mean of good boxes is one too, once it is rounded to the working type.
    fn is_good_mean(_: &[f64; N], _: &Geometry) -> bool {
        true
    }
}

impl<R: Real> Joinable<4> for Upright<R> {
    #[inline(always)]
    fn cover_of(&self, member: &Self) -> Cover {
        let &Self { x1, y1, x2, y2 } = member;
        Cover { low: [x1.into(), y1.into()], high: [x2.into(), y2.into()] }
    }

    fn grown(&self, mut numbers: [f64; 4], hull: Cover, geometry: &Geometry) -> [f64; 4] {
        for axis in (0..2).filter(|&axis| hull.along(axis) != self.first_hull().along(axis)) {
            let (low, high) = (R::from_f64(hull.along(axis).0), R::from_f64(hull.along(axis).1));
            let (first, second) = match geometry.format {
                BoxFormat::Xywh => (low, high - low),
                BoxFormat::Cxcywh => (low * R::HALF + high * R::HALF, high - low),
                _ => (low, high),
            };
            (numbers[axis], numbers[axis + 2]) = (first.into(), second.into());
        }
        numbers
    }
}

impl Joinable<5> for Rotated {
    #[inline(always)]
    fn cover_of(&self, member: &Self) -> Cover {
        let ((x, y), (sin, cos)) = (self.place_of(member), self.turn_to(member));
        let (along, across) = Self { sin, cos, ..*member }.reach();
        Cover { low: [x - along, y - across], high: [x + along, y + across] }
    }

    fn grown(&self, numbers: [f64; 5], hull: Cover, _: &Geometry) -> [f64; 5] {
        if hull == self.first_hull() {
            return numbers;
        }
        let (along, across) = (hull.along(0), hull.along(1));
        let (dx, dy) = self.in_common_axes((along.0 + along.1) * 0.5, (across.0 + across.1) * 0.5);
        [self.x + dx, self.y + dy, along.1 - along.0, across.1 - across.0, numbers[4]]
    }

    /// A quarter of a turn, with the sides exchanged, is the same rectangle.
    fn step(kept: (&Self, &[f64; 5]), member: (&Self, &[f64; 5]), geometry: &Geometry) -> [f64; 5] {
        let ([x, y, width, height, angle], own) = (*member.1, kept.1);
        let quarter = if geometry.angle.is_in_degrees() { 90.0 } else { FRAC_PI_2 };
        let turn = angle - own[4];
        let quarters = (turn / quarter + 0.5).floor();
        let is_even = (quarters * 0.5).floor() == quarters * 0.5;
        let (width, height) = if is_even { (width, height) } else { (height, width) };
        [x - own[0], y - own[1], width - own[2], height - own[3], turn - quarters * quarter]
    }
}

impl Quad {
    /// A power of two with which the squares of its lengths are of an ordinary size.
    fn scale(&self) -> f64 {
        let (x_scale, y_scale) = self.scales();
        smaller(x_scale, y_scale)
    }

    /// The corner at which its longest side starts, and a box of no size there that points along it.
    fn longest_side(&self) -> (usize, Rotated) {
        let (scale, mut best, mut longest) = (self.scale(), (0, 0.0, 0.0), 0.0);
        for from in 0..4 {
            let dx = (self.xs[(from + 1) % 4] - self.xs[from]) * scale;
            let dy = (self.ys[(from + 1) % 4] - self.ys[from]) * scale;
            if dx * dx + dy * dy > longest {
                (best, longest) = ((from, dx, dy), dx * dx + dy * dy);
            }
        }
        let ((from, dx, dy), length) = (best, longest.sqrt());
        let (x, y) = (self.xs[from], self.ys[from]);
        (from, Rotated { x, y, cos: dx / length, sin: dy / length, ..Rotated::EMPTY })
    }
}

impl Joinable<8> for Quad {
    fn cover_of(&self, member: &Self) -> Cover {
        let (_, side) = self.longest_side();
        (0..4).fold(Cover::EMPTY, |cover, corner| {
            let place = side.in_own_axes(member.xs[corner] - side.x, member.ys[corner] - side.y);
            cover.with(Cover { low: place.into(), high: place.into() })
        })
    }

    /// A quad is no rectangle, so an empty hull has to show that it is alone.
    fn first_hull(&self) -> Cover {
        Cover::EMPTY
    }

    fn grown(&self, numbers: [f64; 8], hull: Cover, _: &Geometry) -> [f64; 8] {
        if hull == Cover::EMPTY {
            return numbers;
        }
        let (hull, (first, side)) = (hull.with(self.cover_of(self)), self.longest_side());
        let (along, across, mut corners) = (hull.along(0), hull.along(1), [0.0; 8]);
        for corner in 0..4 {
            let place = (corner + 4 - first) % 4;
            let (dx, dy) = side.in_common_axes(
                if place == 1 || place == 2 { along.1 } else { along.0 },
                if place >= 2 { across.1 } else { across.0 },
            );
            (corners[2 * corner], corners[2 * corner + 1]) = (side.x + dx, side.y + dy);
        }
        self.in_order_of(&numbers, corners)
    }

    /// Shapes all run in one direction, so only the member's first corner is left to choose.
    fn step(kept: (&Self, &[f64; 8]), member: (&Self, &[f64; 8]), _: &Geometry) -> [f64; 8] {
        let (own, other, scale) = (kept.0, member.0, kept.0.scale());
        let (mut best, mut least) = ([0.0; 8], 0.0);
        for shift in 0..4 {
            let (mut steps, mut distance) = ([0.0; 8], 0.0);
            for corner in 0..4 {
                let dx = other.xs[(corner + shift) % 4] - own.xs[corner];
                let dy = other.ys[(corner + shift) % 4] - own.ys[corner];
                (steps[2 * corner], steps[2 * corner + 1]) = (dx, dy);
                distance += (dx * scale) * (dx * scale) + (dy * scale) * (dy * scale);
            }
            if shift == 0 || distance < least {
                (best, least) = (steps, distance);
            }
        }
        own.in_order_of(kept.1, best)
    }

    /// The mean of very unlike quads can cross itself.
    fn is_good_mean(numbers: &[f64; 8], geometry: &Geometry) -> bool {
        Self::new(numbers.map(|number| geometry.round(number)), geometry).is_some()
    }
}
