//! `detect` on the GPU: the launches of `kernels.cu`, around NMS of the batch.

mod head;

use std::ffi::CStr;

use head::Head;

use super::census::Census;
use super::extents::MAX_LEVELS;
use super::{Detections, Problem};
use crate::boxes::Batch;
use crate::boxes::cuda::batch as padded;
use crate::boxes::geometry::MAX_BOXES;
use crate::boxes::geometry::cuda::SHAPE_HEADERS;
use crate::cuda::{
    DeviceBuffer, DevicePointer, EarlyReport, Program, Queue, STACK, StackArgument, Stream, WARP,
    source, twin,
};
use crate::tensor::row_major_strides;
use crate::{DType, Device, Error, Result, View, ViewMut};

const THREADS: u32 = 128;

/// Eight lanes read one sector of `f32` scores.
const LANES_PER_ANCHOR: u32 = 8;

/// Each block of an image reads the tallies of all its tiles.
const MOST_TILES: usize = 1024;

/// Tiles of teams grow up to an anchor for each thread, while there are still this many blocks.
const ENOUGH_BLOCKS: usize = 2048;

const DIGIT_BITS: u32 = 11;
const THRESHOLDS_PER_LAUNCH: usize = 256;

/// How many blocks of `gather` a multiprocessor holds. Of single warps, it holds four times as many.
const GATHERING_BLOCKS: usize = 5;

/// The sizes of `Tally`, `Total` and `Cut`.
const TALLY_BYTES: usize = 28;
const TOTAL_BYTES: usize = 32;
const CUT_BYTES: usize = 16 + (4 << DIGIT_BITS);

macro_rules! program {
    (is_wide: $is_wide:literal, is_quantized: $is_quantized:literal) => {
        Program {
            main: source!("kernels.cu"),
            headers: &[SHAPE_HEADERS, &[STACK, source!("head.cuh"), source!("job.cuh")]],
            constants: &[
                ("IS_WIDE", $is_wide),
                ("IS_QUANTIZED", $is_quantized),
                ("THREADS", THREADS),
                ("LANES_PER_ANCHOR", LANES_PER_ANCHOR),
                ("GATHERING_BLOCKS", GATHERING_BLOCKS as u32),
                ("DIGIT_BITS", DIGIT_BITS),
                ("MAX_LEVELS", MAX_LEVELS as u32),
                ("THRESHOLDS_PER_LAUNCH", THRESHOLDS_PER_LAUNCH as u32),
            ],
            twins: &[
                twin::<Job>("Job"),
                twin::<Thresholds>("Thresholds"),
                twin::<EarlyReport<Census>>("EarlyReport<Census>"),
            ],
        }
    };
}

static NARROW: Program = program!(is_wide: 0, is_quantized: 0);
static WIDE: Program = program!(is_wide: 1, is_quantized: 0);
static QUANTIZED: Program = program!(is_wide: 0, is_quantized: 1);

kernel_struct! {
    /// `Job` of `job.cuh`, which describes the fields.
    struct Job {
        head: Head,
        out_boxes: StackArgument,
        out_scores: StackArgument,
        out_classes: StackArgument,
        out_anchors: StackArgument,
        images: u64,
        max_output: u64,
        lists: Lists,
        scratch: Rows,
        report: DevicePointer,
        tiles: u32,
        tile_anchors: u32,
        rows: u32,
        columns: u32,
        digit: u32,
        pads_rows: bool,
    }
}

kernel_struct! {
    @flattened
    struct Lists {
        finds: DevicePointer,
        tallies: DevicePointer,
        total: DevicePointer,
        cuts: DevicePointer,
    }
}

kernel_struct! {
    @flattened
    #[derive(Clone, Copy, Default)]
    struct Rows {
        row_scores: DevicePointer,
        row_classes: DevicePointer,
        row_anchors: DevicePointer,
        row_boxes: DevicePointer,
        rows_in_use: DevicePointer,
    }
}

kernel_struct! {
    struct Thresholds {
        target: DevicePointer,
        count: u64,
        values: [f64; THRESHOLDS_PER_LAUNCH],
    }
}

/// The sizes of one image's work.
struct Plan {
    /// How many candidates may take part in NMS.
    limit: usize,
    /// How many NMS can be given. It picks the best of them itself.
    rows: usize,
    may_lack_rows: bool,
    has_teams: bool,
    tile_anchors: usize,
    tiles: usize,
}

impl Plan {
    fn new(problem: &Problem<'_>) -> Self {
        let Problem { options, images, anchors, classes, .. } = *problem;
        let scores = if options.multi_label { anchors * classes } else { anchors };
        let limit = options.max_candidates.min(scores);
        let takes_all = scores == anchors
            && limit > 0
            && padded::fits_one_launch(scores, limit, options.max_output, options.greedy);
        let rows = if takes_all { scores } else { limit };
        let are_classes_neighbours = problem.levels.first().is_some_and(|level| {
            level.scores.channel_stride.unsigned_abs() < level.scores.column_stride.unsigned_abs()
        });
        let has_teams = are_classes_neighbours && classes >= LANES_PER_ANCHOR as usize;
        let lanes = if has_teams { LANES_PER_ANCHOR as usize } else { 1 };
        let round = THREADS as usize / lanes;
        let all_rounds = anchors.div_ceil(round);
        let rounds = (all_rounds.saturating_mul(images) / ENOUGH_BLOCKS).clamp(1, lanes);
        let tile_anchors = round * rounds.max(all_rounds.div_ceil(MOST_TILES));
        let tiles = if limit == 0 { 0 } else { anchors.div_ceil(tile_anchors) };
        Self {
            limit,
            rows,
            may_lack_rows: 0 < rows && rows < scores,
            has_teams,
            tile_anchors,
            tiles,
        }
    }
}

pub(super) fn solve(
    problem: &Problem<'_>,
    stream: &Stream,
    out: Detections<&mut ViewMut<'_>>,
) -> Result<()> {
    Error::expect_within("on a GPU, max_output", problem.options.max_output, MAX_BOXES)?;
    let queue = stream.queue()?;
    let program = match problem.geometry.working_type {
        _ if problem.options.quantization.is_some() => &QUANTIZED,
        DType::F32 => &NARROW,
        _ => &WIDE,
    };
    let call = Call { problem, plan: Plan::new(problem), program, stream, queue: &queue };
    if !problem.takes_census() || queue.is_capturing()? {
        return call.enqueue(DevicePointer::default(), out);
    }
    // SAFETY: `gather` runs, and one of its blocks publishes a `Census` and writes no more.
    let census: Census =
        unsafe { queue.wait_for_early_report(|report| call.enqueue(report, out)) }?;
    census.expect_plausible(problem)
}

struct Call<'a> {
    problem: &'a Problem<'a>,
    plan: Plan,
    program: &'static Program,
    stream: &'a Stream,
    queue: &'a Queue,
}

impl Call<'_> {
    /// Without a census, `report` is null.
    fn enqueue(&self, report: DevicePointer, out: Detections<&mut ViewMut<'_>>) -> Result<()> {
        let (Self { problem, plan, stream, queue, .. }, images) = (self, self.problem.images);
        let (real, columns) = (problem.geometry.working_type, problem.geometry.format.columns());
        queue.compile_ahead(self.program, &[c"gather", c"emit"]);
        if plan.may_lack_rows {
            queue.compile_ahead(self.program, &[c"narrow", c"recount"]);
        }
        let is_one_launch = padded::fits_one_launch(
            plan.rows,
            plan.limit,
            problem.options.max_output,
            problem.options.greedy,
        );
        if plan.limit > 0 && is_one_launch {
            padded::compile_ahead(&problem.geometry, queue);
        }
        let (lists_buffer, lists, by_class) = self.make_lists()?;
        let mut job = Job {
            head: Head::new(problem, by_class),
            out_boxes: StackArgument::output(out.boxes),
            out_scores: StackArgument::output(out.scores),
            out_classes: StackArgument::output(out.classes),
            out_anchors: StackArgument::output(out.anchors),
            images: images as u64,
            max_output: problem.options.max_output as u64,
            lists,
            scratch: Rows::default(),
            report,
            tiles: plan.tiles as u32,
            tile_anchors: plan.tile_anchors as u32,
            rows: plan.rows as u32,
            columns: columns as u32,
            digit: 0,
            pads_rows: !is_one_launch,
        };
        let blocks = images * plan.tiles;
        let score = if plan.has_teams { c"score_in_teams" } else { c"score_side_by_side" };
        self.launch(score, blocks, THREADS, &job)?;
        if plan.may_lack_rows {
            for digit in 0..(8 * real.size() as u32).div_ceil(DIGIT_BITS) {
                job.digit = digit;
                self.launch(c"narrow", blocks, THREADS, &job)?;
            }
            self.launch(c"recount", blocks, THREADS, &job)?;
        }
        let (_rows_buffer, rows) = self.make_rows()?;
        job.scratch = rows;
        // Its time is that of a few loads in a row, so all tiles should be at work at once.
        let is_crowded = blocks > GATHERING_BLOCKS * queue.multiprocessors() as usize;
        let threads = if is_crowded && !plan.may_lack_rows { WARP as u32 } else { THREADS };
        let for_census = if report.as_ptr().is_null() { 0 } else { images };
        self.launch(c"gather", blocks + for_census, threads, &job)?;
        // NMS can have this memory.
        drop(lists_buffer);

        let shape = [images, plan.rows, columns];
        // SAFETY: each part of the scratch has room for its shape, and outlives the work on it.
        let [boxes, scores, classes] = unsafe {
            [
                scratch_view(rows.row_boxes, real, &shape, problem.device())?,
                scratch_view(rows.row_scores, real, &shape[..2], problem.device())?,
                scratch_view(rows.row_classes, DType::U32, &shape[..2], problem.device())?,
            ]
        };
        let stacked = problem.suppression(plan.rows, [&boxes, &scores, &classes]);
        let batch = Batch { stacked, width: problem.options.max_output };
        let in_use = if plan.limit > 0 { rows.rows_in_use } else { DevicePointer::default() };
        padded::solve(&batch, plan.limit, in_use, stream, out.anchors, out.counts)?;
        self.launch(c"emit", (images * batch.width).div_ceil(THREADS as usize), THREADS, &job)
    }

    /// It also queues the copy of the classes' thresholds, and says where they go.
    fn make_lists(&self) -> Result<(DeviceBuffer, Lists, DevicePointer)> {
        let Self { problem, plan, .. } = self;
        let thresholds = problem.thresholds.by_class.as_deref().unwrap_or_default();
        let find_bytes = if problem.geometry.working_type == DType::F32 { 16 } else { 24 };
        let (buffer, (lists, by_class)) = DeviceBuffer::carved(self.stream, |carver| {
            let mut take = |bytes: usize| match bytes {
                0 => DevicePointer::default(),
                _ => carver.take(bytes),
            };
            let for_each_image = |bytes: usize| bytes.saturating_mul(problem.images);
            let lists = Lists {
                finds: take(for_each_image(plan.tiles.min(1) * problem.anchors * find_bytes)),
                tallies: take(for_each_image(plan.tiles * TALLY_BYTES)),
                total: take(TOTAL_BYTES),
                cuts: take(for_each_image(usize::from(plan.may_lack_rows) * CUT_BYTES)),
            };
            (lists, take(size_of_val(thresholds)))
        })?;
        for (place, some) in thresholds.chunks(THRESHOLDS_PER_LAUNCH).enumerate() {
            let mut values = [0.0; THRESHOLDS_PER_LAUNCH];
            values[..some.len()].copy_from_slice(some);
            let target = by_class.add_bytes(place * size_of_val(&values));
            let job = Thresholds { target, count: some.len() as u64, values };
            // SAFETY: there is room for them at the target, and the kernel waits for earlier work.
            unsafe {
                self.queue.launch_early(self.program, c"store_thresholds", 1, THREADS, 0, &job)
            }?;
        }
        Ok((buffer, lists, by_class))
    }

    fn make_rows(&self) -> Result<(DeviceBuffer, Rows)> {
        let Problem { geometry, images, .. } = *self.problem;
        let (real, rows) = (geometry.working_type.size(), self.plan.rows);
        DeviceBuffer::carved(self.stream, |carver| {
            let mut take = |bytes: usize| carver.take(bytes.saturating_mul(images));
            Rows {
                row_scores: take(rows * real),
                row_classes: take(rows * 4),
                row_anchors: take(rows * 4),
                row_boxes: take(rows * geometry.format.columns() * real),
                rows_in_use: take(4),
            }
        })
    }

    fn launch(&self, name: &'static CStr, blocks: usize, threads: u32, job: &Job) -> Result<()> {
        match blocks {
            0 => Ok(()),
            // SAFETY: the scratch has room for what the plan says, each kernel reads only what those
            // before it wrote, and all wait for earlier work.
            _ => unsafe { self.queue.launch_early(self.program, name, blocks, threads, 0, job) },
        }
    }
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
        for program in [&super::NARROW, &super::WIDE, &super::QUANTIZED] {
            program.assert_compiles();
        }
    }
}
