//! The choice of kernel and of sizes for a call, and the search of one tile.

use std::ops::Range;

use fearless_simd::Level;

use super::lengthwise::CHUNK;
use super::side_by_side::ROUND;
use super::winners::Winners;
use super::{lengthwise, side_by_side};
use crate::Result;
use crate::cpu;
use crate::primitives::order::cpu::{
    Aligned, Key, Layout, Order, Reader, Tile, Tiling, blocks, lanes,
};

/// A gathered block stays in the first-level cache, beside its source and the winners.
const BLOCK_BYTES: usize = 8 << 10;
/// So do the winners of this many slices.
const MOST_SLICES: usize = 1024;
/// Of each row, a tile has this much if it has many and reads them in place.
const STRIP_BYTES: usize = 4 << 10;
const MANY_ROWS: usize = 16;
/// The winners are loaded and stored once for at least this many rows. It is half as many if the
/// rows are whole pages apart, and so compete for one set of the cache.
const LEAST_ROWS: usize = 8;
const PAGE: isize = 4 << 10;
/// From this length, an axis with fewer slices inside it than lanes is searched lengthwise.
const LONG_BESIDE_NARROW: usize = 128;

pub(super) struct Job<K> {
    pub(super) level: Level,
    order: Order<K>,
    pub(super) tiling: Tiling,
    /// Of one slice.
    pub(super) len: usize,
    is_lengthwise: bool,
    /// How many positions of a tile's slices are read at once.
    block: usize,
}

impl<K: Key> Job<K> {
    pub(super) fn new(layout: &Layout<'_>, order: Order<K>) -> Self {
        let (level, &Layout { len, size, .. }) = (cpu::level(), layout);
        let lanes = lanes::<K>(level);
        // Below this length, transposing a slice costs less than reducing its vectors across lanes.
        // On Zen 3, dense slices of 16 to 31 `i64` are up to 1.4 times as fast lengthwise.
        let short = match size {
            1 | 2 => 64,
            8 if !order.has_floats() && lanes == 4 && layout.step == 8 => 16,
            _ => 32,
        };
        let is_lengthwise = match layout.interleaved() {
            _ if layout.axes.is_empty() => true,
            1 => len >= short,
            _ => len >= LONG_BESIDE_NARROW && layout.inner_axes().all(|axis| axis.len < lanes),
        };
        let (tiling, block) =
            if is_lengthwise { cut_lengthwise(layout) } else { cut_side_by_side(layout, lanes) };
        Self { level, order, tiling, len, is_lengthwise, block }
    }
}

/// The tiles, and the positions in a block of one.
fn cut_lengthwise(layout: &Layout<'_>) -> (Tiling, usize) {
    let fitting = BLOCK_BYTES / layout.size / layout.len;
    if layout.step == layout.size as isize {
        // Nothing is gathered, so a tile only has to be worth starting.
        return (layout.lengthwise((8 * fitting).min(MOST_SLICES)), layout.len);
    }
    let tiling = layout.lengthwise(fitting.max(layout.interleaved()));
    let block = (BLOCK_BYTES / layout.size / tiling.width()).max(CHUNK);
    (tiling, block)
}

/// As [`cut_lengthwise`].
fn cut_side_by_side(layout: &Layout<'_>, lanes: usize) -> (Tiling, usize) {
    let (len, elements) = (layout.len, BLOCK_BYTES / layout.size);
    let tiling = layout.side_by_side(lanes, |is_in_place| match is_in_place {
        true if len > MANY_ROWS => STRIP_BYTES / layout.size,
        false if layout.interleaved() < lanes => {
            (elements / len).clamp(1, MOST_SLICES).next_multiple_of(lanes)
        }
        _ => MOST_SLICES,
    });
    let least = if layout.step % PAGE == 0 { LEAST_ROWS / 2 } else { LEAST_ROWS };
    let block = (2 * elements / tiling.width()).clamp(least, ROUND);
    (tiling, block)
}

/// What one task needs to search tiles.
pub(super) struct Searcher<'a, K> {
    job: &'a Job<K>,
    reader: Reader<K>,
    marks: Aligned<K>,
    /// Those of the last tile.
    pub(super) winners: Winners<K>,
}

impl<'a, K: Key> Searcher<'a, K> {
    pub(super) fn new(job: &'a Job<K>) -> Result<Self> {
        let winners = Winners::new(job.tiling.width())?;
        let marks =
            if job.is_lengthwise { Aligned::default() } else { Aligned::new(winners.keys.len())? };
        Ok(Self { job, reader: job.tiling.reader(job.level), marks, winners })
    }

    /// Finds the winners among the positions `part` of each slice.
    ///
    /// # Safety
    ///
    /// The tile must be one of the job's, whose elements are readable.
    pub(super) unsafe fn search(&mut self, tile: &Tile, part: Range<usize>) -> Result<()> {
        let &Job { level, order, ref tiling, block, .. } = self.job;
        let Self { reader, marks, winners, .. } = self;
        if self.job.is_lengthwise {
            for positions in blocks(part.clone(), block) {
                let (start, next) = tiling.block_starts(tile, &positions, part.end);
                // SAFETY: the block is within the tile.
                let rows = unsafe { reader.read(start, [tile.width, positions.len()], next) }?;
                let is_fresh = positions.start == part.start;
                lengthwise::search(level, order, rows, positions.start, is_fresh, winners);
            }
            return Ok(());
        }
        for round in blocks(part.clone(), ROUND - ROUND % block) {
            let is_fresh = round.start == part.start;
            if !is_fresh {
                marks.fill(K::default());
            }
            for positions in blocks(round.clone(), block) {
                let (start, next) = tiling.block_starts(tile, &positions, part.end);
                // SAFETY: the block is within the tile.
                let rows = unsafe { reader.read(start, [positions.len(), tile.width], next) }?;
                let (done, is_fresh) =
                    (positions.start - round.start, positions.start == part.start);
                side_by_side::search(level, order, rows, done, is_fresh, winners, marks);
            }
            let marks = &marks[..tile.width];
            side_by_side::end_round(level, round.start, is_fresh, marks, &mut winners.indices);
        }
        Ok(())
    }
}
