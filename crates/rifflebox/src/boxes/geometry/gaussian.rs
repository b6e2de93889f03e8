//! `probiou`: rotated boxes as Gaussians, whose variance along a side of length `2w` is `w² / 3`.
//!
//! With `S` for the sum of their covariances and `d` for the step between their centres, the
//! Bhattacharyya coefficient is `exp(-d' S⁻¹ d / 4)` times `2 sqrt(sqrt(det A det B) / det S)`. In
//! the boxes' own axes all of these are sums of squares, so nothing cancels for thin boxes.

use super::rotated::Rotated;
use super::shape::{Real, larger, smaller};

/// Beyond this, the coefficient is below 2^-54, and the overlap exactly zero.
pub(super) const FARTHEST_DEVIATIONS: f32 = 12.5;

/// Keeps the inverse of a length finite.
const LEAST_UNIT: f64 = 1e-300;

/// Boxes that overlap by more than `threshold` are, along any axis, within this many times the sum
/// of their standard deviations.
pub(super) fn deviations_for(threshold: f64) -> f32 {
    let least_coefficient = (threshold * (2.0 - threshold) * (1.0 - 1e-5) - 1e-15).max(0.0);
    ((2.001 * (-least_coefficient.ln()).sqrt()) as f32).min(FARTHEST_DEVIATIONS)
}

impl Rotated {
    /// At least its standard deviations along x and y.
    #[inline(always)]
    pub(super) fn spread(&self) -> (f64, f64) {
        // For lengths `a >= b`, `sqrt(a² + b²) <= a + 0.415 b`, and no square can overflow.
        let deviation = |a: f64, b: f64| (larger(a, b) + 0.415 * smaller(a, b)) * 0.5774;
        let (w, h, cos, sin) = (self.half_width, self.half_height, self.cos.abs(), self.sin.abs());
        (deviation(w * cos, h * sin), deviation(w * sin, h * cos))
    }

    #[inline(always)]
    pub(super) fn gaussian_overlap(&self, other: &Self) -> f64 {
        let longest = |of: &Self| larger(of.half_width, of.half_height);
        let scale = 1.0 / larger(larger(longest(self), longest(other)), LEAST_UNIT);
        let (a, b) = (self.seen_from(self, scale), other.seen_from(self, scale));
        let squares = |x: f64, y: f64| x * x + y * y;
        let (sin, cos) = a.turn_to(&b);
        let (aw, ah, bw, bh) = (a.half_width, a.half_height, b.half_width, b.half_height);
        let determinant = squares(aw * ah, bw * bh)
            + (cos * cos * squares(aw * bh, ah * bw) + sin * sin * squares(aw * bw, ah * bh));
        let part = |of: &Self| {
            let (along, across) = (b.x * of.cos + b.y * of.sin, b.y * of.cos - b.x * of.sin);
            squares(of.half_height * along, of.half_width * across)
        };
        let nearness = (-0.75 * (part(&a) + part(&b)) / determinant).shared_exp();
        let coefficient = nearness * (4.0 * ((aw * ah) * (bw * bh)) / determinant).sqrt();
        // It is NaN for a box without area.
        if coefficient > 0.0 { 1.0 - (1.0 - smaller(coefficient, 1.0)).sqrt() } else { 0.0 }
    }
}
