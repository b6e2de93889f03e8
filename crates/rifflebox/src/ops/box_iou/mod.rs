//! The overlap of pairs of boxes: the contract and its checks.

pub(crate) mod backward;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
#[cfg(test)]
mod tests;

use crate::boxes::geometry::{Geometry, with_corners_in_a_row};
use crate::boxes::{BoxOptions, geometry_setters};
use crate::ops::forms::forms;
use crate::tensor::{Length, Output, Shaped, new_result};
use crate::{Device, Error, Result, Tensor, TensorSpec, View, ViewMut};

/// The options of [`box_iou`] and [`box_iou_backward`](crate::box_iou_backward).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BoxIouOptions {
    boxes: BoxOptions,
    aligned: bool,
}

impl BoxIouOptions {
    /// Intersection over union of every pair, with the format taken from the number of columns.
    pub fn new() -> Self {
        Self::default()
    }

    geometry_setters!();

    /// Compares each row of `a` with the same row of `b` only, for a result of shape `[N]`.
    pub fn aligned(mut self, aligned: bool) -> Self {
        self.aligned = aligned;
        self
    }
}

forms! {
    "box_iou" (a: &View<'_>, b: &View<'_>, options: &BoxIouOptions) {
        let (problem, spec) = Problem::checked(a, b, options)?;
    }

    /// The overlap of each of the `N` boxes of `a` with each of the `M` boxes of `b`, as `[N, M]`.
    ///
    /// Both have one type of integer or float, and fewer than 2^31 rows. The result has the working
    /// type: `f64` for `f64` and integer boxes, else `f32`. If it is empty, no box is read.
    ///
    /// - Upright overlap is `inter / (area_a + area_b - inter)` on corners, with each operation
    ///   rounded to the working type. But if an `f32` xywh or cxcywh box has a size under 16 steps
    ///   of `f32` at its position, its pairs are worked in `f64` and rounded once.
    /// - Rotated, quad and 3-D overlap is computed in `f64` and rounded once.
    /// - A box with no positive width or height overlaps nothing.
    /// - A coordinate or area that is not finite, or a quad that crosses itself, is an error on the
    ///   CPU. A GPU call never waits for its stream and so cannot report one: there, every overlap
    ///   of such a box is NaN.
    ///
    /// ```
    /// use rifflebox::{BoxIouOptions, View, box_iou};
    ///
    /// let a = View::new(&[0.0f32, 0.0, 10.0, 10.0], &[1, 4])?;
    /// let b = View::new(&[0.0f32, 0.0, 10.0, 5.0, 20.0, 20.0, 30.0, 30.0], &[2, 4])?;
    /// assert_eq!(box_iou(&a, &b, &BoxIouOptions::new())?.as_slice::<f32>()?, [0.5, 0.0]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn box_iou(..) -> Result<Tensor> {
        // SAFETY: `solve` writes every element.
        unsafe { new_result(&spec, a.device(), |out| problem.solve(out)) }
    }

    /// [`box_iou`] into `out`, which must be as [`box_iou_spec`] says. After an error about a bad
    /// box, the contents of `out` are unspecified.
    pub fn box_iou_into(.., out: &mut ViewMut<'_>) -> Result<()> {
        problem.solve(Output::one(out, &spec, [("a", a), ("b", b)])?)
    }

    /// The type and shape of the result of [`box_iou`]. Checks everything but the values in the
    /// arrays.
    pub fn box_iou_spec(..) -> Result<TensorSpec> {
        Ok(spec)
    }
}

fn spec<A: Shaped>(
    a: &A,
    b: &A,
    options: &BoxIouOptions,
) -> Result<(Geometry, TensorSpec<A::Length>)> {
    let (geometry, shape_a, shape_b) =
        (Geometry::of_both(a, b, &options.boxes)?, a.shape(), b.shape());
    if options.aligned && !shape_a[0].can_equal(shape_b[0]) {
        return Err(Error::value(format!(
            "a has shape {shape_a:?} and b has shape {shape_b:?}, but aligned needs them equal"
        )));
    }
    let rank = if options.aligned { 1 } else { 2 };
    Ok((geometry, TensorSpec::new(geometry.working_type, &[shape_a[0], shape_b[0]][..rank])))
}

/// A call whose shapes, types, devices and options are known to be right.
struct Problem<'a> {
    a: &'a View<'a>,
    b: &'a View<'a>,
    geometry: Geometry,
    aligned: bool,
}

impl<'a> Problem<'a> {
    fn checked(
        a: &'a View<'a>,
        b: &'a View<'a>,
        options: &BoxIouOptions,
    ) -> Result<(Self, TensorSpec)> {
        let (geometry, spec) = spec(a, b, options)?;
        b.device().expect_same("b", "a", a.device())?;
        Ok((Self { a, b, geometry, aligned: options.aligned }, spec))
    }

    fn counts(&self) -> [usize; 2] {
        [self.a.shape()[0], self.b.shape()[0]]
    }

    fn solve(&self, mut out: Output<'_>) -> Result<()> {
        if self.counts().contains(&0) {
            return Ok(());
        }
        self.in_rows(|problem| match problem.a.device() {
            Device::Cpu => cpu::solve(problem, &mut out),
            #[cfg(feature = "cuda")]
            Device::Cuda(stream) => cuda::solve(problem, stream, &mut out),
        })
    }

    /// Hands `work` this problem with each box in one row, which is how kernels read them.
    fn in_rows(&self, work: impl FnOnce(&Problem<'_>) -> Result<()>) -> Result<()> {
        with_corners_in_a_row(self.a, &self.geometry, |a| {
            with_corners_in_a_row(self.b, &self.geometry, |b| work(&Problem { a, b, ..*self }))
        })
    }
}
