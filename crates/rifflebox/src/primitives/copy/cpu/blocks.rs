//! Copying block after block, along the target's rows.
//!
//! ```text
//! for each strip of the block:
//!     prefetch a part of the next block, column by column, so that memory sees long reads
//!     gather the strip from the cache into a buffer, in the target's order
//!     stream the buffer's rows out in whole cache lines
//! ```
//!
//! A target that stays in the cache is mostly gathered into directly.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::blocking::{BUFFER_BYTES, Blocking, Group};
use super::gather::{Block, gather, gather_planes};
use super::{Mode, SOURCE, TARGET};
use crate::cpu::{LINE, Runs, Stores, Writer, prefetch_bytes};
use crate::tensor::for_each_offset;

#[repr(align(64))]
struct Buffer(MaybeUninit<[u8; BUFFER_BYTES]>);

/// Where a block is.
#[derive(Default)]
struct Place {
    /// Of its matrix.
    offsets: [isize; 2],
    rows: Range<usize>,
    columns: Range<usize>,
    /// The source of each column in the first matrix, unless they are pixels.
    starts: Vec<*const u8>,
}

/// # Safety
///
/// As for [`CopyPlan::execute`](super::CopyPlan::execute), for the runs in these blocks.
pub(super) unsafe fn copy(blocking: &Blocking, blocks: Range<usize>, mode: Mode) {
    let mut buffer = Buffer(MaybeUninit::uninit());
    let buffer = buffer.0.as_mut_ptr().cast::<u8>();
    // A row keeps its lane from window to window.
    let lanes = if blocking.is_buffered && !blocking.is_joined() { blocking.band } else { 1 };
    let mut writer = Writer::new(mode.level, mode.stores, lanes);
    let (mut place, mut next) = (Place::default(), Place::default());
    next.move_to(blocking, blocks.start);
    for block in blocks.clone() {
        std::mem::swap(&mut place, &mut next);
        let is_last = block + 1 == blocks.end;
        if !is_last {
            next.move_to(blocking, block + 1);
        }
        let strips = place.rows.len().div_ceil(blocking.strip);
        for strip in 0..strips {
            if !is_last && mode.stores == Stores::Streaming {
                next.prefetch(blocking, strip, strips);
            }
            let top = place.rows.start + strip * blocking.strip;
            let rows = top..place.rows.end.min(top + blocking.strip);
            // SAFETY: the strip is in the caller's blocks, and fits in the buffer if that is used.
            unsafe { place.copy_strip(blocking, rows, mode, buffer, &mut writer) };
        }
    }
}

impl Place {
    fn move_to(&mut self, blocking: &Blocking, block: usize) {
        let mut rest = block;
        let mut next_part = |len: usize, part: usize| {
            let start = rest % len.div_ceil(part) * part;
            rest /= len.div_ceil(part);
            start..len.min(start + part)
        };
        let columns = next_part(blocking.columns.len, blocking.window);
        self.rows = next_part(blocking.rows.len, blocking.band);
        for_each_offset(&blocking.outer, rest..rest + 1, |offsets| self.offsets = offsets);
        if columns != self.columns && !blocking.is_pixels() {
            self.starts.clear();
            self.starts.reserve(columns.len());
            let step = blocking.columns.inner().steps[SOURCE];
            for_each_stretch(&blocking.columns, columns.clone(), |stretch, [source, _]| {
                let start = |index| blocking.source.wrapping_offset(source + index * step);
                self.starts.extend((0..stretch.len() as isize).map(start));
            });
        }
        self.columns = columns;
    }

    /// Asks for one of `parts` parts of the block's source.
    fn prefetch(&self, blocking: &Blocking, part: usize, parts: usize) {
        let (row_step, column_step) = (blocking.rows.step, blocking.columns.inner().steps[SOURCE]);
        if !(0..=LINE.max(2 * blocking.run) as isize).contains(&row_step) {
            return;
        }
        let offset = self.offsets[SOURCE] + self.rows.start as isize * row_step;
        let len = (self.rows.len() - 1) * row_step as usize + blocking.run;
        let share = |len: usize| len * part / parts..len * (part + 1) / parts;
        let columns = share(self.columns.len());
        if (1..=len.max(LINE) as isize).contains(&column_step) && row_step == blocking.run as isize
            || blocking.is_pixels()
        {
            let columns = self.columns.start + columns.start..self.columns.start + columns.end;
            for_each_stretch(&blocking.columns, columns, |stretch, [source, _]| {
                let start = blocking.source.wrapping_offset(offset + source);
                prefetch_bytes(start, (stretch.len() - 1) * column_step as usize + len);
            });
        } else if self.starts.len() < parts || column_step.unsigned_abs() < row_step as usize {
            let bytes = share(len);
            let starts = if column_step.unsigned_abs() < row_step as usize {
                &self.starts[..1]
            } else {
                &self.starts[..]
            };
            for start in starts {
                prefetch_bytes(
                    start.wrapping_offset(offset).wrapping_add(bytes.start),
                    bytes.len(),
                );
            }
        } else {
            for start in &self.starts[columns] {
                prefetch_bytes(start.wrapping_offset(offset), len);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`copy`]. The rows must be a strip of this block, and `buffer` a [`Buffer`].
    unsafe fn copy_strip(
        &self,
        blocking: &Blocking,
        rows: Range<usize>,
        mode: Mode,
        buffer: *mut u8,
        writer: &mut Writer,
    ) {
        let (pitch, len) = (blocking.rows.inner().steps[TARGET], self.columns.len() * blocking.run);
        let left = self.offsets[TARGET] + self.columns.start as isize * blocking.columns.step;
        // SAFETY: each stretch is rows of the block, and the buffer holds all of them.
        unsafe {
            if !blocking.is_buffered {
                return for_each_stretch(&blocking.rows, rows, |stretch, [_, top]| {
                    self.gather(blocking, stretch, mode, blocking.target.offset(left + top), pitch);
                });
            }
            self.gather(blocking, rows.clone(), mode, buffer, len as isize);
            for_each_stretch(&blocking.rows, rows.clone(), |stretch, [_, top]| {
                let source = buffer.add((stretch.start - rows.start) * len);
                let (target, count) = (blocking.target.offset(left + top), stretch.len());
                if blocking.is_joined() {
                    writer.write(0, Runs::one(source, target, count * len));
                } else {
                    let runs = Runs {
                        source,
                        source_step: len as isize,
                        target,
                        target_step: pitch,
                        count,
                        len,
                    };
                    writer.write(stretch.start - self.rows.start, runs);
                }
            });
        }
    }

    /// # Safety
    ///
    /// These rows of the block must be readable, and writable at `target`.
    unsafe fn gather(
        &self,
        blocking: &Blocking,
        rows: Range<usize>,
        mode: Mode,
        target: *mut u8,
        pitch: isize,
    ) {
        let (run, row_step, column_step) =
            (blocking.run, blocking.rows.step, blocking.columns.step);
        let (offset, rows) = (self.offsets[SOURCE] + rows.start as isize * row_step, rows.len());
        // SAFETY: the caller vouches for the rows.
        unsafe {
            if !blocking.is_pixels() {
                let columns = &self.starts;
                return gather(
                    mode.level,
                    Block { columns, offset, row_step, rows, run, target, pitch, column_step },
                );
            }
            for_each_stretch(&blocking.columns, self.columns.clone(), |stretch, [source, _]| {
                let pixels = Runs {
                    source: blocking.source.offset(offset + source),
                    source_step: blocking.columns.inner().steps[SOURCE],
                    target: target.add((stretch.start - self.columns.start) * run),
                    target_step: column_step,
                    count: stretch.len(),
                    len: run,
                };
                gather_planes(mode.level, pixels, rows, pitch);
            });
        }
    }
}

/// Cuts `places` where the group's inner axis starts again, and visits each stretch with the
/// offsets of its first place.
#[inline(always)]
fn for_each_stretch(
    group: &Group,
    places: Range<usize>,
    mut visit: impl FnMut(Range<usize>, [isize; 2]),
) {
    if places.is_empty() {
        return;
    }
    let inner = group.inner();
    if group.axes.len() <= 1 {
        return visit(places.clone(), inner.steps.map(|step| places.start as isize * step));
    }
    let outer = &group.axes[..group.axes.len() - 1];
    let (mut start, mut skipped) = (places.start, places.start % inner.len);
    for_each_offset(outer, places.start / inner.len..places.end.div_ceil(inner.len), |offsets| {
        let end = places.end.min(start + inner.len - skipped);
        visit(
            start..end,
            [SOURCE, TARGET].map(|side| offsets[side] + skipped as isize * inner.steps[side]),
        );
        (start, skipped) = (end, 0);
    });
}
