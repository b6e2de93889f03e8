//! The scratch memory and the launches of `blocks.cu`.

use super::{CUT, DIGIT_BITS, HISTOGRAM_BYTES, JOB, Job};
use crate::Result;
use crate::cuda::{
    DeviceBuffer, DevicePointer, Divisor, Queue, Stream, TypedProgram, VECTOR, WARP, source, twin,
    typed_program,
};
use crate::primitives::order::cuda::{HEADERS, key_bytes};
use crate::primitives::ranking::Ranking;
use crate::primitives::sort::cuda::{BIN_BYTES, BLOCK_SORT};

const GROUP_THREADS: usize = 256;
const GROUP_LOADS: usize = 4;
const MAX_GROUP_LEN: usize = 2048;

const LEAST_THREADS: usize = 64;
/// Where there are enough slices to fill the GPU with such blocks.
const USUAL_THREADS: usize = 256;
const MAX_THREADS: usize = 1024;
const ITEMS_PER_THREAD: usize = 8;

/// The shared memory for ranks.
const MAX_RANK_BYTES: usize = 32 << 10;

/// A block takes longer over more items than this than `sorted.cu` does over its launches.
const LONG_LIST: usize = 1 << 18;
/// About how many elements `sorted.cu` selects from while one block gets through an item.
const GPU_OVER_BLOCK: usize = 250;

/// A block that shares a slice gets about this many items.
const SHORT_LIST: usize = 8192;

/// Fewer would not make up for the pooling of their shortlists.
const LEAST_PARTS: usize = 4;

/// Slices are sampled, and not grouped, while there is one for every this many elements of a slice.
const SAMPLED_PER_SLICE: usize = 1024;

/// A sample has about `SAMPLED_HITS` of the best `k`. The guess is its element at `SAMPLE_K`, three
/// standard deviations lower, so that nearly always from `k` to `2 * k` elements reach it.
const SAMPLED_HITS: usize = 64;
const SAMPLE_K: u32 = 88;
const SAMPLE_RUN: usize = 4;

/// Sorting this many more ranks takes about as long as a pass that would leave them out.
const SMALL_SORT: usize = 256;

/// The size of `Board`.
const BOARD_BYTES: usize = 8;

pub(super) static PROGRAM: TypedProgram = typed_program! {
    main: source!("blocks.cu"),
    headers: &[HEADERS, &[JOB, CUT, source!("groups.cuh"), source!("members.cuh")], BLOCK_SORT],
    constants: [DIGIT_BITS, GROUP_THREADS, GROUP_LOADS, MAX_THREADS, SMALL_SORT, SAMPLE_RUN],
    twins: &[twin::<BlockJob>("BlockJob")],
};

kernel_struct! {
    /// `Groups` of the kernels. The default stands for none.
    #[derive(Default)]
    struct Groups {
        maxima: DevicePointer,
        slice_step: u64,
        group_step: u64,
        count: u32,
        len_bits: u32,
        are_dense: bool,
        together: Divisor,
    }
}

kernel_struct! {
    struct BlockJob {
        job: Job,
        groups: Groups,
        boards: DevicePointer,
        shortlists: DevicePointer,
        parts: u32,
        capacity: u32,
        group_capacity: u32,
        spare_offset: u32,
        samples: u32,
        sample_step: u32,
        sample_k: u32,
    }
}

/// Where a block gets the floor from that its one pass over the elements needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Floor {
    /// It has none, and selects by radix.
    None,
    Sample {
        len: usize,
    },
    /// `parts` blocks share the groups of a slice.
    Groups {
        len: usize,
        parts: usize,
    },
}

impl Floor {
    pub(super) fn choose(ranking: &Ranking, multiprocessors: usize) -> Self {
        let &Ranking { ref slices, len, k, steps: [step, ..] } = ranking;
        let (samples, group_len) = (SAMPLED_HITS * len / k, group_len(ranking));
        let can_sample = 2 * k <= most_ranks(ranking)
            && samples <= (len / 4).min(SHORT_LIST)
            && len >= SHORT_LIST.max(4 * k);
        // Finding maxima puts the whole GPU to work, and reads interleaved slices together.
        let needs_maxima = slices.interleave(step) || len > SAMPLED_PER_SLICE * slices.count();
        match group_len.filter(|_| needs_maxima || !can_sample) {
            _ if len <= usual_capacity(ranking) => Self::None,
            Some(group_len) => Self::shared_groups(ranking, group_len, multiprocessors),
            None if can_sample => Self::Sample { len: samples.next_multiple_of(SAMPLE_RUN) },
            None => Self::None,
        }
    }

    /// Each block of a slice reads all its maxima, but only its own part of the groups. So those
    /// grow, while there are blocks for them.
    fn shared_groups(ranking: &Ranking, mut len: usize, multiprocessors: usize) -> Self {
        let (k, most_parts) = (ranking.k, (multiprocessors / ranking.slices.count()).max(1));
        let most_parts = 1 << most_parts.ilog2();
        let may_have =
            |len| len <= MAX_GROUP_LEN && ranking.len / len >= (4 * k).max(k * len / most_parts);
        while ranking.len / len > SHORT_LIST && may_have(2 * len) {
            len *= 2;
        }
        let parts = (k * len / SHORT_LIST).next_power_of_two().min(most_parts);
        Self::Groups { len, parts: if parts < LEAST_PARTS { 1 } else { parts } }
    }

    /// The most items that a block goes through in one pass.
    fn longest_list(self, ranking: &Ranking) -> usize {
        match self {
            Self::Groups { len, parts } => (ranking.k * len / parts).max(ranking.len.div_ceil(len)),
            _ => ranking.len,
        }
    }
}

fn rank_bytes(ranking: &Ranking) -> usize {
    2 * key_bytes(ranking.slices.dtype)
}

fn most_ranks(ranking: &Ranking) -> usize {
    MAX_RANK_BYTES / rank_bytes(ranking)
}

/// Some room to spare saves passes over the lists.
fn usual_capacity(ranking: &Ranking) -> usize {
    let spare = (ranking.k / 2 + WARP).min(ranking.k / 8 + 4 * WARP);
    ranking.len.min(ranking.k + spare).next_power_of_two().min(most_ranks(ranking))
}

pub(super) fn suits(ranking: &Ranking, floor: Floor) -> bool {
    let &Ranking { ref slices, len, k, .. } = ranking;
    let (most_ranks, list) = (most_ranks(ranking), floor.longest_list(ranking));
    let fits = len <= most_ranks || k <= most_ranks / 4 * 3;
    fits && (list <= LONG_LIST || slices.count() * len / list >= GPU_OVER_BLOCK)
}

/// The length at which the groups of a slice are about as many as the elements of `k` of them, if
/// groups pay at all.
pub(super) fn group_len(&Ranking { ref slices, len, k, .. }: &Ranking) -> Option<usize> {
    let least = GROUP_LOADS * VECTOR / slices.dtype.size();
    let group_len = (1 << (len / k).isqrt().ilog2()).clamp(least, MAX_GROUP_LEN);
    (2 * k * group_len <= len).then_some(group_len)
}

impl Groups {
    /// With the threads that find their maxima, for which it has no memory yet.
    fn new(ranking: &Ranking, group_len: usize) -> (Self, usize) {
        let &Ranking { ref slices, len, steps: [step, ..], .. } = ranking;
        let (are_dense, per_vector) =
            (step == slices.dtype.size() as isize, VECTOR / slices.dtype.size());
        let missing = if are_dense && slices.alignment() < VECTOR { per_vector - 1 } else { 0 };
        let (count, slice_count) = ((len + missing).div_ceil(group_len), slices.count());
        let teams = (WARP * per_vector / group_len).max(1);
        let warps = count.div_ceil(teams * GROUP_LOADS);
        let ([slice_step, group_step], together, threads) = match are_dense {
            true => ([count, 1], warps, slice_count * warps * WARP),
            false if slices.interleave(step) => {
                ([1, slice_count], slice_count, slice_count * count)
            }
            false => ([count, 1], count, slice_count * count),
        };
        let groups = Self {
            maxima: DevicePointer::default(),
            slice_step: slice_step as u64,
            group_step: group_step as u64,
            count: count as u32,
            len_bits: group_len.ilog2(),
            are_dense,
            together: Divisor::new(together),
        };
        (groups, threads)
    }
}

/// # Safety
///
/// As for [`super::rank`], and the ranking [`suits`].
pub(super) unsafe fn rank(
    ranking: &Ranking,
    floor: Floor,
    stream: &Stream,
    queue: &Queue,
) -> Result<()> {
    let &Ranking { ref slices, len, k, .. } = ranking;
    let capacity = match floor {
        Floor::Sample { .. } => (2 * k).next_power_of_two(),
        _ => usual_capacity(ranking),
    };
    let histogram_bytes = if len > capacity.min(SMALL_SORT) { HISTOGRAM_BYTES } else { 0 };
    let spare_offset = (capacity * rank_bytes(ranking)).max(histogram_bytes);
    let mut job = BlockJob {
        job: Job::new(ranking),
        groups: Groups::default(),
        boards: DevicePointer::default(),
        shortlists: DevicePointer::default(),
        parts: 1,
        capacity: capacity as u32,
        group_capacity: 0,
        spare_offset: spare_offset as u32,
        samples: 0,
        sample_step: 0,
        sample_k: SAMPLE_K,
    };
    let program = PROGRAM.of(slices.dtype);
    // SAFETY: the job walks the slices, and has the scratch and shared memory that it describes.
    let launch = |kernel, blocks, threads: usize, shared_bytes, job: &BlockJob| unsafe {
        queue.launch_early(program, kernel, blocks, threads as u32, shared_bytes, job)
    };

    let mut _scratch = None;
    match floor {
        Floor::None => {}
        Floor::Sample { len: samples } => {
            (job.samples, job.sample_step) =
                (samples as u32, (len / (samples / SAMPLE_RUN)) as u32);
        }
        Floor::Groups { len: group_len, parts } => {
            let threads;
            (job.groups, threads) = Groups::new(ranking, group_len);
            (job.parts, job.group_capacity) = (parts as u32, (k + k / 4 + 8) as u32);
            let maxima = slices.count() * job.groups.count as usize;
            _scratch = Some(DeviceBuffer::carved(stream, |scratch| {
                job.groups.maxima = scratch.take(maxima.saturating_mul(key_bytes(slices.dtype)));
                if parts > 1 {
                    job.boards = scratch.take(slices.count() * BOARD_BYTES);
                    job.shortlists =
                        scratch.take(slices.count() * parts * capacity * rank_bytes(ranking));
                }
            })?);
            queue.compile_ahead(program, &[c"select_and_sort"]);
            let kernel = if job.groups.are_dense { c"dense_maxima" } else { c"strided_maxima" };
            launch(kernel, threads.div_ceil(GROUP_THREADS), GROUP_THREADS, 0, &job)?;
        }
    }
    let is_crowded = slices.count() > queue.multiprocessors() as usize;
    let threads = (floor.longest_list(ranking) / ITEMS_PER_THREAD).next_power_of_two();
    let threads =
        threads.clamp(LEAST_THREADS, if is_crowded { USUAL_THREADS } else { MAX_THREADS });
    // The chosen groups, and later the sort's bins and slots.
    let spare_bytes = (job.group_capacity as usize * 4).max(BIN_BYTES + capacity * 2);
    let blocks = slices.count() * job.parts as usize;
    launch(c"select_and_sort", blocks, threads, spare_offset + spare_bytes, &job)
}
