//! A call of `detect` that has passed its checks.

use super::extents::Extents;
use super::levels::{Level, Levels, levels};
use super::reading::Reading;
use super::thresholds::Thresholds;
use super::{BOX_NUMBERS, DetectOptions, Detections, Head, HeadLayout};
use crate::boxes::geometry::Geometry;
use crate::tensor::Output;
use crate::{DType, Device, Result, TensorSpec, View, boxes};

pub(super) struct Problem<'a> {
    pub(super) head: Head<'a>,
    pub(super) options: &'a DetectOptions,
    pub(super) layout: HeadLayout,
    /// Of the boxes, once they are decoded.
    pub(super) geometry: Geometry,
    pub(super) levels: Levels,
    pub(super) thresholds: Thresholds,
    pub(super) images: usize,
    pub(super) anchors: usize,
    /// Those of the arrays that hold the boxes.
    pub(super) channels: usize,
    pub(super) classes: usize,
    pub(super) specs: [TensorSpec; 5],
}

impl<'a> Problem<'a> {
    pub(super) fn checked(head: Head<'a>, options: &'a DetectOptions) -> Result<Self> {
        let reading = Reading::checked(head, options)?;
        let (first, view) = head.arrays().next().expect("a head has an array");
        for (name, array) in head.arrays().skip(1) {
            array.device().expect_same(name, first, view.device())?;
        }
        let extents = reading.extents.as_ref().expect("a view has no symbols");
        let Extents { layout, channels, classes, anchors, .. } = *extents;
        Ok(Self {
            head,
            options,
            layout,
            geometry: reading.geometry,
            levels: levels(head, extents, options),
            thresholds: Thresholds::new(options, classes, &reading.geometry)?,
            images: reading.images,
            anchors,
            channels,
            classes,
            specs: reading.specs(options.max_output),
        })
    }

    pub(super) fn device(&self) -> &'a Device {
        self.head.levels[0].device()
    }

    #[inline(always)]
    pub(super) fn level_of(&self, anchor: usize) -> &Level {
        let level = self.levels.iter().rfind(|level| level.first_anchor <= anchor);
        level.expect("the first level starts at zero")
    }

    /// Without room for a candidate, no score is read.
    pub(super) fn takes_census(&self) -> bool {
        self.options.check && self.options.max_candidates > 0 && self.anchors > 0
    }

    /// The objectness, if any, comes after them.
    pub(super) fn box_channels(&self) -> usize {
        BOX_NUMBERS * self.options.bins
    }

    /// In the arrays that hold the scores.
    pub(super) fn first_class(&self) -> usize {
        match self.head.scores {
            Some(_) => 0,
            None => self.box_channels() + usize::from(self.options.objectness),
        }
    }

    /// From here on the sigmoid is one, so that larger logits tie, as their probabilities do.
    pub(super) fn highest_logit(&self) -> f64 {
        match self.geometry.working_type {
            _ if !self.options.logits => f64::INFINITY,
            DType::F32 => 17.0,
            _ => 37.0,
        }
    }

    /// The last step, for `count` candidates an image. Those with a score of -∞ take no part.
    pub(super) fn suppression<'c>(
        &self,
        count: usize,
        [boxes, scores, classes]: [&'c View<'c>; 3],
    ) -> boxes::Problem<'c> {
        boxes::Problem {
            boxes,
            scores: Some(scores),
            groups: (!self.options.class_agnostic && self.classes > 1).then_some(classes),
            geometry: self.geometry,
            threshold: self.geometry.round(self.options.iou_threshold),
            score_threshold: Some(f64::NEG_INFINITY),
            count,
            max_output: self.options.max_output.min(count),
            greedy: self.options.greedy,
            check: false,
            takes_census: false,
            names: ["boxes", "groups"],
        }
    }

    pub(super) fn solve(&self, mut out: [Output<'_>; 5]) -> Result<()> {
        if self.images == 0 {
            return Ok(());
        }
        let out = Detections::of(out.each_mut().map(|out| &mut **out));
        match self.device() {
            Device::Cpu => super::cpu::solve(self, out),
            #[cfg(feature = "cuda")]
            Device::Cuda(stream) => super::cuda::solve(self, stream, out),
        }
    }
}
