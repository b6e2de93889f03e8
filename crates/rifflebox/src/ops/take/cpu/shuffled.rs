//! Slices so small that a vector holds some whole, such as pixels whose channels are reordered.
//!
//! Every slice is rearranged alike, so one shuffle of bytes serves a whole vector of them. The next
//! store overwrites what a vector has beyond its last whole slice.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use super::tile::Tile;
use crate::primitives::copy::cpu::VECTOR;

impl Tile<'_> {
    /// Copies all but the last few slices, and returns what is left.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy`]. The slices must be dense on both sides, and each fit in a vector.
    pub(super) unsafe fn shuffle(self, level: Level) -> Self {
        let Self { run, slices, .. } = self;
        let (source_bytes, target_bytes) = (self.size * run, self.rows.len() * run);
        let together = VECTOR / source_bytes.max(target_bytes);
        let picks: [u8; VECTOR] = std::array::from_fn(|byte| {
            let row = self.rows[byte % target_bytes / run];
            if row < self.size {
                (byte / target_bytes * source_bytes + row * run + byte % run) as u8
            } else {
                u8::MAX
            }
        });
        let vectors =
            slices.saturating_sub(VECTOR.div_ceil(source_bytes.min(target_bytes))) / together;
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
