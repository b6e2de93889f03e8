//! How a call is cut up: its columns into *panels* of neighbours, and its rows into buckets.

use std::ops::Range;

use super::super::{RUN, Sums, sum_size};
use super::slots::Panel;
use crate::cpu::tuning::{L1_BYTES, L2_BYTES};
use crate::cpu::{LINE, Workers};
use crate::primitives::copy::cpu::Mode;
use crate::primitives::indices::cpu::Bucket;
use crate::primitives::lockstep::{Grid, Tile};
use crate::tensor::{Axis, volume};

/// The most rows in a bucket, as a power of two. See [`assign`](super::runs::assign).
const MAX_ROW_BITS: u32 = 24;

/// A panel of this many columns leaves a bucket enough rows to be worth starting.
const MOST_COLUMNS: usize = 4096;

/// This many panels to a thread even out their loads.
const PANELS_OF_THREAD: usize = 2;

/// Narrow rows get a bucket for each thread, but none smaller than this. On 16 Xeon cores, that
/// sums single elements with Zipf indices a fifth faster.
const LEAST_NARROW_ROWS: usize = 4096;

/// With fewer positions, rows and columns than this, a panel costs more to start than to sum.
const FEW: usize = 32;

/// A panel across slices holds this many terms and sums, which stay in the first-level cache.
const CACHED_TERMS: usize = L1_BYTES / size_of::<f64>();

/// If this many fit, such a panel is faster than one for each slice: on Zen 3, nine times for
/// 1,000 slices of three.
const LEAST_SLICES: usize = 8;

pub(super) struct Plan<'a> {
    /// The first panel. No other is wider.
    pub(super) first: Panel<'a>,
    /// Over the columns, with a tile for each panel.
    panels: Grid<2>,
    positions: usize,
    rows: usize,
}

impl<'a> Plan<'a> {
    /// `offsets` are those of the positions in the gradient, if they are not evenly spaced.
    pub(super) fn new(sums: &Sums<'_>, offsets: Option<&'a [isize]>) -> Self {
        let (positions, rows, axes) = (sums.indices.view.len(), sums.indices.size, &sums.columns);
        let row_steps = [sums.positions.last().map_or(0, |axis| axis.steps[0]), sums.row_step];
        // A panel lies across the rows only if that is the shorter way in `grad` or in `out`.
        let is_inner = |axis: &Axis<2>| {
            (0..2).any(|array| axis.steps[array].unsigned_abs() < row_steps[array].unsigned_abs())
        };
        let mut along = axes.len().checked_sub(1).filter(|&last| is_inner(&axes[last]));
        let mut most_columns = MOST_COLUMNS;
        let per_slice = along.map_or(1, |axis| axes[axis].len).saturating_mul(positions + rows);
        if per_slice < FEW || along.is_none() && per_slice <= CACHED_TERMS / LEAST_SLICES {
            along = (0..axes.len()).max_by_key(|&axis| axes[axis].len);
            most_columns = MOST_COLUMNS.min(CACHED_TERMS / per_slice);
        }
        let mut panels = Grid::new(axes.clone());
        if let Some(axis) = along {
            panels.lens[axis] = axes[axis].len.min(most_columns);
        }
        let row_bytes = sums.dtype.size() * volume(axes);
        let first = Panel {
            grad: sums.grad,
            out: sums.out,
            dtype: sums.dtype,
            width: panels.tile_volume(),
            column_steps: along.map_or([0; 2], |axis| axes[axis].steps),
            row_steps,
            offsets,
            mode: Mode::for_footprint(rows * row_bytes, positions.saturating_mul(row_bytes)),
        };
        Self { first, panels, positions, rows }
    }

    pub(super) fn width(&self) -> usize {
        self.first.width
    }

    pub(super) fn panel_count(&self) -> usize {
        self.panels.count()
    }

    pub(super) fn for_each_panel(&self, numbers: Range<usize>, mut visit: impl FnMut(&Panel<'_>)) {
        for Tile { offsets: [grad, out], axes } in numbers.map(|number| self.panels.tile(number)) {
            visit(&Panel {
                grad: self.first.grad.wrapping_offset(grad),
                out: self.first.out.wrapping_offset(out),
                width: volume(&axes),
                ..self.first
            });
        }
    }

    /// The time of the call on one thread.
    pub(super) fn nanos(&self) -> usize {
        (self.positions + self.rows).saturating_mul(self.panel_count() * (1 + self.width() / 8))
    }

    /// As many as keep their buckets within the size of the gradient, 8 bytes a row and 4 MB.
    pub(super) fn max_threads(&self) -> usize {
        8 + (self.grad_bytes() / 2 + 4 * self.rows) / L2_BYTES
    }

    /// With these, one bucket has every row.
    pub(super) fn all_row_bits(&self) -> u32 {
        self.rows.ilog2() + 1
    }

    /// The logarithm of the number of rows in a bucket.
    pub(super) fn row_bits(&self, workers: Workers<'_>) -> u32 {
        let row_bytes = self.width() * sum_size(self.first.dtype) + size_of::<u32>();
        let (panels, all_bits) = (self.panel_count(), self.all_row_bits());
        // Each bucket would load every line of a narrow panel's terms, so one is best if it fits.
        let scratch = (self.rows * row_bytes).saturating_mul(panels.min(workers.count()));
        if self.is_narrow() && self.has_panels_for(workers) && scratch <= self.grad_bytes() / 2 {
            return all_bits.min(MAX_ROW_BITS);
        }
        let cached = (L2_BYTES / row_bytes).ilog2().min(all_bits);
        let is_too_few = workers.count() == 1 || self.rows < 2 * LEAST_NARROW_ROWS;
        if self.has_panels_for(workers) || self.is_narrow() && is_too_few {
            return cached;
        }
        let shared_out = match self.is_narrow() {
            true => (self.rows / workers.count()).max(LEAST_NARROW_ROWS),
            false => workers.piece_len(self.rows),
        };
        cached.min(shared_out.ilog2())
    }

    /// Whether there are enough to even out the threads' loads.
    fn has_panels_for(&self, workers: Workers<'_>) -> bool {
        self.panel_count() >= PANELS_OF_THREAD * workers.count()
    }

    /// Whether threads that share a bucket take its panels, and not its runs. Sorting narrow terms
    /// into runs costs more than leaving half the threads idle.
    pub(super) fn shares_panels(&self, workers: Workers<'_>) -> bool {
        self.has_panels_for(workers) || self.is_narrow() && 2 * self.panel_count() > workers.count()
    }

    /// Whether one thread would be at this bucket long after the others were done.
    pub(super) fn is_shared(&self, bucket: &Bucket<'_>, workers: Workers<'_>) -> bool {
        let share = (self.positions + self.rows).div_ceil(workers.count());
        if self.has_panels_for(workers) {
            return bucket.positions + bucket.rows.len() > share / 4;
        }
        // Sorting narrow terms takes longer than adding them, and parts those that share a line.
        // Wide ones are shared by whole runs, in buckets well above the average.
        bucket.positions > if self.is_narrow() { 2 * share } else { (share / 2).max(2 * RUN) }
    }

    /// The bytes of a panel's terms at one position.
    fn panel_bytes(&self) -> usize {
        self.width() * self.first.dtype.size()
    }

    fn is_narrow(&self) -> bool {
        self.panel_bytes() < LINE
    }

    pub(super) fn grad_bytes(&self) -> usize {
        self.positions.saturating_mul(self.panel_count() * self.panel_bytes())
    }
}
