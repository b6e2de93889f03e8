//! The launches of `many.cu`.

use super::job::{Job, Scratch, WARP, nms_programs};
use crate::Result;
use crate::boxes::Problem;
use crate::boxes::geometry::cuda::ShapePrograms;
use crate::cuda::{Carver, DeviceBuffer, Queue, Stream, source};
use crate::primitives::sort::cuda::{self as sort, Sorter};

const BUILD_THREADS: u32 = 256;

pub(super) static PROGRAMS: ShapePrograms =
    nms_programs!(source!("many.cu"), [], [BUILD_THREADS], []);

/// Returns the scratch that it has pointed `job` at.
pub(super) fn enqueue(
    problem: &Problem<'_>,
    job: &mut Job,
    stream: &Stream,
    queue: &Queue,
) -> Result<DeviceBuffer> {
    let (buffer, (sorter, control_bytes)) =
        DeviceBuffer::carved(stream, |carver| carve(problem, &mut job.scratch, queue, carver))?;
    buffer.zero_start(queue, control_bytes)?;

    let program = problem.geometry.choose(&PROGRAMS);
    let later = [c"decide", c"compact", c"gather_by_rank", c"build_leaves", c"build_level"];
    queue.compile_ahead(program, &later);
    sorter.compile_ahead(queue);
    let Scratch { level_starts, levels, .. } = job.scratch;
    let per_box = [job.count.div_ceil(BUILD_THREADS), 1];
    let warp_per_entry = |level: usize| {
        [(level_starts[level + 1] - level_starts[level]) / (BUILD_THREADS / WARP), 1]
    };
    // SAFETY: `carve` has made room for all that the kernels write, each reads only what those
    // before it wrote, and the grids are those that the kernels ask for.
    unsafe {
        queue.launch(program, c"make_keys", per_box, BUILD_THREADS, job)?;
        sorter.launch(queue)?;
        queue.launch(program, c"gather_by_rank", per_box, BUILD_THREADS, job)?;
        queue.launch(program, c"build_leaves", warp_per_entry(1), BUILD_THREADS, job)?;
        for level in 2..levels {
            let mut so_far = *job;
            so_far.scratch.levels = level;
            let blocks = warp_per_entry(level as usize);
            queue.launch(program, c"build_level", blocks, BUILD_THREADS, &so_far)?;
        }
        job.decide_and_compact(&PROGRAMS, &problem.geometry, queue)?;
    }
    Ok(buffer)
}

/// Returns the two sorts, and how many bytes at the start must be zero.
fn carve(
    problem: &Problem<'_>,
    scratch: &mut Scratch,
    queue: &Queue,
    carver: &mut Carver,
) -> (Sorter, usize) {
    let count = problem.count;
    scratch.carve_control(carver);
    let sort_controls = [(); 2].map(|()| carver.take(sort::CONTROL_BYTES));
    let control_bytes = carver.used();
    scratch.rows = carver.take(4 * count);
    scratch.placed_rows = carver.take(4 * count);

    // The sorts are over before the rest is written, so the two share memory.
    let mut sorting = *carver;
    let mut sorter = Sorter::new(count as u32, queue);
    let score_words = if problem.has_wide_scores() { 2 } else { 1 };
    let placement_words = if problem.groups.is_some() { 3 } else { 2 };
    scratch.score_words =
        sorter.add(score_words, scratch.rows, sort_controls[0], &mut sorting).words;
    scratch.placement_words =
        sorter.add(placement_words, scratch.placed_rows, sort_controls[1], &mut sorting).words;

    scratch.carve_candidates(problem, count, carver);
    scratch.ranks = carver.take(4 * count);
    let entries = plan_levels(count as u32, scratch);
    scratch.bounds = carver.take(16 * entries);
    scratch.summaries = carver.take(16 * entries);
    carver.take(sorting.used().saturating_sub(carver.used()));
    (sorter, control_bytes)
}

/// Adds levels until one is a single run, with at least one above the boxes. Counts the entries.
fn plan_levels(count: u32, scratch: &mut Scratch) -> usize {
    let (mut level, mut len) = (0, count);
    while level < 2 || len > 1 {
        len = len.div_ceil(WARP);
        scratch.level_starts[level + 1] = scratch.level_starts[level] + len * WARP;
        level += 1;
    }
    scratch.levels = level as u32;
    scratch.level_starts[level] as usize
}
