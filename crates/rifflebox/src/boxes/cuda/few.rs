//! The launches of `few.cu`.

use super::job::{
    COMPACT_THREADS, CONTROL_BYTES, Job, RANK_THREADS, WARP, deciding_grid, nms_programs,
};
use crate::Result;
use crate::boxes::Problem;
use crate::boxes::geometry::Geometry;
use crate::boxes::geometry::cuda::ShapePrograms;
use crate::cuda::{DeviceBuffer, DevicePointer, Queue, STACK, Stream, source};

/// The blocks of `rank` on a multiprocessor.
const RANK_BLOCKS: u32 = 2;

pub(super) const LEAST_STRETCH: u32 = 64;
const MOST_STRETCHES: u32 = 256;

/// Beyond this many boxes an image, the stretches between pivots would outgrow a block.
pub(super) const MAX_ROWS: usize = (MOST_STRETCHES * RANK_THREADS) as usize;

const WRITE_STEPS: u32 = 12;

pub(super) static PROGRAMS: ShapePrograms = nms_programs!(
    source!("few.cu"),
    [STACK],
    [LEAST_STRETCH, MOST_STRETCHES, RANK_BLOCKS, WRITE_STEPS],
    [Images]
);

kernel_struct! {
    /// `Images` of the kernels, which describe the fields.
    #[derive(Default)]
    pub(super) struct Images {
        pub(super) first: Job,
        pub(super) boxes_step: i64,
        pub(super) scores_step: i64,
        pub(super) groups_step: i64,
        pub(super) out_step: i64,
        pub(super) count_stride: i64,
        pub(super) rows_in_use: DevicePointer,
        pub(super) limit: u32,
        pub(super) team: u32,
    }
}

pub(crate) fn compile_ahead(geometry: &Geometry, queue: &Queue) {
    queue.compile_ahead(geometry.choose(&PROGRAMS), &[c"rank", c"decide"]);
}

/// Queues NMS of one image, and returns the scratch that it has pointed `job` at.
pub(super) fn enqueue(
    problem: &Problem<'_>,
    job: &mut Job,
    stream: &Stream,
    queue: &Queue,
) -> Result<DeviceBuffer> {
    let mut one = Images { first: *job, limit: job.count, ..Images::default() };
    let buffer = one.enqueue(problem, 1, stream, queue)?;
    *job = one.first;
    Ok(buffer)
}

impl Images {
    pub(super) fn enqueue(
        &mut self,
        problem: &Problem<'_>,
        images: usize,
        stream: &Stream,
        queue: &Queue,
    ) -> Result<DeviceBuffer> {
        let (scratch, ranks) = (&mut self.first.scratch, self.limit as usize * images);
        let (buffer, ()) = DeviceBuffer::carved(stream, |carver| {
            scratch.control = carver.take(CONTROL_BYTES * images);
            scratch.carve_candidates(problem, ranks, carver);
            [scratch.rows, scratch.labels, scratch.bounds] =
                [4, 8, 16].map(|bytes| carver.take(bytes * ranks));
            scratch.kept_ranks = carver.take(4 * ranks.min(problem.max_output * images));
        })?;
        let program = problem.geometry.choose(&PROGRAMS);
        compile_ahead(&problem.geometry, queue);
        let (threads, blocks) = deciding_grid(&problem.geometry, queue);
        let rank_blocks = RANK_BLOCKS * queue.multiprocessors();
        let launches = [
            (c"rank", RANK_THREADS, rank_blocks, self.first.count / LEAST_STRETCH),
            (c"decide", threads, blocks, self.limit / (threads / WARP) + self.limit / threads + 2),
        ];
        for (name, threads, blocks, useful) in launches {
            let team = (blocks as usize / images).min(useful as usize).max(1);
            self.team = team as u32;
            // SAFETY: each image has a control and scratch for `limit` ranks, which `rank` fills as
            // far as `decide` reads. Both kernels wait for earlier work.
            unsafe { queue.launch_early(program, name, images * team, threads, 0, self) }?;
        }
        Ok(buffer)
    }

    /// Queues empty results.
    pub(super) fn pad(&self, geometry: &Geometry, images: usize, queue: &Queue) -> Result<()> {
        let program = geometry.choose(&PROGRAMS);
        // SAFETY: each image has a block, which touches only its results.
        unsafe { queue.launch_row(program, c"pad", images, COMPACT_THREADS, self) }
    }
}

/// The rows that `rank` takes for pivots in one image, on a GPU with a block for each.
#[cfg(test)]
pub(crate) fn pivot_rows(count: u32) -> impl Iterator<Item = u32> {
    let pivots = count / LEAST_STRETCH - 1;
    let spacing = count / pivots;
    (0..pivots)
        .map(move |index| index * spacing + (index.wrapping_mul(0x9e37_79b1) >> 16) % spacing)
}
