//! The launches of `layout.cu` and `paint.cu`.

use super::Crops;
use super::problem::{Inputs, Problem};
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

static LAYOUT: Program = program(source!("layout.cu"));
static PAINT: Program = program(source!("paint.cu"));

const fn program(main: Source) -> Program {
    Program {
        main,
        headers: &[&[PRELUDE, source!("job.cuh"), source!("sampling.cuh")]],
        constants: &[
            ("THREADS", THREADS),
            ("TILE_WIDTH", TILE_WIDTH),
            ("TILE_HEIGHT", TILE_HEIGHT),
        ],
        twins: const { &[twin::<Job>("Job"), twin::<EarlyReport<u64>>("EarlyReport<u64>")] },
    }
}

kernel_struct! {
    /// `Job` of `job.cuh`, which describes the fields.
    #[derive(Default)]
    struct Job {
        boxes: ArrayArgument,
        weights: ArrayArgument,
        prototypes: ArrayArgument,
        prototype_strides: [i64; 3],
        across: Sampling,
        down: Sampling,
        count: u32,
        channels: u32,
        threshold: f32,
        pixels: DevicePointer,
        pixel_steps: [i64; 3],
        windows: ArrayArgument,
        offsets: ArrayArgument,
        room: u64,
        report: DevicePointer,
    }
}

impl Job {
    fn without_results(problem: &Problem<'_>) -> Self {
        let Inputs { prototypes, weights, boxes } = problem.inputs;
        Self {
            boxes: ArrayArgument::input(boxes),
            weights: ArrayArgument::input(weights),
            prototypes: ArrayArgument::walked(prototypes),
            prototype_strides: [0, 1, 2].map(|axis| prototypes.strides()[axis] as i64),
            across: problem.across,
            down: problem.down,
            count: problem.count as u32,
            channels: problem.channels as u32,
            threshold: problem.threshold,
            ..Self::default()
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
    let pixel_steps = [0, 1, 2].map(|axis| out.layout().step(axis) as i64);
    let job = Job {
        pixels: DevicePointer::new(out.data()),
        pixel_steps,
        ..Job::without_results(problem)
    };
    // SAFETY: there is a frame for each box, and windows lie in the picture.
    unsafe { paint(&queue, &job) }
}

pub(super) fn crops(
    problem: &Problem<'_>,
    stream: &Stream,
    mut out: Crops<ViewMut<'_>>,
) -> Result<()> {
    let queue = stream.queue()?;
    let job = Job {
        pixels: DevicePointer::new(out.pixels.data()),
        pixel_steps: [0, 0, out.pixels.layout().step(0) as i64],
        windows: ArrayArgument::output(&mut out.windows),
        offsets: ArrayArgument::output(&mut out.offsets),
        room: out.pixels.layout().len() as u64,
        ..Job::without_results(problem)
    };
    // SAFETY: there is a window for each box, and an offset more. The second kernel skips a window
    // that ends past `room`.
    unsafe {
        queue.launch_row(&LAYOUT, c"lay_out", 1, THREADS, &job)?;
        paint(&queue, &job)
    }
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
            let job = Job { report, ..Job::without_results(problem) };
            queue.launch_row(&LAYOUT, c"lay_out", 1, THREADS, &job)
        })
    }
}

/// # Safety
///
/// The job's pixels must have room for every window that the kernel paints.
unsafe fn paint(queue: &Queue, job: &Job) -> Result<()> {
    let Job { count, across, down, .. } = *job;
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
