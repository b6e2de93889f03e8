//! The launches of `select_backward` on a GPU.

use std::ffi::CStr;

use super::Placement;
use crate::Result;
use crate::cuda::{
    DevicePointer, Divisor, ELEMENT, PRELUDE, Queue, Stream, TypedProgram, VECTOR, WALK, Walk,
    source, typed_program,
};
use crate::primitives::copy::cuda::staging::{LINE, common_alignment};
use crate::primitives::indices::cuda::{LOOKUP, Lookup, watch_indices};
use crate::tensor::{Axes, Axis, in_memory_order};

const THREADS: usize = 256;
const VECTORS_PER_THREAD: usize = 2;

/// The rows that a thread writes for one read of its indices. Where rows are narrow, neighbouring
/// threads share sectors, which should be filled soon.
const WIDE_ROWS_PER_THREAD: usize = 32;
const NARROW_ROWS_PER_THREAD: usize = 8;

const INDICES: usize = 1;
const OUT: usize = 2;

static PROGRAM: TypedProgram = typed_program! {
    main: source!("kernels.cu"),
    headers: &[&[PRELUDE, WALK, ELEMENT, LOOKUP]],
    constants: [("THREADS", THREADS as u32), ("VECTORS_PER_THREAD", VECTORS_PER_THREAD as u32)],
};

/// `Job` of the kernels.
#[repr(C)]
struct Job {
    grad: DevicePointer,
    out: DevicePointer,
    lookup: Lookup,
    row_step: i64,
    pack_steps: [i64; 2],
    rows_per_thread: u32,
    accumulates: bool,
    size: Divisor,
    count: u64,
    walk: Walk<4>,
}

/// A kernel, and the items that it walks.
struct Launch {
    kernel: &'static CStr,
    axes: Axes<4>,
    blocks: usize,
    pack_steps: [isize; 2],
    rows_per_thread: usize,
}

impl Launch {
    /// With a thread for each item.
    fn new(kernel: &'static CStr, axes: Axes<4>) -> Self {
        let blocks = count(&axes).div_ceil(THREADS);
        Self { kernel, axes, blocks, pack_steps: [0; 2], rows_per_thread: 1 }
    }
}

fn count(axes: &[Axis<4>]) -> usize {
    axes.iter().map(|axis| axis.len).product()
}

/// # Safety
///
/// On the stream's GPU, `grad` and the indices must be readable, and `out` writable.
pub(super) unsafe fn place(placement: &Placement<'_>, check: bool, stream: &Stream) -> Result<()> {
    let queue = stream.queue()?;
    watch_indices(&placement.indices, check, &queue, |alarm| {
        // SAFETY: both launches walk the placement, and the caller vouches for the memory.
        unsafe {
            if !placement.accumulate {
                enqueue(placement, &filling(placement), alarm, &queue)?;
            }
            if placement.accumulate || placement.within.len > 1 {
                enqueue(placement, &scattering(placement), alarm, &queue)?;
            }
        }
        Ok(())
    })
}

/// An axis of the placement as the kernels walk it.
fn walked(placement: &Placement<'_>, axis: Axis<3>) -> Axis<4> {
    let Axis { len, steps: [grad, indices, out] } = placement.indices.in_elements(axis, INDICES);
    Axis { len, steps: [grad, indices, out, 0] }
}

fn scattering(placement: &Placement<'_>) -> Launch {
    let mut within = placement.within;
    within.steps[OUT] = 0;
    let axes = placement.slices.iter().chain([&within]).map(|&axis| walked(placement, axis));
    Launch::new(c"scatter", in_memory_order(axes, INDICES))
}

fn filling(placement: &Placement<'_>) -> Launch {
    let (size, rows) = (placement.dtype.size(), placement.indices.size);
    let (row_step, out) = (placement.within.steps[OUT], placement.out.addr());
    let mut axes: Axes<4> = placement.slices.iter().map(|&axis| walked(placement, axis)).collect();

    let dense_bytes = axes.iter().rev().try_fold(rows * size, |bytes, axis| {
        (axis.steps[OUT] == bytes as isize).then(|| bytes * axis.len)
    });
    if let Some(bytes) = dense_bytes
        && row_step == size as isize
        && rows * size >= VECTOR
        && out.is_multiple_of(VECTOR)
    {
        let blocks = bytes.div_ceil(THREADS * VECTORS_PER_THREAD * VECTOR);
        return Launch { blocks, ..Launch::new(c"along", axes) };
    }

    let place =
        axes.partition_point(|axis| axis.steps[OUT].unsigned_abs() > row_step.unsigned_abs());
    let is_wide = count(&axes[place..]) * size >= LINE;
    let most_rows = if is_wide { WIDE_ROWS_PER_THREAD } else { NARROW_ROWS_PER_THREAD };
    let rows_per_thread = rows.div_ceil(rows.div_ceil(most_rows));
    let (mut kernel, mut pack_steps) = (c"across_elements", [0; 2]);
    if let Some((last, outer)) = axes.split_last_mut()
        && last.steps[OUT] == size as isize
    {
        let steps = outer.iter().map(|axis| axis.steps[OUT]).chain([row_step]);
        if common_alignment(steps.map(isize::cast_unsigned).chain([out, last.len * size])) == VECTOR
        {
            (kernel, pack_steps) = (c"across_vectors", [last.steps[0], last.steps[INDICES]]);
            *last = last.by(VECTOR / size);
        }
    }
    axes.insert(place, Axis { len: rows, steps: [0, 0, row_step, 1] }.by(rows_per_thread));
    Launch { pack_steps, rows_per_thread, ..Launch::new(kernel, axes) }
}

/// # Safety
///
/// As for [`place`], and `launch` must have been made for `placement`.
unsafe fn enqueue(
    placement: &Placement<'_>,
    launch: &Launch,
    alarm: DevicePointer,
    queue: &Queue,
) -> Result<()> {
    let job = Job {
        grad: DevicePointer::new(placement.grad),
        out: DevicePointer::new(placement.out),
        lookup: Lookup::new(&placement.indices, alarm),
        row_step: placement.within.steps[OUT] as i64,
        pack_steps: launch.pack_steps.map(|step| step as i64),
        rows_per_thread: launch.rows_per_thread as u32,
        accumulates: placement.accumulate,
        size: Divisor::new(placement.indices.size),
        count: count(&launch.axes) as u64,
        walk: Walk::new(launch.axes.iter().copied()),
    };
    let program = PROGRAM.of(placement.dtype);
    // SAFETY: the caller vouches for the memory, and the kernels test every index.
    unsafe { queue.launch_early(program, launch.kernel, launch.blocks, THREADS as u32, 0, &job) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles(crate::DType::is_float);
    }
}
