//! The options of `detect`.

use crate::Angle;
use crate::choice::names;

/// The order of a head's axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HeadLayout {
    /// `"channels_first"`: `[B, channels, anchors]`, as YOLOv8 and later write it.
    #[default]
    ChannelsFirst,
    /// `"channels_last"`: `[B, anchors, channels]`, as YOLOv5 and YOLOX write it.
    ChannelsLast,
}

names! {
    HeadLayout, "layout", r#""channels_first" or "channels_last""#,
    ChannelsFirst "channels_first", ChannelsLast "channels_last"
}

/// The options of [`detect`](crate::detect).
#[derive(Clone, Debug)]
#[must_use]
pub struct DetectOptions {
    pub(super) layout: Option<HeadLayout>,
    pub(super) num_classes: Option<usize>,
    pub(super) objectness: bool,
    pub(super) angle: Option<Angle>,
    pub(super) score_threshold: f64,
    pub(super) iou_threshold: f64,
    pub(super) multi_label: bool,
    pub(super) class_agnostic: bool,
    pub(super) max_candidates: usize,
    pub(super) max_output: usize,
    pub(super) check: bool,
}

impl DetectOptions {
    /// For a head of upright boxes and class scores alone, with its channels first.
    pub fn new() -> Self {
        Self {
            layout: None,
            num_classes: None,
            objectness: false,
            angle: None,
            score_threshold: 0.25,
            iou_threshold: 0.45,
            multi_label: false,
            class_agnostic: false,
            max_candidates: 30_000,
            max_output: 300,
            check: true,
        }
    }

    /// Whether channels or anchors come first. Without it channels do, unless there are more of
    /// them than of anchors and the head could be read either way, which is an error.
    pub fn layout(mut self, layout: HeadLayout) -> Self {
        self.layout = Some(layout);
        self
    }

    /// How many class scores there are. Without it, the head has no extras after them.
    pub fn num_classes(mut self, num_classes: usize) -> Self {
        self.num_classes = Some(num_classes);
        self
    }

    /// Whether the fifth channel is an objectness, which multiplies the class scores.
    pub fn objectness(mut self, objectness: bool) -> Self {
        self.objectness = objectness;
        self
    }

    /// Says that the last channel is an angle, and in which direction and unit.
    pub fn angle(mut self, angle: Angle) -> Self {
        self.angle = Some(angle);
        self
    }

    /// Candidates need a score strictly above this, rounded to the working type. The default is
    /// 0.25.
    pub fn score_threshold(mut self, score_threshold: f64) -> Self {
        self.score_threshold = score_threshold;
        self
    }

    /// The threshold of NMS, in [0, 1]. The default is 0.45.
    pub fn iou_threshold(mut self, iou_threshold: f64) -> Self {
        self.iou_threshold = iou_threshold;
        self
    }

    /// Makes every class of an anchor a candidate, instead of its best one.
    pub fn multi_label(mut self, multi_label: bool) -> Self {
        self.multi_label = multi_label;
        self
    }

    /// Lets boxes of different classes drop each other.
    pub fn class_agnostic(mut self, class_agnostic: bool) -> Self {
        self.class_agnostic = class_agnostic;
        self
    }

    /// How many of an image's best candidates go into NMS. The default is 30,000.
    pub fn max_candidates(mut self, max_candidates: usize) -> Self {
        self.max_candidates = max_candidates;
        self
    }

    /// How many detections each image has room for. The default is 300.
    pub fn max_output(mut self, max_output: usize) -> Self {
        self.max_output = max_output;
        self
    }

    /// With `false`, scores and boxes that seem to be something else are taken as they are, and a
    /// GPU call does not wait.
    pub fn check(mut self, check: bool) -> Self {
        self.check = check;
        self
    }
}

impl Default for DetectOptions {
    fn default() -> Self {
        Self::new()
    }
}
