//! The launches of `kernels.cu`.

mod mean;

use super::{MergeMethod, Out};
use crate::Result;
use crate::boxes::Problem;
use crate::boxes::cuda::job::{Job, nms_programs};
use crate::boxes::cuda::many::restore_tree;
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
        owner_by_rank: DevicePointer,
        best_to_give_up: DevicePointer,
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
    let has_tree = has_tree(problem);
    let find = if has_tree { c"find_by_tree" } else { c"find_by_scan" };
    // Without a tree there are no claims, and a mean needs no hulls.
    let wanted = usize::from(!has_tree)..if method == MergeMethod::Hull { 5 } else { 4 };
    let kernels = &[c"claim", find, c"seat", c"join", c"write_hulls"][wanted.clone()];
    queue.compile_ahead(program, kernels);
    let selection = select(problem, stream, &queue, out.indices)?;
    let (kept, count) = (selection.kept, problem.count);
    let (scratch, (owner_by_rank, hulls)) = DeviceBuffer::carved(stream, |carver| {
        (carver.take(4 * (count + 1)), carver.take(size_of::<[f64; 4]>() * kept))
    })?;
    scratch.zero_start(&queue, 4 * (count + 1))?;
    let job = MergeJob {
        nms: selection.job,
        boxes: BoxWriter::new(out.boxes),
        owners: ArrayArgument::output(out.owners),
        hulls,
        owner_by_rank,
        best_to_give_up: owner_by_rank.add_bytes(4 * count),
        kept: kept as u32,
    };
    if has_tree {
        // SAFETY: NMS has built it.
        unsafe { restore_tree(problem, &job.nms, &queue) }?;
    }
    for (name, threads) in
        kernels.iter().zip(&[kept * WARP, count * WARP, kept, count, kept][wanted])
    {
        let blocks = threads.div_ceil(THREADS as usize).max(1);
        // SAFETY: NMS has succeeded with no limit, so every box is decided. Its scratch is still
        // there, each box has a cleared owner, and each kept one a hull.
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
