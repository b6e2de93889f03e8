//! The description of `nms`.

use super::nms_into;
use crate::boxes::{BoxOptions, Inputs};
use crate::registry::describe::*;
use crate::{Angle, BoxFormat, NmsOptions};

parameters! {
    boxes: Boxes,
    scores: Option<Numbers>,
    iou_threshold: Number = 0.5,
    groups: Option<Labels> = None,
    box_format: Option<Choice<BoxFormat>> = None,
    angle: Option<Choice<Angle>> = None,
    overlap: NmsOverlap = "iou",
    legacy_plus_one: Flag = false,
    score_threshold: Option<Number> = None,
    max_output: Option<Limit> = None,
    check: Flag = true,
    // For the functions that stand in for other libraries', which take any boxes.
    #[added] check_format: Flag = true,
    #[added] greedy: Flag = true,
}

impl<A: Shaped> Arguments<'_, A> {
    fn options(&self) -> BoxOptions {
        let Self { iou_threshold: threshold, score_threshold, greedy, check, check_format, .. } =
            *self;
        let geometry = geometry_options!(self);
        BoxOptions { threshold, score_threshold, greedy, check, check_format, ..geometry }
    }
}

pub(in crate::ops) static NMS: Operator = Operator {
    counted_results: 1,
    ..operator!("nms", Boxes, |call, out|
        specs: {
            let inputs = Inputs { boxes: call.boxes, scores: call.scores, groups: call.groups };
            inputs.check(&["N"], &call.options()).map(|_| inputs.room_for_rows(call.max_output))
        },
        run: {
            let (groups, max_output) = (call.groups.cloned(), call.max_output);
            let options = NmsOptions { boxes: call.options(), groups, max_output };
            nms_into(call.boxes, call.scores, &options, one(out)?)
        },
    )
};
