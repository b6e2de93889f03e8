//! The launches of `many.cu`.

use std::ffi::CStr;

use super::job::{COMPACT_THREADS, CONTROL_BYTES, Job, Scratch, WARP, deciding_grid, nms_programs};
use crate::Result;
use crate::boxes::Problem;
use crate::boxes::geometry::cuda::ShapePrograms;
use crate::cuda::{Carver, DeviceBuffer, Queue, Stream, source};
use crate::primitives::sort::cuda::{Sorted, Sorter};

const BUILD_THREADS: u32 = 256;

/// A block of `compact` takes this many ranks, or a multiple once the grid reaches its limit.
pub(super) const COMPACT_PART: u32 = 2048;

pub(super) static PROGRAMS: ShapePrograms =
    nms_programs!(source!("many.cu"), [], [BUILD_THREADS, COMPACT_PART], []);

/// Queues NMS, and returns the scratch that it has pointed `job` at.
pub(super) fn enqueue(
    problem: &Problem<'_>,
    job: &mut Job,
    stream: &Stream,
    queue: &Queue,
) -> Result<DeviceBuffer> {
    let program = problem.geometry.choose(&PROGRAMS);
    queue.compile_ahead(program, &[c"decide", c"compact"]);
    let buffer = build_tree(problem, job, stream, queue)?;
    let (threads, blocks) = deciding_grid(&problem.geometry, queue);
    let deciding = job.count.div_ceil(threads / WARP).min(blocks) as usize;
    let parts = job.count.div_ceil(COMPACT_PART).min(COMPACT_THREADS) as usize;
    // SAFETY: the tree is queued, the checks vouch for the output, and both kernels wait.
    unsafe {
        queue.launch_early(program, c"decide", deciding, threads, 0, job)?;
        queue.launch_early(program, c"compact", parts, COMPACT_THREADS, 0, job)?;
    }
    Ok(buffer)
}

/// Queues the work that checks at least one box, stores them by rank, and builds the tree for
/// `TreeSearch`. Returns the scratch that it has pointed `job` at.
pub(crate) fn build_tree(
    problem: &Problem<'_>,
    job: &mut Job,
    stream: &Stream,
    queue: &Queue,
) -> Result<DeviceBuffer> {
    let (buffer, sorter) =
        DeviceBuffer::carved(stream, |carver| carve(problem, &mut job.scratch, queue, carver))?;
    let program = problem.geometry.choose(&PROGRAMS);
    let later = [c"build_leaves", c"build_level"];
    queue.compile_ahead(program, &later[..job.scratch.levels.min(3) as usize - 1]);
    sorter.compile_ahead(queue);
    let blocks = job.count.div_ceil(BUILD_THREADS) as usize;
    // SAFETY: `carve` has made room for all that the kernels write, and each waits for those before
    // it. `make_keys` fills the sorts' keys and clears their controls.
    unsafe {
        queue.launch_early(program, c"make_keys", blocks, BUILD_THREADS, 0, job)?;
        sorter.launch(queue)?;
        build_levels(problem, job, c"build_leaves", queue)?;
    }
    Ok(buffer)
}

/// Queues the undoing of what searches have retired.
///
/// # Safety
///
/// `job` must have a tree.
pub(crate) unsafe fn restore_tree(problem: &Problem<'_>, job: &Job, queue: &Queue) -> Result<()> {
    // SAFETY: the caller vouches for the boxes' entries, which `build_level` reads.
    unsafe { build_levels(problem, job, c"build_level", queue) }
}

/// # Safety
///
/// Earlier work must write what `lowest`, the kernel for level 1, reads.
unsafe fn build_levels(
    problem: &Problem<'_>,
    job: &Job,
    lowest: &'static CStr,
    queue: &Queue,
) -> Result<()> {
    let (program, starts) = (problem.geometry.choose(&PROGRAMS), job.scratch.level_starts);
    (1..job.scratch.levels as usize).try_for_each(|level| {
        let mut so_far = *job;
        so_far.scratch.levels = level as u32;
        let name = if level == 1 { lowest } else { c"build_level" };
        let blocks = (starts[level + 1] - starts[level]) / (BUILD_THREADS / WARP);
        // SAFETY: each entry has a warp, and the kernel waits for the level below.
        unsafe { queue.launch_early(program, name, blocks as usize, BUILD_THREADS, 0, &so_far) }
    })
}

/// Returns the two sorts.
fn carve(
    problem: &Problem<'_>,
    scratch: &mut Scratch,
    queue: &Queue,
    carver: &mut Carver,
) -> Sorter {
    let count = problem.count;
    let mut sorter = Sorter::new(count as u32, queue);
    scratch.kept_in_parts = carver.take(4 * COMPACT_THREADS as usize);
    let by_score = sorter.control(if problem.has_wide_scores() { 2 } else { 1 }, carver);
    let by_place = sorter.control(if problem.groups.is_some() { 3 } else { 2 }, carver);
    scratch.cleared_words = carver.used() as u32 / 4;
    scratch.control = carver.take(CONTROL_BYTES);
    [scratch.rows, scratch.ranks, scratch.placed_rows] = [(); 3].map(|()| carver.take(4 * count));

    // The sorts are over before the rest is written, so the two share memory.
    let mut sorting = *carver;
    let ranked = Sorted { order: scratch.rows, places: scratch.ranks, ..Sorted::default() };
    let placed = Sorted { order: scratch.placed_rows, ..Sorted::default() };
    scratch.score_words = sorter.add(by_score, ranked, &mut sorting);
    scratch.placement_words = sorter.add(by_place, placed, &mut sorting);

    scratch.carve_candidates(problem, count, carver);
    let entries = plan_levels(count as u32, scratch);
    scratch.bounds = carver.take(16 * entries);
    scratch.summaries = carver.take(16 * entries);
    carver.take(sorting.used().saturating_sub(carver.used()));
    sorter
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
