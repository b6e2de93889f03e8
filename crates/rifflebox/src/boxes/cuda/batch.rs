//! The launches of `batch.cu`.

use super::job::{
    COMPACT_THREADS, Job, RANK_THREADS, ROWS_PER_PIVOT, Report, WARP, deciding_grid, nms_programs,
};
use super::many;
use crate::boxes::Batch;
use crate::boxes::geometry::Geometry;
use crate::boxes::geometry::cuda::ShapePrograms;
use crate::cuda::{ArrayArgument, DeviceBuffer, DevicePointer, Queue, STACK, Stream, source};
use crate::{Result, View, ViewMut};

/// Beyond this many boxes an image, the stretches between pivots would outgrow a block.
const MAX_ROWS: usize = (RANK_THREADS * RANK_THREADS / 2) as usize;

/// Scanning is quadratic at worst. Beyond this many ranks, each image gets a tree instead.
const MAX_RANKS: usize = 1 << 15;

/// The blocks of `rank` on a multiprocessor.
const RANK_BLOCKS: u32 = 2;

/// The size of `Board`.
const BOARD_BYTES: usize = 16;

static PROGRAMS: ShapePrograms = nms_programs!(source!("batch.cu"), [STACK], [], [BatchJob]);

kernel_struct! {
    /// `BatchJob` of the kernels, which describe the fields.
    struct BatchJob {
        first: Job,
        boxes_step: i64,
        scores_step: i64,
        groups_step: i64,
        out_step: i64,
        counts: ArrayArgument,
        boards: DevicePointer,
        rows_in_use: DevicePointer,
        width: u64,
        limit: u32,
        team: u32,
        rows_per_pivot: u32,
    }
}

/// Whether the best `limit` of `rows` boxes an image can be picked and solved for a whole batch
/// at once.
pub(crate) fn fits_one_launch(rows: usize, limit: usize) -> bool {
    rows <= MAX_ROWS && limit <= MAX_RANKS
}

/// For a batch that [fits one launch](fits_one_launch).
pub(crate) fn compile_ahead(geometry: &Geometry, queue: &Queue) {
    queue.compile_ahead(geometry.choose(&PROGRAMS), &[c"rank", c"decide"]);
}

/// Queues NMS of the best `limit` boxes of each image. If that is not all, they must
/// [fit one launch](fits_one_launch), in which case only boxes above the score threshold are read.
///
/// Unless it is null, `rows_in_use` has a `u32` for each image. Later rows must be below the score
/// threshold, unless the batch fits one launch.
pub(crate) fn solve(
    batch: &Batch<'_>,
    limit: usize,
    rows_in_use: DevicePointer,
    stream: &Stream,
    indices: &mut ViewMut<'_>,
    counts: &mut ViewMut<'_>,
) -> Result<()> {
    let (problem, queue) = (&batch.stacked, stream.queue()?);
    let step = |view: Option<&View<'_>>| view.map_or(0, |view| view.step(0) as i64);
    let mut job = BatchJob {
        boxes_step: step(Some(problem.boxes)),
        scores_step: step(problem.scores),
        groups_step: step(problem.groups),
        out_step: step(Some(indices.layout())),
        first: batch.with_image(0, |image| {
            let mut out = indices.parts().next().expect("the batch has an image");
            Job::new(image, &mut out, DevicePointer::default())
        }),
        counts: ArrayArgument::output(counts),
        boards: DevicePointer::default(),
        rows_in_use,
        width: batch.width as u64,
        limit: limit as u32,
        team: 1,
        rows_per_pivot: ROWS_PER_PIVOT.max((problem.count as u32).div_ceil(RANK_THREADS)),
    };
    if limit.min(problem.max_output) == 0 {
        pad_reported(batch, &job, &queue)
    } else if fits_one_launch(problem.count, limit) {
        all_at_once(batch, &mut job, stream, &queue)
    } else {
        assert_eq!(limit, problem.count);
        one_by_one(batch, &mut job, stream, &queue, indices)
    }
}

fn all_at_once(
    batch: &Batch<'_>,
    job: &mut BatchJob,
    stream: &Stream,
    queue: &Queue,
) -> Result<()> {
    let (problem, images) = (&batch.stacked, batch.images());
    let (_buffer, ()) = DeviceBuffer::carved(stream, |carver| {
        job.boards = carver.take(BOARD_BYTES * images);
        job.first.scratch.carve_ranked(problem, job.limit as usize * images, carver);
    })?;
    let program = problem.geometry.choose(&PROGRAMS);
    compile_ahead(&problem.geometry, queue);
    let team = |blocks: u32, useful: u32| (blocks as usize / images).clamp(1, useful as usize);
    let stretches = job.first.count.div_ceil(job.rows_per_pivot) + 1;
    let ranking = team(RANK_BLOCKS * queue.multiprocessors(), stretches);
    let (threads, blocks) = deciding_grid(&problem.geometry, queue);
    let deciding = team(blocks, job.limit.div_ceil(threads / WARP));
    for (name, team, threads) in [(c"rank", ranking, RANK_THREADS), (c"decide", deciding, threads)]
    {
        job.team = team as u32;
        // SAFETY: each image has a board and scratch for `limit` ranks, which `rank` fills as far as
        // `decide` reads. Both kernels wait for earlier work.
        unsafe { queue.launch_early(program, name, images * team, threads, 0, job) }?;
    }
    Ok(())
}

fn one_by_one(
    batch: &Batch<'_>,
    job: &mut BatchJob,
    stream: &Stream,
    queue: &Queue,
    indices: &mut ViewMut<'_>,
) -> Result<()> {
    let buffer = DeviceBuffer::new(stream, size_of::<Report>() * batch.images())?;
    let reports = DevicePointer::new(buffer.data());
    for (image, mut out) in indices.parts().enumerate() {
        let report = reports.add_bytes(size_of::<Report>() * image);
        batch.with_image(image, |problem| {
            many::enqueue(problem, &mut Job::new(problem, &mut out, report), stream, queue)
        })?;
    }
    job.first.scratch.report = reports;
    pad_reported(batch, job, queue)
}

fn pad_reported(batch: &Batch<'_>, job: &BatchJob, queue: &Queue) -> Result<()> {
    let program = batch.stacked.geometry.choose(&PROGRAMS);
    // SAFETY: each image has a block, and the reports are absent or written by earlier work.
    unsafe { queue.launch_row(program, c"pad_reported", batch.images(), COMPACT_THREADS, job) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAMS.iter().for_each(|program| program.assert_compiles());
    }
}
