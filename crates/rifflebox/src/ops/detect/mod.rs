//! From a detector's raw output to its final boxes: the contract and its checks.

mod census;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
mod extents;
mod head;
mod levels;
mod options;
mod problem;
mod reading;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;
mod thresholds;

pub use head::Head;
pub use options::{DetectOptions, Encoding, HeadLayout};
use problem::Problem;

use crate::error::in_operator;
use crate::ops::forms::results;
use crate::tensor::{Output, new_results};
use crate::{Result, TensorSpec, ViewMut};

/// Those of an upright box, in any encoding.
const BOX_NUMBERS: usize = 4;

results! {
    /// The results of [`detect`], best first, for `B` images with room for `M = max_output` each.
    pub struct Detections {
        /// `[B, M, 4]` as xyxy, or `[B, M, 5]` as cxcywha, in the working type and padded with zeros.
        pub boxes,
        /// `[B, M]` in the working type, padded with zeros.
        pub scores,
        /// `[B, M]` of `i64`, padded with -1.
        pub classes,
        /// `[B, M]` of `i64`, padded with -1: where in the head to [`take`](crate::take) extras from.
        pub anchors,
        /// `[B]` of `i64`: how many detections each image has.
        pub counts,
    }
}

/// Turns the head of a YOLO-style detector into final boxes, for a whole batch.
///
/// `head` is a `&View`, or a [`Head`] of several arrays. Its channels are a box in some [`Encoding`],
/// an objectness if any, the class scores unless they are apart, extras such as masks or keypoints,
/// and an angle if any. The working type is `f32` if all arrays are quantised, or are 32-bit or
/// narrower floats, else `f64`. The result is that of this chain, but only the boxes that pass are
/// decoded:
///
/// 1. Make the values probabilities and boxes, and multiply the class scores by the objectness.
/// 2. Take each anchor's best class as [`max`](crate::max) does, or with `multi_label` every class.
/// 3. Leave out scores that are NaN or not above their threshold, or are of unwanted classes.
/// 4. Keep the best `max_candidates`. Equal scores go by anchor, then by class.
/// 5. Run [`nms`](crate::nms) by class, and drop bad boxes.
///
/// A head that cannot be what the options say is an error, unless [`DetectOptions::check`] is
/// turned off: if a score that passes is above 1.001, or if most anchors that pass, and at least
/// two, have a negative size or are centred within 2 of the origin yet over 1.5 across.
///
/// An image without anchors has a count of zero. There is at least one class, and there are fewer
/// than 2^31 channels, anchors and pairs of an anchor and a class.
///
/// On a GPU the check waits until the scores have been read. It is skipped while the stream is
/// captured in a CUDA graph. There, `max_output` is also below 2^31.
///
/// ```
/// use rifflebox::{DetectOptions, HeadLayout, View, detect};
///
/// // Centre, size and two class scores. The second anchor sees the same object as the first.
/// let head = [[5.0, 5.0, 10.0, 10.0, 0.1, 0.8], [6.0, 5.0, 10.0, 10.0, 0.1, 0.9f32]];
/// let head = View::new(head.as_flattened(), &[1, 2, 6])?;
/// let found = detect(&head, &DetectOptions::new().layout(HeadLayout::ChannelsLast))?;
/// assert_eq!(found.counts.as_slice::<i64>()?, [1]);
/// assert_eq!(found.boxes.as_slice::<f32>()?[..4], [1.0, 0.0, 11.0, 10.0]);
/// assert_eq!(found.classes.as_slice::<i64>()?[..2], [1, -1]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn detect<'a>(head: impl Into<Head<'a>>, options: &DetectOptions) -> Result<Detections> {
    in_operator("detect", || {
        let problem = Problem::checked(head.into(), options)?;
        // SAFETY: `solve` writes every element.
        let (found, ()) =
            unsafe { new_results(&problem.specs, problem.device(), |out| problem.solve(out)) }?;
        Ok(Detections::of(found))
    })
}

/// [`detect`] into `out`, which must be as [`detect_spec`] says. After an error about the values
/// in the head, the contents of `out` are unspecified.
///
/// ```
/// use rifflebox::{DetectOptions, Detections, View, ViewMut, detect_into};
///
/// let (mut boxes, mut scores) = ([0.0f32; 4], [0.0f32]);
/// let [mut classes, mut anchors, mut counts] = [[0i64]; 3];
/// let mut out = Detections::new(
///     ViewMut::new(&mut boxes, &[1, 1, 4])?,
///     ViewMut::new(&mut scores, &[1, 1])?,
///     ViewMut::new(&mut classes, &[1, 1])?,
///     ViewMut::new(&mut anchors, &[1, 1])?,
///     ViewMut::new(&mut counts, &[1])?,
/// );
/// let head = View::new(&[5.0f32, 5.0, 10.0, 10.0, 0.1, 0.8], &[1, 6, 1])?;
/// detect_into(&head, &DetectOptions::new().max_output(1), &mut out)?;
/// assert_eq!((boxes, classes, counts), ([0.0, 0.0, 10.0, 10.0], [1], [1]));
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn detect_into<'a>(
    head: impl Into<Head<'a>>,
    options: &DetectOptions,
    out: &mut Detections<ViewMut<'_>>,
) -> Result<()> {
    in_operator("detect", || {
        let problem = Problem::checked(head.into(), options)?;
        problem.solve(Output::all(out.named(), &problem.specs, problem.head.arrays())?)
    })
}

/// The types and shapes of the results of [`detect`].
pub fn detect_spec<'a>(
    head: impl Into<Head<'a>>,
    options: &DetectOptions,
) -> Result<Detections<TensorSpec>> {
    in_operator("detect", || Ok(Detections::of(Problem::checked(head.into(), options)?.specs)))
}
