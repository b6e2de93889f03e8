//! Slices so small that a vector holds some whole, such as pixels whose channels are reordered.
//!
//! Every slice is rearranged alike, so one shuffle of bytes serves a whole vector of them. The next
//! store overwrites what a vector has beyond its last whole slice.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use super::tile::Tile;

const VECTOR: usize = 16;

/// Fewer slices than this don't repay working out the shuffle.
const LEAST_SLICES: usize = 4 * VECTOR;

impl Tile<'_> {
    /// Copies all but the last few slices if they are small and dense, and returns what is left.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy`].
    pub(super) unsafe fn shuffle(self, level: Level) -> Self {
        let Self { run, slices, .. } = self;
        let (source_bytes, target_bytes) = (self.size.saturating_mul(run), self.rows.len() * run);
        let suits = (1..=VECTOR).contains(&source_bytes)
            && target_bytes <= VECTOR
            && slices >= LEAST_SLICES
            && self.slice_steps == [source_bytes as isize, target_bytes as isize]
            && self.row_steps[0] == run as isize
            && (self.row_steps[1] == run as isize || self.rows.len() == 1);
        if !suits {
            return self;
        }
        let together = VECTOR / source_bytes.max(target_bytes);
        let picks: [u8; VECTOR] = std::array::from_fn(|byte| {
            let row = self.rows[byte % target_bytes / run];
            if row < self.size {
                (byte / target_bytes * source_bytes + row * run + byte % run) as u8
            } else {
                u8::MAX
            }
        });
        let vectors = (slices - VECTOR.div_ceil(source_bytes.min(target_bytes))) / together;
        dispatch!(level, simd => {
            let picks = u8x16::simd_from(simd, picks);
            for vector in 0..vectors {
                let Self { source, target, .. } = self.starting_at(vector * together);
                // SAFETY: neither side has gaps, and the slices that are left fill a vector of each.
                unsafe {
                    let bytes = u8x16::simd_from(simd, source.cast::<[u8; VECTOR]>().read());
                    target.cast::<[u8; VECTOR]>().write(bytes.swizzle_dyn_precise(picks).to_array());
                }
            }
        });
        Self { slices: slices - vectors * together, ..self.starting_at(vectors * together) }
    }
}
