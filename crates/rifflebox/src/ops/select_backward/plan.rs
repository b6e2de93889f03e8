//! A call as gradients to place in each slice of the result.

use super::{SelectBackwardOptions, cpu, repeats, spec};
use crate::primitives::copy::fill_zeros;
use crate::primitives::indices::Indices;
use crate::tensor::{Axes, Axis, Output, dense_bytes, in_memory_order, volume};
use crate::{DType, Device, Result, TensorSpec, View, ViewMut};

/// Where the steps of each array are in an axis.
pub(super) const GRAD: usize = 0;
pub(super) const INDICES: usize = 1;
pub(super) const OUT: usize = 2;
/// This is no array: its steps count the rows of a slice.
pub(super) const ROW: usize = 3;

/// A call whose shapes, types and devices are known to be right.
pub(super) struct Problem<'a> {
    grad: &'a View<'a>,
    indices: Indices<'a>,
    options: &'a SelectBackwardOptions,
    pub(super) spec: TensorSpec,
}

/// A call as slices of `out`, each of which takes some gradients. Neither is empty. Steps are in
/// bytes.
pub(super) struct Placement<'a> {
    pub(super) grad: *const u8,
    pub(super) out: *mut u8,
    pub(super) dtype: DType,
    pub(super) indices: Indices<'a>,
    pub(super) accumulate: bool,
    /// From slice to slice, in the memory order of `out`.
    pub(super) slices: Axes<4>,
    /// Within a slice: one of these moves in the inputs alone, and the other in `out`.
    pub(super) gradients: Axis<4>,
    pub(super) rows: Axis<4>,
}

// SAFETY: a placement only names addresses, and following them is `unsafe`.
unsafe impl Sync for Placement<'_> {}

impl Placement<'_> {
    /// The place of the rows among the axes of `slices`: after those with longer steps in `out`.
    pub(super) fn row_axis(&self) -> usize {
        let step = |axis: &Axis<4>| axis.steps[OUT].unsigned_abs();
        self.slices.partition_point(|axis| step(axis) > step(&self.rows))
    }

    /// The axes of the slices, with `axis` in that place.
    pub(super) fn around(&self, axis: Axis<4>) -> Axes<4> {
        let mut axes = self.slices.clone();
        axes.insert(self.row_axis(), axis);
        axes
    }

    pub(super) fn out_bytes(&self) -> usize {
        volume(&self.slices) * self.rows.len * self.dtype.size()
    }

    pub(super) fn is_out_dense(&self) -> bool {
        dense_bytes(&self.around(self.rows), OUT, self.dtype.size()).is_some()
    }

    /// Lends one of `k` gradients along the middle axis of a dense `f32` result, without memory.
    #[cfg(test)]
    pub(super) fn with_shape(
        [before, size, after]: [usize; 3],
        k: usize,
        accumulate: bool,
        visit: impl FnOnce(&Placement<'_>),
    ) {
        let view = &View::strided(&[0i64], &[before, k, after], &[0; 3], 0).unwrap();
        let axis = |len, inputs: usize, out: usize| Axis {
            len,
            steps: [4 * inputs, 8 * inputs, 4 * out, 0].map(usize::cast_signed),
        };
        visit(&Placement {
            grad: std::ptr::null(),
            out: std::ptr::null_mut(),
            dtype: DType::F32,
            indices: Indices { view, size, axis: 1 },
            accumulate,
            slices: in_memory_order(
                [axis(before, k * after, size * after), axis(after, 1, 1)],
                OUT,
            ),
            gradients: axis(k, after, 0),
            rows: Axis { len: size, steps: [0, 0, 4 * after as isize, 1] },
        });
    }
}

impl<'a> Problem<'a> {
    pub(super) fn checked(
        grad: &'a View<'a>,
        indices: &'a View<'a>,
        size: usize,
        options: &'a SelectBackwardOptions,
    ) -> Result<Self> {
        let (axis, spec) = spec(grad, indices, size, options)?;
        indices.device().expect_same("indices", "grad", grad.device())?;
        Ok(Self { grad, indices: Indices { view: indices, size, axis }, options, spec })
    }

    pub(super) fn solve(&self, mut out: Output<'_>) -> Result<()> {
        let SelectBackwardOptions { accumulate, mut check, .. } = *self.options;
        if out.layout().len() == 0 {
            return if check { self.indices.expect_in_range() } else { Ok(()) };
        }
        if self.grad.len() == 0 {
            return if accumulate { Ok(()) } else { fill_zeros(&mut out) };
        }
        let placement = self.placement(&mut out);
        if check && placement.gradients.len > 1 {
            repeats::expect_distinct(self.indices)?;
            check = false;
        }
        // SAFETY: the placement walks the elements of the views.
        unsafe {
            match self.grad.device() {
                Device::Cpu => cpu::place(&placement, check),
                #[cfg(feature = "cuda")]
                Device::Cuda(stream) => super::cuda::place(&placement, check, stream),
            }
        }
    }

    fn placement(&self, out: &mut ViewMut<'_>) -> Placement<'a> {
        let Self { grad, indices, options, .. } = *self;
        let (data, out) = (out.data(), out.layout());
        let along = |axis: usize| {
            let own = axis - usize::from(!options.keepdims && axis > indices.axis);
            let steps = [grad.step(own), indices.view.step(own), out.step(axis), 0];
            Axis { len: grad.shape()[own], steps }
        };
        let mut gradients = if options.keepdims { along(indices.axis) } else { Axis::SINGLE };
        gradients.steps[OUT] = 0;
        let others = (0..out.shape().len()).filter(|&axis| axis != indices.axis);
        Placement {
            grad: grad.data(),
            out: data,
            dtype: grad.dtype(),
            indices,
            accumulate: options.accumulate,
            slices: in_memory_order(others.map(along), OUT),
            gradients,
            rows: Axis { len: indices.size, steps: [0, 0, out.step(indices.axis), 1] },
        }
    }
}
