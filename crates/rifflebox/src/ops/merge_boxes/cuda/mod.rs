//! The launches of `kernels.cu`.

use super::Merged;
use crate::boxes::Problem;
use crate::boxes::cuda::job::{Job, nms_programs};
use crate::boxes::cuda::{has_tree, select};
use crate::boxes::geometry::cuda::ShapePrograms;
use crate::cuda::{ArrayArgument, DeviceBuffer, DevicePointer, Stream, WARP, source};
use crate::{Result, ViewMut};

const THREADS: u32 = 256;

/// Only those for upright boxes are ever compiled.
static PROGRAMS: ShapePrograms = nms_programs!(source!("kernels.cu"), [], [THREADS], [MergeJob]);

kernel_struct! {
    struct MergeJob {
        nms: Job,
        boxes: ArrayArgument,
        owners: ArrayArgument,
        hulls: DevicePointer,
        kept: u32,
    }
}

pub(super) fn solve(
    problem: &Problem<'_>,
    stream: &Stream,
    out: Merged<&mut ViewMut<'_>>,
) -> Result<usize> {
    let queue = stream.queue()?;
    queue.expect_no_capture("the length of its result depends on the data")?;
    let program = problem.geometry.choose(&PROGRAMS);
    let join = if has_tree(problem) { c"join_by_tree" } else { c"join_by_scan" };
    queue.compile_ahead(program, &[c"seat", join, c"write_hulls"]);
    let selection = select(problem, stream, &queue, out.indices)?;
    let kept = selection.kept;
    let hulls = DeviceBuffer::new(stream, problem.geometry.shape_bytes() * kept)?;
    let job = MergeJob {
        nms: selection.job,
        boxes: ArrayArgument::output(out.boxes),
        owners: ArrayArgument::output(out.owners),
        hulls: DevicePointer::new(hulls.data()),
        kept: kept as u32,
    };
    for (name, threads) in [(c"seat", kept), (join, problem.count * WARP), (c"write_hulls", kept)] {
        let blocks = threads.div_ceil(THREADS as usize).max(1);
        // SAFETY: NMS has succeeded with no limit, so every box is decided. Its scratch is still
        // there, and each kept box has a hull.
        unsafe { queue.launch_row(program, name, blocks, THREADS, &job) }?;
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAMS[..2].iter().for_each(|program| program.assert_compiles());
    }
}
