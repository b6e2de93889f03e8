//! The host's side of `packs.cuh`: elementwise work on a GPU.

use std::array::from_fn;
use std::ops::Range;

use crate::Result;
use crate::cuda::{
    DevicePointer, ELEMENT, KernelData, PRELUDE, Program, Queue, Source, VECTOR, WALK, Walk, source,
};
use crate::primitives::copy::cuda::staging::common_alignment;
use crate::tensor::{Axes, Axis, volume};

pub(crate) const HEADERS: &[Source] = &[PRELUDE, WALK, ELEMENT, source!("packs.cuh")];

pub(crate) const THREADS: usize = 256;
/// On an H100, two are up to 1% slower, and eight elements nearly twice as slow as four.
pub(crate) const VECTORS_PER_THREAD: usize = 1;
pub(crate) const ELEMENTS_PER_THREAD: usize = 4;

/// Below this many elements, vectors don't repay a second launch for what rows leave over.
const LEAST_FOR_LEFTOVERS: usize = 1 << 20;

/// Where an input is transposed, this many bytes of an output's row go before the next row, so that
/// a block uses whole sectors of both. On an H100, half as many are 12% slower.
const PANEL_BYTES: usize = 128;

kernel_struct! {
    /// `Operand` of the kernels.
    #[derive(Clone, Copy)]
    pub(crate) struct Operand {
        data: DevicePointer,
        step: i64,
        is_vector: bool,
    }
}

kernel_struct! {
    /// `Packs` of the kernels.
    struct Packs<const N: usize> {
        operands: [Operand; N],
        count: u64,
        leftovers: u32,
        walk: Walk<N>,
    }
}

kernel_struct! {
    /// The parameter of an elementwise kernel.
    pub(crate) struct Job<const N: usize, R> {
        packs: Packs<N>,
        rule: R,
    }
}

/// Arrays of elements of `size` bytes. Those from number `inputs` on are written, or else null.
#[derive(Clone, Copy)]
pub(crate) struct Arrays<const N: usize> {
    pub(crate) data: [*const u8; N],
    pub(crate) inputs: usize,
    pub(crate) size: usize,
}

impl<const N: usize> Arrays<N> {
    /// The operands for packs along `inner`, which start anywhere along `outer`.
    pub(crate) fn operands<'a>(
        &self,
        inner: Axis<N>,
        outer: impl Iterator<Item = &'a Axis<N>> + Clone,
    ) -> [Operand; N] {
        from_fn(|array| {
            let (data, step) = (self.data[array], inner.steps[array]);
            let steps = outer.clone().map(|axis| axis.steps[array].cast_unsigned());
            let is_aligned = common_alignment(steps.chain([data.addr()])) == VECTOR;
            let is_vector = data.is_null() || (step == self.size as isize && is_aligned);
            Operand { data: DevicePointer::new(data), step: step as i64, is_vector }
        })
    }

    /// Whether these operands can be written by vectors.
    pub(crate) fn take_vectors(&self, operands: &[Operand; N]) -> bool {
        operands[self.inputs..].iter().all(|operand| operand.is_vector)
    }

    /// Queues the kernels `vectors` and `elements` of `program` so that they visit each element
    /// along `axes` once.
    ///
    /// # Safety
    ///
    /// The kernels take `Packs` followed by `rule`, and begin with `wait_for_earlier_work`, and
    /// `vectors` visits the leftovers. On the queue's GPU, the inputs must be readable and the
    /// outputs writable. No axis is empty.
    pub(crate) unsafe fn visit<R: Copy + KernelData>(
        &self,
        axes: &[Axis<N>],
        program: &'static Program,
        rule: R,
        queue: &Queue,
    ) -> Result<()> {
        let (&inner, outer) = axes.split_last().unwrap_or((&Axis::SINGLE, &[]));
        let launch = |columns: Range<usize>, per_pack: usize, across: Option<usize>| {
            let data =
                from_fn(|n| self.data[n].wrapping_offset(columns.start as isize * inner.steps[n]));
            let operands = Self { data, ..*self }.operands(inner, outer.iter());
            let leftovers = columns.len() % per_pack;
            let row = Axis { len: columns.len() - leftovers, ..inner };
            let walked = self.walked(outer, row, per_pack, across);
            let (count, walk) = (volume(&walked), Walk::new(walked.into_iter()));
            let packs = Packs { operands, count: count as u64, leftovers: leftovers as u32, walk };
            let (kernel, per_thread) = match per_pack {
                1 => (c"elements", ELEMENTS_PER_THREAD),
                _ => (c"vectors", VECTORS_PER_THREAD),
            };
            let blocks = count.div_ceil(THREADS * per_thread);
            // SAFETY: the packs are among the elements, and those written as vectors are aligned.
            unsafe {
                queue.launch_early(program, kernel, blocks, THREADS as u32, 0, &Job { packs, rule })
            }
        };

        let takes_vectors = self.take_vectors(&self.operands(inner, outer.iter()));
        let per_pack = if takes_vectors { VECTOR / self.size } else { 1 };
        let across =
            self.transposed_axis(inner, outer).filter(|_| inner.len * self.size > PANEL_BYTES);
        let grain = if across.is_some() { PANEL_BYTES / self.size } else { per_pack };
        let whole = inner.len / grain * grain;
        let is_small = volume(axes) < LEAST_FOR_LEFTOVERS;
        if whole == inner.len || (whole > 0 && outer.is_empty()) {
            launch(0..inner.len, per_pack, across)
        } else if whole == 0 || is_small {
            launch(0..inner.len, 1, None)
        } else {
            launch(0..whole, per_pack, across)?;
            launch(whole..inner.len, 1, None)
        }
    }

    /// The place in `outer` of an axis along which an input is dense, while `inner` strides it.
    fn transposed_axis(&self, inner: Axis<N>, outer: &[Axis<N>]) -> Option<usize> {
        let mut strided = (0..self.inputs).filter(|&n| inner.steps[n].unsigned_abs() > VECTOR);
        strided
            .find_map(|n| outer.iter().position(|axis| axis.steps[n].unsigned_abs() == self.size))
    }

    /// The axes of the packs, which go by panels down the axis `across` if there is one.
    fn walked(
        &self,
        outer: &[Axis<N>],
        inner: Axis<N>,
        per_pack: usize,
        across: Option<usize>,
    ) -> Axes<N> {
        let mut axes = Axes::from_slice(outer);
        let mut row = inner;
        if let Some(across) = across {
            row.len = PANEL_BYTES / self.size;
            let down = axes.remove(across);
            axes.extend([inner.by(row.len), down]);
        }
        axes.push(row.by(per_pack));
        axes
    }
}
