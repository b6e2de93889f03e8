//! The launches of `mean.cu`.

use super::super::{Out, bad_weight};
use super::THREADS;
use crate::Result;
use crate::boxes::Problem;
use crate::boxes::geometry::BoxWriter;
use crate::boxes::geometry::cuda::{GeometryArgument, ShapePrograms, program_per_shape};
use crate::cuda::{ArrayArgument, DeviceBuffer, DevicePointer, Queue, Stream, WARP, source};
use crate::primitives::sort::cuda::{Sorted, Sorter};

pub(super) static PROGRAMS: ShapePrograms =
    program_per_shape!(source!("mean.cu"), [], [THREADS], [MeanJob]);

kernel_struct! {
    struct MeanJob {
        boxes: ArrayArgument,
        scores: ArrayArgument,
        indices: ArrayArgument,
        owners: ArrayArgument,
        out: BoxWriter,
        geometry: GeometryArgument,
        count: u32,
        kept: u32,
        keys: DevicePointer,
        sorted_keys: DevicePointer,
        sorted_rows: DevicePointer,
        inverted_bad_row: DevicePointer,
        report: DevicePointer,
    }
}

/// # Safety
///
/// Earlier work on the queue must write all owners, and `kept` indices, which is at least one.
pub(super) unsafe fn write_means(
    problem: &Problem<'_>,
    kept: usize,
    stream: &Stream,
    queue: &Queue,
    out: Out<'_, '_>,
) -> Result<()> {
    let (count, program) = (problem.count, problem.geometry.choose(&PROGRAMS));
    let (scratch, (sorter, mut job, zeroed_bytes)) = DeviceBuffer::carved(stream, |carver| {
        let mut sorter = Sorter::new(count as u32, queue);
        let (inverted_bad_row, control) = (carver.take(4), sorter.control(1, carver));
        let zeroed_bytes = carver.used();
        let [sorted_rows, sorted_keys] = [(); 2].map(|()| carver.take(4 * count));
        let sorted = Sorted { order: sorted_rows, sorted_words: sorted_keys, ..Sorted::default() };
        let keys = sorter.add(control, sorted, carver);
        let job = MeanJob {
            boxes: ArrayArgument::input(problem.boxes),
            scores: problem.scores.map(ArrayArgument::input).unwrap_or_default(),
            indices: ArrayArgument::output(out.indices),
            owners: ArrayArgument::output(out.owners),
            out: BoxWriter::new(out.boxes),
            geometry: (&problem.geometry).into(),
            count: count as u32,
            kept: kept as u32,
            keys,
            sorted_keys,
            sorted_rows,
            inverted_bad_row,
            report: DevicePointer::default(),
        };
        (sorter, job, zeroed_bytes)
    })?;
    scratch.zero_start(queue, zeroed_bytes)?;
    sorter.compile_ahead(queue);
    queue.compile_ahead(program, &[c"average"]);
    let blocks = |threads: usize| threads.div_ceil(THREADS as usize);
    let mut enqueue = |report| {
        job.report = report;
        // SAFETY: the caller vouches for the owners, and each launch fills what the next reads.
        unsafe {
            queue.launch_row(program, c"make_keys", blocks(count), THREADS, &job)?;
            sorter.launch(queue)?;
            queue.launch_row(program, c"average", blocks(kept * WARP), THREADS, &job)
        }
    };
    if !problem.check || problem.scores.is_none() {
        return enqueue(DevicePointer::default());
    }
    // SAFETY: `average` writes the report.
    match unsafe { queue.wait_for_report(enqueue) }? {
        u32::MAX => Ok(()),
        row => Err(bad_weight(row as usize)),
    }
}
