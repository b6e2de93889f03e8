//! Soft-NMS: the contract and its checks.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod decay;
pub(super) mod def;
mod options;
#[cfg(test)]
mod tests;

use decay::Decay;
pub use options::{SoftMethod, SoftNmsOptions};

use crate::boxes::{self, Inputs};
use crate::error::in_operator;
use crate::tensor::{Output, Shaped, new_results};
use crate::{DType, Device, Error, Overlap, Result, Tensor, TensorSpec, View, ViewMut};

/// Soft-NMS (Bodla et al., 2017), which lowers the scores of overlapping boxes instead of dropping
/// them. Returns the `i64` rows in the order that they were picked, and their scores by then.
///
/// - Each step picks the best box that is left, and of equal scores the lower row. It multiplies the
///   score of every other box of its group by a factor that depends on their
///   [`box_iou`](crate::box_iou).
/// - Scores are `f32` if they came as 32-bit or narrower floats, else `f64`. Factors are worked out
///   in `f64`, and each product is rounded to the scores' type.
/// - A box leaves, unpicked, once its score is not above the options' `score_threshold`.
/// - The checks are those of [`nms`](crate::nms), and no boxes give empty results.
///
/// On a GPU the call waits for its stream once. Boxes that are joined by a chain of overlaps are
/// picked one by one, and other such sets beside them.
///
/// ```
/// use rifflebox::{SoftMethod, SoftNmsOptions, View, soft_nms};
///
/// // The second box is half of the first.
/// let boxes = View::new(&[0, 0, 10, 10, 0, 0, 10, 5, 50, 50, 60, 60], &[3, 4])?;
/// let scores = View::new(&[0.9f32, 0.8, 0.7], &[3])?;
/// let (rows, scores) = soft_nms(&boxes, &scores, &SoftNmsOptions::new().method(SoftMethod::Linear))?;
/// assert_eq!(rows.as_slice::<i64>()?, [0, 2, 1]);
/// assert_eq!(scores.as_slice::<f32>()?, [0.9, 0.7, 0.4]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn soft_nms(
    boxes: &View<'_>,
    scores: &View<'_>,
    options: &SoftNmsOptions<'_>,
) -> Result<(Tensor, Tensor)> {
    in_operator("soft_nms", || {
        let problem = Problem::checked(boxes, scores, options)?;
        // SAFETY: the tensors are cut to the elements that `solve` writes.
        let ([rows, lowered], count) =
            unsafe { new_results(&problem.specs(), boxes.device(), |out| problem.solve(out)) }?;
        Ok((rows.truncated(count)?, lowered.truncated(count)?))
    })
}

/// [`soft_nms`] into the start of `out`, which must be as [`soft_nms_spec`] says. Returns how many
/// picks it wrote. The rest of `out` stays as it was.
pub fn soft_nms_into(
    boxes: &View<'_>,
    scores: &View<'_>,
    options: &SoftNmsOptions<'_>,
    out: (&mut ViewMut<'_>, &mut ViewMut<'_>),
) -> Result<usize> {
    in_operator("soft_nms", || {
        let problem = Problem::checked(boxes, scores, options)?;
        problem.solve(Output::pair(out, &problem.specs(), problem.nms.inputs())?)
    })
}

/// The outputs that [`soft_nms_into`] needs, with room for every box, or for `max_output` if that
/// is less. Checks everything but the values in the arrays.
pub fn soft_nms_spec(
    boxes: &View<'_>,
    scores: &View<'_>,
    options: &SoftNmsOptions<'_>,
) -> Result<(TensorSpec, TensorSpec)> {
    in_operator("soft_nms", || Ok(Problem::checked(boxes, scores, options)?.specs().into()))
}

fn expect_sigma(sigma: f64) -> Result<()> {
    if sigma.is_finite() && sigma > 0.0 {
        return Ok(());
    }
    Err(Error::value(format!("sigma is {sigma:?}, but must be positive and finite")))
}

fn specs<A: Shaped>(rows: TensorSpec<A::Length>, scores: &A) -> [TensorSpec<A::Length>; 2] {
    let lowered = TensorSpec::new(scores.dtype().working_type(), rows.shape());
    [rows, lowered]
}

/// A call whose shapes, types, devices and options are known to be right.
struct Problem<'a> {
    /// Its threshold is the overlap above which a score changes.
    nms: boxes::Problem<'a>,
    scores: &'a View<'a>,
    decay: Decay,
}

impl<'a> Problem<'a> {
    fn checked(
        boxes: &'a View<'a>,
        scores: &'a View<'a>,
        options: &'a SoftNmsOptions<'a>,
    ) -> Result<Self> {
        let inputs = Inputs { boxes, scores: Some(scores), groups: options.groups.as_ref() };
        let mut nms = boxes::Problem::checked(&["N"], &inputs, &options.boxes, options.max_output)?;
        let SoftNmsOptions { method, sigma, .. } = *options;
        expect_sigma(sigma)?;
        if nms.geometry.overlap == Overlap::ProbIou {
            return Err(Error::value(r#"overlap is "probiou", but must be "iou" or "ios""#));
        }
        let is_gaussian = method == SoftMethod::Gaussian;
        if is_gaussian {
            nms.threshold = 0.0;
        }
        let rounds_to_f32 = scores.dtype().working_type() == DType::F32;
        Ok(Self { nms, scores, decay: Decay { sigma, is_gaussian, rounds_to_f32 } })
    }

    fn specs(&self) -> [TensorSpec; 2] {
        specs(self.nms.spec(), self.scores)
    }

    fn solve(&self, [mut rows, mut scores]: [Output<'_>; 2]) -> Result<usize> {
        if self.nms.count == 0 {
            return Ok(0);
        }
        self.nms.in_rows(|&nms| {
            let problem = Problem { nms, ..*self };
            match nms.boxes.device() {
                Device::Cpu => cpu::solve(&problem, &mut rows, &mut scores),
                #[cfg(feature = "cuda")]
                Device::Cuda(stream) => cuda::solve(&problem, stream, &mut rows, &mut scores),
            }
        })
    }
}
