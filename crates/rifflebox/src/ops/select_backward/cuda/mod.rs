//! The launches of `select_backward` on a GPU.

use super::{INDICES, OUT, Placement};
use crate::Result;
use crate::cuda::{
    DevicePointer, Divisor, ELEMENT, PRELUDE, Stream, TypedProgram, VECTOR, WALK, WARP, Walk,
    source, twin, typed_program,
};
use crate::primitives::copy::cuda::staging::common_alignment;
use crate::primitives::indices::cuda::{LOOKUP, Lookup, watch_indices};
use crate::tensor::{Axes, Axis, dense_bytes, in_memory_order, merged, volume};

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
    /// A dense result of this many bytes is cleared, and the gradients are scattered over it.
    Clear(usize),
    /// A dense result of this many bytes is built in shared memory, a piece at a time.
    Pieces(usize),
    /// A thread makes rows by comparing their numbers with the few indices of one slice.
    AcrossSeveral,
    /// The same with the first index of each slice, for a vector of slices or for one. Any further
    /// gradients are scattered afterwards.
    AcrossVectors,
    AcrossElements,
}

impl Route {
    fn choose(call: &Call<'_>) -> Self {
        if call.placement.accumulate {
            return Self::Accumulate;
        }
        let (gradients, (items, bytes)) = (call.gradients.len, call.slab());
        let is_sparse = bytes / SPARSE_BYTES >= items;
        let is_wide = items >= gradients * WARP && bytes > PIECE_BYTES;
        if (2..=MOST_GRADIENTS_OF_THREAD).contains(&gradients) && is_wide && !is_sparse {
            return Self::AcrossSeveral;
        }
        let most_pieces = if gradients > 1 { MOST_PIECES_OF_SLAB } else { 1 };
        let suits_pieces = items <= FEW_GRADIENTS || items.max(bytes) <= most_pieces * PIECE_BYTES;
        let has_vectors = call.has_vectors();
        match call.dense_bytes() {
            Some(all) if suits_pieces => Self::Pieces(all),
            Some(all) if gradients > 1 || (is_sparse && !has_vectors) => Self::Clear(all),
            _ if has_vectors => Self::AcrossVectors,
            _ => Self::AcrossElements,
        }
    }
}

/// # Safety
///
/// On the stream's GPU, `grad` and the indices must be readable, and `out` writable.
pub(super) unsafe fn place(placement: &Placement<'_>, check: bool, stream: &Stream) -> Result<()> {
    let (queue, program) = (stream.queue()?, PROGRAM.of(placement.dtype));
    watch_indices(&placement.indices, check, &queue, |alarm| {
        let call = Call::new(placement, alarm);
        // SAFETY: each job walks the placement, and the kernels test every index.
        let launch = |kernel, blocks, job: Job| unsafe {
            queue.launch_early(program, kernel, blocks, THREADS as u32, 0, &job)
        };
        let by_items =
            |kernel, job: Job| launch(kernel, (job.count as usize).div_ceil(THREADS), job);
        let scatter = || {
            let job = call.scattering();
            launch(c"scatter", (job.count as usize).div_ceil(THREADS * SCATTERED), job)
        };
        let scatter_rest = |()| if call.gradients.len > 1 { scatter() } else { Ok(()) };
        match Route::choose(&call) {
            Route::Accumulate => scatter(),
            Route::Clear(bytes) => {
                // SAFETY: these bytes are the whole of `out`, which is dense.
                unsafe { queue.zero(placement.out, bytes) }?;
                scatter()
            }
            Route::Pieces(bytes) => {
                launch(c"pieces", bytes.div_ceil(PIECE_BYTES), call.in_pieces(bytes))
            }
            Route::AcrossSeveral => {
                let rows = call.gradients.len * ROWS_OF_ELEMENTS;
                by_items(c"across_several", call.across(call.slices.clone(), rows))
            }
            Route::AcrossVectors => {
                by_items(c"across_vectors", call.across_by_vectors()).and_then(scatter_rest)
            }
            Route::AcrossElements => {
                by_items(c"across_elements", call.across_by_elements()).and_then(scatter_rest)
            }
        }
    })
}

/// A placement in the terms of the kernels' walks.
struct Call<'a> {
    placement: &'a Placement<'a>,
    alarm: DevicePointer,
    slices: Axes<4>,
    /// From one gradient of a slice to the next, which takes no step in `out`.
    gradients: Axis<4>,
    rows: Axis<4>,
    /// How many axes of the slices take longer steps in `out` than the rows.
    outer_axes: usize,
}

impl<'a> Call<'a> {
    fn new(placement: &'a Placement<'a>, alarm: DevicePointer) -> Self {
        let walked = |&axis| {
            let Axis { len, steps: [grad, indices, out] } =
                placement.indices.in_elements(axis, INDICES);
            Axis { len, steps: [grad, indices, out, 0] }
        };
        let slices: Axes<4> = placement.slices.iter().map(walked).collect();
        let mut gradients = walked(&placement.within);
        gradients.steps[OUT] = 0;
        let (rows, outer_axes) = placement.rows();
        Self { placement, alarm, slices, gradients, rows, outer_axes }
    }

    fn job(&self, axes: &[Axis<4>]) -> Job {
        Job {
            grad: DevicePointer::new(self.placement.grad),
            out: DevicePointer::new(self.placement.out),
            lookup: Lookup::new(&self.placement.indices, self.alarm),
            row_step: self.rows.steps[OUT] as i64,
            pack_steps: [0; 2],
            gradient_steps: [0, INDICES].map(|array| self.gradients.steps[array] as i64),
            gradients: self.gradients.len as u32,
            rows_per_thread: 0,
            accumulates: self.placement.accumulate,
            out_bytes: 0,
            slab_bytes: Divisor::default(),
            slab_items: 0,
            count: volume(axes) as u64,
            walk: Walk::new(axes.iter().copied()),
        }
    }

    /// The axes of `slices`, with `axis` in the place of the rows.
    fn around(&self, mut slices: Axes<4>, axis: Axis<4>) -> Axes<4> {
        slices.insert(self.outer_axes, axis);
        slices
    }

    fn scattering(&self) -> Job {
        self.job(&in_memory_order(self.around(self.slices.clone(), self.gradients), INDICES))
    }

    /// The gradients and the bytes of a slab: the slices that lie side by side in `out`.
    fn slab(&self) -> (usize, usize) {
        let slices = volume(&self.slices[self.outer_axes..]);
        (slices * self.gradients.len, slices * self.rows.len * self.placement.dtype.size())
    }

    /// Those of `out`, if it is dense and aligned.
    fn dense_bytes(&self) -> Option<usize> {
        let of_out = self.around(self.slices.clone(), self.rows);
        dense_bytes(&of_out, OUT, self.placement.dtype.size())
            .filter(|_| self.placement.out.addr().is_multiple_of(VECTOR))
    }

    fn in_pieces(&self, out_bytes: usize) -> Job {
        let (slab_items, slab_bytes) = self.slab();
        Job {
            out_bytes: out_bytes as u64,
            slab_bytes: Divisor::new(slab_bytes),
            slab_items: slab_items as u32,
            ..self.job(&merged(self.around(self.slices.clone(), self.gradients)))
        }
    }

    fn across(&self, packs: Axes<4>, rows: usize) -> Job {
        Job { rows_per_thread: rows as u32, ..self.job(&self.around(packs, self.rows.by(rows))) }
    }

    fn across_by_elements(&self) -> Job {
        let size = self.placement.dtype.size();
        let are_rows_dense = self.rows.steps[OUT].unsigned_abs() == size;
        self.across(
            self.slices.clone(),
            if are_rows_dense { VECTOR / size } else { ROWS_OF_ELEMENTS },
        )
    }

    /// Whether the slices lie side by side in whole, aligned vectors of `out`.
    fn has_vectors(&self) -> bool {
        let size = self.placement.dtype.size();
        let Some((last, outer)) = self.slices.split_last() else { return false };
        let steps = outer.iter().chain([&self.rows]).map(|axis| axis.steps[OUT].cast_unsigned());
        let alignment = common_alignment(steps.chain([self.placement.out.addr(), last.len * size]));
        last.steps[OUT] == size as isize && alignment == VECTOR
    }

    fn across_by_vectors(&self) -> Job {
        let (per_vector, mut packs) = (VECTOR / self.placement.dtype.size(), self.slices.clone());
        let last = packs.last_mut().expect("vectors lie along an axis");
        let pack_steps = [last.steps[0] as i64, last.steps[INDICES] as i64];
        *last = last.by(per_vector);
        Job { pack_steps, ..self.across(packs, per_vector.max(LEAST_ROWS_OF_VECTORS)) }
    }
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
            ([1024, 64, 1], 8, false, Pieces(1024 * 64 * 4)),
            ([8, 128_256, 1], 1000, false, Clear(8 * 128_256 * 4)),
        ];
        for (shape, k, accumulate, route) in table {
            Placement::with_shape(shape, k, accumulate, |placement| {
                let call = Call::new(placement, DevicePointer::default());
                assert_eq!(Route::choose(&call), route, "{k} of {shape:?}");
            });
        }
    }

    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles(crate::DType::is_float);
    }
}
