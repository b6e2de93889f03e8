//! How a copy of short runs is cut into blocks.
//!
//! The axes are sorted into three groups. *Rows* are axes that follow each other in the source, and
//! *columns* are axes that follow each other in the target. Each group counts as one long axis, so
//! the copy is a matrix transposition for each index of the *outer* axes, however short the axes
//! are. A block is a *band* of rows by a *window* of columns, and is done a *chunk* of rows at a
//! time.

use std::cmp::Reverse;
use std::ops::Range;

use super::gather::lanes;
use super::group::Group;
use super::{CopyPlan, LONG_READ_BYTES, SOURCE, TARGET};
use crate::cpu::tuning::{CHUNK_BYTES, L1_BYTES, L2_BYTES};
use crate::cpu::{LINE, Stores};
use crate::tensor::{Axes, Axis, for_each_offset, volume};

/// A chunk waits in a buffer of this size, which leaves half of a first-level cache to the source.
pub(super) const BUFFER_BYTES: usize = L1_BYTES / 2;
/// The most columns that a block lists one by one.
const MOST_COLUMNS: usize = 512;
/// A block is prefetched while the one before it is copied. Both stay in the second-level cache.
const STREAMED_BLOCK_BYTES: usize = L2_BYTES / 3;
/// A block that is gathered in place stays in the first-level cache.
const CACHED_BLOCK_BYTES: usize = L1_BYTES;
/// Each row of a band has its own page of the target, and the TLB must hold them all.
const MOST_ROWS: usize = 1024;
/// The processor's own prefetches follow this many columns. Twice as many were a fifth slower.
const STREAMED_COLUMNS: usize = 32;
/// What a window gives each row of a target that is streamed. Lines that touch share a DRAM page.
const STREAMED_WINDOW_BYTES: usize = 2 * LINE;
/// Ordinary stores need long rows, so that the processor prefetches their lines.
const CACHED_WINDOW_BYTES: usize = 16 * LINE;
/// Joined rows up to this long stay uncut, and so leave no line partly written.
const JOINED_ROW_BYTES: usize = 8 * LINE;
/// From this length of row, the partly written lines at its ends hardly count.
const LONG_ROW_BYTES: usize = 16 * LINE;
/// A matrix with fewer runs, or words of longer runs, costs more to find than to copy.
const SMALL_MATRIX: usize = 256;

/// The way from a chunk's source to its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Writing {
    /// Gathered in place.
    Direct,
    /// Gathered in a buffer, and written from there.
    Buffered,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Blocking {
    pub(super) source: *const u8,
    pub(super) target: *mut u8,
    pub(super) run: usize,
    pub(super) outer: Axes<2>,
    pub(super) rows: Group,
    pub(super) columns: Group,
    pub(super) band: usize,
    pub(super) window: usize,
    pub(super) chunk: usize,
    /// Windows start this many columns early, so that they meet between lines of the target.
    shift: usize,
    pub(super) writing: Writing,
}

impl Blocking {
    /// The plan must have an axis. Its blocks will be cut into this many `shares`.
    pub(super) fn new(plan: &CopyPlan, stores: Stores, shares: usize) -> Self {
        let nearest = |axis: &Axis<2>| axis.steps[SOURCE].unsigned_abs().wrapping_sub(1);
        // Where rows and columns block each other while short, the columns go first.
        let mut blocking = (0..plan.axes.len())
            .map(|reserved| Self::grouped(plan, reserved, nearest))
            .find(|grouped| grouped.is_large() && grouped.written_at_once() >= LINE)
            .or_else(|| Some(Self::grouped(plan, 0, nearest)).filter(Self::is_large))
            .unwrap_or_else(|| Self::grouped(plan, 0, |axis| usize::MAX - axis.len));
        blocking.choose_window(stores);
        blocking.choose_rows(stores, shares);
        blocking.choose_writing(stores);
        blocking
    }

    /// Gives the columns up to `reserved` axes, starts the rows with the axis of least `rank`, and
    /// lets both grow.
    fn grouped(plan: &CopyPlan, reserved: usize, rank: impl Fn(&Axis<2>) -> usize) -> Self {
        let (mut source, mut target, mut rest) = (plan.source, plan.target, plan.axes.clone());
        let mut columns = Group::new(rest[rest.len() - 1].steps[TARGET]);
        (0..reserved).for_each(|_| _ = columns.grow(TARGET, &mut rest));
        let place = (0..rest.len()).rev().min_by_key(|&place| rank(&rest[place]));
        let mut first = rest.remove(place.expect("an axis is left"));
        // Tiles read forwards, and can write long rows in either order.
        if first.steps[SOURCE] < 0 && first.steps[TARGET] > JOINED_ROW_BYTES as isize {
            let last = first.len as isize - 1;
            source = source.wrapping_offset(last * first.steps[SOURCE]);
            target = target.wrapping_offset(last * first.steps[TARGET]);
            first.steps = first.steps.map(|step| -step);
        }
        let mut rows = Group::new(first.steps[SOURCE]);
        rows.push(first);
        // Columns go first: a short write costs more than a short read.
        while (columns.len * plan.run < LONG_ROW_BYTES && columns.grow(TARGET, &mut rest))
            || (rows.len * plan.run < LONG_READ_BYTES && rows.grow(SOURCE, &mut rest))
            || columns.grow(TARGET, &mut rest)
            || rows.grow(SOURCE, &mut rest)
        {}
        rest.sort_unstable_by_key(|axis| {
            Reverse(axis.steps.map(isize::unsigned_abs).into_iter().min())
        });
        let (band, window, chunk) = (rows.len, columns.len, rows.len);
        let run = plan.run;
        Self {
            source,
            target,
            run,
            outer: rest,
            rows,
            columns,
            band,
            window,
            chunk,
            shift: 0,
            writing: Writing::Direct,
        }
    }

    fn is_large(&self) -> bool {
        self.rows.len * self.columns.len * self.run >= SMALL_MATRIX * self.run.min(4)
    }

    /// The bytes of the target that the matrix fills without a gap.
    fn written_at_once(&self) -> usize {
        match self.columns.step == self.run as isize {
            true if self.is_joined() => self.rows.inner().len * self.columns.len * self.run,
            true => self.columns.len * self.run,
            false => self.run,
        }
    }

    /// Whether each row of a block ends where the next starts in the target.
    pub(super) fn is_joined(&self) -> bool {
        self.window == self.columns.len
            && self.rows.inner().steps[TARGET] == (self.columns.len * self.run) as isize
    }

    /// Whether the rows are the few channels of evenly spaced pixels.
    pub(super) fn is_pixels(&self) -> bool {
        let inner = self.columns.inner();
        lanes(self.run).is_some_and(|lanes| self.rows.len < lanes && inner.len >= lanes)
            && [self.rows.step, self.columns.step] == [self.run as isize; 2]
            && (1..=LINE as isize).contains(&inner.steps[SOURCE])
    }

    fn choose_window(&mut self, stores: Stores) {
        let (run, width) = (self.run, self.columns.len);
        let wanted = match stores {
            Stores::Cached => (CACHED_WINDOW_BYTES / run).max(8),
            Stores::Streaming if run >= STREAMED_WINDOW_BYTES => 2,
            Stores::Streaming => (STREAMED_WINDOW_BYTES / run).clamp(8, STREAMED_COLUMNS),
        };
        // Whole lines, and so whole tiles, where the run is a power of two.
        let line = (LINE / run).max(1).next_power_of_two();
        let most = match (self.is_pixels(), self.rows.axes.len()) {
            (false, _) => MOST_COLUMNS,
            (true, 1) => usize::MAX,
            // Such planes are spread in tiles only if they all fit in the buffer.
            (true, _) => BUFFER_BYTES / (self.rows.len * run),
        };
        // Where rows are few, it takes more columns to make a chunk.
        let window =
            wanted.max(CHUNK_BYTES / (self.rows.len * run)).next_multiple_of(line).min(most);
        let uncut = match self.is_joined() {
            true => (2 * window).max(JOINED_ROW_BYTES / run),
            false => window + window / 2,
        };
        if width > uncut.min(most) {
            self.window = window;
            self.shift = if LINE.is_multiple_of(run) { self.target.addr() % LINE / run } else { 0 };
        }
    }

    fn choose_rows(&mut self, stores: Stores, shares: usize) {
        let (run, height) = (self.run, self.rows.len);
        let tile = lanes(run).unwrap_or(1);
        // A wide window pushes its source out of the cache, so use up each line at once.
        let least = if stores == Stores::Cached { (LINE / run).max(1) } else { 1 };
        let chunk = (CHUNK_BYTES / (self.window * run)).max(least).next_multiple_of(tile);
        let room = BUFFER_BYTES / self.widest_row_bytes() / tile * tile;
        self.chunk = chunk.min(room.max(tile)).min(height);
        let block_bytes = match stores {
            Stores::Cached => CACHED_BLOCK_BYTES,
            Stores::Streaming => STREAMED_BLOCK_BYTES,
        };
        // The gaps between runs come into the cache with them.
        let footprint = self.rows.step.unsigned_abs().min(LINE).max(run);
        let band = (block_bytes / (self.window * footprint)).max(1);
        let mut band = if self.is_joined() { band } else { band.min(MOST_ROWS) };
        // Where one share ends and the next begins, each row of the band has a line that cannot be
        // streamed. On 16 Xeon cores, a band for each share is up to 1.6 times as fast.
        if stores == Stores::Streaming && self.window < self.columns.len && height > 2 * MOST_ROWS {
            band = (height * volume(&self.outer) / shares).clamp(band.div_ceil(4), band);
        }
        self.band = even_part(height, band.next_multiple_of(self.chunk), self.chunk).min(height);
    }

    fn choose_writing(&mut self, stores: Stores) {
        let is_dense = self.columns.step == self.run as isize && self.written_at_once() >= LINE;
        // Tiles need evenly spaced rows, which the buffer has.
        let is_ragged = self.rows.axes.len() > 1;
        let fits = self.chunk * self.widest_row_bytes() <= BUFFER_BYTES;
        if is_dense && fits && (stores == Stores::Streaming || is_ragged) {
            self.writing = Writing::Buffered;
        }
    }

    /// The last window also takes what the shift leaves over.
    fn widest_row_bytes(&self) -> usize {
        (self.window + self.shift) * self.run
    }

    pub(super) fn blocks(&self) -> usize {
        let matrices = volume(&self.outer);
        matrices * self.rows.len.div_ceil(self.band) * self.columns.len.div_ceil(self.window)
    }

    /// Visits these blocks, each with the offsets of its matrix, its rows and its columns.
    pub(super) fn for_each_block(
        &self,
        blocks: Range<usize>,
        mut visit: impl FnMut([isize; 2], Range<usize>, Range<usize>),
    ) {
        let (height, width) = (self.rows.len, self.columns.len);
        let (bands, windows) = (height.div_ceil(self.band), width.div_ceil(self.window));
        let edge = |window: usize| match window < windows {
            true => (window * self.window).saturating_sub(self.shift),
            false => width,
        };
        let matrices = blocks.start / (bands * windows)..blocks.end.div_ceil(bands * windows);
        let (mut band, mut window) = (blocks.start / windows % bands, blocks.start % windows);
        let mut left = blocks.len();
        for_each_offset(&self.outer, matrices, |offsets| {
            while band < bands && left > 0 {
                let rows = band * self.band..height.min((band + 1) * self.band);
                visit(offsets, rows, edge(window)..edge(window + 1));
                (band, window) =
                    if window + 1 < windows { (band, window + 1) } else { (band + 1, 0) };
                left -= 1;
            }
            band = 0;
        });
    }
}

/// A multiple of `unit` that cuts `len` as evenly as it can, into as many parts as `most` does.
fn even_part(len: usize, most: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(unit)
}
