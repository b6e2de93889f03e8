//! Gathering along an axis: the contract and its checks.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
#[cfg(test)]
pub(super) mod reference;
#[cfg(test)]
pub(super) mod tests;

use crate::ops::forms::forms;
use crate::primitives::indices::Indices;
use crate::tensor::{
    Axes, Axis, Expect, MAX_RANK, Output, Shaped, in_memory_order, new_result, resolve_axis,
    take_run,
};
use crate::{Device, Error, Result, TakeOptions, Tensor, TensorSpec, View, ViewMut};

forms! {
    "take" (x: &View<'_>, indices: &View<'_>, options: &TakeOptions) {
        let problem = Problem::checked(x, indices, options)?;
    }

    /// The slices of `x` at `indices` along an axis, which the axes of `indices` replace.
    ///
    /// Indices are integers of any type and rank. For an axis of length `n` they lie from `-n` to
    /// `n - 1`, and the first that does not is an error of kind [`Index`](crate::ErrorKind::Index).
    /// So an empty axis takes only empty indices. Elements of any type are copied bit for bit.
    ///
    /// On a GPU the call waits for its stream once, unless [`TakeOptions::check`] is turned off.
    ///
    /// ```
    /// use rifflebox::{TakeOptions, View, take};
    ///
    /// let x = View::new(&[1, 2, 3, 4, 5, 6], &[3, 2])?;
    /// let indices = View::new(&[-1, 0, 0], &[3])?;
    /// let rows = take(&x, &indices, &TakeOptions::new(0))?;
    /// assert_eq!(rows.as_slice::<i32>()?, [5, 6, 1, 2, 1, 2]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn take(..) -> Result<Tensor> {
        // SAFETY: `solve` writes every element.
        unsafe { new_result(&problem.spec, x.device(), |out| problem.solve(out)) }
    }

    /// [`take`] into `out`, which must be as [`take_spec`] says. After an error about an index, the
    /// contents of `out` are unspecified.
    pub fn take_into(.., out: &mut ViewMut<'_>) -> Result<()> {
        problem.solve(Output::one(out, &problem.spec, [("x", x), ("indices", indices)])?)
    }

    /// The type and shape of the result of [`take`]. Checks everything but the values of the
    /// indices.
    pub fn take_spec(..) -> Result<TensorSpec> {
        Ok(problem.spec)
    }
}

/// The resolved axis and the result.
fn spec<A: Shaped>(x: &A, indices: &A, axis: isize) -> Result<(usize, TensorSpec<A::Length>)> {
    let axis = resolve_axis(axis, x.shape().len(), "x")?;
    indices.expect_integers("indices")?;
    let rank = x.shape().len() - 1 + indices.shape().len();
    if rank > MAX_RANK {
        return Err(Error::value(format!(
            "the result has rank {rank}, which is above the limit of {MAX_RANK}"
        )));
    }
    Ok((axis, TensorSpec::replacing(x, axis..axis + 1, indices.shape())))
}

/// A call whose shapes, types and devices are known to be right.
struct Problem<'a> {
    x: &'a View<'a>,
    indices: Indices<'a>,
    check: bool,
    spec: TensorSpec,
}

/// A call as a walk over its result. At the offsets `[source, target, index]` of each step, `run`
/// bytes go to `target` from `source`, plus `row_step` times the row that is named at `index`.
struct Gather<'a> {
    source: *const u8,
    target: *mut u8,
    indices: Indices<'a>,
    /// With steps in bytes, by falling size of the target's, which may be negative.
    axes: Axes<3>,
    run: usize,
    row_step: isize,
}

// SAFETY: a gather only names addresses, and following them is `unsafe`.
unsafe impl Sync for Gather<'_> {}

impl<'a> Problem<'a> {
    fn checked(x: &'a View<'a>, indices: &'a View<'a>, options: &TakeOptions) -> Result<Self> {
        let (axis, spec) = spec(x, indices, options.axis)?;
        indices.device().expect_same("indices", "x", x.device())?;
        let indices = Indices { view: indices, size: x.shape()[axis], axis };
        Ok(Self { x, indices, check: options.check, spec })
    }

    fn solve(&self, mut out: Output<'_>) -> Result<()> {
        if out.layout().len() == 0 || out.dtype().size() == 0 {
            return if self.check { self.indices.expect_in_range() } else { Ok(()) };
        }
        let gather = self.gather(&mut out);
        // SAFETY: the gather walks the elements of the views.
        unsafe {
            match self.x.device() {
                Device::Cpu => cpu::gather(&gather, self.check),
                #[cfg(feature = "cuda")]
                Device::Cuda(stream) => cuda::gather(&gather, self.check, stream),
            }
        }
    }

    fn gather(&self, out: &mut ViewMut<'_>) -> Gather<'a> {
        let Self { x, indices, .. } = *self;
        let (target, out) = (out.data(), out.layout());
        let indexed = indices.axis..indices.axis + indices.view.shape().len();
        let axes = out.shape().iter().enumerate().map(|(axis, &len)| {
            let (source, index) = match axis {
                _ if axis < indexed.start => (x.step(axis), 0),
                _ if axis < indexed.end => (0, indices.view.step(axis - indexed.start)),
                _ => (x.step(axis + 1 - indexed.len()), 0),
            };
            Axis { len, steps: [source, out.step(axis), index] }
        });
        let (mut axes, size) = (in_memory_order(axes, 1), x.dtype().size());
        let run = size * take_run(&mut axes, [size as isize, size as isize, 0]);
        Gather { source: x.data(), target, indices, axes, run, row_step: x.step(indices.axis) }
    }
}
