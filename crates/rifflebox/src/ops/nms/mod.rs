//! Non-maximum suppression: the contract and its checks.

pub(super) mod def;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use crate::boxes::{self, Inputs, Problem};
use crate::ops::forms::forms;
use crate::tensor::{Output, new_results};
use crate::{Device, NmsOptions, Result, Tensor, TensorSpec, View, ViewMut};

forms! {
    "nms" (boxes: &View<'_>, scores: Option<&View<'_>>, options: &NmsOptions<'_>) {
        let inputs = Inputs { boxes, scores, groups: options.groups.as_ref() };
        let problem = Problem::checked(&["N"], &inputs, &options.boxes, options.max_output)?;
        let spec = inputs.room_for_rows(options.max_output);
    }

    /// Greedy non-maximum suppression. Returns the `i64` rows of the kept boxes, best first.
    ///
    /// `boxes` is `[N, 4]`, `[N, 5]` for rotated boxes, `[N, 7]` for 3-D ones or `[N, 8]` or
    /// `[N, 4, 2]` for quads, and `scores` is `[N]`; without scores the boxes count as sorted
    /// already. Each holds integers or floats. `N` is below 2^31, and no boxes give an empty
    /// result.
    ///
    /// - Boxes go by falling score, and equal scores (-0 equals +0) by lower row. Integer scores
    ///   are compared as `f64`.
    /// - A box is dropped when its [`box_iou`](crate::box_iou) with a kept box of its group is
    ///   strictly above the threshold.
    /// - A box with no positive width or height is kept and drops nobody.
    /// - A NaN score, a coordinate or area that is not finite, a quad that crosses itself, or a
    ///   group that is not whole is an error whose [`position`](crate::Error::position) is the
    ///   first such row.
    /// - It is also an error if most boxes, and at least two, have a negative width or height, or
    ///   are `f32` xywh or cxcywh with a size under 16 steps of `f32` at their position.
    ///
    /// On a GPU the call waits for its stream once, to learn the length of the result.
    ///
    /// ```
    /// use rifflebox::{Angle, NmsOptions, View, nms};
    ///
    /// // Centre, size and angle. The second box is nearly the first; the third crosses both.
    /// let boxes = [[50.0, 50.0, 40.0, 10.0, 30.0], [51.0, 50.0, 40.0, 10.0, 32.0], [50.0, 50.0, 40.0, 10.0, 120.0]];
    /// let boxes = View::new(boxes.as_flattened(), &[3, 5])?;
    /// let kept = nms(&boxes, None, &NmsOptions::new(0.5).angle(Angle::CcwDegrees))?;
    /// assert_eq!(kept.as_slice::<i64>()?, [0, 2]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn nms(..) -> Result<Tensor> {
        // SAFETY: the tensor is cut to the elements that `solve` writes.
        let ([kept], count) =
            unsafe { new_results(&[spec], boxes.device(), |[out]| solve(&problem, out)) }?;
        kept.truncated(count)
    }

    /// [`nms`] into the start of `out`, which must be as [`nms_spec`] says. Returns how many rows
    /// it wrote. The rest of `out` stays as it was; after an error about a bad box, `out` is
    /// unspecified.
    ///
    /// ```
    /// use rifflebox::{NmsOptions, View, ViewMut, nms_into};
    ///
    /// let boxes = View::new(&[0, 0, 10, 10, 1, 0, 11, 10, 50, 50, 60, 60], &[3, 4])?;
    /// let mut rows = [-1i64; 3];
    /// let count = nms_into(&boxes, None, &NmsOptions::new(0.5), &mut ViewMut::new(&mut rows, &[3])?)?;
    /// assert_eq!((count, rows), (2, [0, 2, -1]));
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn nms_into(.., out: &mut ViewMut<'_>) -> Result<usize> {
        solve(&problem, Output::one(out, &spec, problem.inputs())?)
    }

    /// The output that [`nms_into`] needs: a vector of `i64` with room for every box, or for
    /// `max_output` if that is less. Checks everything but the values in the arrays.
    pub fn nms_spec(..) -> Result<TensorSpec> {
        Ok(spec)
    }
}

fn solve(problem: &Problem<'_>, mut out: Output<'_>) -> Result<usize> {
    if problem.count == 0 {
        return Ok(0);
    }
    problem.in_rows(|problem| match problem.boxes.device() {
        Device::Cpu => boxes::cpu::solve(problem, &mut out),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => boxes::cuda::solve(problem, stream, &mut out),
    })
}
