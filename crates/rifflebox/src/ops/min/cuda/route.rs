//! Which kernel searches a call's slices, and how its threads share them.

use std::ffi::CStr;

use crate::cuda::{VECTOR, WARP};
use crate::ops::min::plan::Search;
use crate::primitives::copy::cuda::staging::{FREE_GAP, common_alignment};
use crate::tensor::{Axis, volume};

pub(super) const THREADS: usize = 256;
pub(super) const MAX_TEAM: usize = 1024;
/// The elements that a `Leader` can tell apart.
pub(super) const MAX_TURNS: usize = 1 << 16;
const MAX_PART_LEN: usize = 1 << 30;

/// The blocks that a multiprocessor runs at once.
pub(super) const RESIDENT_BLOCKS: usize = 4;
/// Where parts can't make one full wave of blocks, they make this many, so that the last is short.
const WAVES: usize = 4;
/// The loads that a thread should have, for its share of the work to outweigh the rest. On an
/// H100, two along a slice are up to 30% slower.
const LEAST_ALONG_TURNS: usize = 4;
const LEAST_ACROSS_TURNS: usize = 16;
const LEAST_PART_TURNS: usize = 16;
/// A part of a slice is long beside the result that it leaves in scratch memory.
const LEAST_PART_BYTES: usize = 512;
/// One block makes this many loads in less time than a call takes on the host: on an H100, 32,000
/// take 11 µs.
const LONE_BLOCK_LOADS: usize = 40 << 10;
/// One wave of blocks makes this many loads in less time than the host takes to add a second launch.
const MOST_TURNS_OF_ONE_LAUNCH: usize = 128;
/// Packs side by side in a block, so that it reads long pieces of each row.
const LEAST_TILE: usize = 16;
/// Slices up to this long that can't be read in vectors are dealt whole, this many to a thread. On an
/// H100 that saves a third at 2, and costs as much at 7.
const LONGEST_SHORT_SLICE: usize = 4;
pub(super) const SHORT_SLICES: usize = 4;

/// A tile has a slice for each thread, within these limits.
const LEAST_STAGED_BYTES: usize = 8 << 10;
const MOST_STAGED_BYTES: usize = 32 << 10;
const MOST_STAGED_BATCHES: usize = 8;
const LONGEST_STAGED_SLICE: usize = 2 << 10;
/// Aligned slices are staged only if they are shorter than this. On an H100, staging saves 28% at 32
/// bytes, and its bank conflicts cost 50% at 64.
const LEAST_UNSTAGED_SLICE: usize = 64;

/// A launch. The fields are those of `Job` in the kernels.
pub(super) struct Route {
    pub(super) kernel: &'static CStr,
    pub(super) threads: usize,
    pub(super) blocks: usize,
    /// Only the staged kernel has any.
    pub(super) shared_bytes: usize,
    pub(super) part_len: usize,
    pub(super) team: usize,
    pub(super) tile: usize,
    pub(super) tiles: usize,
}

impl Route {
    pub(super) fn of(search: &Search, multiprocessors: usize) -> Self {
        let (slices, (len, step)) = (&search.slices, line(search));
        let shape = Shape { search, len, step, size: slices.dtype.size(), multiprocessors };
        if search.within.iter().any(|axis| axis.steps[1] != 1) {
            let part_len = shape.part_len(1, THREADS * LEAST_PART_TURNS, MAX_PART_LEN);
            Self::by_teams(c"scattered", len.div_ceil(part_len), THREADS, part_len)
        } else if len == 1 || slices.interleave(step) {
            shape.across()
        } else {
            shape.staged().unwrap_or_else(|| shape.along())
        }
    }

    /// Whether the last block of a slice can compare its parts.
    pub(super) fn can_compare_parts(&self) -> bool {
        [c"along_dense", c"along_strided"].contains(&self.kernel)
    }

    /// A team, which is a power of two, for each of `items`.
    pub(super) fn by_teams(
        kernel: &'static CStr,
        items: usize,
        team: usize,
        part_len: usize,
    ) -> Self {
        let threads = if team > WARP { team } else { THREADS };
        let blocks = items.div_ceil(threads / team);
        Self { kernel, threads, blocks, shared_bytes: 0, part_len, team, tile: 1, tiles: 1 }
    }
}

/// The length of a slice, and its step if it has one axis.
pub(super) fn line(search: &Search) -> (usize, isize) {
    (volume(&search.within), search.within.last().map_or(0, |axis| axis.steps[0]))
}

struct Shape<'a> {
    search: &'a Search,
    len: usize,
    step: isize,
    size: usize,
    multiprocessors: usize,
}

impl Shape<'_> {
    /// For a launch that has `blocks` for each part. It is a multiple of `least`.
    fn part_len(&self, blocks: usize, least: usize, most: usize) -> usize {
        let wave = RESIDENT_BLOCKS * self.multiprocessors;
        let fills_wave = wave % blocks <= wave / 8;
        let parts = (if fills_wave { wave } else { WAVES * wave } / blocks).max(1);
        self.len.div_ceil(parts).next_multiple_of(least).min(most / least * least)
    }

    fn is_dense(&self) -> bool {
        self.step == self.size as isize
    }

    fn along(&self) -> Route {
        let (kernel, per_load) = match self.is_dense() {
            true => (c"along_dense", VECTOR / self.size),
            false => (c"along_strided", 1),
        };
        let (slices, loads) = (self.search.slices.count(), self.len.div_ceil(per_load));
        if loads <= LONE_BLOCK_LOADS {
            let team = |turns: usize| 1 << (loads / turns).max(1).ilog2();
            let team = match slices <= self.multiprocessors {
                true => team(LEAST_ALONG_TURNS).min(MAX_TEAM),
                false => team(LEAST_ALONG_TURNS).min(WARP).max(team(LEAST_PART_TURNS).min(THREADS)),
            };
            return Route::by_teams(kernel, slices, team, self.len);
        }
        let part_len = self.part_len(slices, THREADS * LEAST_PART_TURNS * per_load, MAX_PART_LEN);
        Route::by_teams(kernel, slices * self.len.div_ceil(part_len), THREADS, part_len)
    }

    fn staged(&self) -> Option<Route> {
        let Self { len, size, .. } = *self;
        let axes = &self.search.slices.axes;
        let &Axis { len: row_len, steps: [pitch, ..] } = axes.last()?;
        let (pitch, step) = (usize::try_from(pitch).ok()?, usize::try_from(self.step).ok()?);
        let span = (len - 1) * step + size;
        let has_vectors = self.is_dense()
            && span >= LEAST_UNSTAGED_SLICE
            && common_alignment([self.search.slices.alignment(), span]) == VECTOR;
        let is_close = step <= FREE_GAP && (1..=span + FREE_GAP).contains(&pitch);
        let is_short = span <= LONGEST_STAGED_SLICE;
        if has_vectors || !is_close || !is_short || row_len * pitch < LEAST_STAGED_BYTES / 2 {
            return None;
        }
        let fitting = (THREADS * pitch).clamp(LEAST_STAGED_BYTES, MOST_STAGED_BYTES) / pitch;
        let team = THREADS.div_ceil(fitting).next_power_of_two().min(WARP).min(1 << len.ilog2());
        let at_once = (THREADS / team).min(fitting);
        let tile = (fitting / at_once * at_once).min(MOST_STAGED_BATCHES * at_once);
        let tiles = row_len.div_ceil(tile);
        Some(Route {
            kernel: c"along_staged",
            threads: THREADS,
            blocks: self.search.slices.count() / row_len * tiles,
            shared_bytes: (tile - 1) * pitch + span + 2 * VECTOR,
            part_len: len,
            team,
            tile,
            tiles,
        })
    }

    fn across(&self) -> Route {
        let (slices, size) = (&self.search.slices, self.size);
        let (kernel, packs) = match slices.axes.split_last() {
            Some((row, outer)) if row.steps[0] == size as isize && row.len * size >= VECTOR => {
                let steps = outer.iter().map(|axis| axis.steps[0]).chain([self.step]);
                let others = [slices.x.addr(), row.len * size];
                let packs = slices.count() / row.len * row.len.div_ceil(VECTOR / size);
                match common_alignment(steps.map(isize::cast_unsigned).chain(others)) {
                    VECTOR => (c"across_vectors", packs),
                    _ if size < size_of::<u32>() => (c"across_ragged", packs),
                    _ => (c"across_elements", slices.count()),
                }
            }
            _ => (c"across_elements", slices.count()),
        };
        if kernel == c"across_elements" && self.len <= LONGEST_SHORT_SLICE {
            return Route::by_teams(c"across_short", packs.div_ceil(SHORT_SLICES), 1, self.len);
        }
        let members = 1 << (self.len / LEAST_ACROSS_TURNS).max(1).ilog2();
        let widest = (THREADS / members).max(LEAST_TILE);
        let tile = if packs < 2 * widest { packs.min(THREADS) } else { widest };
        let (team, tiles) = (THREADS / tile, packs.div_ceil(tile));
        let least = (team * LEAST_PART_TURNS).max(LEAST_PART_BYTES / size);
        let is_brief = tiles <= RESIDENT_BLOCKS * self.multiprocessors
            && self.len <= team * MOST_TURNS_OF_ONE_LAUNCH;
        let part_len =
            if is_brief { self.len } else { self.part_len(tiles, least, team * MAX_TURNS) };
        let blocks = tiles * self.len.div_ceil(part_len);
        Route { kernel, threads: THREADS, blocks, shared_bytes: 0, part_len, team, tile, tiles }
    }
}
