//! The scratch memory and the launches of `blocks.cu`.

use super::{CUT, DIGIT_BITS, HISTOGRAM_BYTES, JOB, Job};
use crate::Result;
use crate::cuda::{
    DeviceBuffer, DevicePointer, Divisor, Queue, Stream, TypedProgram, VECTOR, WARP, source, twin,
    typed_program,
};
use crate::primitives::order::cuda::{HEADERS, key_bytes};
use crate::primitives::ranking::Ranking;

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

pub(super) static PROGRAM: TypedProgram = typed_program! {
    main: source!("blocks.cu"),
    headers: &[HEADERS, &[JOB, CUT, source!("groups.cuh"), source!("bitonic.cuh")]],
    constants: [
        ("DIGIT_BITS", DIGIT_BITS),
        ("GROUP_THREADS", GROUP_THREADS as u32),
        ("GROUP_LOADS", GROUP_LOADS as u32),
        ("MAX_THREADS", MAX_THREADS as u32),
    ],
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
        capacity: u32,
        group_capacity: u32,
        groups_offset: u32,
    }
}

fn rank_bytes(ranking: &Ranking) -> usize {
    2 * key_bytes(ranking.slices.dtype)
}

pub(super) fn suits(ranking: &Ranking) -> bool {
    let &Ranking { ref slices, len, k, .. } = ranking;
    let (most_ranks, list) = (MAX_RANK_BYTES / rank_bytes(ranking), longest_list(ranking));
    let fits = len <= most_ranks || k <= most_ranks / 4 * 3;
    fits && (list <= LONG_LIST || slices.count() * len / list >= GPU_OVER_BLOCK)
}

/// The groups of a slice or the elements of its best ones, or without groups all its elements.
fn longest_list(ranking: &Ranking) -> usize {
    let &Ranking { len, k, .. } = ranking;
    group_len(ranking).map_or(len, |group_len| (k * group_len).max(len.div_ceil(group_len)))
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
pub(super) unsafe fn rank(ranking: &Ranking, stream: &Stream, queue: &Queue) -> Result<()> {
    let &Ranking { ref slices, len, k, .. } = ranking;
    // Some room to spare saves passes over the lists.
    let spare = (k / 2 + WARP).min(k / 8 + 4 * WARP);
    let capacity = len.min(k + spare).next_power_of_two().min(MAX_RANK_BYTES / rank_bytes(ranking));
    let histogram_bytes = if len > capacity { HISTOGRAM_BYTES } else { 0 };
    let groups_offset = (capacity * rank_bytes(ranking)).max(histogram_bytes);
    let mut job = BlockJob {
        job: Job::new(ranking),
        groups: Groups::default(),
        capacity: capacity as u32,
        group_capacity: 0,
        groups_offset: groups_offset as u32,
    };
    // SAFETY: the job walks the slices, and has the scratch and shared memory that it describes.
    let launch = |kernel, blocks, threads: usize, shared_bytes, job: &BlockJob| unsafe {
        queue.launch_early(
            PROGRAM.of(slices.dtype),
            kernel,
            blocks,
            threads as u32,
            shared_bytes,
            job,
        )
    };

    let mut _maxima = None;
    if let Some(group_len) = group_len(ranking).filter(|_| len > capacity) {
        let (groups, threads) = Groups::new(ranking, group_len);
        let bytes =
            (slices.count() * groups.count as usize).saturating_mul(key_bytes(slices.dtype));
        let maxima = DevicePointer::new(_maxima.insert(DeviceBuffer::new(stream, bytes)?).data());
        queue.compile_ahead(PROGRAM.of(slices.dtype), &[c"select_and_sort"]);
        let kernel = if groups.are_dense { c"dense_maxima" } else { c"strided_maxima" };
        (job.groups, job.group_capacity) = (Groups { maxima, ..groups }, (k + k / 4 + 8) as u32);
        launch(kernel, threads.div_ceil(GROUP_THREADS), GROUP_THREADS, 0, &job)?;
    }
    let is_crowded = slices.count() > queue.multiprocessors() as usize;
    let threads = (longest_list(ranking) / ITEMS_PER_THREAD).next_power_of_two();
    let threads =
        threads.clamp(LEAST_THREADS, if is_crowded { USUAL_THREADS } else { MAX_THREADS });
    let shared_bytes = groups_offset + job.group_capacity as usize * size_of::<u32>();
    launch(c"select_and_sort", slices.count(), threads, shared_bytes, &job)
}
