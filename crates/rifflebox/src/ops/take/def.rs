//! The description of `take`.

use super::{spec, take_into};
use crate::TakeOptions;
use crate::registry::describe::*;

parameters! {
    x: Bytes,
    indices: Integers,
    axis: Axis = 0,
    check: Flag = true,
}

pub(in crate::ops) static TAKE: Operator = operator!("take", Rearranging, |call, out|
    specs: spec(call.x, call.indices, call.axis).map(|(_, spec)| spec),
    run: take_into(call.x, call.indices, &TakeOptions::new(call.axis).check(call.check), one(out)?),
);
