//! The scratch memory and the launches of `sorted.cu`.

use std::iter::repeat_n;
use std::ops::Range;

use super::{CUT, DIGIT_BITS, HISTOGRAM_BYTES, JOB, Job};
use crate::Result;
use crate::cpu::blocks;
use crate::cuda::{
    DeviceBuffer, DevicePointer, Divisor, Queue, Stream, TypedProgram, WARP, source, twin,
    typed_program,
};
use crate::primitives::order::cuda::{HEADERS, key_bytes};
use crate::primitives::ranking::{MAX_K, Ranking};
use crate::primitives::sort::cuda::{Sorted, Sorter};

const THREADS: usize = 256;
const BLOCKS_PER_MULTIPROCESSOR: usize = 8;
/// A block's share of a slice is a multiple of one batch for each thread.
const PART_GRAIN: usize = 8 * THREADS;

/// Slices are sorted together up to this many candidates.
const SORTED_TOGETHER: usize = 1 << 24;

/// Room for `Selection` of the kernels.
const SELECTION_BYTES: usize = HISTOGRAM_BYTES + 128;
/// A `Tally` of the kernels for each warp of a block.
const TALLIES_BYTES: usize = THREADS / WARP * 8;

pub(super) static PROGRAM: TypedProgram = typed_program! {
    main: source!("sorted.cu"),
    headers: &[HEADERS, &[JOB, CUT]],
    constants: [DIGIT_BITS, THREADS, SELECTION_BYTES],
    twins: &[twin::<SortedJob>("SortedJob")],
};

kernel_struct! {
    struct SortedJob {
        job: Job,
        first_slice: u64,
        slices: Divisor,
        capacity: u32,
        part_len: u32,
        parts: u32,
        selections: DevicePointer,
        tallies: DevicePointer,
        positions: DevicePointer,
        keys: DevicePointer,
        order: DevicePointer,
        sorted_keys: DevicePointer,
    }
}

/// # Safety
///
/// As for [`super::rank`].
pub(super) unsafe fn rank(ranking: &Ranking, stream: &Stream, queue: &Queue) -> Result<()> {
    let &Ranking { ref slices, len, k, .. } = ranking;
    // Some room to spare saves the last digits of a selection.
    let selected = (k + k / 16).min(MAX_K);
    let capacity = if selected > len / 4 * 3 && len <= MAX_K { len } else { selected };
    let together = (SORTED_TOGETHER / capacity).max(1);
    blocks(0..slices.count(), together).try_for_each(|batch| {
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
    let (count, selects) = (batch.len() * capacity, capacity < len);
    let wanted_parts =
        (BLOCKS_PER_MULTIPROCESSOR * queue.multiprocessors() as usize).div_ceil(batch.len());
    let (_scratch, (sorter, mut job)) = DeviceBuffer::carved(stream, |scratch| {
        let mut sorter = Sorter::in_segments(batch.len() as u32, capacity as u32, queue);
        let words = key_bytes(slices.dtype) as u32 / 4;
        let control = sorter.control(words, scratch);
        let selections = selects.then(|| scratch.take(batch.len() * SELECTION_BYTES));
        scratch.zero_taken();
        let order = scratch.take(4 * count);
        let tallies = selects.then(|| scratch.take(batch.len() * wanted_parts * TALLIES_BYTES));
        let positions = selects.then(|| scratch.take(4 * count));
        let sorted_keys = if words == 1 { scratch.take(4 * count) } else { Default::default() };
        let results = Sorted { order, sorted_words: sorted_keys, ..Sorted::default() };
        let job = SortedJob {
            job: Job::new(ranking),
            first_slice: batch.start as u64,
            slices: Divisor::new(batch.len()),
            capacity: capacity as u32,
            part_len: 0,
            parts: 0,
            selections: selections.unwrap_or_default(),
            tallies: tallies.unwrap_or_default(),
            positions: positions.unwrap_or_default(),
            keys: sorter.add(control, results, scratch),
            order,
            sorted_keys,
        };
        (sorter, job)
    })?;

    let program = PROGRAM.of(slices.dtype);
    queue.compile_ahead(program, &[c"write_results"]);
    sorter.compile_ahead(queue);
    let mut launch = |kernel, items: usize| {
        let part_len = items.div_ceil(wanted_parts).next_multiple_of(PART_GRAIN).min(items);
        let parts = items.div_ceil(part_len);
        (job.part_len, job.parts) = (part_len as u32, parts as u32);
        // SAFETY: the job walks the slices, and describes the scratch.
        unsafe { queue.launch_early(program, kernel, batch.len() * parts, THREADS as u32, 0, &job) }
    };
    if selects {
        let listing = [c"count_candidates", c"list_candidates"];
        queue.compile_ahead(program, &listing);
        let digits = (8 * slices.dtype.size()).div_ceil(DIGIT_BITS as usize);
        repeat_n(c"raise_floors", digits).chain(listing).try_for_each(|name| launch(name, len))?;
    } else {
        launch(c"list_all", len)?;
    }
    // SAFETY: the words and the control have been queued.
    unsafe { sorter.launch(queue) }?;
    launch(c"write_results", k)
}
