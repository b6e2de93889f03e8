//! The options of `detect`.

use crate::choice::names;
use crate::ops::forms::setters;
use crate::{Angle, Overlap};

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

/// What the box channels of a head hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
// `head.cuh` has these in the same order.
pub enum Encoding {
    /// `"cxcywh"`: the centre and the size.
    #[default]
    Cxcywh,
    /// `"xyxy"`: two corners.
    Xyxy,
    /// `"ltrb"`: the distances to the left, top, right and bottom side, in strides, from the point
    /// `(cell + cell_offset) * stride`. With an angle, the centre's offset is turned by it.
    Ltrb,
    /// `"yolox"`: the centre is `(value + cell) * stride`, and the size `exp(value) * stride`.
    Yolox,
}

names! {
    Encoding, "encoding", r#""cxcywh", "xyxy", "ltrb" or "yolox""#,
    Cxcywh "cxcywh", Xyxy "xyxy", Ltrb "ltrb", Yolox "yolox"
}

impl Encoding {
    pub(super) fn is_by_cell(self) -> bool {
        matches!(self, Self::Ltrb | Self::Yolox)
    }
}

pub(super) const CELL_CENTRE: f64 = 0.5;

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
    pub(super) encoding: Encoding,
    pub(super) strides: Option<Vec<f64>>,
    pub(super) image_size: Option<[usize; 2]>,
    pub(super) bins: usize,
    pub(super) cell_offset: f64,
    pub(super) logits: bool,
    pub(super) quantization: Option<Vec<[f64; 2]>>,
    pub(super) classes: Option<Vec<usize>>,
    pub(super) class_thresholds: Option<Vec<f64>>,
    pub(super) overlap: Overlap,
    pub(super) greedy: bool,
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
            encoding: Encoding::Cxcywh,
            strides: None,
            image_size: None,
            bins: 1,
            cell_offset: CELL_CENTRE,
            logits: false,
            quantization: None,
            classes: None,
            class_thresholds: None,
            overlap: Overlap::Iou,
            greedy: true,
        }
    }

    setters! {
        /// Whether channels or anchors come first. Without it channels do, unless there are more of
        /// them than of anchors and the head could be read either way, which is an error.
        layout: HeadLayout => Some(layout),
        /// How many class scores there are. Without it, the head has no extras after them.
        num_classes: usize => Some(num_classes),
        /// Whether the channel after the box is an objectness, which multiplies the class scores.
        objectness: bool,
        /// Says that the last channel is an angle, and in which direction and unit.
        angle: Angle => Some(angle),
        /// In place of [`Self::score_threshold`], one for each class.
        class_thresholds: &[f64] => Some(class_thresholds.into()),
        /// Keeps only these classes. An anchor whose best class is another is left out.
        classes: &[usize] => Some(classes.into()),
        /// What the box channels hold.
        encoding: Encoding,
        /// The pixels across a cell of each level, which [`Encoding::Ltrb`] and [`Encoding::Yolox`]
        /// need.
        strides: &[f64] => Some(strides.into()),
        /// With more than one, each distance of [`Encoding::Ltrb`] has this many channels, and is
        /// the mean bin under their softmax.
        bins: usize,
        /// Where in its cell [`Encoding::Ltrb`] measures from. The default is 0.5.
        cell_offset: f64,
        /// Applies a sigmoid to objectness and class scores. Thresholds stay probabilities.
        logits: bool,
        /// Reads 8- and 16-bit integers as `(q - zero_point) * scale`, in `f32`. There is one pair
        /// `[scale, zero_point]` for all arrays, or one for each: the levels, and then their
        /// scores.
        quantization: &[[f64; 2]] => Some(quantization.into()),
        /// How NMS measures overlap.
        overlap: Overlap,
        /// As [`NmsOptions::greedy`](crate::NmsOptions::greedy).
        greedy: bool,
        /// The threshold of NMS, in [0, 1]. The default is 0.45.
        iou_threshold: f64,
        /// Makes every class of an anchor a candidate, instead of its best one.
        multi_label: bool,
        /// Lets boxes of different classes drop each other.
        class_agnostic: bool,
        /// How many of an image's best candidates go into NMS. The default is 30,000.
        max_candidates: usize,
        /// How many detections each image has room for. The default is 300.
        max_output: usize,
        /// With `false`, scores and boxes that seem to be something else are taken as they are, and
        /// a GPU call does not wait.
        check: bool,
    }

    /// Candidates need a score strictly above this, rounded to the working type. The default is
    /// 0.25.
    pub fn score_threshold(mut self, score_threshold: f64) -> Self {
        (self.score_threshold, self.class_thresholds) = (score_threshold, None);
        self
    }

    /// The size of the model's input. A level has `ceil(size / stride)` cells along each axis, which
    /// a flat array does not show.
    pub fn image_size(mut self, height: usize, width: usize) -> Self {
        self.image_size = Some([height, width]);
        self
    }
}

impl Default for DetectOptions {
    fn default() -> Self {
        Self::new()
    }
}
