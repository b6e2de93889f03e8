//! How a call is cut up: its columns into strips, and its rows into buckets.

use std::ops::Range;

use super::super::{RUN, Sums};
use super::runs::Runs;
use super::scalars::scratch_bytes;
use super::slots::Strip;
use crate::cpu::{self, LINE, Stores, Workers};
use crate::tensor::{Axes, Axis, for_each_offset, volume};

/// The sums and the counts of a bucket's rows fit in a second-level cache.
pub(super) const BUCKET_BYTES: usize = 384 << 10;

/// The most sums and counts for one thread, which by themselves fit a last-level cache.
const ONE_PASS_BYTES: usize = 24 << 20;

/// The most rows in a bucket, as a power of two. See [`Runs::new`].
const MAX_ROW_BITS: u32 = 24;

/// A strip of this many columns leaves a bucket enough rows to be worth starting.
const STRIP: usize = 4096;

/// From this length, rows are summed one at a time. On Ice Lake that is up to twice as fast as in
/// slots, while `f32` rows of half the length lose a tenth.
const LONG_ROW_BYTES: usize = 2 << 10;

/// Strips are made narrower for threads to share, but not below this.
const NARROWEST_STRIP: usize = 128;

/// This many strips to a thread even out their loads.
const STRIPS_OF_THREAD: usize = 2;

/// With fewer rows than this to a thread, buckets make too few tasks.
const ROWS_OF_THREAD: usize = 64;

/// Narrow rows get a bucket for each thread, but none smaller than this. On 16 Xeon cores, that
/// sums single elements with Zipf indices a fifth faster.
const LEAST_NARROW_ROWS: usize = 4096;

/// With fewer positions, rows and columns than this, a strip costs more to start than to sum.
const FEW: usize = 32;

/// A strip across slices holds this many terms and sums, which stay in the first-level cache.
const CACHED_TERMS: usize = 4096;

/// If this many fit, such a strip is faster than one for each slice.
const LEAST_SLICES: usize = 8;

pub(super) struct Plan<'a> {
    /// The first strip, than which none is wider.
    pub(super) first: Strip<'a>,
    /// The walk over strips: offsets in `grad` and in `out`, and the first column of the strip.
    strips: Axes<3>,
    /// The length of the axis that strips lie along.
    columns: usize,
    positions: usize,
    rows: usize,
    term_size: usize,
}

impl<'a> Plan<'a> {
    /// `offsets` are those of the positions in the gradient, if they are not evenly spaced.
    pub(super) fn new(sums: &Sums<'_>, offsets: Option<&'a [isize]>) -> Self {
        Self::with_strips_up_to(STRIP, sums, offsets)
    }

    /// Cuts a few long rows into enough strips for all the threads, if it can.
    pub(super) fn narrowed_for(self, workers: Workers<'_>, sums: &Sums<'_>) -> Self {
        let slices = self.strip_count() / self.columns.div_ceil(self.width());
        let widest = slices * self.columns / (STRIPS_OF_THREAD * workers.count());
        let suits = workers.count() > 1
            && self.rows < ROWS_OF_THREAD * workers.count()
            && (NARROWEST_STRIP..self.width()).contains(&widest);
        if !suits {
            return self;
        }
        let per_line = LINE / self.term_size;
        Self::with_strips_up_to(widest / per_line * per_line, sums, self.first.offsets)
    }

    fn with_strips_up_to(widest: usize, sums: &Sums<'_>, offsets: Option<&'a [isize]>) -> Self {
        let (positions, rows, axes) = (sums.indices.view.len(), sums.indices.size, &sums.columns);
        let row_steps = [sums.positions.last().map_or(0, |axis| axis.steps[0]), sums.row_step];
        // A strip lies across the rows only if that is the shorter way in `grad` or in `out`.
        let is_inner = |axis: &Axis<2>| {
            (0..2).any(|array| axis.steps[array].unsigned_abs() < row_steps[array].unsigned_abs())
        };
        let mut along = axes.len().checked_sub(1).filter(|&last| is_inner(&axes[last]));
        let mut most_columns = widest;
        let per_slice = along.map_or(1, |axis| axes[axis].len).saturating_mul(positions + rows);
        if per_slice < FEW || along.is_none() && per_slice <= CACHED_TERMS / LEAST_SLICES {
            along = (0..axes.len()).max_by_key(|&axis| axes[axis].len);
            most_columns = widest.min(CACHED_TERMS / per_slice);
        }
        let Axis { len: columns, steps: column_steps } =
            along.map_or(Axis { len: 1, steps: [0; 2] }, |axis| axes[axis]);
        let width = columns.min(most_columns);
        let cut = |(axis, &Axis { len, steps: [grad, out] }): (usize, &Axis<2>)| {
            let (by, column) = if Some(axis) == along { (width, 1) } else { (1, 0) };
            let steps = || [grad, out, column].map(|step| step * by as isize);
            (by < len).then(|| Axis { len: len.div_ceil(by), steps: steps() })
        };
        let strips: Axes<3> = axes.iter().enumerate().filter_map(cut).collect();
        let term_size = sums.dtype.size();
        let row_bytes = term_size * volume(axes);
        let first = Strip {
            grad: sums.grad,
            out: sums.out,
            width,
            column_steps,
            row_steps,
            to_next: strips.last().map_or(0, |axis| axis.steps[0]),
            offsets,
            level: cpu::level(),
            stores: Stores::for_footprint(rows * row_bytes, positions.saturating_mul(row_bytes)),
        };
        Self { first, strips, columns, positions, rows, term_size }
    }

    pub(super) fn width(&self) -> usize {
        self.first.width
    }

    pub(super) fn strip_count(&self) -> usize {
        volume(&self.strips)
    }

    pub(super) fn for_each_strip(&self, numbers: Range<usize>, mut visit: impl FnMut(&Strip<'_>)) {
        for_each_offset(&self.strips, numbers, |[grad, out, column]| {
            visit(&Strip {
                grad: self.first.grad.wrapping_offset(grad),
                out: self.first.out.wrapping_offset(out),
                width: self.width().min(self.columns - column as usize),
                ..self.first
            });
        });
    }

    /// The time of the call on one thread.
    pub(super) fn nanos(&self) -> usize {
        (self.positions + self.rows).saturating_mul(self.strip_count() * (1 + self.width() / 8))
    }

    /// As many as keep their buckets within the size of the gradient, 8 bytes a row and 4 MB.
    pub(super) fn max_threads(&self) -> usize {
        8 + (self.grad_bytes() / 2 + 4 * self.rows) / BUCKET_BYTES
    }

    /// The threads with which [`Scalars`](super::scalars::Scalars) sum the strips, if they can, and
    /// are the faster way. A strip takes one thread, and reads the indices anew.
    pub(super) fn in_one_pass<'w>(&self, workers: Workers<'w>) -> Option<Workers<'w>> {
        let (strips, threads) = (self.strip_count(), workers.count());
        let (table_bytes, full_run_bytes) =
            scratch_bytes(self.rows, self.positions, self.sum_size());
        let suits = self.width() == 1
            && self.first.offsets.is_none()
            && self.positions / 2 >= self.rows
            && table_bytes <= ONE_PASS_BYTES
            && (threads.div_ceil(2)..=4 * threads).contains(&strips);
        suits.then(|| workers.within_scratch(self.grad_bytes(), table_bytes + full_run_bytes))
    }

    /// With these, one bucket has every row.
    pub(super) fn all_row_bits(&self) -> u32 {
        self.rows.ilog2() + 1
    }

    /// The logarithm of the number of rows in a bucket.
    pub(super) fn row_bits(&self, workers: Workers<'_>) -> u32 {
        let row_bytes = self.width() * self.sum_size() + size_of::<u32>();
        let (strips, all_bits) = (self.strip_count(), self.all_row_bits());
        // Each bucket would load every line of a narrow strip's terms, so one is best if it fits.
        let scratch = (self.rows * row_bytes).saturating_mul(strips.min(workers.count()));
        if self.is_narrow() && self.has_strips_for(workers) && scratch <= self.grad_bytes() / 2 {
            return all_bits.min(MAX_ROW_BITS);
        }
        let cached = (BUCKET_BYTES / row_bytes).ilog2().min(all_bits);
        let is_too_few = workers.count() == 1 || self.rows < 2 * LEAST_NARROW_ROWS;
        if self.has_strips_for(workers) || self.is_narrow() && is_too_few {
            return cached;
        }
        let shared_out = match self.is_narrow() {
            true => (self.rows / workers.count()).max(LEAST_NARROW_ROWS),
            false => workers.piece_len(self.rows),
        };
        cached.min(shared_out.ilog2())
    }

    /// Whether there are enough to even out the threads' loads.
    pub(super) fn has_strips_for(&self, workers: Workers<'_>) -> bool {
        self.strip_count() >= STRIPS_OF_THREAD * workers.count()
    }

    /// Whether threads that share a bucket take its strips, and not its runs. Sorting narrow terms
    /// into runs costs more than leaving half the threads idle.
    pub(super) fn shares_strips(&self, workers: Workers<'_>) -> bool {
        self.has_strips_for(workers) || self.is_narrow() && 2 * self.strip_count() > workers.count()
    }

    /// Whether one thread would be at this bucket long after the others were done.
    pub(super) fn is_shared(&self, bucket: &Runs<'_>, workers: Workers<'_>) -> bool {
        let share = (self.positions + self.rows).div_ceil(workers.count());
        if self.has_strips_for(workers) {
            return bucket.terms + bucket.rows().len() > share / 4;
        }
        // Sorting narrow terms takes longer than adding them, and parts those that share a line.
        // Wide ones are shared by whole runs, in buckets well above the average.
        bucket.terms > if self.is_narrow() { 2 * share } else { (share / 2).max(2 * RUN) }
    }

    /// Whether [`RowByRow`](super::row_by_row::RowByRow) suits the strips.
    pub(super) fn has_long_rows(&self) -> bool {
        self.first.column_steps == [self.term_size as isize; 2]
            && self.width() * self.term_size >= LONG_ROW_BYTES
    }

    fn sum_size(&self) -> usize {
        self.term_size.max(size_of::<f32>())
    }

    fn is_narrow(&self) -> bool {
        self.width() * self.term_size < LINE
    }

    fn grad_bytes(&self) -> usize {
        self.positions.saturating_mul(self.strip_count() * self.width() * self.term_size)
    }
}
