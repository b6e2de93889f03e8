//! NMS on the GPU. Everything stays there; only the count and the first fault come back.

mod few;
mod job;
mod many;

use job::{Job, Report};

use super::{Problem, nan_score};
use crate::cuda::Stream;
use crate::primitives::boxes::bad_box;
use crate::{Result, ViewMut};

#[cfg(test)]
pub(super) const SWITCH_SIZES: &[usize] = &[
    few::ROWS_PER_PIVOT as usize,
    few::FIRST_LOOK as usize,
    job::COMPACT_PART as usize,
    crate::primitives::sort::cuda::TILE as usize,
    few::MAX_COUNT as usize,
    job::WARP.pow(3) as usize,
];

#[cfg(test)]
pub(super) use few::pivot_rows;

pub(super) fn solve(
    problem: &Problem<'_>,
    stream: &Stream,
    out: &mut ViewMut<'_>,
) -> Result<usize> {
    let queue = stream.queue()?;
    queue.expect_no_capture("the length of its result depends on the data")?;
    let enqueue =
        if problem.count <= few::MAX_COUNT as usize { few::enqueue } else { many::enqueue };
    // SAFETY: both ways end with `compact`, which writes the report.
    let Report { kept, fault } = unsafe {
        queue.wait_for_report(|report| {
            enqueue(problem, Job::new(problem, out, report), stream, &queue)
        })
    }?;
    if problem.check && fault != u32::MAX {
        let row = fault as usize / 2;
        return Err(if fault % 2 == 0 { bad_box("boxes", row) } else { nan_score(row) });
    }
    Ok(kept as usize)
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::few::PROGRAMS.iter().chain(&super::many::PROGRAMS).for_each(|p| p.assert_compiles());
    }
}
