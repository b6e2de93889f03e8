//! The description of `take_backward`.

use super::{spec, take_backward_into};
use crate::TakeOptions;
use crate::registry::describe::*;

parameters! {
    grad: Floats,
    indices: Integers,
    size: Size,
    axis: Axis = 0,
    check: Flag = true,
}

pub(in crate::ops) static TAKE_BACKWARD: Operator = operator!("take_backward", Rearranging, |call, out|
    specs: spec(call.grad, call.indices, call.size, call.axis).map(|(_, spec)| spec),
    run: {
        let options = TakeOptions::new(call.axis).check(call.check);
        take_backward_into(call.grad, call.indices, call.size, &options, one(out)?)
    },
);
