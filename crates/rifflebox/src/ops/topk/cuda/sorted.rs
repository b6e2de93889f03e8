//! The scratch memory and the launches of `sorted.cu`.

use std::ops::Range;

use super::{CUT, DIGIT_BITS, HISTOGRAM_BYTES, JOB, Job};
use crate::Result;
use crate::cuda::{
    DeviceBuffer, DevicePointer, Divisor, Queue, Stream, TypedProgram, source, typed_program,
};
use crate::ops::topk::{MAX_K, Ranking};
use crate::primitives::order::cuda::{HEADERS, key_bytes};
use crate::primitives::sort::cuda::{CONTROL_BYTES, Sorter};

const THREADS: usize = 256;
const BLOCKS_PER_MULTIPROCESSOR: usize = 8;
/// A block's share of a slice is a multiple of one batch for each thread.
const PART_GRAIN: usize = 8 * THREADS;

/// Slices are sorted together up to this many candidates.
const SORTED_TOGETHER: usize = 1 << 24;

/// Room for `Selection` of the kernels.
const SELECTION_BYTES: usize = HISTOGRAM_BYTES + 128;

pub(super) static PROGRAM: TypedProgram = typed_program! {
    main: source!("sorted.cu"),
    headers: &[HEADERS, &[JOB, CUT]],
    constants: [
        ("DIGIT_BITS", DIGIT_BITS),
        ("THREADS", THREADS as u32),
        ("SELECTION_BYTES", SELECTION_BYTES as u32),
    ],
};

/// `SortedJob` of the kernels.
#[repr(C)]
struct SortedJob {
    job: Job,
    first_slice: u64,
    capacity: u32,
    count: u32,
    part_len: u32,
    parts: Divisor,
    selections: DevicePointer,
    positions: DevicePointer,
    keys: DevicePointer,
    slice_numbers: DevicePointer,
    order: DevicePointer,
}

/// # Safety
///
/// As for [`super::rank`].
pub(super) unsafe fn rank(ranking: &Ranking, stream: &Stream, queue: &Queue) -> Result<()> {
    let &Ranking { ref slices, len, k, .. } = ranking;
    // Selected candidates need their positions sorted too, so it pays only for well under half.
    let capacity = if 3 * k > len && len <= MAX_K { len } else { (k + k / 4).min(MAX_K) };
    let together = (SORTED_TOGETHER / capacity).max(1);
    (0..slices.count()).step_by(together).try_for_each(|first| {
        let batch = first..slices.count().min(first + together);
        // SAFETY: the caller vouches for the memory.
        unsafe { rank_together(ranking, batch, capacity, stream, queue) }
    })
}

/// # Safety
///
/// As for [`rank`]. `capacity` is from `k` to the length, and the batch has fewer than 2^31.
unsafe fn rank_together(
    ranking: &Ranking,
    batch: Range<usize>,
    capacity: usize,
    stream: &Stream,
    queue: &Queue,
) -> Result<()> {
    let &Ranking { ref slices, len, k, .. } = ranking;
    let (count, selects, has_several) = (batch.len() * capacity, capacity < len, batch.len() > 1);
    let first_key_word = usize::from(selects);
    let slice_word = first_key_word + key_bytes(slices.dtype) / size_of::<u32>();
    let (scratch, (sorter, zeroed, mut job)) = DeviceBuffer::carved(stream, |scratch| {
        let control = scratch.take(CONTROL_BYTES);
        let selections = selects.then(|| scratch.take(batch.len() * SELECTION_BYTES));
        let (zeroed, order) = (scratch.used(), scratch.take(4 * count));
        let mut sorter = Sorter::new(count as u32, queue);
        let words =
            sorter.add(slice_word as u32 + u32::from(has_several), order, control, scratch).words;
        let word = |number: usize| words.add_bytes(4 * count * number);
        let job = SortedJob {
            job: Job::new(ranking),
            first_slice: batch.start as u64,
            capacity: capacity as u32,
            count: count as u32,
            part_len: 0,
            parts: Divisor::default(),
            selections: selections.unwrap_or_default(),
            positions: if selects { word(0) } else { DevicePointer::default() },
            keys: word(first_key_word),
            slice_numbers: if has_several { word(slice_word) } else { DevicePointer::default() },
            order,
        };
        (sorter, zeroed, job)
    })?;

    let wanted_parts =
        (BLOCKS_PER_MULTIPROCESSOR * queue.multiprocessors() as usize).div_ceil(batch.len());
    let mut launch = |kernel, items: usize, grain: usize| {
        let part_len = items.div_ceil(wanted_parts).next_multiple_of(grain).min(items);
        let parts = items.div_ceil(part_len);
        (job.part_len, job.parts) = (part_len as u32, Divisor::new(parts));
        let program = PROGRAM.of(slices.dtype);
        // SAFETY: the job walks the slices, and describes the scratch.
        unsafe { queue.launch_early(program, kernel, batch.len() * parts, THREADS as u32, 0, &job) }
    };
    scratch.zero_start(queue, zeroed)?;
    if selects {
        let bits = [8 * slices.dtype.size() as u32, len.next_power_of_two().ilog2()];
        let digits = bits.map(|bits| bits.div_ceil(DIGIT_BITS)).iter().sum();
        (0..digits).try_for_each(|_: u32| launch(c"raise_floors", len, PART_GRAIN))?;
    }
    launch(c"list_candidates", len, PART_GRAIN)?;
    // SAFETY: the words and the control have been queued.
    unsafe { sorter.launch(queue) }?;
    launch(c"write_results", k, THREADS)
}
