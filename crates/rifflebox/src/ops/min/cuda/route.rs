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
/// One wave of blocks makes this many loads in less time than the host takes to add a second
/// launch.
const MOST_TURNS_OF_ONE_LAUNCH: usize = 128;
/// Packs side by side in a block, so that it reads long pieces of each row.
const LEAST_TILE: usize = 16;

/// A tile has a slice for each thread, within these limits.
const LEAST_STAGED_BYTES: usize = 8 << 10;
const MOST_STAGED_BYTES: usize = 32 << 10;
const MOST_STAGED_BATCHES: usize = 8;
const LONGEST_STAGED_SLICE: usize = 2 << 10;
/// Aligned slices are staged only if they are shorter than this. On an H100, staging saves 28% at
/// 32 bytes, and its bank conflicts cost 50% at 64.
const LEAST_UNSTAGED_SLICE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// One slice with several axes, which are walked in the order of memory.
    Scattered,
    /// A team of threads reads along each slice: by vectors, by elements, or in shared memory.
    AlongDense,
    AlongStrided,
    AlongStaged,
    /// A thread reads across neighbouring slices: by aligned vectors, by others, or only one slice.
    AcrossVectors,
    AcrossRagged,
    AcrossElements,
}

impl Route {
    pub(super) fn choose(shape: &Shape<'_>) -> Self {
        let &Shape { search, len, step, size, .. } = shape;
        let slices = &search.slices;
        if search.within.iter().any(|axis| axis.steps[1] != 1) {
            return Self::Scattered;
        }
        if len > 1 && !slices.interleave(step) {
            return match (shape.suits_staging(), shape.is_dense()) {
                (true, _) => Self::AlongStaged,
                (false, true) => Self::AlongDense,
                (false, false) => Self::AlongStrided,
            };
        }
        match slices.axes.split_last() {
            Some((row, outer)) if row.steps[0] == size as isize && row.len * size >= VECTOR => {
                let steps = outer.iter().map(|axis| axis.steps[0]).chain([step]);
                let others = [slices.x.addr(), row.len * size];
                match common_alignment(steps.map(isize::cast_unsigned).chain(others)) {
                    VECTOR => Self::AcrossVectors,
                    // On an H100, 8,191 x 16,383 narrow elements take 102 µs that way, and else
                    // 182.
                    _ if size < size_of::<u32>() => Self::AcrossRagged,
                    _ => Self::AcrossElements,
                }
            }
            _ => Self::AcrossElements,
        }
    }

    /// Whether the last block of a slice can compare its parts.
    pub(super) fn can_compare_parts(self) -> bool {
        matches!(self, Self::AlongDense | Self::AlongStrided)
    }

    /// The kernel and its launch. The route must be the one chosen for `shape`.
    pub(super) fn launch(self, shape: &Shape<'_>) -> (&'static CStr, Launch) {
        match self {
            Self::Scattered => (c"scattered", shape.in_parts(1)),
            Self::AlongDense => (c"along_dense", shape.along(VECTOR / shape.size)),
            Self::AlongStrided => (c"along_strided", shape.along(1)),
            Self::AlongStaged => (c"along_staged", shape.staged()),
            Self::AcrossVectors => (c"across_vectors", shape.across(shape.packs())),
            Self::AcrossRagged => (c"across_ragged", shape.across(shape.packs())),
            Self::AcrossElements => (c"across_elements", shape.across(shape.slices)),
        }
    }
}

/// The last four fields are those of `Job` in the kernels.
pub(super) struct Launch {
    pub(super) threads: usize,
    pub(super) blocks: usize,
    /// Only the staged kernel has any.
    pub(super) shared_bytes: usize,
    pub(super) part_len: usize,
    pub(super) team: usize,
    pub(super) tile: usize,
    pub(super) tiles: usize,
}

impl Launch {
    /// A team, which is a power of two, for each of `items`.
    pub(super) fn by_teams(items: usize, team: usize, part_len: usize) -> Self {
        let threads = if team > WARP { team } else { THREADS };
        let blocks = items.div_ceil(threads / team);
        Self { threads, blocks, shared_bytes: 0, part_len, team, tile: 1, tiles: 1 }
    }
}

/// The sizes of a search, and of the GPU that makes it.
pub(super) struct Shape<'a> {
    search: &'a Search,
    slices: usize,
    /// The innermost axis from slice to slice.
    pub(super) row: Axis<3>,
    /// The length of a slice, and its step if it has one axis.
    pub(super) len: usize,
    pub(super) step: isize,
    size: usize,
    multiprocessors: usize,
}

impl<'a> Shape<'a> {
    pub(super) fn new(search: &'a Search, multiprocessors: usize) -> Self {
        let Search { slices, within } = search;
        let row = slices.axes.last().copied().unwrap_or(Axis::SINGLE);
        let (len, step) = (volume(within), within.last().map_or(0, |axis| axis.steps[0]));
        let (slices, size) = (slices.count(), slices.dtype.size());
        Self { search, slices, row, len, step, size, multiprocessors }
    }

    pub(super) fn packs_per_row(&self) -> usize {
        self.row.len.div_ceil(VECTOR / self.size)
    }

    pub(super) fn packs(&self) -> usize {
        self.slices / self.row.len * self.packs_per_row()
    }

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

    fn along(&self, per_load: usize) -> Launch {
        let (slices, loads) = (self.slices, self.len.div_ceil(per_load));
        if loads <= LONE_BLOCK_LOADS {
            let team = |turns: usize| 1 << (loads / turns).max(1).ilog2();
            let team = match slices <= self.multiprocessors {
                true => team(LEAST_ALONG_TURNS).min(MAX_TEAM),
                false => team(LEAST_ALONG_TURNS).min(WARP).max(team(LEAST_PART_TURNS).min(THREADS)),
            };
            return Launch::by_teams(slices, team, self.len);
        }
        self.in_parts(per_load)
    }

    /// A block for each part of each slice.
    fn in_parts(&self, per_load: usize) -> Launch {
        let part_len =
            self.part_len(self.slices, THREADS * LEAST_PART_TURNS * per_load, MAX_PART_LEN);
        Launch::by_teams(self.slices * self.len.div_ceil(part_len), THREADS, part_len)
    }

    /// The bytes from slice to slice, and those that one slice spans.
    fn pitch_and_span(&self) -> (usize, usize) {
        (self.row.steps[0].unsigned_abs(), (self.len - 1) * self.step.unsigned_abs() + self.size)
    }

    fn suits_staging(&self) -> bool {
        let (pitch, span) = self.pitch_and_span();
        let has_vectors = self.is_dense()
            && span >= LEAST_UNSTAGED_SLICE
            && common_alignment([self.search.slices.alignment(), span]) == VECTOR;
        !has_vectors
            && (0..=FREE_GAP as isize).contains(&self.step)
            && self.row.steps[0] > 0
            && pitch <= span + FREE_GAP
            && span <= LONGEST_STAGED_SLICE
            && self.row.len * pitch >= LEAST_STAGED_BYTES / 2
    }

    fn staged(&self) -> Launch {
        let (len, row_len, (pitch, span)) = (self.len, self.row.len, self.pitch_and_span());
        let fitting = (THREADS * pitch).clamp(LEAST_STAGED_BYTES, MOST_STAGED_BYTES) / pitch;
        let team = THREADS.div_ceil(fitting).next_power_of_two().min(WARP).min(1 << len.ilog2());
        let at_once = (THREADS / team).min(fitting);
        let tile = (fitting / at_once * at_once).min(MOST_STAGED_BATCHES * at_once);
        let tiles = row_len.div_ceil(tile);
        let blocks = self.slices / row_len * tiles;
        let shared_bytes = (tile - 1) * pitch + span + 2 * VECTOR;
        Launch { threads: THREADS, blocks, shared_bytes, part_len: len, team, tile, tiles }
    }

    fn across(&self, packs: usize) -> Launch {
        let members = 1 << (self.len / LEAST_ACROSS_TURNS).max(1).ilog2();
        let widest = (THREADS / members).max(LEAST_TILE);
        let tile = if packs < 2 * widest { packs.min(THREADS) } else { widest };
        let (team, tiles) = (THREADS / tile, packs.div_ceil(tile));
        let least = (team * LEAST_PART_TURNS).max(LEAST_PART_BYTES / self.size);
        let is_brief = tiles <= RESIDENT_BLOCKS * self.multiprocessors
            && self.len <= team * MOST_TURNS_OF_ONE_LAUNCH;
        let part_len =
            if is_brief { self.len } else { self.part_len(tiles, least, team * MAX_TURNS) };
        let blocks = tiles * self.len.div_ceil(part_len);
        Launch { threads: THREADS, blocks, shared_bytes: 0, part_len, team, tile, tiles }
    }
}

#[cfg(test)]
mod tests {
    use super::Route::*;
    use super::*;
    use crate::DType::{F16, F32};
    use crate::primitives::order::Slices;

    #[test]
    fn routes() {
        // The shape, how many elements apart those of a slice are, and their step in the index.
        let table = [
            (F16, [1024, 128_256, 1], 1, 1, AlongDense),
            (F32, [1, 100_000, 1], 2, 1, AlongStrided),
            (F32, [1 << 24, 4, 1], 1, 1, AlongStaged),
            (F32, [128, 80, 8400], 1, 1, AcrossVectors),
            (F16, [32, 21, 513 * 513], 1, 1, AcrossRagged),
            (F32, [1, 8191, 8193], 1, 1, AcrossElements),
            (F32, [1, 100_000, 1], 1, 3, Scattered),
        ];
        for (dtype, shape, spacing, index_step, route) in table {
            let (slices, step) = Slices::of_shape(dtype, shape);
            let within = [Axis { len: shape[1], steps: [spacing * step, index_step] }][..].into();
            let search = Search { slices, within };
            assert_eq!(Route::choose(&Shape::new(&search, 132)), route, "{dtype} {shape:?}");
        }
    }
}
