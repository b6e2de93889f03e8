//! The description of `soft_nms`.

use super::{SoftMethod, SoftNmsOptions, expect_decay, soft_nms_into, specs};
use crate::boxes::{BoxOptions, Inputs};
use crate::registry::describe::*;
use crate::{Angle, BoxFormat};

parameters! {
    boxes: Boxes,
    scores: Numbers,
    method: Choice<SoftMethod> = "gaussian",
    sigma: Number = 0.5,
    iou_threshold: Number = 0.3,
    score_threshold: Number = 0.001,
    groups: Option<Labels> = None,
    box_format: Option<Choice<BoxFormat>> = None,
    angle: Option<Choice<Angle>> = None,
    max_output: Option<Limit> = None,
    #[added] overlap: AreaOverlap = "iou",
    #[added] legacy_plus_one: Flag = false,
    #[added] check: Flag = true,
}

impl<A: Shaped> Arguments<'_, A> {
    fn options(&self) -> BoxOptions {
        let (threshold, score_threshold) = (self.iou_threshold, Some(self.score_threshold));
        BoxOptions { threshold, score_threshold, check: self.check, ..geometry_options!(self) }
    }
}

pub(in crate::ops) static SOFT_NMS: Operator = Operator {
    results: Results::Named(&["indices", "scores"]),
    counted_results: 2,
    ..operator!("soft_nms", Boxes, |call, out|
        specs: {
            let inputs = Inputs { boxes: call.boxes, scores: Some(call.scores), groups: call.groups };
            inputs.check(&["N"], &call.options())?;
            expect_decay(call.sigma, call.overlap)?;
            Ok(specs(inputs.room_for_rows(call.max_output), call.scores))
        },
        run: {
            let Arguments { method, sigma, max_output, .. } = call;
            let (boxes, groups) = (call.options(), call.groups.cloned());
            let options = SoftNmsOptions { boxes, groups, max_output, method, sigma };
            soft_nms_into(call.boxes, call.scores, &options, pair(out)?)
        },
    )
};
