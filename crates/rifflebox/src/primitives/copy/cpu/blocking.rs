//! How a copy of short runs is cut into blocks.
//!
//! The axes are dealt into three groups. *Rows* are axes that follow each other in the source, and
//! *columns* are axes that follow each other in the target. Each group counts as one long axis, so
//! the copy is a matrix transposition for each index of the *outer* axes, however short the axes
//! are. A block is a *band* of rows by a *window* of columns, and is done a *strip* of rows at a time.

use std::cmp::Reverse;

use super::gather::{VECTOR, lanes};
use super::{CopyPlan, SOURCE, TARGET};
use crate::cpu::{LINE, Stores};
use crate::tensor::{Axes, Axis};

/// A strip waits in a buffer of this size, which leaves half of a first-level cache to the source.
pub(super) const BUFFER_BYTES: usize = 16 << 10;
/// The most columns that a block lists one by one.
pub(super) const MOST_COLUMNS: usize = 512;
/// Reading and writing take turns strip by strip, and overlap only if the turns are this short.
const STRIP_BYTES: usize = 4 << 10;
/// A block is prefetched while the one before it is copied. Both stay in the second-level cache,
/// even if a step that is a power of two leaves them a small part of it.
const BLOCK_BYTES: usize = 32 << 10;
/// The least that is written in one place, where the target allows.
const WINDOW_BYTES: usize = 4 * LINE;
/// A matrix with fewer runs than this costs more to find than to copy.
const SMALL_MATRIX: usize = 256;

/// Axes in row-major order that are evenly spaced on one side, when counted as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Group {
    pub(super) axes: Axes<2>,
    pub(super) len: usize,
    /// On the side where it is even.
    pub(super) step: isize,
}

impl Group {
    fn new(step: isize) -> Self {
        Self { axes: Axes::new(), len: 1, step }
    }

    /// Takes the axis that continues the group on `side`, if there is one.
    fn grow(&mut self, side: usize, rest: &mut Axes<2>) -> bool {
        let next = self.step.checked_mul(self.len as isize);
        let found = rest.iter().rposition(|axis| Some(axis.steps[side]) == next);
        found.map(|place| self.push(rest.remove(place))).is_some()
    }

    fn push(&mut self, axis: Axis<2>) {
        self.len *= axis.len;
        self.axes.insert(0, axis);
    }

    /// The axis that varies fastest.
    pub(super) fn inner(&self) -> Axis<2> {
        self.axes.last().copied().unwrap_or(Axis { len: 1, steps: [0; 2] })
    }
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
    pub(super) strip: usize,
    /// Whether strips pass through the buffer.
    pub(super) is_buffered: bool,
}

impl Blocking {
    /// The plan must have an axis, and runs of which the buffer holds several.
    pub(super) fn new(plan: &CopyPlan, stores: Stores) -> Self {
        let nearest = |axis: &Axis<2>| axis.steps[SOURCE].unsigned_abs().wrapping_sub(1);
        // Where rows and columns block each other while short, the columns go first.
        let mut blocking = (0..plan.axes.len())
            .map(|reserved| Self::deal(plan, reserved, nearest))
            .find(|dealt| dealt.is_large() && dealt.written_at_once() >= LINE)
            .or_else(|| Some(Self::deal(plan, 0, nearest)).filter(Self::is_large))
            .unwrap_or_else(|| Self::deal(plan, 0, |axis| usize::MAX - axis.len));
        blocking.choose_sizes(stores);
        blocking
    }

    /// Gives the columns up to `reserved` axes, starts the rows with the axis of least `rank`, and
    /// lets both grow.
    fn deal(plan: &CopyPlan, reserved: usize, rank: impl Fn(&Axis<2>) -> usize) -> Self {
        let (mut source, mut target, mut rest) = (plan.source, plan.target, plan.axes.clone());
        let mut columns = Group::new(rest[rest.len() - 1].steps[TARGET]);
        (0..reserved).for_each(|_| _ = columns.grow(TARGET, &mut rest));
        let place = (0..rest.len()).rev().min_by_key(|&place| rank(&rest[place]));
        let mut first = rest.remove(place.expect("an axis is left"));
        // Tiles read forwards, and can write long rows in either order.
        if first.steps[SOURCE] < 0 && first.steps[TARGET] > 2 * WINDOW_BYTES as isize {
            let last = first.len as isize - 1;
            source = source.wrapping_offset(last * first.steps[SOURCE]);
            target = target.wrapping_offset(last * first.steps[TARGET]);
            first.steps = first.steps.map(|step| -step);
        }
        let mut rows = Group::new(first.steps[SOURCE]);
        rows.push(first);
        // A short write costs more than a short read.
        while (columns.len <= 2 * rows.len && columns.grow(TARGET, &mut rest))
            || rows.grow(SOURCE, &mut rest)
            || columns.grow(TARGET, &mut rest)
        {}
        rest.sort_unstable_by_key(|axis| {
            Reverse(axis.steps.map(isize::unsigned_abs).into_iter().min())
        });
        let (band, window, strip) = (rows.len, columns.len, rows.len);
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
            strip,
            is_buffered: false,
        }
    }

    fn is_large(&self) -> bool {
        self.rows.len * self.columns.len * self.run.div_ceil(VECTOR) >= SMALL_MATRIX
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

    fn choose_sizes(&mut self, stores: Stores) {
        let (run, height, width) = (self.run, self.rows.len, self.columns.len);
        // Whole lines, and so whole tiles, where the run is a power of two.
        let line = (LINE / run).max(1).next_power_of_two();
        let strip_bytes = STRIP_BYTES;
        let least = (WINDOW_BYTES / run).max(8).max(strip_bytes / (height * run));
        let most = if self.is_pixels() { usize::MAX } else { MOST_COLUMNS };
        let least = least.next_multiple_of(line).min(most);
        self.window =
            if width <= most.min(2 * least) { width } else { even_part(width, least, line) };
        let row_bytes = self.window * run;
        let strip = (strip_bytes / row_bytes).max(1).next_multiple_of(line);
        self.strip = strip
            .min(BUFFER_BYTES / row_bytes / VECTOR.min(line) * VECTOR.min(line))
            .max(VECTOR.min(line))
            .min(height);
        let band = (BLOCK_BYTES / row_bytes).max(256 / run).max(1).next_multiple_of(self.strip);
        self.band = even_part(height, band, self.strip).min(height);
        let is_ragged = self.rows.axes.len() > 1;
        self.is_buffered = (stores == Stores::Streaming || is_ragged)
            && self.columns.step == run as isize
            && self.written_at_once() >= LINE
            && self.strip * row_bytes <= BUFFER_BYTES;
    }

    pub(super) fn blocks(&self) -> usize {
        let matrices: usize = self.outer.iter().map(|axis| axis.len).product();
        matrices * self.rows.len.div_ceil(self.band) * self.columns.len.div_ceil(self.window)
    }
}

/// A multiple of `unit` that cuts `len` as evenly as it can, into as many parts as `most` does.
fn even_part(len: usize, most: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(unit)
}
