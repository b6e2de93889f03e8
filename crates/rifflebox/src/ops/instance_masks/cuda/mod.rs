//! The launches of `layout.cu` and `paint.cu`.

use super::Crops;
use super::problem::Problem;
use super::sampling::Sampling;
use crate::cuda::{
    ArrayArgument, DevicePointer, EarlyReport, PRELUDE, Program, Queue, Source, Stream, source,
    twin,
};
use crate::{Result, ViewMut};

const THREADS: u32 = 256;

/// Where a cell is four pixels wide, as in YOLO, a tile has about a cell for each thread.
const TILE_WIDTH: u32 = 64;
const TILE_HEIGHT: u32 = 32;

/// The host does not know the boxes, so every object gets the same number of blocks, and those
/// without a tile end at once. These bound what that wastes, and how few share a large box.
const BLOCKS_PER_MULTIPROCESSOR: u32 = 16;
const FEWEST_BLOCKS_PER_OBJECT: u32 = 8;

const SAMPLING: Source = source!("sampling.cuh");

static LAYOUT: Program = Program {
    main: source!("layout.cu"),
    headers: &[&[PRELUDE, SAMPLING]],
    constants: &[("THREADS", THREADS)],
    twins: &[twin::<LayoutJob>("LayoutJob"), twin::<EarlyReport<u64>>("EarlyReport<u64>")],
};

static PAINT: Program = Program {
    main: source!("paint.cu"),
    headers: &[&[PRELUDE, SAMPLING]],
    constants: &[("THREADS", THREADS), ("TILE_WIDTH", TILE_WIDTH), ("TILE_HEIGHT", TILE_HEIGHT)],
    twins: &[twin::<PaintJob>("PaintJob")],
};

kernel_struct! {
    struct Picture {
        boxes: ArrayArgument,
        across: Sampling,
        down: Sampling,
    }
}

kernel_struct! {
    struct LayoutJob {
        picture: Picture,
        windows: ArrayArgument,
        offsets: ArrayArgument,
        report: DevicePointer,
        count: u32,
    }
}

kernel_struct! {
    struct PaintJob {
        picture: Picture,
        prototypes: ArrayArgument,
        prototype_strides: [i64; 3],
        weights: ArrayArgument,
        channels: u32,
        threshold: f32,
        pixels: DevicePointer,
        pixel_steps: [i64; 3],
        offsets: ArrayArgument,
        room: u64,
    }
}

impl Picture {
    fn of(problem: &Problem<'_>) -> Self {
        let boxes = ArrayArgument::input(problem.inputs.boxes);
        Self { boxes, across: problem.across, down: problem.down }
    }
}

impl LayoutJob {
    fn without_results(problem: &Problem<'_>) -> Self {
        Self {
            picture: Picture::of(problem),
            windows: ArrayArgument::default(),
            offsets: ArrayArgument::default(),
            report: DevicePointer::default(),
            count: problem.count as u32,
        }
    }
}

impl PaintJob {
    fn without_offsets(problem: &Problem<'_>, pixels: &mut ViewMut<'_>, steps: [isize; 3]) -> Self {
        let prototypes = problem.inputs.prototypes;
        Self {
            picture: Picture::of(problem),
            prototypes: ArrayArgument::walked(prototypes),
            prototype_strides: [0, 1, 2].map(|axis| prototypes.strides()[axis] as i64),
            weights: ArrayArgument::input(problem.inputs.weights),
            channels: problem.channels as u32,
            threshold: problem.threshold,
            pixels: DevicePointer::new(pixels.data()),
            pixel_steps: steps.map(|step| step as i64),
            offsets: ArrayArgument::default(),
            room: pixels.layout().len() as u64,
        }
    }
}

/// `must_clear` says that `out` is row-major and has not been cleared yet.
pub(super) fn masks(
    problem: &Problem<'_>,
    stream: &Stream,
    out: &mut ViewMut<'_>,
    must_clear: bool,
) -> Result<()> {
    let queue = stream.queue()?;
    if must_clear {
        // SAFETY: a row-major array of bools is this many bytes from its start.
        unsafe { queue.zero(out.data(), out.layout().len()) }?;
    }
    let steps = [0, 1, 2].map(|axis| out.layout().step(axis));
    // SAFETY: there is a frame for each box, and windows lie in the picture.
    unsafe { paint(problem, &queue, &PaintJob::without_offsets(problem, out, steps)) }
}

pub(super) fn crops(
    problem: &Problem<'_>,
    stream: &Stream,
    mut out: Crops<ViewMut<'_>>,
) -> Result<()> {
    let queue = stream.queue()?;
    let windows = ArrayArgument::output(&mut out.windows);
    let offsets = ArrayArgument::output(&mut out.offsets);
    let layout = LayoutJob { windows, offsets, ..LayoutJob::without_results(problem) };
    // SAFETY: there is a window for each box, and an offset more.
    unsafe { queue.launch_row(&LAYOUT, c"lay_out", 1, THREADS, &layout) }?;
    let steps = [0, 0, out.pixels.layout().step(0)];
    let job = PaintJob { offsets, ..PaintJob::without_offsets(problem, &mut out.pixels, steps) };
    // SAFETY: the offsets are written by then, and the kernel skips a window that ends past `room`.
    unsafe { paint(problem, &queue, &job) }
}

/// The pixels in all windows, up to `MAX_OFFSET`. It waits for the stream.
pub(super) fn total_area(problem: &Problem<'_>, stream: &Stream) -> Result<u64> {
    let queue = stream.queue()?;
    queue
        .expect_no_capture("the length of its result depends on the data, so use instance_masks")?;
    queue.compile_ahead(&PAINT, &[c"paint"]);
    // SAFETY: the kernel reads the boxes, and ends by publishing their area.
    unsafe {
        queue.wait_for_early_report(|report| {
            let job = LayoutJob { report, ..LayoutJob::without_results(problem) };
            queue.launch_row(&LAYOUT, c"lay_out", 1, THREADS, &job)
        })
    }
}

/// # Safety
///
/// The job's pixels must have room for every window that the kernel paints.
unsafe fn paint(problem: &Problem<'_>, queue: &Queue, job: &PaintJob) -> Result<()> {
    let (count, Picture { across, down, .. }) = (problem.count as u32, &job.picture);
    let tiles =
        across.pixels.div_ceil(TILE_WIDTH).saturating_mul(down.pixels.div_ceil(TILE_HEIGHT));
    if count == 0 || tiles == 0 {
        return Ok(());
    }
    let share = (queue.multiprocessors() * BLOCKS_PER_MULTIPROCESSOR).div_ceil(count);
    let blocks = [count, share.max(FEWEST_BLOCKS_PER_OBJECT).min(tiles)];
    // SAFETY: taps name cells of the prototypes, each box has its weights, and the caller vouches
    // for the pixels.
    unsafe { queue.launch(&PAINT, c"paint", blocks, THREADS, job) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::LAYOUT.assert_compiles();
        super::PAINT.assert_compiles();
    }
}
