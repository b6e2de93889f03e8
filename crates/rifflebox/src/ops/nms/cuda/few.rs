//! The launches of `few.cu`.

use super::job::{
    COMPACT_THREADS, HEADERS, Job, MAX_LEVELS, ROTATED_BLOCKS, ROTATED_THREADS, UPRIGHT_BLOCKS,
    UPRIGHT_THREADS,
};
use crate::Result;
use crate::cuda::{DeviceBuffer, Program, Queue, Stream, source};
use crate::ops::nms::Problem;
use crate::primitives::boxes::cuda::program_per_shape;

/// On an H100 the scan and the tree tie at 10,000 boxes if few are kept, and sooner if many are.
pub(super) const MAX_COUNT: u32 = 8192;

pub(super) const RANK_THREADS: u32 = 512;
pub(super) const ROWS_PER_PIVOT: u32 = 48;

/// A scan first stops to look at its finds after this many ranks.
pub(super) const FIRST_LOOK: u32 = 1024;

pub(super) static PROGRAMS: [Program; 3] = program_per_shape!(
    source!("few.cu"),
    HEADERS,
    [
        COMPACT_THREADS,
        MAX_LEVELS,
        ROTATED_BLOCKS,
        ROTATED_THREADS,
        UPRIGHT_BLOCKS,
        UPRIGHT_THREADS,
        FIRST_LOOK,
        RANK_THREADS,
        ROWS_PER_PIVOT
    ]
);

pub(super) fn enqueue(
    problem: &Problem<'_>,
    mut job: Job,
    stream: &Stream,
    queue: &Queue,
) -> Result<()> {
    let pivots = job.count.div_ceil(ROWS_PER_PIVOT);
    assert!(pivots <= RANK_THREADS);
    let (_buffer, ()) = DeviceBuffer::carved(stream, |carver| {
        let scratch = &mut job.scratch;
        scratch.carve_control(carver);
        scratch.carve_candidates(problem, carver);
        scratch.rows = carver.take(4 * problem.count);
        scratch.bounds = carver.take(16 * problem.count);
        scratch.labels = carver.take(8 * problem.count);
    })?;
    let kind = problem.geometry.shape_kind();
    // SAFETY: the scratch has room for every rank, and `rank` fills it and zeroes the control.
    unsafe {
        queue.launch(&PROGRAMS[kind as usize], c"rank", [pivots, 1], RANK_THREADS, &job)?;
        job.decide_and_compact(&PROGRAMS, kind, queue)
    }
}

/// What `pivot_row` of `few.cu` gives for each block.
#[cfg(test)]
pub(crate) fn pivot_rows(count: u32) -> impl Iterator<Item = u32> {
    (0..count.div_ceil(ROWS_PER_PIVOT)).map(move |block| {
        let first = block * ROWS_PER_PIVOT;
        first + (block.wrapping_mul(0x9e37_79b1) >> 16) % ROWS_PER_PIVOT.min(count - first)
    })
}
