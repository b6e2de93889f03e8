//! `minimum` and `maximum` on a GPU.

use super::Pairs;
use crate::Result;
use crate::cuda::{
    DevicePointer, Divisor, Stream, TypedProgram, VECTOR, Walk, source, twin, typed_program,
};
use crate::primitives::order::cuda::{KEYS, Order};
use crate::primitives::packs::{
    Arrays, ELEMENTS_PER_THREAD, HEADERS, Job, THREADS, VECTORS_PER_THREAD,
};
use crate::tensor::{Axis, dense_bytes, volume};

static PROGRAM: TypedProgram = typed_program! {
    main: source!("kernels.cu"),
    headers: &[HEADERS, &[KEYS, source!("ragged.cuh")]],
    constants: [THREADS, VECTORS_PER_THREAD, ELEMENTS_PER_THREAD],
    twins: &[twin::<Job<3, Order>>("Job"), twin::<RaggedJob>("RaggedJob")],
};

/// Those of one vector add up to an `i32`.
const LONGEST_JUMP: usize = 1 << 26;

kernel_struct! {
    struct RaggedJob {
        operands: [DevicePointer; 2],
        out: DevicePointer,
        steps: [i32; 2],
        jumps: [i32; 2],
        are_like_out: [bool; 2],
        len: u64,
        row_len: Divisor,
        stretch_len: Divisor,
        walk: Walk<2>,
        order: Order,
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Route {
    /// `packs.cuh`, which goes by elements where rows are not whole vectors.
    Packs,
    /// Such rows of a dense result still go by vectors. On an H100 that is 1.6 times as fast for
    /// rows of 85 `f16`, and 2.2 times for RGB pixels.
    Ragged { has_short_rows: bool },
}

impl Route {
    fn choose(&Pairs { out, dtype, ref axes, .. }: &Pairs) -> Self {
        let (size, &[.., above, row]) = (dtype.size(), axes.as_slice()) else { return Self::Packs };
        let has_short_rows = row.len * size < VECTOR;
        let (stretch_len, jumps) = stretch(above, row, has_short_rows);
        let suits = dense_bytes(axes, 2, size).is_some()
            && out.addr().is_multiple_of(VECTOR)
            && !(row.len * size).is_multiple_of(VECTOR)
            && (axes.len() == 2 || stretch_len * size >= VECTOR)
            && jumps.iter().all(|jump| jump.unsigned_abs() <= LONGEST_JUMP)
            && row.steps.iter().all(|step| step.unsigned_abs() <= VECTOR);
        if suits { Self::Ragged { has_short_rows } } else { Self::Packs }
    }
}

/// The elements that a kernel steps through without the walk, and how far each operand then jumps
/// at the end of a row.
fn stretch(above: Axis<3>, row: Axis<3>, has_short_rows: bool) -> (usize, [isize; 2]) {
    let jump = |n: usize| above.steps[n] - row.len as isize * row.steps[n];
    if has_short_rows { (above.len * row.len, [0, 1].map(jump)) } else { (row.len, [0; 2]) }
}

impl RaggedJob {
    fn new(pairs: &Pairs, has_short_rows: bool, order: Order) -> Self {
        let &Pairs { a, b, out, dtype, ref axes, .. } = pairs;
        let (size, &[above, row]) = (dtype.size(), axes.last_chunk().expect("there are rows"));
        let (stretch_len, jumps) = stretch(above, row, has_short_rows);
        let is_like_out = |n: usize| {
            [a, b][n].addr().is_multiple_of(VECTOR) && dense_bytes(axes, n, size).is_some()
        };
        Self {
            operands: [a, b].map(DevicePointer::new),
            out: DevicePointer::new(out),
            steps: [0, 1].map(|n| row.steps[n] as i32),
            jumps: jumps.map(|jump| jump as i32),
            are_like_out: [0, 1].map(is_like_out),
            len: volume(axes) as u64,
            row_len: Divisor::new(row.len),
            stretch_len: Divisor::new(stretch_len),
            walk: Walk::new(axes.iter().map(|axis| axis.of([0, 1]))),
            order,
        }
    }
}

/// # Safety
///
/// On the stream's GPU, the operands must be readable, and `out` writable.
pub(super) unsafe fn choose(pairs: &Pairs, stream: &Stream) -> Result<()> {
    let &Pairs { a, b, out, dtype, extreme, ref axes } = pairs;
    let (queue, program) = (stream.queue()?, PROGRAM.of(dtype));
    let order = Order::new(dtype, extreme, extreme);
    match Route::choose(pairs) {
        Route::Packs => {
            let arrays = Arrays { data: [a, b, out], inputs: 2, size: dtype.size() };
            // SAFETY: the kernels take an order, and the caller vouches for the memory.
            unsafe { arrays.visit(axes, program, order, &queue) }
        }
        Route::Ragged { has_short_rows } => {
            let kernel = if has_short_rows { c"short_ragged_rows" } else { c"long_ragged_rows" };
            let blocks = (volume(axes) * dtype.size()).div_ceil(THREADS * VECTOR);
            let job = RaggedJob::new(pairs, has_short_rows, order);
            // SAFETY: the job walks the pairs, for which the caller vouches.
            unsafe { queue.launch_early(program, kernel, blocks, THREADS as u32, 0, &job) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::primitives::order::Extreme;

    /// Of a matrix of bytes and one row.
    #[test]
    fn routes() {
        let ragged = |has_short_rows| Route::Ragged { has_short_rows };
        for (len, route) in [(64, Route::Packs), (85, ragged(false)), (3, ragged(true))] {
            let above = Axis { len: 1000, steps: [len as isize, 0, len as isize] };
            let axes = [above, Axis { len, steps: [1; 3] }][..].into();
            let (out, dtype) = (std::ptr::null_mut(), crate::DType::U8);
            let pairs = Pairs { a: out, b: out, out, dtype, extreme: Extreme::Largest, axes };
            assert_eq!(Route::choose(&pairs), route, "rows of {len}");
        }
    }

    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles(|_| true);
    }
}
