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
pub(super) const LEAST_UNIT: f64 = 1e-300;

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
        overlap_of(Gaussians::new(self, other).coefficient())
    }
}

/// Two boxes as seen from the first, in a unit that keeps their squares finite.
pub(super) struct Gaussians {
    pub(super) a: Rotated,
    pub(super) b: Rotated,
    pub(super) scale: f64,
    /// Of `3 S`.
    pub(super) determinant: f64,
    /// `d' S⁻¹ d`, times a third of the `determinant`.
    pub(super) distance: f64,
}

impl Gaussians {
    #[inline(always)]
    pub(super) fn new(first: &Rotated, second: &Rotated) -> Self {
        let longest = |of: &Rotated| larger(of.half_width, of.half_height);
        let scale = 1.0 / larger(larger(longest(first), longest(second)), LEAST_UNIT);
        let (a, b) = (first.seen_from(first, scale), second.seen_from(first, scale));
        let squares = |x: f64, y: f64| x * x + y * y;
        let (sin, cos) = a.turn_to(&b);
        let (aw, ah, bw, bh) = (a.half_width, a.half_height, b.half_width, b.half_height);
        let determinant = squares(aw * ah, bw * bh)
            + (cos * cos * squares(aw * bh, ah * bw) + sin * sin * squares(aw * bw, ah * bh));
        let part = |of: &Rotated| {
            let (along, across) = of.in_own_axes(b.x, b.y);
            squares(of.half_height * along, of.half_width * across)
        };
        Self { a, b, scale, determinant, distance: part(&a) + part(&b) }
    }

    /// It is NaN for a box without area.
    #[inline(always)]
    pub(super) fn coefficient(&self) -> f64 {
        let Self { a, b, determinant, distance, .. } = self;
        let areas = (a.half_width * a.half_height) * (b.half_width * b.half_height);
        (-0.75 * distance / determinant).shared_exp() * (4.0 * areas / determinant).sqrt()
    }
}

#[inline(always)]
pub(super) fn overlap_of(coefficient: f64) -> f64 {
    if coefficient > 0.0 { 1.0 - (1.0 - smaller(coefficient, 1.0)).sqrt() } else { 0.0 }
}
