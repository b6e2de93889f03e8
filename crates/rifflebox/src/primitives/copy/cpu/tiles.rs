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

use fearless_simd::Level;

use super::gather::Block;
use super::vectors::{Shuffler, VECTOR, with_shuffler};
use crate::cpu::Runs;

/// # Safety
///
/// As for [`gather`](super::gather()). Columns must be dense in the source and rows in the target,
/// and each must fill a vector.
pub(super) unsafe fn transpose(level: Level, block: Block<'_>) {
    let Block { columns, offset, rows, run, target, pitch, .. } = block;
    // SAFETY: an area asks only for columns below its width.
    let column =
        move |index: usize| unsafe { columns.get_unchecked(index).wrapping_offset(offset) };
    let area = Area { column, width: columns.len(), rows, kept: rows, target, pitch };
    // SAFETY: the caller vouches for the block.
    unsafe { area.cover::<false>(level, run) }
}

/// Transposes the first `planes` runs of each pixel.
///
/// # Safety
///
/// As for [`gather_planes`](super::gather::gather_planes). A whole vector of runs at each pixel
/// must be in the allocation, and the target's rows must be dense and fill a vector.
pub(super) unsafe fn spread(level: Level, pixels: Runs, planes: usize, pitch: isize) {
    let Runs { source, source_step, target, count: width, len: run, .. } = pixels;
    let column = move |index: usize| source.wrapping_offset(index as isize * source_step);
    let rows = planes.max(VECTOR >> run.trailing_zeros());
    let area = Area { column, width, rows, kept: planes, target, pitch };
    // SAFETY: the caller vouches for the pixels.
    unsafe {
        // Ordinary loads are up to a tenth faster in the cache.
        if rows > planes { area.cover::<true>(level, run) } else { area.cover::<false>(level, run) }
    }
}

#[derive(Clone, Copy)]
struct Area<Column> {
    /// Where a column starts in the source.
    column: Column,
    width: usize,
    rows: usize,
    /// The rows that are stored. They are fewer only if the area is one tile high, and has gaps.
    kept: usize,
    target: *mut u8,
    pitch: isize,
}

impl<Column: Fn(usize) -> *const u8 + Copy> Area<Column> {
    /// # Safety
    ///
    /// The area must hold a tile of runs of this length, be writable where kept, and be readable.
    /// With `GAPS`, the rows that are not kept need only be in the allocation.
    #[inline(always)]
    unsafe fn cover<const GAPS: bool>(self, level: Level, run: usize) {
        // SAFETY: the area is as wide as the shuffler's parts.
        with_shuffler!(level, self.width * run / VECTOR, shuffler => unsafe {
            match run {
                1 => self.cover_with::<16, GAPS, _>(shuffler),
                2 => self.cover_with::<8, GAPS, _>(shuffler),
                4 => self.cover_with::<4, GAPS, _>(shuffler),
                _ => self.cover_with::<2, GAPS, _>(shuffler),
            }
        });
    }

    /// # Safety
    ///
    /// As for [`Self::cover`], and the area must be as wide as a tile for each part.
    #[inline(always)]
    unsafe fn cover_with<const N: usize, const GAPS: bool, S: Shuffler>(self, shuffler: S) {
        let run = VECTOR / N;
        for left in 0..self.width.div_ceil(S::PARTS * N) {
            let left = (left * S::PARTS * N).min(self.width - S::PARTS * N);
            // Read once, as the compiler must assume that any store changes the list of columns.
            let mut starts = [[std::ptr::null(); N]; 2];
            for (part, starts) in starts[..S::PARTS].iter_mut().enumerate() {
                for (index, start) in starts.iter_mut().enumerate() {
                    *start = (self.column)(left + part * N + index);
                }
            }
            for top in 0..self.rows.div_ceil(N) {
                let top = (top * N).min(self.rows - N);
                // SAFETY: the tiles are inside the area.
                unsafe {
                    let mut vectors = [shuffler.zero(); N];
                    for (index, vector) in vectors.iter_mut().enumerate() {
                        let source = |part: usize| starts[part][index].add(top * run);
                        *vector = if GAPS {
                            shuffler.load_over_gaps(source)
                        } else {
                            shuffler.load(source)
                        };
                    }
                    // Written out, because a loop is not unrolled and keeps the vectors in memory.
                    vectors = shuffle(shuffler, vectors);
                    vectors = if N > 2 { shuffle(shuffler, vectors) } else { vectors };
                    vectors = if N > 4 { shuffle(shuffler, vectors) } else { vectors };
                    vectors = if N > 8 { shuffle(shuffler, vectors) } else { vectors };
                    let corner = self.target.offset(top as isize * self.pitch).add(left * run);
                    for (index, &vector) in vectors.iter().enumerate() {
                        if !GAPS || index < self.kept {
                            S::store(vector, corner.offset(index as isize * self.pitch));
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn shuffle<const N: usize, S: Shuffler>(shuffler: S, vectors: [S::Vector; N]) -> [S::Vector; N] {
    let mut zipped = vectors;
    for index in 0..N / 2 {
        [zipped[2 * index], zipped[2 * index + 1]] =
            shuffler.zip::<N>(vectors[index], vectors[index + N / 2]);
    }
    zipped
}
