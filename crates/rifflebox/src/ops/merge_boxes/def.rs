//! The description of `merge_boxes`.

use super::{MergeMethod, MergeOptions, Merged, merge_boxes_into, specs};
use crate::boxes::{BoxOptions, Inputs};
use crate::registry::describe::*;
use crate::{Angle, BoxFormat, ViewMut};

parameters! {
    boxes: Boxes,
    scores: Option<Numbers>,
    threshold: Number = 0.5,
    overlap: AreaOverlap = "ios",
    groups: Option<Labels> = None,
    box_format: Option<Choice<BoxFormat>> = None,
    #[added] legacy_plus_one: Flag = false,
    #[added] score_threshold: Option<Number> = None,
    #[added] check: Flag = true,
    #[added] angle: Option<Choice<Angle>> = None,
    #[added] method: Choice<MergeMethod> = "hull",
}

impl<A: Shaped> Arguments<'_, A> {
    fn options(&self) -> BoxOptions {
        let Self { threshold, score_threshold, check, .. } = *self;
        BoxOptions { threshold, score_threshold, check, ..geometry_options!(self) }
    }
}

pub(in crate::ops) static MERGE_BOXES: Operator = Operator {
    results: Results::Named(Merged::NAMES),
    counted_results: 2,
    ..operator!("merge_boxes", Boxes, |call, out|
        specs: {
            let inputs = Inputs { boxes: call.boxes, scores: call.scores, groups: call.groups };
            specs(&inputs, &call.options())
        },
        run: {
            let (boxes, groups) = (call.options(), call.groups.cloned());
            let options = MergeOptions { boxes, groups, method: call.method };
            let mut out = Merged::of(all(out)?.map(ViewMut::reborrow));
            merge_boxes_into(call.boxes, call.scores, &options, &mut out)
        },
    )
};
