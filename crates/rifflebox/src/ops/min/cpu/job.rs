//! The choice of kernel and of sizes for a call, and the search of one tile.

use std::ops::Range;

use fearless_simd::Level;

use super::lengthwise::CHUNK;
use super::side_by_side::ROUND;
use super::winners::Winners;
use super::{lengthwise, side_by_side};
use crate::Result;
use crate::cpu::tuning::L1_BYTES;
use crate::cpu::{self, Stores, blocks};
use crate::primitives::order::Slices;
use crate::primitives::order::cpu::{Aligned, Key, Layout, Order, Reader, Tile, Tiling, lanes};

/// A gathered block stays in the first-level cache, beside its source and the winners.
const BLOCK_BYTES: usize = L1_BYTES / 4;
/// So do the winners of this many slices.
const MOST_SLICES: usize = 1024;
/// Of each row, a tile has this much if it has many and reads them in place.
const PANEL_BYTES: usize = 4 << 10;
const MANY_ROWS: usize = 16;
/// The winners are loaded and stored once for at least this many rows. It is half as many if the
/// rows are whole pages apart, and so compete for one set of the cache.
const LEAST_ROWS: usize = 8;
const PAGE: isize = 4 << 10;
/// From this length, an axis with fewer slices inside it than lanes is searched lengthwise. On
/// Zen 3 that is 3.8 times as fast for 4,096 x 3.
const LONG_BESIDE_NARROW: usize = 128;

/// How vectors are laid over the slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Route {
    /// A vector holds elements of one slice.
    Lengthwise,
    /// Each lane has a slice of its own.
    SideBySide,
}

impl Route {
    fn choose(layout: &Layout<'_>, lanes: usize) -> Self {
        // Below this length, transposing a slice costs less than reducing its vectors across lanes.
        let short = if layout.size <= 2 { 64 } else { 32 };
        let is_lengthwise = match layout.interleaved() {
            _ if layout.axes.is_empty() => true,
            1 => layout.len >= short,
            _ => {
                layout.len >= LONG_BESIDE_NARROW && layout.inner_axes().all(|axis| axis.len < lanes)
            }
        };
        if is_lengthwise { Self::Lengthwise } else { Self::SideBySide }
    }
}

pub(super) struct Job<'a, K> {
    pub(super) slices: &'a Slices,
    pub(super) level: Level,
    pub(super) stores: Stores,
    order: Order<K>,
    pub(super) tiling: Tiling,
    route: Route,
    /// How many positions of a tile's slices are read at once.
    block: usize,
}

impl<'a, K: Key> Job<'a, K> {
    pub(super) fn new(slices: &'a Slices, layout: &Layout<'_>) -> Self {
        let level = cpu::level();
        let (route, lanes) = (Route::choose(layout, lanes::<K>(level)), lanes::<K>(level));
        let (tiling, block) = match route {
            Route::Lengthwise => cut_lengthwise(layout),
            Route::SideBySide => cut_side_by_side(layout, lanes),
        };
        let stores =
            Stores::for_output(slices.count().saturating_mul(size_of::<K>() + size_of::<i64>()));
        let order = Order::new(slices.dtype, slices.extreme, slices.extreme);
        Self { slices, level, stores, order, tiling, route, block }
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
        true if len > MANY_ROWS => PANEL_BYTES / layout.size,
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
    job: &'a Job<'a, K>,
    reader: Reader<'a, K>,
    marks: Aligned<K>,
    /// Those of the last tile.
    pub(super) winners: Winners<K>,
}

impl<'a, K: Key> Searcher<'a, K> {
    pub(super) fn new(job: &'a Job<'a, K>) -> Result<Self> {
        let winners = Winners::new(job.tiling.width())?;
        let marks = if job.route == Route::Lengthwise {
            Aligned::default()
        } else {
            Aligned::new(winners.keys.len())?
        };
        Ok(Self { job, reader: Reader::new(job.level, &job.tiling), marks, winners })
    }

    /// Finds the winners among the positions `part` of each slice.
    ///
    /// # Safety
    ///
    /// The tile must be one of the job's, whose elements are readable.
    pub(super) unsafe fn search(&mut self, tile: &Tile, part: Range<usize>) -> Result<()> {
        let &Job { level, order, block, .. } = self.job;
        let Self { reader, marks, winners, .. } = self;
        if self.job.route == Route::Lengthwise {
            for positions in blocks(part.clone(), block) {
                // SAFETY: the block is within the tile.
                let rows = unsafe { reader.read(tile, &positions, part.end) }?;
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
                // SAFETY: the block is within the tile.
                let rows = unsafe { reader.read(tile, &positions, part.end) }?;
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

#[cfg(test)]
mod tests {
    use super::Route::*;
    use super::*;

    #[test]
    fn routes() {
        let table = [
            ([1, 5, 1], Lengthwise),
            ([1024, 128_256, 1], Lengthwise),
            ([1 << 24, 4, 1], SideBySide),
            ([64, 80, 8400], SideBySide),
            ([32, 4096, 3], Lengthwise),
        ];
        for (shape, route) in table {
            let (Slices { x, axes, .. }, step) = Slices::of_shape(crate::DType::F32, shape);
            let layout = Layout { x, axes: &axes, len: shape[1], step, size: 4 };
            assert_eq!(Route::choose(&layout, 8), route, "{shape:?}");
        }
    }
}
