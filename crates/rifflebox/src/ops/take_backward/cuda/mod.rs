//! The scratch memory and the launches of `take_backward` on a GPU.

use std::ffi::CStr;

use super::{MAX_INDICES, RUN, Sums, sum_size};
use crate::cuda::{
    DeviceBuffer, DevicePointer, Divisor, PRELUDE, Program, Queue, Stream, WALK, WARP, Walk,
    source, twin,
};
use crate::primitives::copy::cuda::staging::{common_alignment, kernel_for_unit};
use crate::primitives::indices::cuda::{LOOKUP, Lookup, watch_indices};
use crate::primitives::sort::cuda::{Sorted, Sorter};
use crate::tensor::{Axes, Axis, volume};
use crate::{DType, Result};

const THREADS: u32 = 256;
const KEYS_PER_THREAD: u32 = 4;
/// Those that one thread sums.
const COLUMNS: usize = 2;
const MAX_LEVELS: usize = MAX_INDICES.ilog(RUN) as usize;
const FEW_INDICES: usize = 2048;
const FEW_ROWS: usize = 4096;

static PROGRAM: Program = Program {
    main: source!("kernels.cu"),
    headers: &[&[PRELUDE, WALK, LOOKUP, source!("job.cuh"), source!("sums.cuh")]],
    constants: &[
        ("THREADS", THREADS),
        ("KEYS_PER_THREAD", KEYS_PER_THREAD),
        ("COLUMNS", COLUMNS as u32),
        ("FEW_INDICES", FEW_INDICES as u32),
        ("RUN_BITS", RUN.ilog2()),
        ("MAX_LEVELS", MAX_LEVELS as u32),
    ],
    twins: &[twin::<Job>("Job")],
};

kernel_struct! {
    struct Job {
        grad: DevicePointer,
        out: DevicePointer,
        row_step: i64,
        lookup: Lookup,
        count: u32,
        level: u32,
        memory: Memory,
        items: u64,
        columns: u64,
        lanes: u64,
        together: Divisor,
        sums: Divisor,
        by_position: Walk<2>,
        by_column: Walk<2>,
    }
}

kernel_struct! {
    @flattened
    #[derive(Clone, Copy, Default)]
    struct Memory {
        keys: DevicePointer,
        sorted_keys: DevicePointer,
        order: DevicePointer,
        spans: DevicePointer,
        partials: [DevicePointer; MAX_LEVELS],
    }
}

/// How the positions are sorted by row.
#[derive(Debug, PartialEq, Eq)]
enum Route {
    /// In one launch, which takes quadratic time.
    Counting,
    RadixSort,
}

impl Route {
    fn choose(indices: usize, rows: usize) -> Self {
        if indices <= FEW_INDICES && rows <= FEW_ROWS { Self::Counting } else { Self::RadixSort }
    }
}

/// The columns of a call, each as many elements wide as can be loaded at once.
struct Columns {
    axes: Axes<2>,
    count: usize,
    /// How many of them lie between two rows of `out`.
    within_row: usize,
    /// The size of a column's partial sum.
    sum_bytes: usize,
    kernel: &'static CStr,
}

impl Columns {
    fn of(sums: &Sums<'_>) -> Self {
        let (mut axes, size) = (sums.columns.clone(), sums.dtype.size());
        let mut unit = size;
        if let Some((last, outer)) = axes.split_last_mut()
            && last.steps == [size as isize; 2]
        {
            let of_rows = sums.positions.iter().map(|axis| axis.steps[0]).chain([sums.row_step]);
            let steps = outer.iter().flat_map(|axis| axis.steps).chain(of_rows);
            let others = [sums.grad.addr(), sums.out.addr(), last.len * size];
            unit = common_alignment(steps.map(isize::cast_unsigned).chain(others));
            *last = Axis { len: last.len * size / unit, steps: [unit as isize; 2] };
        }
        let is_within =
            |axis: &&Axis<2>| axis.steps[1].unsigned_abs() <= sums.row_step.unsigned_abs();
        let within_row = axes.iter().filter(is_within).map(|axis| axis.len).product();
        let kernel = match sums.dtype {
            DType::F16 => kernel_for_unit!("sum_f16", unit),
            DType::BF16 => kernel_for_unit!("sum_bf16", unit),
            DType::F32 => kernel_for_unit!("sum_f32", unit),
            _ => kernel_for_unit!("sum_f64", unit),
        };
        Self {
            count: volume(&axes),
            within_row,
            sum_bytes: unit / size * sum_size(sums.dtype),
            kernel,
            axes,
        }
    }
}

/// The number of slots at each level of partial sums that `count` indices can need, from level one.
fn slots(count: usize) -> impl Iterator<Item = usize> {
    let windows = (1..=MAX_LEVELS as u32).map(|level| RUN.pow(level));
    windows.take_while(move |&window| window < count).map(move |window| 2 * count.div_ceil(window))
}

/// # Safety
///
/// On the stream's GPU, `grad` and the indices must be readable, and `out` writable.
pub(super) unsafe fn sum(sums: &Sums<'_>, check: bool, stream: &Stream) -> Result<()> {
    let queue = stream.queue()?;
    // SAFETY: the caller vouches for the memory.
    let enqueue = |alarm| unsafe { enqueue(sums, alarm, stream, &queue) };
    watch_indices(&sums.indices, check, &queue, enqueue)
}

/// # Safety
///
/// As for [`sum`].
unsafe fn enqueue(
    sums: &Sums<'_>,
    alarm: DevicePointer,
    stream: &Stream,
    queue: &Queue,
) -> Result<()> {
    let (count, rows, columns) = (sums.indices.view.len(), sums.indices.size, Columns::of(sums));
    let route = Route::choose(count, rows);
    let (_scratch, (memory, sorter)) = DeviceBuffer::carved(stream, |scratch| {
        let mut sorter =
            (count > 0 && route == Route::RadixSort).then(|| Sorter::new(count as u32, queue));
        let control = sorter.as_ref().map(|sorter| sorter.control(1, scratch));
        let spans = scratch.take(8 * rows);
        if route != Route::Counting {
            scratch.zero_taken();
        }
        let [order, sorted_keys] = [(); 2].map(|()| scratch.take(4 * count));
        let mut memory = Memory { spans, order, sorted_keys, ..Memory::default() };
        for (partials, slots) in memory.partials.iter_mut().zip(slots(count)) {
            *partials = scratch.take(slots * columns.count * columns.sum_bytes);
        }
        if let Some((sorter, control)) = sorter.as_mut().zip(control) {
            let results = Sorted { order, sorted_words: sorted_keys, ..Sorted::default() };
            memory.keys = sorter.add(control, results, scratch);
        }
        (memory, sorter)
    })?;

    let positions = sums.positions.iter().filter(|axis| axis.len > 0);
    let lanes = columns.count.div_ceil(COLUMNS);
    let mut job = Job {
        grad: DevicePointer::new(sums.grad),
        out: DevicePointer::new(sums.out),
        row_step: sums.row_step as i64,
        lookup: Lookup::new(&sums.indices, alarm),
        count: count as u32,
        level: 0,
        memory,
        items: 0,
        columns: columns.count as u64,
        lanes: lanes as u64,
        together: Divisor::default(),
        sums: Divisor::default(),
        by_position: Walk::new(positions.map(|&axis| sums.indices.in_elements(axis, 1))),
        by_column: Walk::new(columns.axes.iter().copied()),
    };

    // SAFETY: the job describes the caller's arrays and the scratch, and every index is tested.
    let launch = |name, items: usize, job: &Job| unsafe {
        queue.launch_early(&PROGRAM, name, items.div_ceil(THREADS as usize), THREADS, 0, job)
    };
    if route == Route::Counting {
        launch(c"count_places", count.max(rows) * WARP, &job)?;
    }
    if let Some(sorter) = sorter {
        queue.compile_ahead(&PROGRAM, &[c"find_spans", columns.kernel]);
        sorter.compile_ahead(queue);
        launch(c"find_keys", count.div_ceil(KEYS_PER_THREAD as usize), &job)?;
        // SAFETY: the keys and the control have been queued.
        unsafe { sorter.launch(queue) }?;
        launch(c"find_spans", (count + 1).div_ceil(KEYS_PER_THREAD as usize), &job)?;
    }
    // Neighbouring threads should write neighbouring bytes.
    let partial_levels = (1..).zip(slots(count)).map(|(level, slots)| (level, slots, lanes));
    for (level, sums, together) in partial_levels.chain([(0, rows, columns.within_row.min(lanes))])
    {
        let items = lanes.next_multiple_of(together) * sums;
        (job.level, job.items) = (level, items as u64);
        (job.together, job.sums) = (Divisor::new(together), Divisor::new(sums));
        launch(columns.kernel, items, &job)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Route::{self, *};

    #[test]
    fn routes() {
        let table = [(2048, 4096, Counting), (2049, 10, RadixSort), (10, 50_257, RadixSort)];
        for (indices, rows, route) in table {
            assert_eq!(Route::choose(indices, rows), route, "{indices} into {rows}");
        }
    }

    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles();
    }
}
