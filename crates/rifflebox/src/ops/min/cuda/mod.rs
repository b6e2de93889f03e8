//! The scratch memory and the launches of `min` and `max` on a GPU.

mod route;

use super::plan::Search;
use crate::Result;
use crate::cuda::{
    DeviceBuffer, DevicePointer, Divisor, Stream, TypedProgram, Walk, source, twin, typed_program,
};
use crate::primitives::copy::cuda::staging::{self, Bounds};
use crate::primitives::order::cuda::{HEADERS, SlicesArgument};
use route::{Launch, MAX_TEAM, MAX_TURNS, RESIDENT_BLOCKS, Route, Shape, THREADS};

/// The vectors that a thread loads before it looks at any. On an H100, twice as many gain
/// nothing along slices, and half as many lose 4% across 21 rows.
const ALONG_LOADS: usize = 4;
const ACROSS_LOADS: usize = 8;

/// The size of `Partial` in the kernels.
const PARTIAL_BYTES: usize = 16;

static PROGRAM: TypedProgram = typed_program! {
    main: source!("kernels.cu"),
    headers: &[
        HEADERS,
        staging::HEADERS,
        &[source!("job.cuh"), source!("along.cuh"), source!("across.cuh")],
    ],
    constants: [THREADS, MAX_TEAM, MAX_TURNS, ALONG_LOADS, ACROSS_LOADS, RESIDENT_BLOCKS],
    twins: &[twin::<Job>("Job")],
};

kernel_struct! {
    struct Job {
        slices: SlicesArgument,
        len: u64,
        step: i64,
        part_len: u64,
        parts: Divisor,
        partials: DevicePointer,
        finished: DevicePointer,
        team: u32,
        tile: u32,
        tiles: Divisor,
        bounds: Bounds,
        row_len: u64,
        row_steps: [i64; 3],
        packs_per_row: Divisor,
        packs: u64,
        within: Walk<2>,
    }
}

/// # Safety
///
/// On the stream's GPU, `x` must be readable with the bytes between its elements, and the results
/// writable.
pub(super) unsafe fn search(search: &Search, stream: &Stream) -> Result<()> {
    let (slices, queue) = (&search.slices, stream.queue()?);
    let shape @ Shape { row, len, step, .. } = Shape::new(search, queue.multiprocessors() as usize);
    let route = Route::choose(&shape);
    let (kernel, first) = route.launch(&shape);
    let parts = len.div_ceil(first.part_len);
    let partial_bytes = (parts * slices.count()).saturating_mul(PARTIAL_BYTES);
    let workspace = match parts > 1 && route.can_compare_parts() {
        true => queue.workspace(slices.count(), partial_bytes)?,
        false => None,
    };
    let launches_twice = parts > 1 && workspace.is_none();
    let scratch = launches_twice.then(|| DeviceBuffer::new(stream, partial_bytes)).transpose()?;
    let (partials, finished) = match (workspace, &scratch) {
        (Some(workspace), _) => (workspace.results, workspace.counters),
        (_, Some(scratch)) => (DevicePointer::new(scratch.data()), DevicePointer::default()),
        _ => Default::default(),
    };
    let in_x = slices.axes.iter().map(|axis| (axis.len, axis.steps[0]));
    let in_x = in_x.chain(search.within.iter().map(|axis| (axis.len, axis.steps[0])));
    let mut job = Job {
        slices: slices.argument(slices.extreme),
        len: len as u64,
        step: step as i64,
        part_len: first.part_len as u64,
        parts: Divisor::new(parts),
        partials,
        finished,
        team: first.team as u32,
        tile: first.tile as u32,
        tiles: Divisor::new(first.tiles),
        bounds: Bounds::new(slices.x, slices.dtype.size(), in_x),
        row_len: row.len as u64,
        row_steps: row.steps.map(|step| step as i64),
        packs_per_row: Divisor::new(shape.packs_per_row()),
        packs: shape.packs() as u64,
        within: Walk::new(search.within.iter().copied()),
    };

    let program = PROGRAM.of(slices.dtype);
    // SAFETY: the job walks the slices, and the partials have room for each part of each.
    let launch = |kernel, &Launch { blocks, threads, shared_bytes, .. }: &Launch, job: &Job| unsafe {
        queue.launch_early(program, kernel, blocks, threads as u32, shared_bytes, job)
    };
    if parts > 1 {
        // With a workspace too, since this call may be the warm-up for a graph.
        queue.compile_ahead(program, &[c"compare_parts"]);
    }
    launch(kernel, &first, &job)?;
    if launches_twice {
        let team = parts.next_power_of_two().min(MAX_TEAM);
        job.team = team as u32;
        launch(c"compare_parts", &Launch::by_teams(slices.count(), team, first.part_len), &job)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles(|_| true);
    }
}
