//! A sine and cosine with the same bits on every device, which the platforms' own do not give.
//!
//! Whole quarter turns are taken off the angle, exactly in the case of degrees. The rest is at
//! most 45°, where nine terms of each Taylor series reach the last bit.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::Angle;

/// What π/2 has beyond `FRAC_PI_2`.
const FRAC_PI_2_TAIL: f64 = 6.123233995736766e-17;

/// The bits of 1 / 2π, highest first, after one word for the zeros before the point.
#[rustfmt::skip]
const TURNS_PER_RADIAN: [u64; 19] = [
    0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410,
    0x7f9458eaf7aef158, 0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf,
    0xba208d7d4baed121, 0x3a671c09ad17df90, 0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e,
    0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d, 0xd3d18fd9a797fa8b,
    0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742,
];

/// The sine and cosine of a finite angle, taken as a clockwise turn on screen.
pub(crate) fn sin_cos(angle: f64, convention: Angle) -> (f64, f64) {
    let (quarters, rest) = match convention.is_in_degrees() {
        true => split_degrees(angle.abs()),
        false => split_radians(angle.abs()),
    };
    let (sin, cos) = sin_cos_near_zero(rest);
    let (sin, cos) = if quarters & 1 == 0 { (sin, cos) } else { (cos, -sin) };
    let (sin, cos) = if quarters & 2 == 0 { (sin, cos) } else { (-sin, -cos) };
    (if (angle < 0.0) == convention.is_clockwise() { -sin } else { sin }, cos)
}

fn split_degrees(angle: f64) -> (u32, f64) {
    let angle = if angle < 360.0 { angle } else { angle % 360.0 };
    let quarters = (angle * (1.0 / 90.0) + 0.5) as u32;
    (quarters, (angle - f64::from(quarters) * 90.0) * (PI / 180.0))
}

fn split_radians(angle: f64) -> (u32, f64) {
    if angle >= TAU {
        return split_many_radians(angle);
    }
    let quarters = (angle * (1.0 / FRAC_PI_2) + 0.5) as u32;
    // `FRAC_PI_2` ends in three zero bits, so its product with up to four is exact.
    let turned = f64::from(quarters);
    (quarters, angle - turned * FRAC_PI_2 - turned * FRAC_PI_2_TAIL)
}

/// Payne and Hanek's reduction. The angle is an integer times a power of two, so only 128 bits of
/// 1 / 2π matter: those above give whole turns, and those below less than 2^-75 of a turn.
fn split_many_radians(angle: f64) -> (u32, f64) {
    let integer = angle.to_bits() & ((1 << 52) - 1) | 1 << 52;
    let first_bit = (angle.to_bits() >> 52) as usize + 64 - 1075;
    let word_at = |bit: usize| {
        let (word, shift) = (bit / 64, bit % 64);
        TURNS_PER_RADIAN[word] << shift | TURNS_PER_RADIAN[word + 1] >> 1 >> (63 - shift)
    };
    let carried = ((u128::from(integer) * u128::from(word_at(first_bit + 64))) >> 64) as u64;
    // In units of 2^-64 of a turn.
    let turned = integer.wrapping_mul(word_at(first_bit)).wrapping_add(carried);
    let quarters = turned.wrapping_add(1 << 61) >> 62;
    (quarters as u32, turned.wrapping_sub(quarters << 62) as i64 as f64 * (TAU / u64::MAX as f64))
}

fn sin_cos_near_zero(x: f64) -> (f64, f64) {
    let square = x * x;
    let (mut sin, mut cos) = (1.0, 1.0);
    for term in (1..=8).rev() {
        let n = f64::from(2 * term);
        sin = 1.0 - square * (1.0 / (n * (n + 1.0))) * sin;
        cos = 1.0 - square * (1.0 / (n * (n - 1.0))) * cos;
    }
    (x * sin, cos)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn radians_agree_with_the_platform() {
        let near = (-20_000..20_000).map(|step| f64::from(step) * 0.001_234);
        let far = (0..6118).map(|step| 1.123f64.powi(step)).chain([TAU, f64::MAX]);
        for angle in near.chain(far) {
            let (sin, cos) = sin_cos(angle, Angle::CwRadians);
            assert!((sin - angle.sin()).abs() < 2e-15, "sin {angle}");
            assert!((cos - angle.cos()).abs() < 2e-15, "cos {angle}");
            assert_eq!(sin_cos(-angle, Angle::CcwRadians), (sin, cos));
        }
    }

    #[test]
    fn quarter_turns_in_degrees_are_exact() {
        for quarters in -1000..1000i32 {
            let expected = [(0.0, 1.0), (1.0, 0.0), (0.0, -1.0), (-1.0, 0.0)];
            let found = sin_cos(f64::from(quarters) * 90.0, Angle::CwDegrees);
            assert_eq!(found, expected[quarters.rem_euclid(4) as usize]);
        }
    }
}
