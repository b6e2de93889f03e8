//! The types of gradients, and their conversion to and from the type that they are summed in.
//!
//! The conversions are plain arithmetic without branches, which the compiler vectorises. Several
//! `f16` at once take one instruction where the processor has F16C.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{
    __m128i, __m256, _MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph,
};
use std::hint::select_unpredictable;
#[cfg(target_arch = "x86_64")]
use std::mem::transmute;

use fearless_simd::{Level, Simd, SimdFloat, SimdFloatElement, f32x8, f64x8};
use half::{bf16, f16};

/// How many floats are converted at once.
pub(crate) const LANES: usize = 8;

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`, which must be a float.
macro_rules! with_float {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::cpu::with_float!($dtype, $T => $body; F16 half::f16, BF16 half::bf16, F32 f32, F64 f64)
    };
    ($dtype:expr, $T:ident => $body:expr; $($variant:ident $rust:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => { type $T = $rust; $body })*
            _ => unreachable!("gradients are floats"),
        }
    };
}
pub(crate) use with_float;

/// Its zero bytes are +0.
pub(crate) trait Float: Copy + Default {
    type Sum: Wide;

    fn widen(self) -> Self::Sum;

    /// Rounds to nearest, and ties to even.
    fn narrow(sum: Self::Sum) -> Self;

    /// The level should be that of the `dispatch!` around the call, so that it is a constant.
    #[inline(always)]
    fn widen_lanes(_level: Level, values: [Self; LANES]) -> [Self::Sum; LANES] {
        each(values, Self::widen)
    }

    /// The level is as for [`Self::widen_lanes`].
    #[inline(always)]
    fn narrow_lanes(_level: Level, sums: [Self::Sum; LANES]) -> [Self; LANES] {
        each(sums, Self::narrow)
    }
}

/// A type that sums are kept in.
pub(crate) trait Wide: Float<Sum = Self> + SimdFloatElement + From<f32> + Send {
    type Vector<S: Simd>: SimdFloat<S, Element = Self, Array = [Self; LANES]>;
}

/// Unlike `map`, this is always inlined, and so compiled for the caller's level.
#[inline(always)]
fn each<T: Copy, U: Copy + Default>(values: [T; LANES], convert: impl Fn(T) -> U) -> [U; LANES] {
    let mut converted = [U::default(); LANES];
    for lane in 0..LANES {
        converted[lane] = convert(values[lane]);
    }
    converted
}

macro_rules! summed_as_they_are {
    ($($float:ty, $vector:ident);*) => {$(
        impl Float for $float {
            type Sum = Self;
            #[inline(always)]
            fn widen(self) -> Self { self }
            #[inline(always)]
            fn narrow(sum: Self) -> Self { sum }
        }

        impl Wide for $float {
            type Vector<S: Simd> = $vector<S>;
        }
    )*};
}
summed_as_they_are!(f32, f32x8; f64, f64x8);

impl Float for bf16 {
    type Sum = f32;

    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow(sum: f32) -> Self {
        let bits = sum.to_bits();
        Self::from_bits(
            select_unpredictable(sum.is_nan(), bits >> 16 | 0x40, rounded(bits, 16)) as u16
        )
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
        let rebias = select_unpredictable(magnitude >= 0x7c00, 2 * REBIAS, REBIAS);
        let normal = (magnitude << EXTRA_BITS) + rebias;
        let wide = select_unpredictable(magnitude < 0x400, subnormal.to_bits(), normal);
        f32::from_bits((bits & 0x8000) << 16 | wide)
    }

    #[inline(always)]
    fn narrow(sum: f32) -> Self {
        let magnitude = sum.abs();
        let subnormal = (magnitude + SUBNORMAL_SCALE).to_bits();
        let normal = rounded(magnitude.to_bits().wrapping_sub(REBIAS), EXTRA_BITS).min(0x7c00);
        let is_subnormal = magnitude < const { Self::MIN_POSITIVE.to_f32_const() };
        let narrow = select_unpredictable(is_subnormal, subnormal, normal);
        let quiet = select_unpredictable(sum.is_nan(), 0x200, 0);
        Self::from_bits((sum.to_bits() >> 16 & 0x8000 | narrow | quiet) as u16)
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn widen_lanes(level: Level, values: [Self; LANES]) -> [f32; LANES] {
        match level.as_avx2() {
            // SAFETY: this level includes F16C, and the vectors have the bits of the arrays.
            Some(_) => unsafe {
                transmute::<__m256, [f32; LANES]>(_mm256_cvtph_ps(transmute::<
                    [Self; LANES],
                    __m128i,
                >(values)))
            },
            None => each(values, Self::widen),
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn narrow_lanes(level: Level, sums: [f32; LANES]) -> [Self; LANES] {
        match level.as_avx2() {
            // SAFETY: as for `widen_lanes`.
            Some(_) => unsafe {
                let sums = transmute::<[f32; LANES], __m256>(sums);
                transmute::<__m128i, [Self; LANES]>(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(
                    sums,
                ))
            },
            None => each(sums, Self::narrow),
        }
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
    use crate::cpu::supported_levels;

    fn agrees_with_half<T: Float<Sum = f32> + Into<f32>>(
        from_bits: fn(u16) -> T,
        from_f32: fn(f32) -> T,
    ) {
        let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        let levels = supported_levels();
        for bits in 0..=u16::MAX {
            let (value, next) = (from_bits(bits), from_bits(bits.wrapping_add(1)));
            assert!(same(value.widen(), value.into()), "{bits:#x}");
            for &(name, level) in &levels {
                let found = T::widen_lanes(level, [value; LANES]);
                assert!(found.iter().all(|&wide| same(wide, value.into())), "{bits:#x} on {name}");
            }
            let tie = f32::midpoint(value.into(), next.into());
            // The last of these covers every exponent, and 65,520 is where `f16` overflows.
            for near in [value.into(), tie, 65_520.0, f32::from_bits(u32::from(bits) << 16)] {
                for sum in
                    [-1, 0, 1].map(|by| f32::from_bits(near.to_bits().wrapping_add_signed(by)))
                {
                    assert!(same(T::narrow(sum).into(), from_f32(sum).into()), "{sum:e}");
                    for &(name, level) in &levels {
                        let found = T::narrow_lanes(level, [sum; LANES])[usize::from(bits) % LANES];
                        assert!(same(found.into(), from_f32(sum).into()), "{sum:e} on {name}");
                    }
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
