//! The description of `detect`.

use super::reading::Reading;
use super::{DetectOptions, Detections, Encoding, Head, HeadLayout, detect_into};
use crate::registry::Length;
use crate::registry::describe::*;
use crate::{Angle, Error, ViewMut};

parameters! {
    head: Option<Numbers>,
    layout: Option<Choice<HeadLayout>> = None,
    num_classes: Option<Size> = None,
    objectness: Flag = false,
    angle: Option<Choice<Angle>> = None,
    score_threshold: Number = 0.25,
    iou_threshold: Number = 0.45,
    multi_label: Flag = false,
    class_agnostic: Flag = false,
    max_candidates: Limit = 30_000,
    max_output: Size = 300,
    #[added] check: Flag = true,
    #[added] levels as head: Option<ListOfNumbers> = None,
    #[added] scores: Option<ListOfNumbers> = None,
    #[added] encoding: Choice<Encoding> = "cxcywh",
    #[added] strides: Option<Reals> = None,
    #[added] image_size: Option<Sizes> = None,
    #[added] bins: Size = 1,
    #[added] cell_offset: Number = 0.5,
    #[added] logits: Flag = false,
    // One pair after another.
    #[added] quantization: Option<Reals> = None,
    #[added] classes: Option<Sizes> = None,
    #[added] class_thresholds as score_threshold: Option<Reals> = None,
    #[added] overlap: NmsOverlap = "iou",
    #[added] greedy: Flag = true,
}

impl<'a, A: Shaped> Arguments<'a, A> {
    fn head(&self) -> Result<Head<'a, A>> {
        let head = match (self.head, self.levels) {
            (Some(flat), None) => Head::from(flat),
            (None, Some(levels)) => Head::levels(levels),
            _ => return Err(Error::dtype("head must be an array, or a list of levels")),
        };
        Ok(Head { scores: self.scores, ..head })
    }

    /// A size that is a tracer's symbol becomes one that passes every check, or else a constant.
    fn options(&self) -> Result<DetectOptions> {
        let Self { layout, objectness, angle, score_threshold, iou_threshold, .. } = *self;
        let Self { multi_label, class_agnostic, check, encoding, cell_offset, .. } = *self;
        let number = |size: A::Length| size.known().unwrap_or(1);
        let constant = |size: &A::Length| size.fixed().unwrap_or(0);
        let image_size = self.image_size.map(|size| match size {
            [height, width] => Ok([*height, *width]),
            _ => Err(Error::value(format!("image_size is {size:?}, but must be (height, width)"))),
        });
        let image_size = image_size.transpose()?;
        let pairs = self.quantization.map(|numbers| match numbers.as_chunks() {
            (pairs, []) => Ok(pairs.into()),
            _ => Err(Error::value("quantization must be pairs of a scale and a zero point")),
        });
        // With symbols in the head too, nothing is checked against the size, so it can stay one.
        let has_symbols = self.head()?.has_symbols();
        Ok(DetectOptions {
            layout,
            num_classes: self.num_classes.as_ref().map(constant),
            objectness,
            angle,
            score_threshold,
            iou_threshold,
            multi_label,
            class_agnostic,
            max_candidates: number(self.max_candidates),
            max_output: number(self.max_output),
            check,
            encoding,
            strides: self.strides.map(Into::into),
            image_size: image_size
                .map(|size| size.map(|len| if has_symbols { number(len) } else { constant(&len) })),
            bins: constant(&self.bins),
            cell_offset,
            logits: self.logits,
            quantization: pairs.transpose()?,
            classes: self.classes.map(|classes| classes.iter().map(constant).collect()),
            class_thresholds: self.class_thresholds.map(Into::into),
            overlap: self.overlap,
            greedy: self.greedy,
        })
    }
}

pub(in crate::ops) static DETECT: Operator = Operator {
    results: Results::Named(Detections::NAMES),
    ..operator!("detect", Boxes, |call, out|
        specs: Ok(Reading::checked(call.head()?, &call.options()?)?.specs(call.max_output)),
        run: {
            let mut out = Detections::of(all(out)?.map(ViewMut::reborrow));
            detect_into(call.head()?, &call.options()?, &mut out)
        },
    )
};
