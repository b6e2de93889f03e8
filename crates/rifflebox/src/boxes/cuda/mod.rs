//! NMS on the GPU. Everything stays there; only the count and what the checks find come back.

pub(crate) mod batch;
mod few;
pub(crate) mod job;
mod many;

use job::{Job, Report};

use super::Problem;
use crate::cuda::{DeviceBuffer, Queue, Stream};
use crate::{Result, ViewMut};

#[cfg(test)]
pub(crate) const SWITCH_SIZES: &[usize] = &[
    job::ROWS_PER_PIVOT as usize,
    job::SCAN_FIRST_LOOK as usize,
    job::COMPACT_PART as usize,
    crate::primitives::sort::cuda::TILE as usize,
    few::MAX_COUNT as usize,
    crate::cuda::WARP.pow(3),
];

#[cfg(test)]
pub(crate) use few::pivot_rows;

/// Writes the kept rows to the start of `out`, and waits to count them.
pub(crate) fn solve(
    problem: &Problem<'_>,
    stream: &Stream,
    out: &mut ViewMut<'_>,
) -> Result<usize> {
    let queue = stream.queue()?;
    queue.expect_no_capture("the length of its result depends on the data, so use nms_padded")?;
    Ok(select(problem, stream, &queue, out)?.kept)
}

/// A finished NMS, whose boxes, states and index further kernels can use through `job`.
pub(crate) struct Selection {
    pub(crate) kept: usize,
    pub(crate) job: Job,
    _scratch: DeviceBuffer,
}

/// Whether the index is for `TreeSearch`, or else for `Scan`.
pub(crate) fn has_tree(problem: &Problem<'_>) -> bool {
    problem.count > few::MAX_COUNT as usize
}

/// Runs NMS of at least one box into `out`, and waits for it.
pub(crate) fn select(
    problem: &Problem<'_>,
    stream: &Stream,
    queue: &Queue,
    out: &mut ViewMut<'_>,
) -> Result<Selection> {
    let enqueue = if has_tree(problem) { many::enqueue } else { few::enqueue };
    let mut queued = None;
    // SAFETY: both ways end with `compact`, which writes the report.
    let report: Report = unsafe {
        queue.wait_for_report(|report| {
            let mut job = Job::new(problem, out, report);
            queued = Some((enqueue(problem, &mut job, stream, queue)?, job));
            Ok(())
        })
    }?;
    let (_scratch, job) = queued.expect("the work was queued");
    Ok(Selection { kept: report.outcome(problem)?, job, _scratch })
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::few::PROGRAMS.iter().chain(&super::many::PROGRAMS).for_each(|p| p.assert_compiles());
    }
}
