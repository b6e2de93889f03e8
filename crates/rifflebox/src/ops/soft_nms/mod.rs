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
use crate::ops::forms::forms;
use crate::tensor::{Output, Shaped, new_results};
use crate::{DType, Device, Error, Overlap, Result, Tensor, TensorSpec, View, ViewMut};

forms! {
    "soft_nms" (boxes: &View<'_>, scores: &View<'_>, options: &SoftNmsOptions<'_>) {
        let inputs = Inputs { boxes, scores: Some(scores), groups: options.groups.as_ref() };
        let nms = boxes::Problem::checked(&["N"], &inputs, &options.boxes, options.max_output)?;
        expect_decay(options.sigma, options.boxes.overlap)?;
        let specs = specs(inputs.room_for_rows(options.max_output), scores);
    }

    /// Soft-NMS (Bodla et al., 2017), which lowers the scores of overlapping boxes instead of
    /// dropping them. Returns the `i64` rows in the order that they were picked, and their scores
    /// by then.
    ///
    /// - Each step picks the best box that is left, and of equal scores the lower row. It
    ///   multiplies the score of every other box of its group by a factor that depends on their
    ///   [`box_iou`](crate::box_iou).
    /// - Scores are `f32` if they came as 32-bit or narrower floats, else `f64`. Factors are worked
    ///   out in `f64`, and each product is rounded to the scores' type.
    /// - A box leaves, unpicked, once its score is not above the options' `score_threshold`.
    /// - The checks are those of [`nms`](crate::nms), and no boxes give empty results.
    ///
    /// On a GPU the call waits for its stream once. Boxes that are joined by a chain of overlaps
    /// are picked one by one, and other such sets beside them.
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
    pub fn soft_nms(..) -> Result<(Tensor, Tensor)> {
        // SAFETY: the tensors are cut to the elements that `solve` writes.
        let ([rows, lowered], count) =
            unsafe { new_results(&specs, boxes.device(), |out| solve(nms, options, out)) }?;
        Ok((rows.truncated(count)?, lowered.truncated(count)?))
    }

    /// [`soft_nms`] into the start of `out`, which must be as [`soft_nms_spec`] says. Returns how
    /// many picks it wrote. The rest of `out` stays as it was.
    pub fn soft_nms_into(.., out: (&mut ViewMut<'_>, &mut ViewMut<'_>)) -> Result<usize> {
        solve(nms, options, Output::pair(out, &specs, nms.inputs())?)
    }

    /// The outputs that [`soft_nms_into`] needs, with room for every box, or for `max_output` if
    /// that is less. Checks everything but the values in the arrays.
    pub fn soft_nms_spec(..) -> Result<(TensorSpec, TensorSpec)> {
        Ok(specs.into())
    }
}

fn expect_decay(sigma: f64, overlap: Overlap) -> Result<()> {
    if !(sigma.is_finite() && sigma > 0.0) {
        return Err(Error::value(format!("sigma is {sigma:?}, but must be positive and finite")));
    }
    if overlap == Overlap::ProbIou {
        return Err(Error::value(r#"overlap is "probiou", but must be "iou" or "ios""#));
    }
    Ok(())
}

fn specs<A: Shaped>(rows: TensorSpec<A::Length>, scores: &A) -> [TensorSpec<A::Length>; 2] {
    let lowered = TensorSpec::new(scores.dtype().working_type(), rows.shape());
    [rows, lowered]
}

/// A call whose shapes, types, devices and options are known to be right.
struct Problem<'a> {
    /// Its threshold is the overlap above which a score changes.
    nms: boxes::Problem<'a>,
    decay: Decay,
}

fn solve(
    mut nms: boxes::Problem<'_>,
    options: &SoftNmsOptions<'_>,
    [mut rows, mut scores]: [Output<'_>; 2],
) -> Result<usize> {
    if nms.count == 0 {
        return Ok(0);
    }
    let is_gaussian = options.method == SoftMethod::Gaussian;
    if is_gaussian {
        nms.threshold = 0.0;
    }
    let rounds_to_f32 = scores.dtype() == DType::F32;
    let decay = Decay { sigma: options.sigma, is_gaussian, rounds_to_f32 };
    nms.in_rows(|&nms| match nms.boxes.device() {
        Device::Cpu => cpu::solve(&Problem { nms, decay }, &mut rows, &mut scores),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => {
            cuda::solve(&Problem { nms, decay }, stream, &mut rows, &mut scores)
        }
    })
}
