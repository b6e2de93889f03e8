//! The launches of `kernels.cu`.

use super::{Counted, Sides, too_many};
use crate::Result;
use crate::boxes::cuda::job::{Job, expect_no_fault, nms_programs};
use crate::boxes::cuda::many::build_tree;
use crate::boxes::geometry::cuda::{GeometryArgument, ShapePrograms};
use crate::cuda::{ArrayArgument, DeviceBuffer, DevicePointer, Stream, WARP, source};
use crate::tensor::Output;

const THREADS: u32 = 256;

/// So many thousands of pairs take 400 GB, so the count may stop there.
const MOST_THOUSANDS: u32 = 20_000_000;

/// The size of `Tally`.
const TALLY_BYTES: usize = 12;

static PROGRAMS: ShapePrograms =
    nms_programs!(source!("kernels.cu"), [], [MOST_THOUSANDS, THREADS], [PairJob, PairReport]);

kernel_struct! {
    #[derive(Default)]
    struct PairJob {
        a: Job,
        b: Job,
        rows_a: ArrayArgument,
        rows_b: ArrayArgument,
        overlaps: ArrayArgument,
        geometry: GeometryArgument,
        threshold: f64,
        tally: DevicePointer,
        bands: DevicePointer,
        counts: DevicePointer,
        report: DevicePointer,
    }
}

kernel_struct! {
    struct PairReport {
        count: u64,
        bad_rows: [u32; 2],
        faults: [u32; 2],
    }
}

pub(super) fn count(sides: &Sides<'_>, stream: &Stream) -> Result<Counted> {
    let ([a, b], queue) = (&sides.problems, stream.queue()?);
    queue.expect_no_capture("the length of its result depends on the data")?;
    let program = b.geometry.choose(&PROGRAMS);
    queue.compile_ahead(program, &[c"read_rows", c"count_pairs", c"add_bands", c"write_pairs"]);
    let mut job = PairJob {
        a: Job::reading(a),
        b: Job::reading(b),
        geometry: (&sides.geometry).into(),
        threshold: sides.threshold,
        ..PairJob::default()
    };
    let tree = build_tree(b, &mut job.b, stream, &queue)?;
    // It holds the frame, which outlines must share.
    job.a.scratch.control = job.b.scratch.control;
    let blocks = |threads: usize| threads.div_ceil(THREADS as usize);
    let (scratch, ()) = DeviceBuffer::carved(stream, |carver| {
        (job.tally, job.bands) = (carver.take(TALLY_BYTES), carver.take(8 * blocks(a.count)));
        carver.zero_taken();
        job.counts = carver.take(4 * a.count);
        job.a.scratch.carve_candidates(a, a.count, carver);
    })?;
    let warp_per_row = blocks(a.count * WARP);
    // SAFETY: the scratch has room for every row, each kernel reads only what those before it wrote,
    // and `add_bands` writes the report.
    let report: PairReport = unsafe {
        queue.wait_for_report(|report| {
            job.report = report;
            queue.launch_row(program, c"read_rows", blocks(a.count.max(b.count)), THREADS, &job)?;
            queue.launch_row(program, c"count_pairs", warp_per_row, THREADS, &job)?;
            queue.launch_row(program, c"add_bands", 1, THREADS, &job)
        })
    }?;
    expect_no_fault(a, report.bad_rows[0], report.faults[0])?;
    expect_no_fault(b, report.bad_rows[1], report.faults[1])?;
    let (count, stream) = (report.count as usize, stream.clone());
    if count / 1000 >= MOST_THOUSANDS as usize {
        return Err(too_many(count));
    }
    let write = move |mut out: [Output<'_>; 3]| {
        let (mut job, _scratch) = (job, (tree, scratch));
        [job.rows_a, job.rows_b, job.overlaps] =
            out.each_mut().map(|out| ArrayArgument::output(out));
        // SAFETY: the scratch is still there, and the vectors have room for what was counted.
        unsafe { stream.queue()?.launch_row(program, c"write_pairs", warp_per_row, THREADS, &job) }
    };
    Ok(Counted { count, write: Box::new(write) })
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAMS.iter().for_each(|program| program.assert_compiles());
    }
}
