//! The types of gradients, and their conversion to and from the type that they are summed in.
//!
//! The conversions are plain arithmetic without branches, which the compiler vectorises.

use std::ops::{Add, Mul};

use half::{bf16, f16};

pub(crate) trait Float: Copy {
    /// Its zero bytes are +0.
    type Sum: Float<Sum = Self::Sum>
        + Add<Output = Self::Sum>
        + Mul<Output = Self::Sum>
        + PartialOrd
        + From<f32>
        + Send;

    fn widen(self) -> Self::Sum;

    /// Rounds to nearest, and ties to even.
    fn narrow(sum: Self::Sum) -> Self;
}

macro_rules! summed_as_they_are {
    ($($float:ty),*) => {$(
        impl Float for $float {
            type Sum = Self;
            #[inline(always)]
            fn widen(self) -> Self { self }
            #[inline(always)]
            fn narrow(sum: Self) -> Self { sum }
        }
    )*};
}
summed_as_they_are!(f32, f64);

impl Float for bf16 {
    type Sum = f32;

    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow(sum: f32) -> Self {
        let bits = sum.to_bits();
        Self::from_bits(if sum.is_nan() { bits >> 16 | 0x40 } else { rounded(bits, 16) } as u16)
    }
}

/// The bits of the fraction that `f32` has and `f16` lacks.
const EXTRA_BITS: u32 = 13;
/// The difference between their exponents' biases, where `f32` has its exponent.
const REBIAS: u32 = (127 - 15) << 23;
/// The last bit of this `f32` is worth as much as that of a subnormal `f16`.
const SUBNORMAL_SCALE: f32 = 0.5;

impl Float for f16 {
    type Sum = f32;

    #[inline(always)]
    fn widen(self) -> f32 {
        let bits = u32::from(self.to_bits());
        let magnitude = bits & 0x7fff;
        let subnormal = f32::from_bits(SUBNORMAL_SCALE.to_bits() | magnitude) - SUBNORMAL_SCALE;
        let rebias = if magnitude >= 0x7c00 { 2 * REBIAS } else { REBIAS };
        let normal = (magnitude << EXTRA_BITS) + rebias;
        let wide = if magnitude < 0x400 { subnormal.to_bits() } else { normal };
        f32::from_bits((bits & 0x8000) << 16 | wide)
    }

    #[inline(always)]
    fn narrow(sum: f32) -> Self {
        let magnitude = sum.abs();
        let subnormal = (magnitude + SUBNORMAL_SCALE).to_bits();
        let normal = rounded(magnitude.to_bits().wrapping_sub(REBIAS), EXTRA_BITS).min(0x7c00);
        let is_subnormal = magnitude < const { Self::MIN_POSITIVE.to_f32_const() };
        let narrow = if is_subnormal { subnormal } else { normal };
        let quiet = if sum.is_nan() { 0x200 } else { 0 };
        Self::from_bits((sum.to_bits() >> 16 & 0x8000 | narrow | quiet) as u16)
    }
}

/// Drops the lowest bits, rounding to nearest and ties to even.
#[inline(always)]
fn rounded(bits: u32, dropped: u32) -> u32 {
    bits.wrapping_add((1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees_with_half<T: Float<Sum = f32> + Into<f32>>(
        from_bits: fn(u16) -> T,
        from_f32: fn(f32) -> T,
    ) {
        let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        for bits in 0..=u16::MAX {
            let (value, next) = (from_bits(bits), from_bits(bits.wrapping_add(1)));
            assert!(same(value.widen(), value.into()), "{bits:#x}");
            let tie = f32::midpoint(value.into(), next.into());
            // The last of these covers every exponent, and 65,520 is where `f16` overflows.
            for near in [value.into(), tie, 65_520.0, f32::from_bits(u32::from(bits) << 16)] {
                for sum in
                    [-1, 0, 1].map(|by| f32::from_bits(near.to_bits().wrapping_add_signed(by)))
                {
                    assert!(same(T::narrow(sum).into(), from_f32(sum).into()), "{sum:e}");
                }
            }
        }
    }

    #[test]
    fn converts_every_value_and_rounds_every_tie_as_the_half_crate_does() {
        agrees_with_half(f16::from_bits, f16::from_f32);
        agrees_with_half(bf16::from_bits, bf16::from_f32);
    }
}
