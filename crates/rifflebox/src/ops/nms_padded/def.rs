//! The description of `nms_padded`.

use super::{AXES, nms_padded_into, specs};
use crate::boxes::{BoxOptions, Inputs};
use crate::registry::describe::*;
use crate::{Angle, BoxFormat, NmsOptions};

parameters! {
    boxes: Boxes,
    scores: Option<Numbers>,
    iou_threshold: Number,
    groups: Option<Labels> = None,
    box_format: Option<Choice<BoxFormat>> = None,
    angle: Option<Choice<Angle>> = None,
    overlap: NmsOverlap = "iou",
    legacy_plus_one: Flag = false,
    score_threshold: Option<Number> = None,
    max_output: Size,
    #[added] greedy: Flag = true,
}

impl<A: Shaped> Arguments<'_, A> {
    fn options(&self) -> BoxOptions {
        let Self { iou_threshold: threshold, score_threshold, greedy, .. } = *self;
        BoxOptions { threshold, score_threshold, greedy, ..geometry_options!(self) }
    }
}

pub(in crate::ops) static NMS_PADDED: Operator = Operator {
    results: Results::Named(&["indices", "counts"]),
    takes_batch: true,
    ..operator!("nms_padded", Boxes, |call, out|
        specs: {
            let inputs = Inputs { boxes: call.boxes, scores: call.scores, groups: call.groups };
            inputs.check(AXES, &call.options()).map(|_| specs(call.boxes, call.max_output))
        },
        run: {
            let (groups, max_output) = (call.groups.cloned(), Some(call.max_output));
            let options = NmsOptions { boxes: call.options(), groups, max_output };
            nms_padded_into(call.boxes, call.scores, &options, pair(out)?)
        },
    )
};
