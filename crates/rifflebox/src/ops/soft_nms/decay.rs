//! What a pick does to a score. `cuda/decay.cuh` performs the same operations in the same order.

use std::f64::consts::LOG2_E;

/// The logarithm of two in two parts. The first is short, so that its multiples are exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3fe6_2e42_fee0_0000);
const LN_2_LOW: f64 = f64::from_bits(0x3dea_39ef_3579_3c76);

/// Adding this to a float leaves the nearest integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// Below this, `exp` would be denormal, and is zero instead.
const LEAST_EXPONENT: f64 = -708.0;

/// The series stops at this power, whose successor is below 2^-57.
const DEGREE: usize = 13;

const INVERSE_FACTORIALS: [f64; DEGREE + 1] = {
    let (mut inverses, mut power, mut factorial) = ([1.0; DEGREE + 1], 1, 1.0);
    while power <= DEGREE {
        factorial *= power as f64;
        inverses[power] = 1.0 / factorial;
        power += 1;
    }
    inverses
};

kernel_struct! {
    /// It is `Decay` of `decay.cuh` too.
    #[derive(Clone, Copy)]
    pub(super) struct Decay {
        pub(super) sigma: f64,
        pub(super) is_gaussian: bool,
        pub(super) rounds_to_f32: bool,
    }
}

impl Decay {
    /// What a pick with this overlap multiplies a score by.
    #[inline(always)]
    pub(super) fn factor(&self, iou: f64) -> f64 {
        if self.is_gaussian { exp(-(iou * iou) / self.sigma) } else { 1.0 - iou }
    }

    #[inline(always)]
    pub(super) fn apply(&self, factor: f64, score: f64) -> f64 {
        let product = score * factor;
        if self.rounds_to_f32 { f64::from(product as f32) } else { product }
    }
}

/// For `x <= 0`: a power of two times the Taylor series of what is left.
#[inline(always)]
fn exp(x: f64) -> f64 {
    let rounded = x * LOG2_E + ROUNDER;
    let doublings = rounded - ROUNDER;
    let rest = (x - doublings * LN_2_HIGH) - doublings * LN_2_LOW;
    let series = INVERSE_FACTORIALS.iter().rfold(0.0, |sum, inverse| sum * rest + inverse);
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    if x < LEAST_EXPONENT { 0.0 } else { series * power }
}

#[cfg(test)]
mod tests {
    use super::exp;

    #[test]
    fn exp_is_within_two_roundings_of_the_standard_one_and_never_above_one() {
        let tiny = (1..1070).map(|halvings| -(0.5f64.powi(halvings)));
        for x in (0..708_000).map(|step| f64::from(step) * -0.001).chain(tiny) {
            assert!((exp(x) / x.exp() - 1.0).abs() <= 2.0 * f64::EPSILON && exp(x) <= 1.0, "{x}");
        }
        assert_eq!([-0.0, -709.0, f64::NEG_INFINITY].map(exp), [1.0, 0.0, 0.0]);
    }
}
