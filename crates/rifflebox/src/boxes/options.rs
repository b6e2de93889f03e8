//! The options that the operators on boxes share.

use crate::{Angle, BoxFormat, DType, Error, Overlap, Result, View};

/// How to read and compare boxes, and which of them take part.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BoxOptions {
    pub(crate) box_format: Option<BoxFormat>,
    pub(crate) angle: Option<Angle>,
    pub(crate) overlap: Overlap,
    pub(crate) legacy_plus_one: bool,
    /// On overlaps.
    pub(crate) threshold: f64,
    pub(crate) score_threshold: Option<f64>,
    /// If not, a box that is dropped still drops others.
    pub(crate) greedy: bool,
    pub(crate) check: bool,
    /// Whether `check` includes the [census](super::census).
    pub(crate) check_format: bool,
}

impl Default for BoxOptions {
    fn default() -> Self {
        Self {
            box_format: None,
            angle: None,
            overlap: Overlap::Iou,
            legacy_plus_one: false,
            threshold: 0.5,
            score_threshold: None,
            greedy: true,
            check: true,
            check_format: true,
        }
    }
}

/// Builder methods for public options that have a field `boxes: BoxOptions`.
macro_rules! geometry_setters {
    () => {
        /// The direction and unit of angles. Rotated boxes need it, and others refuse it.
        pub fn angle(mut self, angle: $crate::Angle) -> Self {
            self.boxes.angle = Some(angle);
            self
        }

        /// What the columns mean. The default goes by their number.
        pub fn box_format(mut self, box_format: $crate::BoxFormat) -> Self {
            self.boxes.box_format = Some(box_format);
            self
        }

        /// How overlap is measured.
        pub fn overlap(mut self, overlap: $crate::Overlap) -> Self {
            self.boxes.overlap = overlap;
            self
        }

        /// Makes every width and height, the intersection's too, `(high - low) + 1`, as Caffe2
        /// and Detectron count pixels. It is for upright boxes only.
        pub fn legacy_plus_one(mut self, legacy_plus_one: bool) -> Self {
            self.boxes.legacy_plus_one = legacy_plus_one;
            self
        }
    };
}
pub(crate) use geometry_setters;

/// More of them, for options that also have a field `groups`.
macro_rules! selection_setters {
    () => {
        /// An integer, a whole float or a bool for each box, such as its class. Only boxes of one
        /// group act on each other.
        pub fn groups(mut self, groups: &$crate::View<'a>) -> Self {
            self.groups = Some(groups.clone());
            self
        }

        /// Leaves out boxes whose score is not strictly above this. It is rounded to `f32` for
        /// scores of 32-bit or narrower floats. It needs scores, and may not be NaN.
        pub fn score_threshold(mut self, score_threshold: f64) -> Self {
            self.boxes.score_threshold = Some(score_threshold);
            self
        }

        /// With `false`, a bad box is left out instead of being an error, and boxes that seem to
        /// be in another format are taken as they are.
        pub fn check(mut self, check: bool) -> Self {
            self.boxes.check = check;
            self
        }
    };
}
pub(crate) use selection_setters;

/// The options of [`nms`](crate::nms) and [`nms_padded`](crate::nms_padded). The default has a
/// threshold of 0.5 on the intersection over the union.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct NmsOptions<'a> {
    pub(crate) boxes: BoxOptions,
    pub(crate) groups: Option<View<'a>>,
    pub(crate) max_output: Option<usize>,
}

impl<'a> NmsOptions<'a> {
    /// Drops boxes whose overlap with a kept one is strictly above `iou_threshold`, which must be
    /// in [0, 1] and is rounded to the working type.
    pub fn new(iou_threshold: f64) -> Self {
        let boxes = BoxOptions { threshold: iou_threshold, ..BoxOptions::default() };
        Self { boxes, ..Self::default() }
    }

    geometry_setters!();
    selection_setters!();

    /// With `false`, any better box drops a box, whether it is kept itself or not: Fast NMS (Bolya
    /// et al., 2019).
    pub fn greedy(mut self, greedy: bool) -> Self {
        self.boxes.greedy = greedy;
        self
    }

    /// Stops once this many boxes are kept, counting across groups.
    pub fn max_output(mut self, max_output: usize) -> Self {
        self.max_output = Some(max_output);
        self
    }
}

/// Checks a threshold on overlaps.
pub(crate) fn expect_share(name: &str, threshold: f64) -> Result<()> {
    if (0.0..=1.0).contains(&threshold) {
        return Ok(());
    }
    Err(Error::value(format!("{name} is {threshold:?}, but must be in [0, 1]")))
}

/// Checks a threshold on scores of this type, and rounds it as they are.
pub(crate) fn rounded_score_threshold(threshold: f64, scores: DType) -> Result<f64> {
    match threshold {
        _ if threshold.is_nan() => Err(Error::value("score_threshold is NaN")),
        _ if scores.is_narrow_float() => Ok(f64::from(threshold as f32)),
        _ => Ok(threshold),
    }
}
