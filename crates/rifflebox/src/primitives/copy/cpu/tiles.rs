//! Transposing square tiles of 1, 2, 4 or 8-byte runs in registers.
//!
//! A tile is one vector from each of `N` columns. Zipping the first half of the vectors with the
//! second is a perfect shuffle, and `log2 N` of those turn columns into rows:
//!
//! ```text
//! a0 a1 a2 a3      a0 c0 a1 c1      a0 b0 c0 d0
//! b0 b1 b2 b3  ->  a2 c2 a3 c3  ->  a1 b1 c1 d1
//! c0 c1 c2 c3      b0 d0 b1 d1      a2 b2 c2 d2
//! d0 d1 d2 d3      b2 d2 b3 d3      a3 b3 c3 d3
//! ```
//!
//! AVX2 does two tiles side by side. The last tile of a row or column overlaps the one before it.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use super::gather::{Block, VECTOR};
use crate::cpu::Runs;

/// # Safety
///
/// As for [`gather`](super::gather()). Columns must be dense in the source and rows in the target,
/// and each must fill a vector.
pub(super) unsafe fn transpose(level: Level, block: Block<'_>) {
    let Block { columns, offset, rows, target, pitch, .. } = block;
    // SAFETY: `cover` asks only for columns below the width.
    let column = |index| unsafe { columns.get_unchecked::<usize>(index).wrapping_offset(offset) };
    let area = Area { width: columns.len(), rows, kept: VECTOR, target, pitch };
    // SAFETY: the caller vouches for the block.
    dispatch!(level, simd => unsafe {
        match block.run {
            1 => area.cover::<16>(simd, column),
            2 => area.cover::<8>(simd, column),
            4 => area.cover::<4>(simd, column),
            _ => area.cover::<2>(simd, column),
        }
    });
}

/// Transposes pixels of runs that are shorter than a vector, and keeps `planes` rows.
///
/// # Safety
///
/// As for [`gather_planes`](super::gather::gather_planes). A whole vector must be readable at each
/// pixel, and the target's rows must be dense and fill a vector.
pub(super) unsafe fn spread(level: Level, pixels: Runs, planes: usize, pitch: isize) {
    let (rows, target) = (VECTOR / pixels.len, pixels.target);
    let area = Area { width: pixels.count, rows, kept: planes, target, pitch };
    let column = |index| pixels.at(index).0;
    // SAFETY: the caller vouches for the pixels.
    dispatch!(level, simd => unsafe {
        match pixels.len {
            1 => area.cover::<16>(simd, column),
            2 => area.cover::<8>(simd, column),
            _ => area.cover::<4>(simd, column),
        }
    });
}

#[derive(Clone, Copy)]
struct Area {
    width: usize,
    rows: usize,
    /// The most rows of a tile that are stored.
    kept: usize,
    target: *mut u8,
    pitch: isize,
}

impl Area {
    /// # Safety
    ///
    /// The area must be at least `N` by `N` runs, readable at each `column` and writable.
    #[inline(always)]
    unsafe fn cover<const N: usize>(self, simd: impl Simd, column: impl Fn(usize) -> *const u8) {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = simd.level().as_avx2().filter(|_| self.width >= 2 * N) {
            // SAFETY: the area is wide enough for two tiles.
            return unsafe { self.cover_with::<N, _>(avx2, column) };
        }
        // SAFETY: the caller vouches for the area.
        unsafe { self.cover_with::<N, _>(Portable(simd), column) }
    }

    /// # Safety
    ///
    /// As for [`Self::cover`], and the area must be as wide as the tiles of one vector.
    #[inline(always)]
    unsafe fn cover_with<const N: usize, Z: Zipper>(
        self,
        zipper: Z,
        column: impl Fn(usize) -> *const u8,
    ) {
        let run = VECTOR / N;
        for left in 0..self.width.div_ceil(Z::TILES * N) {
            let left = (left * Z::TILES * N).min(self.width - Z::TILES * N);
            for top in 0..self.rows.div_ceil(N) {
                let top = (top * N).min(self.rows - N);
                // SAFETY: the tiles are inside the area.
                unsafe {
                    let mut vectors = [zipper.zero(); N];
                    for (index, vector) in vectors.iter_mut().enumerate() {
                        *vector =
                            zipper.load(|tile| column(left + tile * N + index).add(top * run));
                    }
                    // Written out, because a loop is not unrolled and keeps the vectors in memory.
                    vectors = shuffle(zipper, vectors);
                    vectors = if N > 2 { shuffle(zipper, vectors) } else { vectors };
                    vectors = if N > 4 { shuffle(zipper, vectors) } else { vectors };
                    vectors = if N > 8 { shuffle(zipper, vectors) } else { vectors };
                    let corner = self.target.offset(top as isize * self.pitch).add(left * run);
                    for (index, &vector) in vectors.iter().enumerate() {
                        if index < self.kept {
                            Z::store(vector, corner.offset(index as isize * self.pitch));
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn shuffle<const N: usize, Z: Zipper>(zipper: Z, vectors: [Z::Vector; N]) -> [Z::Vector; N] {
    let mut zipped = vectors;
    for index in 0..N / 2 {
        [zipped[2 * index], zipped[2 * index + 1]] =
            zipper.zip::<N>(vectors[index], vectors[index + N / 2]);
    }
    zipped
}

/// An instruction set whose vectors hold a line of each of `TILES` tiles.
trait Zipper: Copy {
    type Vector: Copy;
    const TILES: usize;

    fn zero(self) -> Self::Vector;

    /// # Safety
    ///
    /// [`VECTOR`] bytes must be readable at the `source` of each tile.
    unsafe fn load(self, source: impl Fn(usize) -> *const u8) -> Self::Vector;

    /// # Safety
    ///
    /// [`VECTOR`] bytes for each tile must be writable.
    unsafe fn store(vector: Self::Vector, target: *mut u8);

    /// Takes runs from `a` and `b` in turn, within tiles of `N` runs.
    fn zip<const N: usize>(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 2];
}

#[derive(Clone, Copy)]
struct Portable<S>(S);

impl<S: Simd> Zipper for Portable<S> {
    type Vector = u8x16<S>;
    const TILES: usize = 1;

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
    unsafe fn store(vector: u8x16<S>, target: *mut u8) {
        // SAFETY: the caller vouches for the bytes.
        unsafe { target.cast::<[u8; VECTOR]>().write(vector.to_array()) }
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

    impl super::Zipper for fearless_simd::Avx2 {
        type Vector = __m256i;
        const TILES: usize = 2;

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
        unsafe fn store(vector: __m256i, target: *mut u8) {
            // SAFETY: the caller vouches for the bytes.
            unsafe { target.cast::<__m256i>().write_unaligned(vector) }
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
