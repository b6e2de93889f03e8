//! The description of `box_iou_backward`.

use super::{BoxIouOptions, box_iou_backward_into, specs};
use crate::boxes::BoxOptions;
use crate::registry::describe::*;
use crate::{Angle, BoxFormat, Overlap};

parameters! {
    grad: Numbers,
    a: Boxes,
    b: Boxes,
    box_format: Option<Choice<BoxFormat>> = None,
    angle: Option<Choice<Angle>> = None,
    overlap: Choice<Overlap> = "iou",
    legacy_plus_one: Flag = false,
    aligned: Flag = false,
}

impl<A: Shaped> Arguments<'_, A> {
    fn options(&self) -> BoxIouOptions {
        BoxIouOptions { boxes: geometry_options!(self), aligned: self.aligned }
    }
}

pub(in crate::ops) static BOX_IOU_BACKWARD: Operator = Operator {
    results: Results::Named(&["grad_a", "grad_b"]),
    may_skip_results: true,
    has_one_dtype: true,
    ..operator!("box_iou_backward", Boxes, |call, out|
        specs: specs(call.grad, call.a, call.b, &call.options()),
        run: box_iou_backward_into(call.grad, call.a, call.b, &call.options(), wanted(out)?.into()),
    )
};
