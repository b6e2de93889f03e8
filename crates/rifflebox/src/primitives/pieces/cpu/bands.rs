//! Copying a band of rows of one part after another.

use std::ops::Range;

use super::super::{Direction, Strip, Strips};
use super::cutting::{Cutting, Part, Route};
use crate::cpu::tuning::LEAST_STREAMED_BYTES;
use crate::cpu::{LINE, Runs, Stores, Writer};
use crate::primitives::copy::cpu::{Block, Mode, Share, gather, gather_planes, gather_runs, lanes};

/// Strips beyond this many share the lanes of a writer, which then fit in the second-level cache.
const MOST_LANES: usize = 4096;
/// With fewer rows, listing a matrix's columns costs more than tiles save.
const MATRIX_ROWS: usize = 16;

/// # Safety
///
/// As for [`super::copy`], and no other thread may have the same share.
pub(super) unsafe fn copy(cutting: &Cutting<'_>, share: Share, mode: Mode) {
    let Cutting { all, ref parts, band, .. } = *cutting;
    let mut task = Task::new(cutting, mode);
    let band_from = |top: usize| top..all.rows.min(top + band);
    let units = share.of(all.rows.div_ceil(band) * parts.len());
    let (mut top, mut index) = (units.start / parts.len() * band, units.start % parts.len());
    for _ in units {
        let (part, rows) = (&parts[index], band_from(top));
        (top, index) = if index + 1 < parts.len() { (top, index + 1) } else { (rows.end, 0) };
        if mode.stores == Stores::Streaming && parts[index].route != Route::Wide {
            task.list_source(&parts[index], band_from(top));
        }
        // SAFETY: no other share has these rows of this part.
        unsafe {
            match (part.route, all.direction) {
                (Route::Wide, _) => task.copy_wide(part, rows),
                (_, Direction::Join) => task.join(part, rows),
                (_, Direction::Cut) => task.cut(part, rows),
            }
        }
        task.writer.ahead.finish();
    }
}

/// What one thread keeps from band to band.
struct Task<'a> {
    all: &'a Strips,
    mode: Mode,
    writer: Writer,
    buffer: Vec<u8>,
    columns: Vec<*const u8>,
}

impl<'a> Task<'a> {
    fn new(cutting: &Cutting<'a>, mode: Mode) -> Self {
        let all = cutting.all;
        // Each stretch of the target has a lane: a piece, a row of the whole, or all of its rows.
        let lanes = match all.direction {
            Direction::Cut => all.strips.len().min(MOST_LANES),
            Direction::Join if cutting.is_one_dense_part() => 1,
            Direction::Join => cutting.band,
        };
        let writer = Writer::new(mode.level, mode.stores, lanes);
        Self { all, mode, writer, buffer: Vec::new(), columns: Vec::new() }
    }

    /// These rows of a strip, from its source to its target.
    fn runs(&self, strip: &Strip, rows: &Range<usize>) -> Runs {
        let (all, top) = (self.all, rows.start as isize);
        let piece = strip.data.wrapping_offset(top * strip.row_step);
        let whole = all.whole.wrapping_offset(top * all.row_step).wrapping_add(strip.start);
        let [source, target] = all.direction.order(piece, whole);
        let [source_step, target_step] = all.direction.order(strip.row_step, all.row_step);
        Runs { source, source_step, target, target_step, count: rows.len(), len: strip.width }
    }

    /// Space for `len` bytes, at the start of a cache line.
    fn room(&mut self, len: usize) -> *mut u8 {
        self.buffer.reserve(len + LINE);
        self.buffer.as_mut_ptr().map_addr(|start| start.next_multiple_of(LINE))
    }

    fn list_source(&mut self, part: &Part, rows: Range<usize>) {
        let strips = &self.all.strips[part.strips.clone()];
        match self.all.direction {
            Direction::Join => strips.iter().for_each(|strip| self.list(self.runs(strip, &rows))),
            Direction::Cut => {
                self.list(Runs { len: part.bytes.len(), ..self.runs(&strips[0], &rows) })
            }
        }
    }

    fn list(&mut self, runs: Runs) {
        let ahead = &mut self.writer.ahead;
        match runs.source_step == runs.len as isize {
            true => ahead.push(runs.source, runs.count * runs.len),
            false => (0..runs.count).for_each(|row| ahead.push(runs.at(row).0, runs.len)),
        }
    }

    /// # Safety
    ///
    /// These rows of the part must be this task's to copy.
    unsafe fn copy_wide(&mut self, part: &Part, rows: Range<usize>) {
        let strip = &self.all.strips[part.strips.start];
        let (runs, skipped) = (self.runs(strip, &rows), part.bytes.start - strip.start);
        for row in 0..runs.count {
            let [_, lane] = self.all.direction.order(part.strips.start % MOST_LANES, row);
            let (source, target) = runs.at(row);
            // SAFETY: the caller vouches for the part, which is within the strip.
            unsafe {
                let run = Runs::one(source.add(skipped), target.add(skipped), part.bytes.len());
                self.writer.write(lane, run);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::copy_wide`].
    unsafe fn join(&mut self, part: &Part, rows: Range<usize>) {
        let len = part.bytes.len();
        let first = self.runs(&self.all.strips[part.strips.start], &rows);
        let is_dense = first.target_step == len as isize;
        // SAFETY: the strips touch, so they fill `len` bytes of each row.
        unsafe {
            if self.mode.stores == Stores::Cached || !(is_dense || len >= LEAST_STREAMED_BYTES) {
                return self.gather_rows(part, &rows, first.target, first.target_step);
            }
            let source = self.room(rows.len() * len);
            self.gather_rows(part, &rows, source, len as isize);
            let runs = match is_dense {
                true => Runs::one(source, first.target, rows.len() * len),
                false => Runs { source, source_step: len as isize, len, ..first },
            };
            self.writer.write(0, runs);
        }
    }

    /// # Safety
    ///
    /// These rows of the part must be readable in the pieces, and writable at `target`.
    unsafe fn gather_rows(
        &mut self,
        part: &Part,
        rows: &Range<usize>,
        target: *mut u8,
        pitch: isize,
    ) {
        let strips = &self.all.strips[part.strips.clone()];
        if part.route == Route::Alike && rows.len() >= MATRIX_ROWS {
            self.columns.clear();
            self.columns.extend(strips.iter().map(|strip| strip.data.cast_const()));
            let (columns, Strip { width: run, row_step, .. }) = (&self.columns, strips[0]);
            let (offset, rows, column_step) =
                (rows.start as isize * row_step, rows.len(), run as isize);
            let block = Block { columns, offset, row_step, rows, run, target, pitch, column_step };
            // SAFETY: the caller vouches for the block.
            return unsafe { gather(self.mode.level, block) };
        }
        for strip in strips {
            let target = target.wrapping_add(strip.start - part.bytes.start);
            let runs = Runs { target, target_step: pitch, ..self.runs(strip, rows) };
            // SAFETY: the caller vouches for the strip.
            unsafe { gather_runs(self.mode.level, runs) };
        }
    }

    /// # Safety
    ///
    /// As for [`Self::copy_wide`].
    unsafe fn cut(&mut self, part: &Part, rows: Range<usize>) {
        let (strips, Mode { level, stores }) = (&self.all.strips[part.strips.clone()], self.mode);
        let is_buffered =
            |runs: &Runs| runs.target_step == runs.len as isize && runs.count * runs.len >= LINE;
        let first = self.runs(&strips[0], &rows);
        // Tiles need evenly spaced targets, so they pay for the buffer even in the cache.
        let is_matrix =
            part.route == Route::Alike && is_buffered(&first) && lanes(first.len).is_some();
        if !is_matrix && stores == Stores::Cached {
            // SAFETY: the caller vouches for the strips.
            return strips
                .iter()
                .for_each(|strip| unsafe { gather_runs(level, self.runs(strip, &rows)) });
        }
        let buffer = self.room(rows.len() * part.bytes.len());
        // SAFETY: the caller vouches for the strips, and the buffer has room for all of them.
        unsafe {
            if is_matrix {
                let pitch = (rows.len() * first.len) as isize;
                gather_planes(level, Runs { target: buffer, ..first }, strips.len(), pitch);
            }
            for (index, strip) in part.strips.clone().zip(strips) {
                let runs = self.runs(strip, &rows);
                if !is_buffered(&runs) {
                    gather_runs(level, runs);
                    continue;
                }
                let source = buffer.add(rows.len() * (strip.start - part.bytes.start));
                if !is_matrix {
                    gather_runs(level, Runs { target: source, ..runs });
                }
                let len = runs.count * runs.len;
                self.writer.write(index % MOST_LANES, Runs::one(source, runs.target, len));
            }
        }
    }
}
