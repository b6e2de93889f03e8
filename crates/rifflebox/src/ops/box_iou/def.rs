//! The description of `box_iou`.

use super::{BoxIouOptions, box_iou_into, spec};
use crate::boxes::BoxOptions;
use crate::registry::describe::*;
use crate::{Angle, BoxFormat, Overlap};

parameters! {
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

pub(in crate::ops) static BOX_IOU: Operator = Operator {
    has_one_dtype: true,
    ..operator!("box_iou", Boxes, |call, out|
        specs: spec(call.a, call.b, &call.options()).map(|(_, spec)| spec),
        run: box_iou_into(call.a, call.b, &call.options(), one(out)?),
    )
};
