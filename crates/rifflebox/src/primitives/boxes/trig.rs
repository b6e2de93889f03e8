//! A sine and cosine with the same bits on every device, which the platforms' own do not give.
//!
//! Whole quarter turns are taken off the angle, exactly in the case of degrees. The rest is at
//! most 45°, where nine terms of each Taylor series reach the last bit.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::Angle;

/// What π/2 has beyond `FRAC_PI_2`.
const FRAC_PI_2_TAIL: f64 = 6.123233995736766e-17;

/// The sine and cosine of a finite angle, taken as a clockwise turn on screen.
pub(super) fn sin_cos(angle: f64, convention: Angle) -> (f64, f64) {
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

fn split_radians(mut angle: f64) -> (u32, f64) {
    if angle >= TAU {
        // Each whole `TAU` that `%` takes off is a little short of a turn.
        let rest = angle % TAU;
        let shortfall = (angle - rest) * (FRAC_PI_2_TAIL / FRAC_PI_2) % TAU;
        angle = if rest < shortfall { rest - shortfall + TAU } else { rest - shortfall };
    }
    let quarters = (angle * (1.0 / FRAC_PI_2) + 0.5) as u32;
    // `FRAC_PI_2` ends in three zero bits, so its product with up to four is exact.
    let turned = f64::from(quarters);
    (quarters, angle - turned * FRAC_PI_2 - turned * FRAC_PI_2_TAIL)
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
        let far = (0..300).map(|step| 1.123f64.powi(step));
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
