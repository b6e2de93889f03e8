//! The launch of `kernels.cu`.

use super::{Decay, Problem};
use crate::boxes::cuda::job::{Job, Report, nms_programs};
use crate::boxes::geometry::cuda::ShapePrograms;
use crate::cuda::{ArrayArgument, DeviceBuffer, DevicePointer, Stream, source};
use crate::{Error, Result, ViewMut};

const THREADS: u32 = 512;

/// Boxes times picks. A kernel cannot be interrupted, and more would hold the GPU for minutes.
const MAX_VISITS: u64 = 1 << 36;

static PROGRAMS: ShapePrograms =
    nms_programs!(source!("kernels.cu"), [source!("decay.cuh")], [THREADS], [SoftJob]);

kernel_struct! {
    struct SoftJob {
        nms: Job,
        out_scores: ArrayArgument,
        scores: DevicePointer,
        decay: Decay,
    }
}

pub(super) fn solve(
    problem: &Problem<'_>,
    stream: &Stream,
    rows: &mut ViewMut<'_>,
    scores: &mut ViewMut<'_>,
) -> Result<usize> {
    let (nms, queue) = (&problem.nms, stream.queue()?);
    let (count, picks) = (nms.count, nms.max_output);
    if count as u64 * picks as u64 > MAX_VISITS {
        return Err(Error::value(format!(
            "{count} boxes times {picks} picks is above the limit of {MAX_VISITS} on a GPU: \
             lower max_output, or use the CPU"
        )));
    }
    queue.expect_no_capture("the length of its result depends on the data")?;
    let enqueue = |report| {
        let mut job = SoftJob {
            nms: Job::new(nms, rows, report),
            out_scores: ArrayArgument::output(scores),
            scores: DevicePointer::default(),
            decay: problem.decay,
        };
        let (_buffer, ()) = DeviceBuffer::carved(stream, |carver| {
            job.nms.scratch.carve_candidates(nms, count, carver);
            job.nms.scratch.bounds = carver.take(16 * count);
            job.scores = carver.take(8 * count);
        })?;
        // SAFETY: the scratch has room for every row, and the kernel writes it before it reads it.
        unsafe { queue.launch(nms.geometry.choose(&PROGRAMS), c"pick_all", [1, 1], THREADS, &job) }
    };
    // SAFETY: the kernel ends by writing the report.
    unsafe { queue.wait_for_report::<Report>(enqueue) }?.outcome(nms)
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAMS.iter().for_each(|program| program.assert_compiles());
    }
}
