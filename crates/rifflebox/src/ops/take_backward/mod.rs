//! The gradient of `take`: the contract and its checks.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use crate::ops::forms::forms;
use crate::primitives::indices::Indices;
use crate::tensor::{
    Axes, Axis, Expect, Length, MAX_RANK, Output, Shaped, can_match, in_memory_order, merged,
    new_result, resolve_axis,
};
use crate::{DType, Device, Error, Result, TakeOptions, Tensor, TensorSpec, View, ViewMut};

/// The number of terms that are added one after another. Results depend on it.
const RUN: usize = 64;

/// Both devices keep positions and rows in 32 bits.
const MAX_INDICES: usize = i32::MAX as usize;
const MAX_SIZE: usize = u32::MAX as usize;

/// The bytes of a sum of such terms.
fn sum_size(dtype: DType) -> usize {
    dtype.size().max(size_of::<f32>())
}

forms! {
    "take_backward" (grad: &View<'_>, indices: &View<'_>, size: usize, options: &TakeOptions) {
        let problem = Problem::checked(grad, indices, size, options)?;
    }

    /// The gradient of [`take`](crate::take) for an input whose axis had length `size`: each row is
    /// the sum of the slices of `grad` that were taken from it, or zero.
    ///
    /// - `grad` holds floats, and has the shape of the result of `take`. Without indices, the
    ///   result is all +0.
    /// - Indices are checked as in `take`, and a GPU call waits for that as it does there.
    /// - A row's terms are added in the order of their indices, from +0, in runs of 64. While there
    ///   is more than one run, the runs' sums are added in the same way. So the bits depend on the
    ///   indices alone, and the rounding error grows with the logarithm of the number of terms.
    /// - `f16` and `bf16` are summed in `f32` and rounded once.
    /// - There are fewer than 2^31 indices, and `size` is below 2^32.
    ///
    /// ```
    /// use rifflebox::{TakeOptions, View, take_backward};
    ///
    /// let grad = View::new(&[1.0f32, 2.0, 4.0], &[3])?;
    /// let indices = View::new(&[-1, 0, 0], &[3])?;
    /// let sums = take_backward(&grad, &indices, 3, &TakeOptions::new(0))?;
    /// assert_eq!(sums.as_slice::<f32>()?, [6.0, 0.0, 1.0]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn take_backward(..) -> Result<Tensor> {
        // SAFETY: `solve` writes every element.
        unsafe { new_result(&problem.spec, grad.device(), |out| problem.solve(out)) }
    }

    /// [`take_backward`] into `out`, which must be as [`take_backward_spec`] says, and is
    /// overwritten. After an error about an index, its contents are unspecified.
    pub fn take_backward_into(.., out: &mut ViewMut<'_>) -> Result<()> {
        problem.solve(Output::one(out, &problem.spec, [("grad", grad), ("indices", indices)])?)
    }

    /// The type and shape of the result of [`take_backward`]. Checks everything but the values of
    /// the indices.
    pub fn take_backward_spec(..) -> Result<TensorSpec> {
        Ok(problem.spec)
    }
}

/// The resolved axis and the result.
fn spec<A: Shaped>(
    grad: &A,
    indices: &A,
    size: A::Length,
    axis: isize,
) -> Result<(usize, TensorSpec<A::Length>)> {
    grad.expect_floats("grad")?;
    indices.expect_integers("indices")?;
    let (shape, indexed) = (grad.shape(), indices.shape());
    let mismatch = |place: &str| {
        Error::value(format!(
            "grad has shape {shape:?}, but must have the shape of indices, {indexed:?}, {place}"
        ))
    };
    let rank = (shape.len() + 1).saturating_sub(indexed.len());
    if rank == 0 {
        return Err(mismatch("among its axes"));
    }
    let axis = resolve_axis(axis, rank, "the result")?;
    let replaced = axis..axis + indexed.len();
    if !can_match(&shape[replaced.clone()], indexed) {
        return Err(mismatch(&format!("from axis {axis}")));
    }
    let count = indexed.iter().map(|len| len.known().unwrap_or(0)).fold(1, usize::saturating_mul);
    Error::expect_within("the number of indices", count, MAX_INDICES)?;
    Error::expect_within("size", size, MAX_SIZE)?;
    Error::expect_within("the rank of the result", rank, MAX_RANK)?;
    Ok((axis, TensorSpec::replacing(grad, replaced, &[size])))
}

/// A call whose shapes, types and devices are known to be right.
struct Problem<'a> {
    grad: &'a View<'a>,
    indices: Indices<'a>,
    check: bool,
    spec: TensorSpec,
}

/// A call as sums of rows: the row of `grad` at each position is added to the row of `out` that
/// the index there names. Steps are in bytes, and `out` is not empty.
struct Sums<'a> {
    grad: *const u8,
    out: *mut u8,
    dtype: DType,
    indices: Indices<'a>,
    /// In row-major order, with steps in `grad` and in the indices. There may be no positions.
    positions: Axes<2>,
    /// All the other axes, with steps in `grad` and in `out`, by falling size of the latter.
    columns: Axes<2>,
    /// From one row of `out` to the next.
    row_step: isize,
}

// SAFETY: sums only name addresses, and following them is `unsafe`.
unsafe impl Sync for Sums<'_> {}

impl<'a> Problem<'a> {
    fn checked(
        grad: &'a View<'a>,
        indices: &'a View<'a>,
        size: usize,
        options: &TakeOptions,
    ) -> Result<Self> {
        let (axis, spec) = spec(grad, indices, size, options.axis)?;
        indices.device().expect_same("indices", "grad", grad.device())?;
        Ok(Self {
            grad,
            indices: Indices { view: indices, size, axis },
            check: options.check,
            spec,
        })
    }

    fn solve(&self, mut out: Output<'_>) -> Result<()> {
        if out.layout().len() == 0 {
            return if self.check { self.indices.expect_in_range() } else { Ok(()) };
        }
        let sums = self.sums(&mut out);
        // SAFETY: the sums walk the elements of the views.
        unsafe {
            match self.grad.device() {
                Device::Cpu => cpu::sum(&sums, self.check),
                #[cfg(feature = "cuda")]
                Device::Cuda(stream) => cuda::sum(&sums, self.check, stream),
            }
        }
    }

    fn sums(&self, out: &mut ViewMut<'_>) -> Sums<'a> {
        let Self { grad, indices, .. } = *self;
        let Indices { view, axis, .. } = indices;
        let (data, out) = (out.data(), out.layout());
        let positions = match view.len() {
            0 => Axes::from_elem(Axis { len: 0, steps: [0; 2] }, 1),
            _ => merged(view.shape().iter().enumerate().map(|(inner, &len)| Axis {
                len,
                steps: [grad.step(axis + inner), view.step(inner)],
            })),
        };
        let columns = (0..out.shape().len()).filter(|&other| other != axis).map(|other| {
            let in_grad = if other < axis { other } else { other + view.shape().len() - 1 };
            Axis { len: out.shape()[other], steps: [grad.step(in_grad), out.step(other)] }
        });
        let (columns, row_step) = (in_memory_order(columns, 1), out.step(axis));
        Sums {
            grad: grad.data(),
            out: data,
            dtype: grad.dtype(),
            indices,
            positions,
            columns,
            row_step,
        }
    }
}
