//! The launches of `kernels.cu`.

use std::ffi::CStr;

use super::{MergeMethod, Out, bad_weight};
use crate::Result;
use crate::boxes::Problem;
use crate::boxes::cuda::job::{Job, nms_programs};
use crate::boxes::cuda::many::restore_tree;
use crate::boxes::cuda::{Route, select};
use crate::boxes::geometry::BoxWriter;
use crate::boxes::geometry::cuda::ShapePrograms;
use crate::cuda::{ArrayArgument, DeviceBuffer, DevicePointer, Stream, WARP, source};
use crate::primitives::sort::cuda::{Sorted, Sorter};

const THREADS: u32 = 256;

/// That for 3-D boxes is never compiled.
static PROGRAMS: ShapePrograms = nms_programs!(
    source!("kernels.cu"),
    [source!("mean.cuh"), source!("merge.cuh")],
    [THREADS],
    [MergeJob]
);

kernel_struct! {
    /// `MergeJob` of `merge.cuh`, which describes the fields.
    #[derive(Clone, Copy, Default)]
    struct MergeJob {
        nms: Job,
        boxes: BoxWriter,
        owners: ArrayArgument,
        owner_by_rank: DevicePointer,
        best_to_give_up: DevicePointer,
        inverted_bad_row: DevicePointer,
        hulls: DevicePointer,
        keys: DevicePointer,
        sorted_keys: DevicePointer,
        sorted_rows: DevicePointer,
        report: DevicePointer,
        kept: u32,
    }
}

pub(super) fn solve(
    problem: &Problem<'_>,
    method: MergeMethod,
    stream: &Stream,
    out: Out<'_, '_>,
) -> Result<usize> {
    let queue = stream.queue()?;
    queue.expect_no_capture("the length of its result depends on the data")?;
    let program = problem.geometry.choose(&PROGRAMS);
    let has_tree = Route::choose(problem.count) == Route::Many;
    let find = if has_tree { c"find_by_tree" } else { c"find_by_scan" };
    queue.compile_ahead(program, &[find, c"seat", c"join"]);
    queue.compile_ahead(program, if has_tree { &[c"claim"] } else { &[] });
    queue.compile_ahead(
        program,
        match method {
            MergeMethod::Hull => &[c"write_hulls"],
            MergeMethod::Mean => &[c"make_keys", c"average"],
        },
    );
    let selection = select(problem, stream, &queue, out.indices)?;
    let (kept, count) = (selection.kept, problem.count);
    let (boxes, owners) = (BoxWriter::new(out.boxes), ArrayArgument::output(out.owners));
    let mut job =
        MergeJob { nms: selection.job, boxes, owners, kept: kept as u32, ..MergeJob::default() };
    let (_scratch, sorter) = DeviceBuffer::carved(stream, |carver| {
        [job.owner_by_rank, job.best_to_give_up, job.inverted_bad_row] =
            [4 * count, 4, 4].map(|bytes| carver.take(bytes));
        if method == MergeMethod::Hull {
            carver.zero_taken();
            job.hulls = carver.take(size_of::<[f64; 4]>() * kept);
            return None;
        }
        let mut sorter = Sorter::new(count as u32, &queue);
        let control = sorter.control(1, carver);
        carver.zero_taken();
        [job.sorted_rows, job.sorted_keys] = [(); 2].map(|()| carver.take(4 * count));
        let sorted =
            Sorted { order: job.sorted_rows, sorted_words: job.sorted_keys, ..Sorted::default() };
        job.keys = sorter.add(control, sorted, carver);
        Some(sorter)
    })?;
    if let Some(sorter) = &sorter {
        sorter.compile_ahead(&queue);
    }
    let enqueue = |report| {
        // SAFETY: NMS has succeeded with no limit, so every box is decided, and its scratch and tree
        // are still there. Each kernel reads only what is cleared, or what those before it wrote.
        unsafe {
            let job = MergeJob { report, ..job };
            let launch = |name: &'static CStr, threads: usize| {
                queue.launch_row(
                    program,
                    name,
                    threads.div_ceil(THREADS as usize).max(1),
                    THREADS,
                    &job,
                )
            };
            if has_tree {
                restore_tree(problem, &job.nms, &queue)?;
                launch(c"claim", kept * WARP)?;
            }
            launch(find, count * WARP)?;
            launch(c"seat", kept)?;
            launch(c"join", count)?;
            let Some(sorter) = &sorter else { return launch(c"write_hulls", kept) };
            launch(c"make_keys", count)?;
            sorter.launch(&queue)?;
            launch(c"average", kept * WARP)
        }
    };
    if method == MergeMethod::Hull || kept == 0 || !problem.check || problem.scores.is_none() {
        return enqueue(DevicePointer::default()).map(|()| kept);
    }
    // SAFETY: with a kept box, `average` writes the report.
    match unsafe { queue.wait_for_report(enqueue) }? {
        u32::MAX => Ok(kept),
        row => Err(bad_weight(row as usize)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAMS[..4].iter().for_each(|program| program.assert_compiles());
    }
}
