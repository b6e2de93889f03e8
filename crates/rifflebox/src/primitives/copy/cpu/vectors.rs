//! The vector operations that rearrange bytes, written once for any processor and once for AVX2.
//!
//! Shuffles are cheap only within 16 bytes, so a wider vector is several *parts* that never mix.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::gaps;

/// The bytes in a part.
pub(crate) const VECTOR: usize = 16;

/// Evaluates `$body` with the widest shuffler of `$level` that has at most `$parts` parts.
macro_rules! with_shuffler {
    ($level:expr, $parts:expr, $shuffler:ident => $body:expr) => {
        fearless_simd::dispatch!($level, simd => {
            #[cfg(target_arch = "x86_64")]
            if let (Some($shuffler), 2..) = (fearless_simd::Simd::level(simd).as_avx2(), $parts) {
                return $body;
            }
            let $shuffler = $crate::primitives::copy::cpu::vectors::Portable(simd);
            $body
        })
    };
}
pub(super) use with_shuffler;

/// An instruction set whose vectors have `PARTS` parts.
pub(super) trait Shuffler: Copy {
    type Vector: Copy;
    const PARTS: usize;

    fn zero(self) -> Self::Vector;

    /// # Safety
    ///
    /// [`VECTOR`] bytes must be readable at the `source` of each part.
    unsafe fn load(self, source: impl Fn(usize) -> *const u8) -> Self::Vector;

    /// # Safety
    ///
    /// As for [`gaps::load`] at the `source` of each part.
    unsafe fn load_over_gaps(self, source: impl Fn(usize) -> *const u8) -> Self::Vector;

    /// # Safety
    ///
    /// [`VECTOR`] bytes for each part must be writable.
    unsafe fn store(vector: Self::Vector, target: *mut u8);

    /// # Safety
    ///
    /// [`VECTOR`] bytes must be writable at the `target` of each part.
    unsafe fn store_apart(vector: Self::Vector, target: impl Fn(usize) -> *mut u8);

    /// Sets in each part of `into` the bits of the bytes of `from` that `picks` names. A pick of
    /// `u8::MAX` names none.
    fn pick(self, into: Self::Vector, from: Self::Vector, picks: &[u8; VECTOR]) -> Self::Vector;

    /// Takes runs from `a` and `b` in turn, within parts of `N` runs.
    fn zip<const N: usize>(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];
}

#[derive(Clone, Copy)]
pub(super) struct Portable<S>(pub(super) S);

impl<S: Simd> Shuffler for Portable<S> {
    type Vector = u8x16<S>;
    const PARTS: usize = 1;

    #[inline(always)]
    fn zero(self) -> u8x16<S> {
        u8x16::splat(self.0, 0)
    }

    #[inline(always)]
    unsafe fn load(self, source: impl Fn(usize) -> *const u8) -> u8x16<S> {
        // SAFETY: the caller vouches for the bytes.
        u8x16::load_array(self.0, unsafe { source(0).cast::<[u8; VECTOR]>().read() })
    }

    #[inline(always)]
    unsafe fn load_over_gaps(self, source: impl Fn(usize) -> *const u8) -> u8x16<S> {
        // SAFETY: the caller vouches for the bytes.
        u8x16::load_array(self.0, unsafe { gaps::load(self.0.level(), source(0)) })
    }

    #[inline(always)]
    unsafe fn store(vector: u8x16<S>, target: *mut u8) {
        // SAFETY: the caller vouches for the bytes.
        unsafe { target.cast::<[u8; VECTOR]>().write(vector.to_array()) }
    }

    #[inline(always)]
    unsafe fn store_apart(vector: u8x16<S>, target: impl Fn(usize) -> *mut u8) {
        // SAFETY: the caller vouches for the bytes.
        unsafe { Self::store(vector, target(0)) }
    }

    #[inline(always)]
    fn pick(self, into: u8x16<S>, from: u8x16<S>, picks: &[u8; VECTOR]) -> u8x16<S> {
        into | from.swizzle_dyn_precise(*picks)
    }

    #[inline(always)]
    fn zip<const N: usize>(self, a: u8x16<S>, b: u8x16<S>) -> [u8x16<S>; 2] {
        macro_rules! zip_as {
            ($lanes:ident) => {{
                let (low, high) = fearless_simd::$lanes::from_bytes(a)
                    .interleave(fearless_simd::$lanes::from_bytes(b));
                [low.to_bytes(), high.to_bytes()]
            }};
        }
        match N {
            16 => zip_as!(u8x16),
            8 => zip_as!(u16x8),
            4 => zip_as!(u32x4),
            _ => zip_as!(u64x2),
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    impl super::Shuffler for fearless_simd::Avx2 {
        type Vector = __m256i;
        const PARTS: usize = 2;

        #[inline(always)]
        fn zero(self) -> __m256i {
            // SAFETY: `self` proves that the processor has AVX2.
            unsafe { _mm256_setzero_si256() }
        }

        #[inline(always)]
        unsafe fn load(self, source: impl Fn(usize) -> *const u8) -> __m256i {
            // SAFETY: the caller vouches for the bytes, and `self` for AVX2.
            unsafe { _mm256_loadu2_m128i(source(1).cast(), source(0).cast()) }
        }

        #[inline(always)]
        unsafe fn load_over_gaps(self, source: impl Fn(usize) -> *const u8) -> __m256i {
            // SAFETY: the caller vouches for the bytes, and `self` for AVX2.
            unsafe { super::gaps::load_halves(source(0), source(1)) }
        }

        #[inline(always)]
        unsafe fn store(vector: __m256i, target: *mut u8) {
            // SAFETY: the caller vouches for the bytes.
            unsafe { target.cast::<__m256i>().write_unaligned(vector) }
        }

        #[inline(always)]
        unsafe fn store_apart(vector: __m256i, target: impl Fn(usize) -> *mut u8) {
            // SAFETY: the caller vouches for the bytes.
            unsafe { _mm256_storeu2_m128i(target(1).cast(), target(0).cast(), vector) }
        }

        #[inline(always)]
        fn pick(self, into: __m256i, from: __m256i, picks: &[u8; super::VECTOR]) -> __m256i {
            // SAFETY: `picks` fills a part, and `self` proves that the processor has AVX2.
            unsafe {
                let picks = _mm256_broadcastsi128_si256(_mm_loadu_si128(picks.as_ptr().cast()));
                _mm256_or_si256(into, _mm256_shuffle_epi8(from, picks))
            }
        }

        #[inline(always)]
        fn zip<const N: usize>(self, a: __m256i, b: __m256i) -> [__m256i; 2] {
            // SAFETY: `self` proves that the processor has AVX2.
            unsafe {
                match N {
                    16 => [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)],
                    8 => [_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)],
                    4 => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
                    _ => [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)],
                }
            }
        }
    }
}
