//! The description of `select_backward`.

use super::{SelectBackwardOptions, select_backward_into, spec};
use crate::registry::describe::*;

parameters! {
    grad: Floats,
    indices: Integers,
    size: Size,
    axis: Axis,
    keepdims: Flag = true,
    check: Flag = true,
    accumulate: Flag = false,
}

impl<A: Shaped> Arguments<'_, A> {
    fn options(&self) -> SelectBackwardOptions {
        let Self { axis, keepdims, accumulate, check, .. } = *self;
        SelectBackwardOptions { axis, keepdims, accumulate, check }
    }
}

pub(in crate::ops) static SELECT_BACKWARD: Operator = operator!("select_backward", Selecting, |call, out|
    specs: spec(call.grad, call.indices, call.size, &call.options()).map(|(_, spec)| spec),
    run: select_backward_into(call.grad, call.indices, call.size, &call.options(), one(out)?),
);
