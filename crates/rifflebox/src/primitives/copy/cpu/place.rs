//! Where a block is, and which cache lines it needs.

use std::ops::Range;

use super::blocking::{Blocking, Writing};
use super::{SOURCE, TARGET};
use crate::cpu::{LINE, ReadAhead};

#[derive(Default)]
pub(super) struct Place {
    /// Of its matrix.
    pub(super) offsets: [isize; 2],
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
    /// The source of each column in the first matrix, unless they are pixels.
    pub(super) starts: Vec<*const u8>,
    /// From the lowest of the starts to the highest.
    hull: Range<*const u8>,
}

impl Place {
    pub(super) fn set_columns(&mut self, blocking: &Blocking, columns: Range<usize>) {
        if columns != self.columns && !blocking.is_pixels() {
            self.starts.clear();
            self.starts.reserve(columns.len());
            let step = blocking.columns.inner().steps[SOURCE];
            let (mut lowest, mut highest) = (isize::MAX, isize::MIN);
            blocking.columns.for_each_stretch(columns.clone(), |stretch, [first, _]| {
                let start = |index| blocking.source.wrapping_offset(first + index * step);
                self.starts.extend((0..stretch.len() as isize).map(start));
                let last = first + (stretch.len() as isize - 1) * step;
                (lowest, highest) = (lowest.min(first).min(last), highest.max(first).max(last));
            });
            let source = blocking.source;
            self.hull = source.wrapping_offset(lowest)..source.wrapping_offset(highest);
        }
        self.columns = columns;
    }

    /// The block's first column in the target, in the matrix's first row.
    pub(super) fn target(&self, blocking: &Blocking) -> *mut u8 {
        let left = self.columns.start as isize * blocking.columns.step;
        blocking.target.wrapping_offset(self.offsets[TARGET] + left)
    }

    /// Lists the source column by column, so that memory sees long reads.
    pub(super) fn list_source(&self, blocking: &Blocking, ahead: &mut ReadAhead) {
        let row_step = blocking.rows.step;
        if row_step.unsigned_abs() > LINE.max(2 * blocking.run) {
            return;
        }
        let lowest_row = if row_step < 0 { self.rows.end - 1 } else { self.rows.start };
        let offset = self.offsets[SOURCE] + lowest_row as isize * row_step;
        let len = (self.rows.len() - 1) * row_step.unsigned_abs() + blocking.run;
        let spread = self.hull.end.addr() - self.hull.start.addr();
        if blocking.is_pixels() {
            let step = blocking.columns.inner().steps[SOURCE] as usize;
            blocking.columns.for_each_stretch(self.columns.clone(), |stretch, [source, _]| {
                let start = blocking.source.wrapping_offset(offset + source);
                ahead.push(start, (stretch.len() - 1) * step + len);
            });
        } else if spread < self.starts.len() * len {
            ahead.push(self.hull.start.wrapping_offset(offset), spread + len);
        } else {
            self.starts.iter().for_each(|start| ahead.push(start.wrapping_offset(offset), len));
        }
    }

    /// Lists the target's lines at the sides of the matrix. Those that it fills only in part
    /// cannot be streamed, and so are read first.
    pub(super) fn list_target_edges(&self, blocking: &Blocking, ahead: &mut ReadAhead) {
        let (is_first, is_last) =
            (self.columns.start == 0, self.columns.end == blocking.columns.len);
        if blocking.writing == Writing::Direct || !(is_first || is_last) {
            return;
        }
        let (pitch, len) = (blocking.rows.inner().steps[TARGET], self.columns.len() * blocking.run);
        let mut list = |is_side: bool, edge: *mut u8| {
            if is_side && !edge.addr().is_multiple_of(LINE) {
                ahead.push(edge, 1);
            }
        };
        let is_joined = blocking.is_joined();
        blocking.rows.for_each_stretch(self.rows.clone(), |stretch, [_, top]| {
            let (count, len) =
                if is_joined { (1, stretch.len() * len) } else { (stretch.len(), len) };
            let corner = self.target(blocking).wrapping_offset(top);
            for start in (0..count as isize).map(|row| corner.wrapping_offset(row * pitch)) {
                list(is_first, start);
                list(is_last, start.wrapping_add(len));
            }
        });
    }
}
