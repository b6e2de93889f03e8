//! Copying a tile to a target that is too large for the cache.

use std::mem::MaybeUninit;

use super::tile::Tile;
use crate::cpu::tuning::CHUNK_BYTES;
use crate::cpu::{Runs, Writer};

impl Tile<'_> {
    /// Gathers some rows at a time in a stage, and streams them from there.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy_rows`] of each slice. Rows must be dense in the target, and one must fit
    /// in the stage.
    #[inline(always)]
    pub(super) unsafe fn stream<const BLOCK: usize>(self, writer: &mut Writer) {
        let mut stage = [MaybeUninit::<u8>::uninit(); CHUNK_BYTES];
        let (stage, count) = (stage.as_mut_ptr().cast::<u8>(), CHUNK_BYTES / self.run);
        let row_steps = [self.row_steps[0], self.run as isize];
        for tile in (0..self.slices).map(|slice| self.starting_at(slice)) {
            for (first, rows) in (0..).step_by(count).zip(self.rows.chunks(count)) {
                let upcoming = self.upcoming.get(first..).unwrap_or_default();
                // SAFETY: the stage has room for the rows, and they fill what is sent from it.
                unsafe {
                    Self { target: stage, rows, upcoming, row_steps, ..tile }.copy_rows::<BLOCK>();
                    writer.write(0, Runs::one(stage, tile.in_target(first), rows.len() * self.run));
                }
            }
        }
    }
}
