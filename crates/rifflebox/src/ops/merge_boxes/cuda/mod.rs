//! The launches of `kernels.cu`.

mod mean;

use super::{MergeMethod, Out};
use crate::Result;
use crate::boxes::Problem;
use crate::boxes::cuda::job::{Job, nms_programs};
use crate::boxes::cuda::{has_tree, select};
use crate::boxes::geometry::BoxWriter;
use crate::boxes::geometry::cuda::ShapePrograms;
use crate::cuda::{ArrayArgument, DeviceBuffer, DevicePointer, Stream, WARP, source};

const THREADS: u32 = 256;

/// That for 3-D boxes is never compiled.
static PROGRAMS: ShapePrograms = nms_programs!(source!("kernels.cu"), [], [THREADS], [MergeJob]);

kernel_struct! {
    struct MergeJob {
        nms: Job,
        boxes: BoxWriter,
        owners: ArrayArgument,
        hulls: DevicePointer,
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
    let join = if has_tree(problem) { c"join_by_tree" } else { c"join_by_scan" };
    let kernels =
        &[c"seat", join, c"write_hulls"][..if method == MergeMethod::Hull { 3 } else { 2 }];
    queue.compile_ahead(program, kernels);
    let selection = select(problem, stream, &queue, out.indices)?;
    let kept = selection.kept;
    let hulls = DeviceBuffer::new(stream, size_of::<[f64; 4]>() * kept)?;
    let job = MergeJob {
        nms: selection.job,
        boxes: out.boxes,
        owners: ArrayArgument::output(out.owners),
        hulls: DevicePointer::new(hulls.data()),
        kept: kept as u32,
    };
    for (name, threads) in kernels.iter().zip([kept, problem.count * WARP, kept]) {
        let blocks = threads.div_ceil(THREADS as usize).max(1);
        // SAFETY: NMS has succeeded with no limit, so every box is decided. Its scratch is still
        // there, and each kept box has a hull.
        unsafe { queue.launch_row(program, name, blocks, THREADS, &job) }?;
    }
    if method == MergeMethod::Mean && kept > 0 {
        // SAFETY: NMS has written the indices, and the kernels above write the owners.
        unsafe { mean::write_means(problem, kept, stream, &queue, out) }?;
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        let programs = super::PROGRAMS[..4].iter().chain(&super::mean::PROGRAMS[..4]);
        programs.for_each(|program| program.assert_compiles());
    }
}
