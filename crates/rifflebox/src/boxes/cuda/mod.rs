//! NMS on the GPU. Everything stays there; only the count and what the checks find come back.

pub(crate) mod batch;
mod few;
pub(crate) mod job;
pub(crate) mod many;

use job::{Job, Report};

use super::Problem;
use crate::cuda::{DeviceBuffer, Queue, Stream};
use crate::{Result, ViewMut};

/// On an H100 the scan and the tree tie at 10,000 boxes if few are kept, and sooner if many are.
const MAX_SCANNED: usize = 8192;

#[cfg(test)]
pub(crate) const SWITCH_SIZES: &[usize] = &[
    2 * few::LEAST_STRETCH as usize,
    job::SCAN_FIRST_LOOK as usize,
    many::COMPACT_PART as usize,
    crate::primitives::sort::cuda::SHORT.tile() as usize,
    MAX_SCANNED,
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

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// `few.cu`, whose index is for `Scan`.
    Few,
    /// `many.cu`, whose index is for `TreeSearch`.
    Many,
}

impl Route {
    pub(crate) fn choose(count: usize) -> Self {
        if count > MAX_SCANNED { Self::Many } else { Self::Few }
    }
}

/// Runs NMS of at least one box into `out`, and waits for it.
pub(crate) fn select(
    problem: &Problem<'_>,
    stream: &Stream,
    queue: &Queue,
    out: &mut ViewMut<'_>,
) -> Result<Selection> {
    let enqueue = match Route::choose(problem.count) {
        Route::Few => few::enqueue,
        Route::Many => many::enqueue,
    };
    let mut queued = None;
    // SAFETY: both ways end with `finish`.
    let kept = unsafe {
        Report::wait(problem, queue, |report| {
            let mut job = Job::new(problem, out, report);
            queued = Some((enqueue(problem, &mut job, stream, queue)?, job));
            Ok(())
        })
    }?;
    let (_scratch, job) = queued.expect("the work was queued");
    Ok(Selection { kept, job, _scratch })
}

#[cfg(test)]
mod tests {
    use super::Route::{self, *};

    #[test]
    fn routes() {
        assert_eq!([1, 8192, 8193, 1_000_000].map(Route::choose), [Few, Few, Many, Many]);
    }

    #[test]
    fn kernels_compile() {
        super::few::PROGRAMS.iter().chain(&super::many::PROGRAMS).for_each(|p| p.assert_compiles());
    }
}
