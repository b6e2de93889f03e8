//! The launches of `select_backward` on a GPU.

use super::plan::{GRAD, INDICES, OUT, Placement};
use crate::Result;
use crate::cuda::{
    DevicePointer, Divisor, ELEMENT, PRELUDE, Stream, TypedProgram, VECTOR, WALK, WARP, Walk,
    source, twin, typed_program,
};
use crate::primitives::copy::cuda::staging::common_alignment;
use crate::primitives::indices::cuda::{LOOKUP, Lookup, watch_indices};
use crate::tensor::{Axis, in_memory_order, merged, volume};

const THREADS: usize = 256;
/// On an H100, half or twice this is up to a tenth slower.
const PIECE_BYTES: usize = 16 << 10;
/// Each piece reads all gradients of its slabs. That is cheap if they are this few: on an
/// H100, 255 cost nothing, and 1,024 a tenth.
const FEW_GRADIENTS: usize = 512;
/// It also beats scattering them, if a slab has at most this many pieces.
const MOST_PIECES_OF_SLAB: usize = 8;
/// The rows that a thread writes for one read of its indices, if it writes single elements. With
/// vectors it writes as many as they have elements, but this many for `f64`. On an H100, twice that
/// is 1% slower, and half up to 30%.
const ROWS_OF_ELEMENTS: usize = 8;
const LEAST_ROWS_OF_VECTORS: usize = 4;
/// The most gradients of a slice that one thread reads. On an H100, 32 are better scattered.
const MOST_GRADIENTS_OF_THREAD: usize = 8;
/// With this many bytes of zeros to a gradient, scattering it costs little beside clearing them.
const SPARSE_BYTES: usize = 512;
/// The gradients that a thread scatters.
const SCATTERED: usize = 4;

static PROGRAM: TypedProgram = typed_program! {
    main: source!("kernels.cu"),
    headers: &[&[PRELUDE, WALK, ELEMENT, LOOKUP]],
    constants: [THREADS, PIECE_BYTES, SCATTERED],
    twins: &[twin::<Job>("Job")],
};

kernel_struct! {
    struct Job {
        grad: DevicePointer,
        out: DevicePointer,
        lookup: Lookup,
        row_step: i64,
        pack_steps: [i64; 2],
        gradient_steps: [i64; 2],
        gradients: u32,
        rows_per_thread: u32,
        accumulates: bool,
        out_bytes: u64,
        slab_bytes: Divisor,
        slab_items: u32,
        count: u64,
        walk: Walk<4>,
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Route {
    /// The gradients are added where they belong.
    Accumulate,
    /// A dense result is cleared, and the gradients are scattered over it.
    Clear,
    /// A dense result is built in shared memory, a piece at a time.
    Pieces,
    /// A thread makes rows by comparing their numbers with the few indices of one slice. On an
    /// H100, that is 2.2 times as fast as `Clear` for two of 21 classes of each pixel.
    AcrossSeveral,
    /// The same with the first index of each slice, for a vector of slices or for one. Any further
    /// gradients are scattered afterwards.
    AcrossVectors,
    AcrossElements,
}

impl Route {
    fn choose(placement: &Placement<'_>) -> Self {
        if placement.accumulate {
            return Self::Accumulate;
        }
        let (gradients, (items, bytes)) = (placement.gradients.len, slab(placement));
        let is_sparse = bytes / SPARSE_BYTES >= items;
        let is_wide = items >= gradients * WARP && bytes > PIECE_BYTES;
        if (2..=MOST_GRADIENTS_OF_THREAD).contains(&gradients) && is_wide && !is_sparse {
            return Self::AcrossSeveral;
        }
        let most_pieces = if gradients > 1 { MOST_PIECES_OF_SLAB } else { 1 };
        let suits_pieces = items <= FEW_GRADIENTS || items.max(bytes) <= most_pieces * PIECE_BYTES;
        let is_dense = placement.is_out_dense() && placement.out.addr().is_multiple_of(VECTOR);
        match has_vectors(placement) {
            _ if is_dense && suits_pieces => Self::Pieces,
            _ if is_dense && gradients > 1 => Self::Clear,
            true => Self::AcrossVectors,
            false if is_dense && is_sparse => Self::Clear,
            false => Self::AcrossElements,
        }
    }
}

/// The gradients and the bytes of a slab: the slices that lie side by side in `out`.
fn slab(placement: &Placement<'_>) -> (usize, usize) {
    let slices = volume(&placement.slices[placement.row_axis()..]);
    (slices * placement.gradients.len, slices * placement.rows.len * placement.dtype.size())
}

/// Whether the slices lie side by side in whole, aligned vectors of `out`.
fn has_vectors(&Placement { out, dtype, ref slices, rows, .. }: &Placement<'_>) -> bool {
    let Some((last, outer)) = slices.split_last() else { return false };
    let steps = outer.iter().chain([&rows]).map(|axis| axis.steps[OUT].cast_unsigned());
    let alignment = common_alignment(steps.chain([out.addr(), last.len * dtype.size()]));
    last.steps[OUT] == dtype.size() as isize && alignment == VECTOR
}

impl Job {
    /// For a walk over `items`.
    fn new(placement: &Placement<'_>, items: &[Axis<4>], alarm: DevicePointer) -> Self {
        let &Placement { grad, out, indices, accumulate, ref slices, gradients, rows, .. } =
            placement;
        let walked = |&axis: &Axis<4>| indices.in_elements(axis, INDICES);
        let in_inputs = |axis| [GRAD, INDICES].map(|array| walked(axis).steps[array] as i64);
        let (slab_items, slab_bytes) = slab(placement);
        Self {
            grad: DevicePointer::new(grad),
            out: DevicePointer::new(out),
            lookup: Lookup::new(&indices, alarm),
            row_step: rows.steps[OUT] as i64,
            pack_steps: slices.last().map_or([0; 2], in_inputs),
            gradient_steps: in_inputs(&gradients),
            gradients: gradients.len as u32,
            rows_per_thread: 0,
            accumulates: accumulate,
            out_bytes: placement.out_bytes() as u64,
            slab_bytes: Divisor::new(slab_bytes),
            slab_items: slab_items as u32,
            count: volume(items) as u64,
            walk: Walk::new(items.iter().map(walked)),
        }
    }
}

/// # Safety
///
/// On the stream's GPU, `grad` and the indices must be readable, and `out` writable.
pub(super) unsafe fn place(placement: &Placement<'_>, check: bool, stream: &Stream) -> Result<()> {
    let &Placement { out, dtype, ref indices, ref slices, gradients, rows, .. } = placement;
    let (queue, program) = (stream.queue()?, PROGRAM.of(dtype));
    let (bytes, per_vector) = (placement.out_bytes(), VECTOR / dtype.size());
    watch_indices(indices, check, &queue, |alarm| {
        let job = |items: &[Axis<4>]| Job::new(placement, items, alarm);
        // SAFETY: each job walks the placement, and the kernels test every index.
        let launch = |kernel, blocks, job: Job| unsafe {
            queue.launch_early(program, kernel, blocks, THREADS as u32, 0, &job)
        };
        let scatter = || {
            let items = in_memory_order(placement.around(gradients), INDICES);
            launch(c"scatter", volume(&items).div_ceil(THREADS * SCATTERED), job(&items))
        };
        let scatter_rest = |()| if gradients.len > 1 { scatter() } else { Ok(()) };
        // A thread takes a pack of neighbouring slices down some rows.
        let across = |kernel, per_pack: usize, rows_per_thread: usize| {
            let mut items = slices.clone();
            if let Some(last) = items.last_mut() {
                *last = last.by(per_pack);
            }
            items.insert(placement.row_axis(), rows.by(rows_per_thread));
            let job = Job { rows_per_thread: rows_per_thread as u32, ..job(&items) };
            launch(kernel, volume(&items).div_ceil(THREADS), job)
        };
        match Route::choose(placement) {
            Route::Accumulate => scatter(),
            // SAFETY: these bytes are the whole of `out`, which is dense.
            Route::Clear => unsafe { queue.zero(out, bytes) }.and_then(|()| scatter()),
            Route::Pieces => {
                let items = merged(placement.around(gradients));
                launch(c"pieces", bytes.div_ceil(PIECE_BYTES), job(&items))
            }
            Route::AcrossSeveral => across(c"across_several", 1, gradients.len * ROWS_OF_ELEMENTS),
            Route::AcrossVectors => {
                let rows_per_thread = per_vector.max(LEAST_ROWS_OF_VECTORS);
                across(c"across_vectors", per_vector, rows_per_thread).and_then(scatter_rest)
            }
            Route::AcrossElements => {
                let are_rows_dense = rows.steps[OUT].unsigned_abs() == dtype.size();
                let rows_per_thread = if are_rows_dense { per_vector } else { ROWS_OF_ELEMENTS };
                across(c"across_elements", 1, rows_per_thread).and_then(scatter_rest)
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::Route::*;
    use super::*;

    #[test]
    fn routes() {
        let table = [
            ([128, 80, 8400], 1, true, Accumulate),
            ([128, 80, 8400], 1, false, AcrossVectors),
            ([32, 21, 513 * 513], 1, false, AcrossElements),
            ([128, 80, 8400], 5, false, AcrossSeveral),
            ([1024, 64, 1], 8, false, Pieces),
            ([8, 128_256, 1], 1000, false, Clear),
        ];
        for (shape, k, accumulate, route) in table {
            Placement::with_shape(shape, k, accumulate, |placement| {
                assert_eq!(Route::choose(placement), route, "{k} of {shape:?}");
            });
        }
    }

    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles(crate::DType::is_float);
    }
}
