//! The options of `soft_nms`.

use crate::View;
use crate::boxes::{BoxOptions, geometry_setters, selection_setters};
use crate::choice::names;
use crate::ops::forms::setters;

/// How a pick lowers the scores of the boxes that it overlaps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SoftMethod {
    /// `"gaussian"`: by the factor `exp(-iou² / sigma)`.
    #[default]
    Gaussian,
    /// `"linear"`: by the factor `1 - iou`, where `iou` is strictly above the threshold.
    Linear,
}

names! { SoftMethod, "method", r#""gaussian" or "linear""#, Gaussian "gaussian", Linear "linear" }

/// The options of [`soft_nms`](crate::soft_nms).
#[derive(Clone, Debug)]
#[must_use]
pub struct SoftNmsOptions<'a> {
    pub(super) boxes: BoxOptions,
    pub(super) groups: Option<View<'a>>,
    pub(super) max_output: Option<usize>,
    pub(super) method: SoftMethod,
    pub(super) sigma: f64,
}

impl<'a> SoftNmsOptions<'a> {
    /// The Gaussian method, with a score threshold of 0.001. A box leaves as soon as its score is
    /// not above that.
    pub fn new() -> Self {
        let boxes =
            BoxOptions { threshold: 0.3, score_threshold: Some(0.001), ..BoxOptions::default() };
        Self { boxes, groups: None, max_output: None, method: SoftMethod::default(), sigma: 0.5 }
    }

    setters! {
        /// How scores are lowered.
        method: SoftMethod,
        /// The width of the Gaussian, which must be positive and finite. The default is 0.5.
        sigma: f64,
        /// Stops after this many picks, counting across groups.
        max_output: usize => Some(max_output),
    }

    /// The threshold of the linear method, in [0, 1]. The default is 0.3.
    pub fn iou_threshold(self, iou_threshold: f64) -> Self {
        Self { boxes: BoxOptions { threshold: iou_threshold, ..self.boxes }, ..self }
    }

    geometry_setters!();
    selection_setters!();
}

impl Default for SoftNmsOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}
