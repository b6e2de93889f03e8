//! The description of `detect`.

use super::{DetectOptions, Detections, HeadLayout, Reading, detect_into};
use crate::registry::Length;
use crate::registry::describe::*;
use crate::{Angle, ViewMut};

parameters! {
    head: Numbers,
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
}

impl<A: Shaped> Arguments<'_, A> {
    /// A size that is a tracer's symbol becomes one that passes every check.
    fn options(&self) -> DetectOptions {
        let Self { layout, objectness, angle, score_threshold, iou_threshold, .. } = *self;
        let Self { multi_label, class_agnostic, check, .. } = *self;
        let number = |size: A::Length| size.known().unwrap_or(1);
        DetectOptions {
            layout,
            num_classes: self.num_classes.map(number),
            objectness,
            angle,
            score_threshold,
            iou_threshold,
            multi_label,
            class_agnostic,
            max_candidates: number(self.max_candidates),
            max_output: number(self.max_output),
            check,
        }
    }
}

pub(in crate::ops) static DETECT: Operator = Operator {
    results: Results::Named(&["boxes", "scores", "classes", "anchors", "counts"]),
    ..operator!("detect", Boxes, |call, out|
        specs: Reading::checked(call.head, &call.options()).map(|reading| reading.specs(call.max_output)),
        run: {
            let [boxes, scores, classes, anchors, counts] = all(out)?.map(ViewMut::reborrow);
            let mut out = Detections { boxes, scores, classes, anchors, counts };
            detect_into(call.head, &call.options(), &mut out)
        },
    )
};
