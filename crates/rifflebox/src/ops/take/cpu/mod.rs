//! `take` on the CPU.
//!
//! The walk is cut into tiles, which span an axis along which the index changes and one along which
//! it does not. A tile's indices are checked and turned into rows once, however many slices of `x`
//! they serve. The search for the first bad index runs only if a tile has seen one.

mod shuffled;
mod streamed;
mod tile;

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Gather;
use crate::Result;
use crate::cpu::tuning::{COPIED_LINES_AHEAD, L2_BYTES, LEAST_STREAMED_BYTES};
use crate::cpu::{self, LINE, Stores, Writer, with_workers};
use crate::primitives::copy::cpu::VECTOR;
use crate::primitives::copy::{SOURCE, TARGET};
use crate::primitives::indices::cpu::{BATCH, RowReader};
use crate::tensor::{Axes, Axis, for_each_offset, volume};
use tile::Tile;

/// A tile of this size dwarfs the cost of starting it, and its source stays in the cache.
const TILE_BYTES: usize = L2_BYTES / 3;

/// An axis shorter than this makes a poor inner loop.
const SHORT: usize = 8;

/// Fewer slices than this don't repay working out a shuffle.
const LEAST_SHUFFLED: usize = 4 * VECTOR;

/// Where the indices' step is in an axis of a gather, after those of a copy.
const INDEX: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Route {
    /// Each slice's rows in turn.
    AlongRows,
    /// The same, for rows that are dense in a target too large for the cache. On 16 cores of a
    /// Xeon, that is 2 to 2.5 times as fast.
    Streamed,
    /// Each row's slices in turn.
    AlongSlices,
    /// Several dense slices in a vector. On Zen 3, that reorders RGB bytes 2.5 times as fast.
    Shuffled,
}

impl Route {
    fn choose(gather: &Gather<'_>, tiling: &Tiling, stores: Stores) -> Self {
        let ([rows, slices, _], run) = (tiling.spans, gather.run);
        let is_dense = rows.steps[TARGET] == run as isize;
        let slice_bytes = [gather.indices.size.saturating_mul(run), rows.len * run];
        let fits = |side: usize| {
            (1..=VECTOR).contains(&slice_bytes[side])
                && slices.steps[side] == slice_bytes[side] as isize
        };
        if fits(SOURCE)
            && fits(TARGET)
            && gather.row_step == run as isize
            && (is_dense || rows.len == 1)
            && rows.len <= tiling.lens[0]
            && slices.len >= LEAST_SHUFFLED
        {
            return Self::Shuffled;
        }
        let [row_step, slice_step] = [rows, slices].map(|axis| axis.steps[TARGET].unsigned_abs());
        let is_along_rows = match (rows.len < SHORT, slices.len < SHORT) {
            (true, false) if run < LINE => false,
            (false, true) if run < LINE => true,
            _ => slices.len == 1 || row_step < slice_step,
        };
        let is_long = is_dense && slice_bytes[TARGET] >= LEAST_STREAMED_BYTES || run >= TILE_BYTES;
        match (is_along_rows, stores) {
            (true, Stores::Streaming) if is_long => Self::Streamed,
            (true, _) => Self::AlongRows,
            (false, _) => Self::AlongSlices,
        }
    }
}

/// # Safety
///
/// The source's rows and the indices must be readable, and the target writable.
pub(super) unsafe fn gather(gather: &Gather<'_>, check: bool) -> Result<()> {
    let runs = volume(&gather.axes);
    let bytes = runs * gather.run;
    let (tiling, reader) = (Tiling::new(gather), RowReader::new(gather.indices));
    let (stores, has_bad) = (gather.stores(bytes), AtomicBool::new(false));
    let (route, ahead, level) =
        (Route::choose(gather, &tiling, stores), Tile::ahead(gather), cpu::level());
    let Tiling { spans, lens, ref grid } = tiling;
    let count = volume(grid);
    with_workers(runs / 2 + bytes / 32, |workers| {
        workers.for_each_piece(count, |tiles| {
            let mut room = [MaybeUninit::uninit(); BATCH + COPIED_LINES_AHEAD];
            let mut writer = Writer::new(level, stores, 1);
            for_each_offset(grid, tiles, |offsets| {
                let [source, target, index, starts @ ..] = offsets;
                let left = [0, 1, 2].map(|span| spans[span].len - starts[span] as usize);
                let [len, slices, run] = [0, 1, 2].map(|span| left[span].min(lens[span]));
                let room = &mut room[..left[0].min(len + ahead)];
                // SAFETY: the tile and the rows after it are on the gather's walk.
                let (rows, is_bad) = unsafe { reader.read(index, spans[0].steps[INDEX], room) };
                if is_bad {
                    has_bad.store(true, Relaxed);
                }
                let tile = Tile {
                    source: gather.source.wrapping_offset(source),
                    target: gather.target.wrapping_offset(target),
                    rows: &rows[..len],
                    upcoming: rows.get(ahead..).filter(|_| ahead > 0).unwrap_or_default(),
                    size: reader.size,
                    row_steps: [gather.row_step, spans[0].steps[TARGET]],
                    slices,
                    slice_steps: [spans[1].steps[SOURCE], spans[1].steps[TARGET]],
                    run,
                };
                // SAFETY: the caller vouches for the walk, and no other task has this tile.
                unsafe { tile.copy(route, level, &mut writer) };
            });
        });
    });
    if check && has_bad.into_inner() { gather.indices.expect_in_range() } else { Ok(()) }
}

impl Gather<'_> {
    /// Short runs gain from being staged for streaming, even if the cache has room for them.
    fn stores(&self, bytes: usize) -> Stores {
        if self.run < LEAST_STREAMED_BYTES {
            return Stores::for_output(bytes);
        }
        let (taken, rows) = (self.indices.view.len().max(1), self.indices.size);
        Stores::for_footprint(bytes, bytes / taken * rows.min(taken))
    }

    /// The bytes that the rows of one slice of the source are spread over.
    fn span(&self) -> usize {
        self.indices.size.saturating_mul(self.row_step.unsigned_abs())
    }
}

struct Tiling {
    /// The axes that a tile spans: its rows, its slices and the bytes of a run.
    spans: [Axis<3>; 3],
    /// How far a whole tile reaches along each.
    lens: [usize; 3],
    /// The walk over tiles. After the gather's offsets come a tile's starts along the spans.
    grid: Axes<6>,
}

impl Tiling {
    fn new(gather: &Gather<'_>) -> Self {
        let Gather { ref axes, run, row_step, .. } = *gather;
        let bytes = Axis { len: run, steps: [1, 1, 0] };
        let spans_of = |chosen: [Option<usize>; 2]| {
            chosen.map(|axis| axis.map_or(Axis::SINGLE, |axis| axes[axis]))
        };
        let of_kind = |is_indexed| {
            (0..axes.len()).filter(move |&axis| (axes[axis].steps[INDEX] != 0) == is_indexed)
        };
        let mut chosen = [true, false].map(|kind| of_kind(kind).next_back());
        if volume(&spans_of(chosen)) * run < SHORT * SHORT {
            chosen = [true, false].map(|kind| of_kind(kind).max_by_key(|&axis| axes[axis].len));
        }
        let [rows, slices] = spans_of(chosen);

        let runs = (TILE_BYTES / run).max(1);
        let (row_count, slice_count);
        if chosen[0] > chosen[1] {
            row_count = rows.len.min(BATCH).min(runs);
            // Slices that later tiles come back to must stay in the cache until then.
            let cached = (TILE_BYTES / gather.span().max(1)).max(1);
            slice_count = (runs / row_count).min(if row_count < rows.len { cached } else { runs });
        } else {
            // In a transposed source, other rows need the lines that one row has loaded.
            let is_transposed = slices.steps[SOURCE].unsigned_abs() > row_step.unsigned_abs();
            slice_count = slices.len.min(if is_transposed { runs.isqrt() } else { runs });
            row_count = BATCH.min(runs / slice_count);
        }
        let (spans, lens) = ([rows, slices, bytes], [row_count, slice_count, TILE_BYTES]);

        let roles = (0..axes.len()).map(|axis| chosen.iter().position(|&one| one == Some(axis)));
        let cut = |(axis, span): (&Axis<3>, Option<usize>)| {
            let len = span.map_or(1, |span| lens[span]);
            let step = |which: usize| match which.checked_sub(3) {
                None => axis.steps[which] * len as isize,
                start => isize::from(start == span) * len as isize,
            };
            (len < axis.len)
                .then(|| Axis { len: axis.len.div_ceil(len), steps: std::array::from_fn(step) })
        };
        let grid = axes.iter().zip(roles).chain([(&bytes, Some(2))]).filter_map(cut).collect();
        Self { spans, lens, grid }
    }
}

#[cfg(test)]
mod tests {
    use super::Route::*;
    use super::*;
    use crate::View;
    use crate::primitives::indices::Indices;
    use crate::tensor::merged;

    #[test]
    fn routes() {
        // The slices, their rows, the bytes of a row, and the rows that are taken.
        let table = [
            (1, 50_257, 3072, 2048, Stores::Cached, AlongRows),
            (1, 50_257, 3072, 65_536, Stores::Streaming, Streamed),
            (1080 * 1920, 3, 1, 3, Stores::Cached, Shuffled),
            (8400, 84, 4, 4, Stores::Cached, AlongSlices),
        ];
        for (slices, size, run, taken, stores, route) in table {
            let view = &View::strided(&[0i64], &[taken], &[0], 0).unwrap();
            let axis = |len, steps: [usize; 3]| Axis { len, steps: steps.map(usize::cast_signed) };
            let axes =
                merged([axis(slices, [size * run, taken * run, 0]), axis(taken, [0, run, 8])]);
            let (target, indices) = (std::ptr::null_mut(), Indices { view, size, axis: 1 });
            let gather =
                Gather { source: target, target, indices, axes, run, row_step: run as isize };
            let found = Route::choose(&gather, &Tiling::new(&gather), stores);
            assert_eq!(found, route, "{taken} of {slices} x {size} x {run}");
        }
    }
}
