//! Pieces on the CPU.
//!
//! A row of the whole is cut into *parts*: a segment of one wide strip, or several narrow strips
//! that touch. Tasks take a band of rows of one part after another, in the order of the whole.
//! Narrow strips are gathered in a buffer, so that they too leave in whole cache lines.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Direction, Strip, Strips};
use crate::cpu::{LINE, Runs, Stores, Writer, prefetch_bytes, with_workers};
use crate::primitives::copy::CopyPlan;
use crate::primitives::copy::cpu::{
    Block, Mode, Pipeline, Share, copy_share, gather, gather_runs, nanos,
};

/// A strip of this width is copied as it is.
const WIDE_BYTES: usize = 512;
/// Threads share a wider strip than this.
const SEGMENT_BYTES: usize = 256 << 10;
/// Reading and writing take turns band by band, and overlap only if the turns are this short.
const BAND_BYTES: usize = 4 << 10;
/// With the most rows that a band of such a part has, this fits in the second-level cache.
const NARROW_PART_BYTES: usize = 2 << 10;
/// Strips beyond this many share the lanes of a writer.
const MOST_LANES: usize = 1024;

/// # Safety
///
/// As for [`CopyPlan::execute`], for every strip and plan.
pub(super) unsafe fn copy(strips: Option<&Strips>, others: &[CopyPlan]) {
    let cutting = strips.map(Cutting::new);
    let [strip_bytes, strip_nanos] =
        cutting.as_ref().map_or([0; 2], |all| [all.bytes(), all.nanos()]);
    let plan_nanos = |plan: &CopyPlan| nanos(plan.runs(), plan.bytes());
    let mode = Mode::for_output(strip_bytes + others.iter().map(CopyPlan::bytes).sum::<usize>());
    let total = strip_nanos + others.iter().map(plan_nanos).sum::<usize>();
    with_workers(total, |workers| {
        let task_nanos = workers.piece_len(total);
        let of_strips = cutting.iter().flat_map(|cutting| {
            Share::all(strip_nanos, task_nanos).map(move |share| (Task::Strips(cutting), share))
        });
        let of_others = others.chunks(workers.piece_len(others.len())).flat_map(|plans| {
            let shares = Share::all(plans.iter().map(plan_nanos).sum(), task_nanos);
            shares.map(move |share| (Task::Plans(plans), share))
        });
        // SAFETY: the caller vouches for the memory, and each share is copied once.
        workers.for_each(of_strips.chain(of_others), |(task, share)| unsafe {
            match task {
                Task::Strips(cutting) => cutting.copy(share, mode),
                Task::Plans(plans) => plans.iter().for_each(|plan| copy_share(plan, share, mode)),
            }
        });
    });
}

enum Task<'a> {
    Strips(&'a Cutting<'a>),
    Plans(&'a [CopyPlan]),
}

#[derive(Debug, PartialEq, Eq)]
struct Part {
    strips: Range<usize>,
    /// In a row of the whole.
    bytes: Range<usize>,
}

struct Cutting<'a> {
    all: &'a Strips,
    parts: SmallVec<[Part; 4]>,
    /// The bytes of all strips in one row.
    width: usize,
    /// The rows in a band.
    band: usize,
}

/// What a task keeps from band to band.
struct Scratch {
    wide: Pipeline,
    narrow: Writer,
    buffer: Vec<u8>,
    columns: Vec<*const u8>,
}

impl<'a> Cutting<'a> {
    fn new(all: &'a Strips) -> Self {
        let mut parts = SmallVec::<[Part; 4]>::new();
        for (index, strip) in all.strips.iter().enumerate() {
            let end = strip.start + strip.width;
            match parts.last_mut() {
                Some(part)
                    if part.bytes.end == strip.start
                        && end - part.bytes.start <= NARROW_PART_BYTES
                        && (part.strips.len() > 1
                            || part.bytes.len() < WIDE_BYTES
                            || strip.width < WIDE_BYTES)
                        && all.strips[part.strips.start].start == part.bytes.start =>
                {
                    (part.strips.end, part.bytes.end) = (index + 1, end);
                }
                _ => parts.extend((strip.start..end).step_by(SEGMENT_BYTES).map(|start| Part {
                    strips: index..index + 1,
                    bytes: start..end.min(start + SEGMENT_BYTES),
                })),
            }
        }
        let width: usize = all.strips.iter().map(|strip| strip.width).sum();
        let mean = width / all.strips.len();
        let band = match mean >= WIDE_BYTES {
            true => 1,
            false => (BAND_BYTES / width).max((4 * LINE / mean).clamp(4, LINE)),
        };
        let band = if band > 16 { band / 16 * 16 } else { band };
        Self { all, parts, width, band: band.min(all.rows) }
    }

    fn bytes(&self) -> usize {
        self.all.rows * self.width
    }

    fn nanos(&self) -> usize {
        nanos(self.all.rows * self.all.strips.len(), self.bytes())
    }

    /// # Safety
    ///
    /// As for [`copy`], and no other thread may have the same share.
    unsafe fn copy(&self, share: Share, mode: Mode) {
        let (all, parts) = (self.all, self.parts.len());
        let lanes = match all.direction {
            Direction::Join => self.band.min(MOST_LANES),
            Direction::Cut => all.strips.len().min(MOST_LANES),
        };
        let mut scratch = Scratch {
            wide: Pipeline::new(mode, lanes),
            narrow: Writer::new(mode.level, mode.stores, lanes),
            buffer: Vec::new(),
            columns: Vec::new(),
        };
        let units = share.of(all.rows.div_ceil(self.band) * parts);
        let (mut top, mut index) = (units.start / parts * self.band, units.start % parts);
        for _ in units {
            let (part, rows) = (&self.parts[index], top..all.rows.min(top + self.band));
            (top, index) = if index + 1 < parts { (top, index + 1) } else { (rows.end, 0) };
            let is_wide =
                part.strips.len() == 1 && all.strips[part.strips.start].width >= WIDE_BYTES;
            if mode.stores == Stores::Streaming && !is_wide {
                self.prefetch(&self.parts[index], top..all.rows.min(top + self.band));
            }
            // SAFETY: no other share has these rows of this part.
            unsafe {
                match all.direction {
                    _ if is_wide => self.copy_wide(part, rows, &mut scratch),
                    Direction::Join => self.join(part, rows, mode, &mut scratch),
                    Direction::Cut => self.cut(part, rows, mode, &mut scratch),
                }
            }
        }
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

    fn prefetch(&self, part: &Part, rows: Range<usize>) {
        let strips = &self.all.strips[part.strips.clone()];
        let ask = |runs: Runs| match runs.source_step == runs.len as isize {
            true => prefetch_bytes(runs.source, runs.count * runs.len),
            false => (0..runs.count).for_each(|row| prefetch_bytes(runs.at(row).0, runs.len)),
        };
        match self.all.direction {
            _ if part.bytes.len() > NARROW_PART_BYTES => {}
            Direction::Join => strips.iter().for_each(|strip| ask(self.runs(strip, &rows))),
            Direction::Cut => ask(Runs { len: part.bytes.len(), ..self.runs(&strips[0], &rows) }),
        }
    }

    /// # Safety
    ///
    /// These rows of the part must be this task's to copy.
    unsafe fn copy_wide(&self, part: &Part, rows: Range<usize>, scratch: &mut Scratch) {
        let strip = &self.all.strips[part.strips.start];
        let (runs, skipped) = (self.runs(strip, &rows), part.bytes.start - strip.start);
        for row in 0..runs.count {
            let lane = self.all.direction.order(part.strips.start, row)[1] % MOST_LANES;
            let (source, target) = runs.at(row);
            // SAFETY: the caller vouches for the part, which is within the strip.
            unsafe {
                scratch.wide.copy(lane, source.add(skipped), target.add(skipped), part.bytes.len())
            };
        }
    }

    /// # Safety
    ///
    /// As for [`Self::copy_wide`].
    unsafe fn join(&self, part: &Part, rows: Range<usize>, mode: Mode, scratch: &mut Scratch) {
        let (strips, len) = (&self.all.strips[part.strips.clone()], part.bytes.len());
        let first = self.runs(&strips[0], &rows);
        let is_joined = first.target_step == len as isize;
        let is_buffered = mode.stores == Stores::Streaming && (is_joined || len >= 4 * LINE);
        let (target, pitch) = match is_buffered {
            true => (scratch.room(rows.len() * len), len as isize),
            false => (first.target, first.target_step),
        };
        // SAFETY: the strips touch, so they fill `len` bytes of each row at `target`.
        unsafe {
            if rows.len() >= 16
                && strips
                    .iter()
                    .all(|strip| (strip.width, strip.row_step) == (first.len, first.source_step))
            {
                scratch.columns.clear();
                scratch.columns.extend(strips.iter().map(|strip| strip.data.cast_const()));
                let (columns, run, row_step) = (&scratch.columns, first.len, first.source_step);
                let (offset, rows) = (rows.start as isize * row_step, rows.len());
                let column_step = run as isize;
                gather(
                    mode.level,
                    Block { columns, offset, row_step, rows, run, target, pitch, column_step },
                );
            } else {
                for strip in strips {
                    let target = target.add(strip.start - part.bytes.start);
                    gather_runs(
                        mode.level,
                        Runs { target, target_step: pitch, ..self.runs(strip, &rows) },
                    );
                }
            }
            if is_buffered && is_joined {
                scratch.narrow.write(0, Runs::one(target, first.target, rows.len() * len));
            } else if is_buffered {
                scratch.narrow.write(0, Runs { source: target, source_step: pitch, len, ..first });
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::copy_wide`].
    unsafe fn cut(&self, part: &Part, rows: Range<usize>, mode: Mode, scratch: &mut Scratch) {
        for index in part.strips.clone() {
            let runs = self.runs(&self.all.strips[index], &rows);
            let len = runs.count * runs.len;
            // SAFETY: the caller vouches for the runs, and the buffer has room for them.
            unsafe {
                if mode.stores == Stores::Streaming
                    && runs.target_step == runs.len as isize
                    && len >= LINE
                {
                    let target = scratch.room(len);
                    gather_runs(mode.level, Runs { target, ..runs });
                    scratch.narrow.write(index % MOST_LANES, Runs::one(target, runs.target, len));
                } else {
                    gather_runs(mode.level, runs);
                }
            }
        }
    }
}

impl Scratch {
    /// Space for `len` bytes, at the start of a cache line.
    fn room(&mut self, len: usize) -> *mut u8 {
        self.buffer.reserve(len + LINE);
        self.buffer.as_mut_ptr().map_addr(|start| start.next_multiple_of(LINE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::primitives::copy::cpu::tests::check_shares;

    /// The pieces lie one after another on their side.
    fn check(direction: Direction, rows: usize, widths: &[usize]) {
        let total: usize = widths.iter().sum();
        let starts = widths.iter().scan(0, |end, width| Some(std::mem::replace(end, *end + width)));
        let columns: Vec<_> = starts.zip(widths.iter().copied()).collect();
        let mut origins = vec![0; rows * total];
        for (row, &(start, width)) in
            (0..rows).flat_map(|row| [row].into_iter().cycle().zip(&columns))
        {
            for byte in 0..width {
                let [source, target] =
                    direction.order(rows * start + row * width, row * total + start);
                origins[target + byte] = source + byte;
            }
        }
        let case = format!("{direction:?}, {rows} rows of {widths:?}");
        check_shares(&case, &origins, |source, target, share, mode| {
            let [pieces, whole] = direction.order(source.cast_mut(), target);
            let strip = |&(start, width): &(usize, usize)| Strip {
                data: pieces.wrapping_add(rows * start),
                row_step: width as isize,
                start,
                width,
            };
            let strips = columns.iter().map(strip).collect();
            let strips = Strips { direction, whole, rows, row_step: total as isize, strips };
            // SAFETY: the strips fill both buffers.
            unsafe { Cutting::new(&strips).copy(share, mode) };
        });
    }

    #[test]
    fn each_byte_belongs_to_one_share() {
        let table: [(usize, &[usize]); 10] = [
            (5001, &[1; 3]),
            (3001, &[1; 7]),
            (1001, &[4; 17]),
            (1001, &[16, 4, 4]),
            (101, &[254, 122]),
            (67, &[4; 1100]),
            (9, &[WIDE_BYTES - 1, WIDE_BYTES, WIDE_BYTES + 1]),
            (9, &[3000, 1, 2, 5000, 70]),
            (1, &[100; 300]),
            (2, &[SEGMENT_BYTES + 1, 3]),
        ];
        for (rows, widths) in table {
            check(Direction::Join, rows, widths);
            check(Direction::Cut, rows, widths);
        }
    }
}
