//! The launches of `few.cu`.

use super::job::{Job, RANK_THREADS, ROWS_PER_PIVOT, nms_programs};
use crate::Result;
use crate::boxes::Problem;
use crate::boxes::geometry::cuda::ShapePrograms;
use crate::cuda::{DeviceBuffer, Queue, Stream, source};

/// On an H100 the scan and the tree tie at 10,000 boxes if few are kept, and sooner if many are.
pub(super) const MAX_COUNT: u32 = 8192;

pub(super) static PROGRAMS: ShapePrograms =
    nms_programs!(source!("few.cu"), [], [ROWS_PER_PIVOT], []);

/// Returns the scratch that it has pointed `job` at.
pub(super) fn enqueue(
    problem: &Problem<'_>,
    job: &mut Job,
    stream: &Stream,
    queue: &Queue,
) -> Result<DeviceBuffer> {
    let pivots = job.count.div_ceil(ROWS_PER_PIVOT);
    assert!(pivots <= RANK_THREADS);
    let (buffer, ()) = DeviceBuffer::carved(stream, |carver| {
        job.scratch.carve_control(carver);
        job.scratch.carve_ranked(problem, problem.count, carver);
    })?;
    let program = problem.geometry.choose(&PROGRAMS);
    queue.compile_ahead(program, &[c"decide", c"compact"]);
    // SAFETY: the scratch has room for every rank, and `rank` fills it and zeroes the control.
    unsafe {
        queue.launch(program, c"rank", [pivots, 1], RANK_THREADS, job)?;
        job.decide_and_compact(&PROGRAMS, &problem.geometry, queue)?;
    }
    Ok(buffer)
}

/// The row that `pivot_at` of `rank.cuh` picks for each block.
#[cfg(test)]
pub(crate) fn pivot_rows(count: u32) -> impl Iterator<Item = u32> {
    (0..count.div_ceil(ROWS_PER_PIVOT)).map(move |block| {
        let first = block * ROWS_PER_PIVOT;
        first + (block.wrapping_mul(0x9e37_79b1) >> 16) % ROWS_PER_PIVOT.min(count - first)
    })
}
