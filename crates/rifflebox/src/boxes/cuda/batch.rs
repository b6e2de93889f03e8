//! NMS of a batch: all images at once by `few.cu`, or else one by one by `many.cu`.

use super::few::{Images, MAX_ROWS};
use super::job::Job;
use super::many;
use crate::boxes::{Batch, Problem};
use crate::cuda::{DevicePointer, Stream};
use crate::{Result, View, ViewMut};

pub(crate) use super::few::compile_ahead;

/// Where scans might compare more pairs than this, each image gets a tree instead.
const MAX_PAIRS: usize = 1 << 30;

/// Whether the best `limit` of `rows` boxes an image can be picked and solved for a whole batch at
/// once. Only the kept boxes drop any, unless it is Fast NMS.
pub(crate) fn fits_one_launch(rows: usize, limit: usize, max_output: usize, greedy: bool) -> bool {
    rows <= MAX_ROWS && limit * if greedy { limit.min(max_output) } else { limit } <= MAX_PAIRS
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
    let (problem, images, queue) = (&batch.stacked, batch.images(), stream.queue()?);
    let step = |view: Option<&View<'_>>| view.map_or(0, |view| view.step(0) as i64);
    let (out_step, count_step) = (step(Some(indices.layout())), step(Some(counts.layout())));
    let mut results = indices.parts().zip(counts.parts());
    let mut next_job = |image: &Problem<'_>| {
        let (mut out, mut count) = results.next().expect("each image has results");
        Job::new(image, &mut out, DevicePointer::default()).padded(&mut count, batch.width)
    };
    let is_empty = limit.min(problem.max_output) == 0;
    if !is_empty && !fits_one_launch(problem.count, limit, problem.max_output, problem.greedy) {
        assert_eq!(limit, problem.count);
        let mut enqueue =
            |image: &Problem<'_>| many::enqueue(image, &mut next_job(image), stream, &queue);
        return (0..images).try_for_each(|image| batch.with_image(image, &mut enqueue).map(drop));
    }
    let mut all = Images {
        first: batch.with_image(0, next_job),
        boxes_step: step(Some(problem.boxes)),
        scores_step: step(problem.scores),
        groups_step: step(problem.groups),
        out_step,
        count_stride: count_step / size_of::<i64>() as i64,
        rows_in_use,
        limit: limit as u32,
        team: 1,
    };
    match is_empty {
        true => all.pad(&problem.geometry, images, &queue),
        false => all.enqueue(problem, images, stream, &queue).map(drop),
    }
}
