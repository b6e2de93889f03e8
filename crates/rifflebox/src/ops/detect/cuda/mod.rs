//! `detect` on the GPU: score, NMS of the batch, emit. Where an image has too many scores for NMS
//! to pick the best among them itself, `topk` does so first.

use std::ffi::CStr;

use super::census::Census;
use super::{BOX_CHANNELS, Detections, HeadLayout, Problem};
use crate::boxes::Batch;
use crate::boxes::cuda::batch as padded;
use crate::boxes::geometry::MAX_BOXES;
use crate::cuda::{
    Carver, DeviceBuffer, DevicePointer, EarlyReport, PRELUDE, Program, Queue, STACK,
    StackArgument, Stream, Twin, source, twin,
};
use crate::primitives::order::Extreme;
use crate::primitives::ranking::rank;
use crate::tensor::row_major_strides;
use crate::{DType, Device, Error, Result, View, ViewMut};

const THREADS: u32 = 128;

/// Eight lanes read one sector of `f32` scores.
const LANES_PER_ANCHOR: u32 = 8;

/// The size of `Counters`.
const COUNTER_BYTES: usize = 32;

const fn program(constants: &'static [(&'static str, u32)]) -> Program {
    const TWINS: &[Twin] =
        &[twin::<Job>("Job"), twin::<EarlyReport<Census>>("EarlyReport<Census>")];
    Program { main: source!("kernels.cu"), headers: &[&[PRELUDE, STACK]], constants, twins: TWINS }
}

/// For `f32` and for `f64`.
static PROGRAMS: [Program; 2] = [
    program(&[("IS_WIDE", 0), ("THREADS", THREADS), ("LANES_PER_ANCHOR", LANES_PER_ANCHOR)]),
    program(&[("IS_WIDE", 1), ("THREADS", THREADS), ("LANES_PER_ANCHOR", LANES_PER_ANCHOR)]),
];

kernel_struct! {
    /// `Job` of the kernels, which describe the fields.
    struct Job {
        head: StackArgument,
        out_boxes: StackArgument,
        out_scores: StackArgument,
        out_classes: StackArgument,
        out_anchors: StackArgument,
        score_threshold: f64,
        images: u64,
        max_output: u64,
        scratch: Scratch,
        counters: DevicePointer,
        report: DevicePointer,
        anchors: u32,
        first_class: u32,
        classes: u32,
        angle_channel: u32,
        columns: u32,
        rows: u32,
        blocks_per_image: u32,
        multi_label: bool,
    }
}

kernel_struct! {
    @flattened
    #[derive(Clone, Copy)]
    struct Scratch {
        scores: DevicePointer,
        best_classes: DevicePointer,
        row_scores: DevicePointer,
        row_classes: DevicePointer,
        row_boxes: DevicePointer,
        chosen: DevicePointer,
    }
}

/// The sizes of one image's work.
#[derive(Clone, Copy)]
struct Plan {
    scores: usize,
    /// How many of them may take part in NMS.
    limit: usize,
    needs_topk: bool,
    /// How many boxes NMS is given.
    rows: usize,
    lanes_per_anchor: u32,
}

impl Plan {
    fn new(problem: &Problem<'_>) -> Self {
        let Problem { head, options, anchors, classes, .. } = *problem;
        let scores = if options.multi_label { anchors * classes } else { anchors };
        let limit = options.max_candidates.min(scores);
        let needs_topk = options.multi_label || !padded::fits_one_launch(scores, limit);
        let [outer, inner] = [1, 2].map(|axis| head.step(axis).unsigned_abs());
        let are_classes_neighbours = match problem.layout {
            HeadLayout::ChannelsFirst => outer < inner,
            HeadLayout::ChannelsLast => inner < outer,
        };
        let has_teams = are_classes_neighbours && classes >= LANES_PER_ANCHOR as usize;
        let lanes_per_anchor = if has_teams { LANES_PER_ANCHOR } else { 1 };
        Self {
            scores,
            limit,
            needs_topk,
            rows: if needs_topk { limit } else { scores },
            lanes_per_anchor,
        }
    }

    fn carve(&self, problem: &Problem<'_>, carver: &mut Carver) -> Scratch {
        let (real, columns) =
            (problem.geometry.working_type.size(), problem.geometry.format.columns());
        let mut take = |count: usize, bytes: usize| {
            carver.take((count * bytes).saturating_mul(problem.images))
        };
        let (scores, best_classes) = (take(self.scores, real), take(problem.anchors, 4));
        let row_boxes = take(self.rows, columns * real);
        let (row_scores, row_classes, chosen) = match self.needs_topk {
            true => (take(self.rows, real), take(self.rows, 4), take(self.rows, 8)),
            false => (scores, best_classes, DevicePointer::default()),
        };
        Scratch { scores, best_classes, row_scores, row_classes, row_boxes, chosen }
    }
}

pub(super) fn solve(
    problem: &Problem<'_>,
    stream: &Stream,
    out: Detections<&mut ViewMut<'_>>,
) -> Result<()> {
    Error::expect_within("on a GPU, max_output", problem.options.max_output, MAX_BOXES)?;
    let queue = stream.queue()?;
    if !problem.takes_census() || queue.is_capturing()? {
        return enqueue(problem, stream, &queue, [DevicePointer::default(); 2], out);
    }
    let (_buffer, counters) = queue.counters(stream, COUNTER_BYTES)?;
    // SAFETY: the scoring pass runs, and its last block publishes a `Census` and writes no more.
    let census: Census = unsafe {
        queue.wait_for_early_report(|report| {
            enqueue(problem, stream, &queue, [counters, report], out)
        })
    }?;
    census.expect_plausible(problem)
}

/// Without a census, `counters` and `report` are null.
fn enqueue(
    problem: &Problem<'_>,
    stream: &Stream,
    queue: &Queue,
    [counters, report]: [DevicePointer; 2],
    out: Detections<&mut ViewMut<'_>>,
) -> Result<()> {
    let Problem { head, options, images, geometry, .. } = *problem;
    let plan = Plan::new(problem);
    let (_buffer, scratch) = DeviceBuffer::carved(stream, |carver| plan.carve(problem, carver))?;
    let (real, columns) = (geometry.working_type, geometry.format.columns());
    let job = Job {
        head: match problem.layout {
            HeadLayout::ChannelsFirst => StackArgument::input(head),
            HeadLayout::ChannelsLast => StackArgument::input(head).transposed(),
        },
        out_boxes: StackArgument::output(out.boxes),
        out_scores: StackArgument::output(out.scores),
        out_classes: StackArgument::output(out.classes),
        out_anchors: StackArgument::output(out.anchors),
        score_threshold: problem.score_threshold,
        images: images as u64,
        max_output: options.max_output as u64,
        scratch,
        counters,
        report,
        anchors: problem.anchors as u32,
        first_class: problem.first_class() as u32,
        classes: problem.classes as u32,
        angle_channel: if columns > BOX_CHANNELS { problem.channels as u32 - 1 } else { 0 },
        columns: columns as u32,
        rows: plan.rows as u32,
        blocks_per_image: (problem.anchors as u32).div_ceil(THREADS / plan.lanes_per_anchor),
        multi_label: options.multi_label,
    };
    let program = &PROGRAMS[usize::from(real == DType::F64)];
    queue.compile_ahead(program, &[c"emit"]);
    if plan.limit > 0 && padded::fits_one_launch(plan.rows, plan.limit) {
        padded::compile_ahead(&geometry, queue);
    }
    let launch = |name: &'static CStr, blocks: usize| match blocks {
        0 => Ok(()),
        // SAFETY: the scratch has room for what the plan says, each kernel reads only what those
        // before it wrote, and all wait for earlier work.
        _ => unsafe { queue.launch_early(program, name, blocks, THREADS, 0, &job) },
    };
    let blocks_for = |per_image: usize| (images * per_image).div_ceil(THREADS as usize);
    // SAFETY: each part of the scratch has room for its shape, and outlives the work on it.
    let part =
        |data, dtype, shape: &[usize]| unsafe { scratch_view(data, dtype, shape, head.device()) };

    if plan.limit > 0 {
        let name =
            if plan.lanes_per_anchor > 1 { c"score_in_teams" } else { c"score_side_by_side" };
        launch(name, images * job.blocks_per_image as usize)?;
    }
    let shape = [images, plan.rows, columns];
    let row_scores = part(scratch.row_scores, real, &shape[..2])?;
    if plan.needs_topk && plan.limit > 0 {
        let scores = part(scratch.scores, real, &[images, plan.scores])?;
        let chosen = part(scratch.chosen, DType::I64, &shape[..2])?;
        let best = [&mut ViewMut::exclusive(row_scores.clone())?, &mut ViewMut::exclusive(chosen)?];
        // SAFETY: the parts are apart, and `limit` is at most the number of scores, below 2^31.
        unsafe { rank(&scores, 1, Extreme::Largest, best) }?;
        launch(c"gather", blocks_for(plan.rows))?;
    }
    let row_boxes = part(scratch.row_boxes, real, &shape)?;
    let row_classes = part(scratch.row_classes, DType::U32, &shape[..2])?;
    let stacked = problem.suppression(plan.rows, [&row_boxes, &row_scores, &row_classes]);
    let batch = Batch { stacked, width: options.max_output };
    padded::solve(&batch, plan.limit, stream, out.anchors, out.counts)?;
    launch(c"emit", blocks_for(options.max_output))
}

/// # Safety
///
/// `data` must have room on `device` for a contiguous array of this shape, which is not read before
/// it is written.
unsafe fn scratch_view<'a>(
    data: DevicePointer,
    dtype: DType,
    shape: &[usize],
    device: &'a Device,
) -> Result<View<'a>> {
    let strides = row_major_strides(shape, shape.iter().product())?;
    // SAFETY: the caller vouches for the memory.
    unsafe { View::from_raw_parts(data.as_ptr(), dtype, shape, &strides, device) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAMS.iter().for_each(|program| program.assert_compiles());
    }
}
