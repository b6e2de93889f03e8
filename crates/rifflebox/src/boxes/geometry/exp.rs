//! The exponential function, since the standard ones differ between devices in the last bit.
//!
//! It is a power of two times the Taylor series of what is left. A result that would be denormal is
//! zero, and one that nearly overflows is infinite.

/// `$rounder` is a number whose last bit is worth one. The logarithm of two comes in two parts, of
/// which the first is short, so that its multiples are exact.
macro_rules! exponential {
    ($name:ident: $real:ident, degree $degree:literal, within $limit:literal,
        $rounder:expr, $ln_2_high:expr, $ln_2_low:expr) => {
        #[inline(always)]
        pub(crate) fn $name(x: $real) -> $real {
            const INVERSE_FACTORIALS: [$real; $degree + 1] = {
                let (mut inverses, mut power, mut factorial) = ([1.0; $degree + 1], 1, 1.0);
                while power <= $degree {
                    factorial *= power as $real;
                    inverses[power] = 1.0 / factorial;
                    power += 1;
                }
                inverses
            };
            let rounded = x * std::$real::consts::LOG2_E + $rounder;
            let doublings = rounded - $rounder;
            let rest = (x - doublings * $ln_2_high) - doublings * $ln_2_low;
            let mut series = INVERSE_FACTORIALS[$degree];
            for power in (0..$degree).rev() {
                series = series * rest + INVERSE_FACTORIALS[power];
            }
            let exponent = rounded.to_bits() << ($real::MANTISSA_DIGITS - 1);
            let power = $real::from_bits(exponent.wrapping_add($real::to_bits(1.0)));
            let result = if x < -$limit { 0.0 } else { series * power };
            if x > $limit { $real::INFINITY } else { result }
        }
    };
}

exponential! {
    exp_f64: f64, degree 13, within 708.0, (3u64 << 51) as f64,
    f64::from_bits(0x3fe6_2e42_fee0_0000), f64::from_bits(0x3dea_39ef_3579_3c76)
}
exponential! {
    exp_f32: f32, degree 7, within 87.0, (3u32 << 22) as f32,
    f32::from_bits(0x3f31_7200), f32::from_bits(0x35bf_be8e)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_within_two_roundings_of_the_standard_one_and_at_most_one_below_zero() {
        let tiny = (1..1070).map(|halvings| -(0.5f64.powi(halvings)));
        for x in (-708_000..708_000).map(|step| f64::from(step) * 0.001).chain(tiny) {
            assert!((exp_f64(x) / x.exp() - 1.0).abs() <= 2.0 * f64::EPSILON, "{x}");
            let narrow = (x * 0.12) as f32;
            let ratio = f64::from(exp_f32(narrow)) / f64::from(narrow).exp();
            assert!((ratio - 1.0).abs() <= 2.0 * f64::from(f32::EPSILON), "{narrow}");
            assert!(x > 0.0 || exp_f64(x) <= 1.0 && exp_f32(narrow) <= 1.0, "{x}");
        }
        let infinity = f64::INFINITY;
        let (ends, expected) = ([-0.0, -709.0, -infinity, infinity], [1.0, 0.0, 0.0, infinity]);
        assert_eq!(ends.map(exp_f64), expected);
        assert_eq!(ends.map(|x| f64::from(exp_f32(x as f32))), expected);
        assert!(exp_f64(f64::NAN).is_nan() && exp_f32(f32::NAN).is_nan());
    }
}
