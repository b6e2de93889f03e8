//! Copying a tile to a target that is too large for the cache.

use std::mem::MaybeUninit;

use super::tile::Tile;
use crate::cpu::tuning::CHUNK_BYTES;
use crate::cpu::{Runs, Writer, prefetch_bytes};

/// Long runs are streamed in parts of this size, with prefetches in between.
const PART: usize = 1024;

impl Tile<'_> {
    /// # Safety
    ///
    /// As for [`Self::copy_rows`] of each slice. Short rows must be dense in the target.
    #[inline(always)]
    pub(super) unsafe fn stream<const BLOCK: usize>(self, writer: &mut Writer) {
        for slice in 0..self.slices {
            // SAFETY: the slice is the tile's, and short rows fit in the stage.
            unsafe {
                match self.run < CHUNK_BYTES / 2 {
                    true => self.starting_at(slice).stream_short_rows::<BLOCK>(writer),
                    false => self.starting_at(slice).stream_long_rows(writer),
                }
            }
        }
    }

    /// Streams the first slice.
    ///
    /// # Safety
    ///
    /// As for [`Self::stream`], and a row must fit in the stage.
    #[inline(always)]
    unsafe fn stream_short_rows<const BLOCK: usize>(self, writer: &mut Writer) {
        let mut stage = [MaybeUninit::<u8>::uninit(); CHUNK_BYTES];
        let (stage, count) = (stage.as_mut_ptr().cast::<u8>(), CHUNK_BYTES / self.run);
        let row_steps = [self.row_steps[0], self.run as isize];
        for (first, rows) in (0..).step_by(count).zip(self.rows.chunks(count)) {
            let upcoming = self.upcoming.get(first..).unwrap_or_default();
            // SAFETY: the stage has room for the rows, and they fill what is sent from it.
            unsafe {
                Self { target: stage, rows, upcoming, row_steps, ..self }.copy_rows::<BLOCK>();
                writer.write(0, Runs::one(stage, self.in_target(first), rows.len() * self.run));
            }
        }
    }

    /// Streams the first slice.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy`].
    unsafe fn stream_long_rows(self, writer: &mut Writer) {
        static ZEROS: [u8; PART] = [0; PART];
        for (place, &row) in self.rows.iter().enumerate() {
            for at in (0..self.run).step_by(PART) {
                let len = PART.min(self.run - at);
                if let Some(&next) = self.upcoming.get(place) {
                    prefetch_bytes(self.in_source(next).wrapping_add(at), len);
                }
                // SAFETY: the part is inside the run, and is read only from a row that is in range.
                unsafe {
                    let is_in_range = row < self.size;
                    let source =
                        if is_in_range { self.in_source(row).add(at) } else { ZEROS.as_ptr() };
                    writer.write(0, Runs::one(source, self.in_target(place).add(at), len));
                }
            }
        }
    }
}
