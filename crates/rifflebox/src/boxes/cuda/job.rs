//! What every way of running NMS on the GPU shares: the headers, the kernels' argument and the report.

use crate::boxes::census::Census;
use crate::boxes::geometry::Geometry;
use crate::boxes::geometry::cuda::GeometryArgument;
use crate::boxes::geometry::screen::Screen;
use crate::boxes::{Fault, Problem};
use crate::cuda::{ArrayArgument, Carver, DevicePointer, Queue, Source, WARP_QUEUE, source};
use crate::{Result, ViewMut};

pub(crate) const HEADERS: &[Source] = &[
    WARP_QUEUE,
    source!("batch.cuh"),
    source!("candidates.cuh"),
    source!("decide.cuh"),
    source!("frame.cuh"),
    source!("job.cuh"),
    source!("placement.cuh"),
    source!("rank.cuh"),
    source!("results.cuh"),
    source!("scan.cuh"),
    source!("search.cuh"),
    source!("standing.cuh"),
    source!("tree.cuh"),
];

/// The programs of a file that includes any of [`HEADERS`], with more headers, constants and twins.
macro_rules! nms_programs {
    ($main:expr, [$($header:expr),*], [$($constant:ident),*], [$($twin:ty),*]) => {{
        use $crate::boxes::cuda::job::{
            CLIPPING_BLOCKS, CLIPPING_THREADS, COMPACT_THREADS, HEADERS, Job, MAX_LEVELS,
            RANK_THREADS, Report, SCAN_FIRST_LOOK, UPRIGHT_BLOCKS, UPRIGHT_THREADS,
        };
        use $crate::cuda::EarlyReport;
        $crate::boxes::geometry::cuda::program_per_shape!(
            $main,
            [HEADERS, $crate::primitives::sort::cuda::BLOCK_SORT, &[$($header),*]],
            [
                CLIPPING_BLOCKS, CLIPPING_THREADS, COMPACT_THREADS, MAX_LEVELS, RANK_THREADS,
                SCAN_FIRST_LOOK, UPRIGHT_BLOCKS, UPRIGHT_THREADS $(, $constant)*
            ],
            [Job, EarlyReport<Report> $(, $twin)*]
        )
    }};
}
pub(crate) use nms_programs;

pub(crate) const WARP: u32 = crate::cuda::WARP as u32;

/// The threads of a block of `decide`, and the blocks on a multiprocessor. Half the threads slow a
/// chain of 10,000 boxes from 0.7 to 1.1 ms on an H100.
pub(crate) const UPRIGHT_THREADS: u32 = 512;
pub(crate) const UPRIGHT_BLOCKS: u32 = 2;

/// Clipping needs more registers, and its times vary more within a batch. On an H100, a third
/// block spills registers, and costs 8% at 10,000 boxes.
pub(crate) const CLIPPING_THREADS: u32 = 256;
pub(crate) const CLIPPING_BLOCKS: u32 = 2;

/// The threads of a block that ranks boxes.
pub(crate) const RANK_THREADS: u32 = 512;

/// A scan first stops to look at its finds after this many ranks.
pub(crate) const SCAN_FIRST_LOOK: u32 = 1024;

pub(crate) const COMPACT_THREADS: u32 = 256;

/// A tree of this many levels holds 2^35 boxes.
pub(crate) const MAX_LEVELS: u32 = 7;

/// The size of `Control`.
pub(super) const CONTROL_BYTES: usize = 96;

kernel_struct! {
    /// `Report` of `job.cuh`.
    pub(crate) struct Report {
        kept: u32,
        bad_row: u32,
        fault: u32,
        census: Census,
    }
}

impl Report {
    /// Lets `enqueue` queue work, and waits for how many boxes it keeps or for what its checks find.
    ///
    /// # Safety
    ///
    /// The work must end with `finish`, of a job with the report that `enqueue` is given.
    pub(crate) unsafe fn wait(
        problem: &Problem<'_>,
        queue: &Queue,
        enqueue: impl FnOnce(DevicePointer) -> Result<()>,
    ) -> Result<usize> {
        // SAFETY: `finish` publishes the report.
        let report: Self = unsafe { queue.wait_for_early_report(enqueue) }?;
        expect_no_fault(problem, report.bad_row, report.fault)?;
        report.census.expect_plausible(problem)?;
        Ok(report.kept as usize)
    }
}

/// For the first bad row that a kernel reports, or `NONE`.
pub(crate) fn expect_no_fault(problem: &Problem<'_>, row: u32, fault: u32) -> Result<()> {
    let fault = [Fault::Box, Fault::Score, Fault::Group][fault as usize];
    if row == u32::MAX { Ok(()) } else { Err(problem.error(row as usize, fault)) }
}

/// The threads of a block that runs `decide_all`, and how many such blocks fill the GPU.
pub(crate) fn deciding_grid(geometry: &Geometry, queue: &Queue) -> (u32, u32) {
    let (threads, blocks) = match geometry.is_upright() {
        true => (UPRIGHT_THREADS, UPRIGHT_BLOCKS),
        false => (CLIPPING_THREADS, CLIPPING_BLOCKS),
    };
    (threads, blocks * queue.multiprocessors())
}

kernel_struct! {
    /// `Job` of `job.cuh`, which describes the fields.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Job {
        boxes: ArrayArgument,
        scores: ArrayArgument,
        groups: ArrayArgument,
        out: ArrayArgument,
        threshold: f64,
        score_threshold: f64,
        geometry: GeometryArgument,
        screen: Screen,
        pub(crate) count: u32,
        max_output: u32,
        greedy: bool,
        check: bool,
        takes_census: bool,
        report: DevicePointer,
        out_count: DevicePointer,
        width: u64,
        pub(crate) scratch: Scratch,
    }
}

kernel_struct! {
    @flattened
    /// The fields of `Job` that point into memory of our own.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Scratch {
        pub(crate) control: DevicePointer,
        pub(crate) rows: DevicePointer,
        pub(crate) states: DevicePointer,
        pub(crate) shapes: DevicePointer,
        pub(crate) ranked_groups: DevicePointer,
        pub(crate) bounds: DevicePointer,
        pub(crate) labels: DevicePointer,
        pub(crate) summaries: DevicePointer,
        pub(crate) level_starts: [u32; MAX_LEVELS as usize + 1],
        pub(crate) levels: u32,
        pub(crate) kept_ranks: DevicePointer,
        pub(crate) kept_in_parts: DevicePointer,
        pub(crate) score_words: DevicePointer,
        pub(crate) placement_words: DevicePointer,
        pub(crate) placed_rows: DevicePointer,
        pub(crate) ranks: DevicePointer,
        pub(crate) cleared_words: u32,
    }
}

impl Scratch {
    /// What `Candidate::store` writes for `count` boxes.
    pub(crate) fn carve_candidates(
        &mut self,
        problem: &Problem<'_>,
        count: usize,
        carver: &mut Carver,
    ) {
        self.states = carver.take(4 * count);
        self.shapes = carver.take(problem.geometry.shape_bytes() * count);
        self.ranked_groups = carver.take(problem.groups.map_or(0, |_| 8 * count));
    }
}

impl Job {
    pub(crate) fn new(problem: &Problem<'_>, out: &mut ViewMut<'_>, report: DevicePointer) -> Self {
        Self { out: ArrayArgument::output(out), report, ..Self::reading(problem) }
    }

    /// For kernels that only read and search the boxes.
    pub(crate) fn reading(problem: &Problem<'_>) -> Self {
        Self {
            boxes: ArrayArgument::input(problem.boxes),
            scores: problem.scores.map(ArrayArgument::input).unwrap_or_default(),
            groups: problem.groups.map(ArrayArgument::input).unwrap_or_default(),
            threshold: problem.threshold,
            score_threshold: problem.score_threshold.unwrap_or(f64::NAN),
            geometry: (&problem.geometry).into(),
            screen: Screen::new(problem.threshold, &problem.geometry),
            count: problem.count as u32,
            max_output: problem.max_output as u32,
            greedy: problem.greedy,
            check: problem.check,
            takes_census: problem.takes_census,
            ..Self::default()
        }
    }

    /// For an image of a batch, which has no report.
    pub(super) fn padded(self, count: &mut ViewMut<'_>, width: usize) -> Self {
        Self { out_count: DevicePointer::new(count.data()), width: width as u64, ..self }
    }
}
