//! Copying block after block, along the target's rows.
//!
//! ```text
//! list the cache lines of the next block
//! for each chunk of this block:
//!     gather the chunk from the cache into a buffer, in the target's order
//!     stream the buffer's rows out in whole cache lines, and prefetch a listed line with each
//! ```
//!
//! A target that stays in the cache is mostly gathered into directly.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::blocking::{BUFFER_BYTES, Blocking, Writing};
use super::gather::{Block, gather, gather_planes};
use super::place::Place;
use super::{Mode, SOURCE, TARGET};
use crate::cpu::{LINE, Runs, Stores, Writer};

#[repr(align(64))]
struct Buffer(MaybeUninit<[u8; BUFFER_BYTES]>);

/// # Safety
///
/// As for [`CopyPlan::execute`](super::CopyPlan::execute), for the runs in these blocks.
pub(super) unsafe fn copy(blocking: &Blocking, blocks: Range<usize>, mode: Mode) {
    let mut buffer = Buffer(MaybeUninit::uninit());
    let (buffer, is_joined) = (buffer.0.as_mut_ptr().cast(), blocking.is_joined());
    let is_pixels = blocking.is_pixels();
    // A row keeps its lane from window to window, or leaves it to the row that continues it.
    let lanes = if is_joined { 1 } else { blocking.band };
    let writer = Writer::new(mode.level, mode.stores, lanes);
    let mut task = Task { blocking, mode, is_joined, is_pixels, buffer, writer };
    let (mut place, mut next) = (Place::default(), Place::default());
    blocking.for_each_block(blocks, |offsets, rows, columns| {
        (next.offsets, next.rows) = (offsets, rows);
        next.set_columns(blocking, columns);
        if mode.stores == Stores::Streaming {
            next.list_source(blocking, &mut task.writer.ahead);
            next.list_target_edges(blocking, &mut task.writer.ahead);
        }
        // SAFETY: the place is one of the caller's blocks, or has no rows.
        unsafe { task.copy_block(&place) };
        std::mem::swap(&mut place, &mut next);
    });
    // SAFETY: as above.
    unsafe { task.copy_block(&place) };
}

/// What one thread keeps from block to block.
struct Task<'a> {
    blocking: &'a Blocking,
    mode: Mode,
    is_joined: bool,
    is_pixels: bool,
    /// A [`Buffer`].
    buffer: *mut u8,
    writer: Writer,
}

impl Task<'_> {
    /// # Safety
    ///
    /// As for [`copy`] of this block.
    unsafe fn copy_block(&mut self, place: &Place) {
        let (blocking, Range { start: mut top, end }) = (self.blocking, place.rows.clone());
        let chunks = place.rows.len().div_ceil(blocking.chunk);
        let wanted = self.writer.ahead.left().div_ceil(chunks.max(1));
        // The writer asks for as many lines as it writes. The rest are spread over the chunks.
        let written = blocking.chunk * place.columns.len() * blocking.run / LINE;
        let unpaced =
            wanted.saturating_sub(if blocking.writing == Writing::Direct { 0 } else { written });
        while top < end {
            self.writer.ahead.fetch(unpaced);
            let rows = top..end.min(top + blocking.chunk);
            top = rows.end;
            // SAFETY: the rows are a chunk of the block.
            unsafe {
                match blocking.writing {
                    Writing::Direct => self.copy_direct(place, rows),
                    Writing::Buffered => self.copy_buffered(place, rows),
                }
            }
        }
        self.writer.ahead.finish();
    }

    /// # Safety
    ///
    /// As for [`copy`] of these rows of the block.
    unsafe fn copy_direct(&self, place: &Place, rows: Range<usize>) {
        let (group, left) = (&self.blocking.rows, place.target(self.blocking));
        // SAFETY: the caller vouches for each stretch, whose rows are evenly spaced.
        group.for_each_stretch(rows, |stretch, [_, top]| unsafe {
            self.gather(place, stretch, left.wrapping_offset(top), group.inner().steps[TARGET]);
        });
    }

    /// # Safety
    ///
    /// As for [`Self::copy_direct`]. The rows must be dense in the target, and fit in the buffer.
    unsafe fn copy_buffered(&mut self, place: &Place, rows: Range<usize>) {
        let (group, left) = (&self.blocking.rows, place.target(self.blocking));
        let len = place.columns.len() * self.blocking.run;
        let (source_step, target_step) = (len as isize, group.inner().steps[TARGET]);
        // SAFETY: the caller vouches for the rows and for the buffer.
        unsafe {
            self.gather(place, rows.clone(), self.buffer, source_step);
            group.for_each_stretch(rows.clone(), |stretch, [_, top]| {
                let source = self.buffer.add((stretch.start - rows.start) * len);
                let (target, count) = (left.wrapping_offset(top), stretch.len());
                if self.is_joined {
                    self.writer.write(0, Runs::one(source, target, count * len));
                } else {
                    let runs = Runs { source, source_step, target, target_step, count, len };
                    self.writer.write(stretch.start - place.rows.start, runs);
                }
            });
        }
    }

    /// # Safety
    ///
    /// These rows of the block must be readable, and writable at `target`.
    #[inline(always)]
    unsafe fn gather(&self, place: &Place, rows: Range<usize>, target: *mut u8, pitch: isize) {
        let (blocking, level) = (self.blocking, self.mode.level);
        let (run, row_step, column_step) =
            (blocking.run, blocking.rows.step, blocking.columns.step);
        let (offset, rows) = (place.offsets[SOURCE] + rows.start as isize * row_step, rows.len());
        // SAFETY: the caller vouches for the rows.
        unsafe {
            if !self.is_pixels {
                let columns = &place.starts;
                let block =
                    Block { columns, offset, row_step, rows, run, target, pitch, column_step };
                return gather(level, block);
            }
            blocking.columns.for_each_stretch(place.columns.clone(), |stretch, [source, _]| {
                let pixels = Runs {
                    source: blocking.source.offset(offset + source),
                    source_step: blocking.columns.inner().steps[SOURCE],
                    target: target.add((stretch.start - place.columns.start) * run),
                    target_step: column_step,
                    count: stretch.len(),
                    len: run,
                };
                gather_planes(level, pixels, rows, pitch);
            });
        }
    }
}
