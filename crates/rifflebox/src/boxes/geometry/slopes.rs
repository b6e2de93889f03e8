//! How the overlap of two boxes changes with the numbers of either.
//!
//! Moving an edge outwards adds to the intersection as fast as the edge has length inside the other
//! box. So each shape finds which parts of its own edges are covered, and where along them those
//! lie. An edge that lies on the other's boundary counts half, which is between the two one-sided
//! derivatives, and gives identical boxes no gradient. The areas come from the forward pass's code.

use std::f64::consts::PI;

use super::gaussian::{Gaussians, overlap_of};
use super::rotated::clamp;
use super::shape::{Areas, larger, smaller};
use super::{BoxFormat, Cuboid, Geometry, Overlap, Quad, Rotated, Shape, Upright};

/// Stands for a ratio of areas that overflows.
const LARGEST_SHARE: f64 = 1e300;

/// A shape that is written with `N` numbers.
pub(crate) trait Differentiable<const N: usize>: Shape {
    /// Those of this box, which is one of `a`, and of `other`. `None` if they don't overlap.
    fn rates(&self, other: &Self, geometry: &Geometry) -> Option<[Rates; 2]>;

    /// The derivatives of the overlap by this shape's own numbers, given its rates.
    fn slopes(&self, other: &Self, rates: Rates, geometry: &Geometry) -> [f64; N];

    /// Turns a sum of slopes into derivatives by the `numbers` that this shape was read from.
    fn by_numbers(&self, slopes: [f64; N], numbers: &[f64; N], geometry: &Geometry) -> [f64; N];
}

/// How fast an overlap changes with its areas. All are ratios, so none depends on the boxes' scale.
#[derive(Clone, Copy)]
pub(crate) struct Rates {
    /// It rises so with the logarithm of the intersection, or for `probiou` of the coefficient.
    by_inter: f64,
    /// The same, for a growth of the intersection that is measured in this box's area.
    by_cover: f64,
    /// It falls so with the logarithm of this box's area.
    by_area: f64,
}

impl Rates {
    #[inline(always)]
    fn of(areas: Areas, kind: Overlap) -> Option<[Self; 2]> {
        let (overlap, whole) = (areas.ratio(kind), areas.whole(kind));
        let (gain, parts) = match kind {
            Overlap::Ios => (1.0, [is_below(areas.a, areas.b), is_below(areas.b, areas.a)]),
            Overlap::Iof => (1.0, [1.0, 0.0]),
            _ => (1.0 + overlap, [1.0, 1.0]),
        };
        let rates = |area: f64, part: f64| {
            let share = smaller(area / whole, LARGEST_SHARE);
            Self {
                by_inter: gain * overlap,
                by_cover: gain * share,
                by_area: overlap * part * share,
            }
        };
        (overlap > 0.0).then_some([rates(areas.a, parts[0]), rates(areas.b, parts[1])])
    }
}

/// One, a half for a tie, or zero.
#[inline(always)]
fn is_below(value: f64, limit: f64) -> f64 {
    let at_most = if value <= limit { 0.5 } else { 0.0 };
    if value < limit { 1.0 } else { at_most }
}

impl Differentiable<4> for Upright<f64> {
    #[inline(always)]
    fn rates(&self, other: &Self, geometry: &Geometry) -> Option<[Rates; 2]> {
        Rates::of(self.areas(other, geometry), geometry.overlap)
    }

    #[inline(always)]
    fn slopes(&self, other: &Self, rates: Rates, geometry: &Geometry) -> [f64; 4] {
        let (own, common) = (self.size(geometry), self.common(other).size(geometry));
        let gains = (rates.by_inter / common.0, rates.by_inter / common.1);
        let losses = (rates.by_area / own.0, rates.by_area / own.1);
        [
            losses.0 - gains.0 * is_below(other.x1, self.x1),
            losses.1 - gains.1 * is_below(other.y1, self.y1),
            gains.0 * is_below(self.x2, other.x2) - losses.0,
            gains.1 * is_below(self.y2, other.y2) - losses.1,
        ]
    }

    fn by_numbers(&self, slopes: [f64; 4], _: &[f64; 4], geometry: &Geometry) -> [f64; 4] {
        let [x1, y1, x2, y2] = slopes;
        match geometry.format {
            BoxFormat::Xywh => [x1 + x2, y1 + y2, x2, y2],
            BoxFormat::Cxcywh => [x1 + x2, y1 + y2, (x2 - x1) * 0.5, (y2 - y1) * 0.5],
            _ => slopes,
        }
    }
}

/// The `t` for which `|start + t * step| <= reach`, and how much they count.
#[inline(always)]
fn within_band(start: f64, step: f64, reach: f64) -> (f64, f64, f64) {
    let (first, second) = ((-reach - start) / step, (reach - start) / step);
    let is_parallel = step == 0.0;
    let low = if is_parallel { -1.0 } else { clamp(smaller(first, second), 1.0) };
    let high = if is_parallel { 1.0 } else { clamp(larger(first, second), 1.0) };
    (low, high, if is_parallel { is_below(start.abs(), reach) } else { 1.0 })
}

impl Rotated {
    #[inline(always)]
    fn area_slopes(&self, other: &Self, rates: Rates) -> [f64; 5] {
        let (w, h) = (self.half_width, self.half_height);
        let ((x, y), (sin, cos)) = (self.place_of(other), self.turn_to(other));
        // The edges at +w, -w, +h and -h, by their middles and half their lengths.
        let (middle_xs, middle_ys) = ([w - x, -w - x, -x, -x], [-y, -y, h - y, -h - y]);
        let (step_xs, step_ys) = ([0.0, 0.0, w, w], [h, h, 0.0, 0.0]);
        let (mut covered, mut moments) = ([0.0; 4], [0.0; 4]);
        for i in 0..4 {
            let (x, y, dx, dy) = (middle_xs[i], middle_ys[i], step_xs[i], step_ys[i]);
            let along = within_band(x * cos + y * sin, dx * cos + dy * sin, other.half_width);
            let across = within_band(y * cos - x * sin, dy * cos - dx * sin, other.half_height);
            let (low, high) = (larger(along.0, across.0), smaller(along.1, across.1));
            covered[i] = larger(high - low, 0.0) * 0.5 * (along.2 * across.2);
            moments[i] = covered[i] * ((low + high) * 0.5);
        }
        let Rates { by_cover, by_area, .. } = rates;
        let (per_width, per_height) = (0.5 / w, 0.5 / h);
        let (by_x, by_y) = self.in_common_axes(
            (covered[0] - covered[1]) * by_cover * per_width,
            (covered[2] - covered[3]) * by_cover * per_height,
        );
        [
            by_x,
            by_y,
            ((covered[0] + covered[1]) * 0.5 * by_cover - by_area) * per_width,
            ((covered[2] + covered[3]) * 0.5 * by_cover - by_area) * per_height,
            (moments[1] - moments[0]) * by_cover * h * per_width
                + (moments[2] - moments[3]) * by_cover * w * per_height,
        ]
    }

    /// The logarithm of the coefficient is `-3/4 distance / determinant`, plus half that of the
    /// areas' product over the determinant.
    fn gaussian_slopes(&self, other: &Self, rates: Rates) -> [f64; 5] {
        let Gaussians { a, b, scale, determinant, distance } = Gaussians::new(self, other);
        // These two are doubled, as each square's derivative would be.
        let by_distance = -1.5 / determinant;
        let by_determinant = (1.5 * distance / determinant - 1.0) / determinant;
        let ((sin, cos), (along, across)) = (a.turn_to(&b), a.in_own_axes(b.x, b.y));
        let squares = |of: &Self| (of.half_width * of.half_width, of.half_height * of.half_height);
        let pull = |of: &Self| {
            let ((w, h), (along, across)) = (squares(of), of.in_own_axes(b.x, b.y));
            of.in_common_axes(h * along, w * across)
        };
        let ((aw, ah), (bw, bh), pulls) = (squares(&a), squares(&b), (pull(&a), pull(&b)));
        let by_half = |half: f64, offset: f64, widening: f64| {
            half * (by_distance * (offset * offset) + by_determinant * widening) + 0.5 / half
        };
        let by_width = by_half(a.half_width, across, ah + (cos * cos * bh + sin * sin * bw));
        let by_height = by_half(a.half_height, along, aw + (cos * cos * bw + sin * sin * bh));
        let by_turn = by_distance * (along * across) + by_determinant * (sin * cos * (bw - bh));
        let rate = rates.by_inter * scale;
        [
            -by_distance * (pulls.0.0 + pulls.1.0) * rate,
            -by_distance * (pulls.0.1 + pulls.1.1) * rate,
            by_width * 0.5 * rate,
            by_height * 0.5 * rate,
            by_turn * (ah - aw) * rates.by_inter,
        ]
    }
}

impl Differentiable<5> for Rotated {
    #[inline(always)]
    fn rates(&self, other: &Self, geometry: &Geometry) -> Option<[Rates; 2]> {
        if geometry.overlap != Overlap::ProbIou {
            return Rates::of(self.areas(other), geometry.overlap);
        }
        let coefficient = Gaussians::new(self, other).coefficient();
        // Identical Gaussians are at the tip of a cone.
        (overlap_of(coefficient) > 0.0 && coefficient < 1.0).then(|| {
            let by_inter = coefficient * 0.5 / (1.0 - coefficient).sqrt();
            [Rates { by_inter, by_cover: 0.0, by_area: 0.0 }; 2]
        })
    }

    #[inline(always)]
    fn slopes(&self, other: &Self, rates: Rates, geometry: &Geometry) -> [f64; 5] {
        match geometry.overlap {
            Overlap::ProbIou => self.gaussian_slopes(other, rates),
            _ => self.area_slopes(other, rates),
        }
    }

    fn by_numbers(&self, mut slopes: [f64; 5], _: &[f64; 5], geometry: &Geometry) -> [f64; 5] {
        let unit = if geometry.angle.is_in_degrees() { PI / 180.0 } else { 1.0 };
        slopes[4] *= unit;
        if !geometry.angle.is_clockwise() {
            slopes[4] = 0.0 - slopes[4];
        }
        slopes
    }
}

impl Differentiable<7> for Cuboid {
    #[inline(always)]
    fn rates(&self, other: &Self, geometry: &Geometry) -> Option<[Rates; 2]> {
        Rates::of(self.volumes(other), geometry.overlap)
    }

    #[inline(always)]
    fn slopes(&self, other: &Self, rates: Rates, _: &Geometry) -> [f64; 7] {
        let (shared, rise) = (self.half_shared_height(other), other.z - self.z);
        let on_ground = Rates { by_cover: rates.by_cover * (shared / self.half_height), ..rates };
        let [x, y, length, width, yaw] = self.ground.area_slopes(&other.ground, on_ground);
        let top = is_below(self.half_height, other.half_height + rise);
        let bottom = is_below(self.half_height, other.half_height - rise);
        let (gain, loss) = (rates.by_inter * 0.5 / shared, rates.by_area * 0.5 / self.half_height);
        [x, y, gain * (top - bottom), length, width, gain * ((top + bottom) * 0.5) - loss, yaw]
    }

    fn by_numbers(&self, slopes: [f64; 7], _: &[f64; 7], _: &Geometry) -> [f64; 7] {
        slopes
    }
}

impl Differentiable<8> for Quad {
    #[inline(always)]
    fn rates(&self, other: &Self, geometry: &Geometry) -> Option<[Rates; 2]> {
        Rates::of(self.areas(other), geometry.overlap)
    }

    /// The line through an edge enters or leaves the other quad wherever that one's corners change
    /// sides, and each such crossing covers or uncovers the rest of the edge. That needs no convexity.
    #[inline(always)]
    fn slopes(&self, other: &Self, rates: Rates, _: &Geometry) -> [f64; 8] {
        let (x_scale, y_scale) = self.scales();
        let (mut dxs, mut dys) = ([0.0; 4], [0.0; 4]);
        for i in 0..4 {
            dxs[i] = (self.xs[(i + 1) % 4] - self.xs[i]) * x_scale;
            dys[i] = (self.ys[(i + 1) % 4] - self.ys[i]) * y_scale;
        }
        // For each corner of `other`, its place along each edge and beside it.
        let (mut alongs, mut besides) = ([[0.0; 4]; 4], [[0.0; 4]; 4]);
        for corner in 0..4 {
            for i in 0..4 {
                let x = (other.xs[corner] - self.xs[i]) * x_scale;
                let y = (other.ys[corner] - self.ys[i]) * y_scale;
                alongs[corner][i] = (dxs[i] * x + dys[i] * y) / (dxs[i] * dxs[i] + dys[i] * dys[i]);
                besides[corner][i] = dxs[i] * y - dys[i] * x;
            }
        }
        // The covered length of each edge, weighted towards its start and towards its end.
        let (mut starts, mut ends) = ([0.0; 4], [0.0; 4]);
        for from in 0..4 {
            let to = (from + 1) % 4;
            for i in 0..4 {
                let (before, after) = (besides[from][i], besides[to][i]);
                let entering = is_below(after, 0.0) - is_below(before, 0.0);
                let at = (alongs[to][i] * before - alongs[from][i] * after) / (before - after);
                // This also turns a NaN into zero.
                let at = smaller(larger(at, 0.0), 1.0);
                starts[i] += entering * ((1.0 - at) * (1.0 - at));
                ends[i] += entering * (1.0 - at * at);
            }
        }
        let twice_area = self.twice_area(x_scale, y_scale);
        let mut slopes = [0.0; 8];
        for i in 0..4 {
            let last = (i + 3) % 4;
            let of_next = starts[i] * rates.by_cover - rates.by_area;
            let of_last = ends[last] * rates.by_cover - rates.by_area;
            slopes[2 * i] = (of_next * dys[i] + of_last * dys[last]) / twice_area * x_scale;
            slopes[2 * i + 1] = -(of_next * dxs[i] + of_last * dxs[last]) / twice_area * y_scale;
        }
        slopes
    }

    fn by_numbers(&self, slopes: [f64; 8], numbers: &[f64; 8], _: &Geometry) -> [f64; 8] {
        self.in_order_of(numbers, slopes)
    }
}
