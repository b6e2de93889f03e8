//! The description of `concat`.

use super::{concat_into, spec};
use crate::registry::describe::*;

parameters! {
    arrays: ListOfBytes,
    axis: Axis = 0,
}

pub(in crate::ops) static CONCAT: Operator = operator!("concat", Rearranging, |call, out|
    specs: spec(call.arrays, call.axis).map(|(_, spec)| spec),
    run: concat_into(call.arrays, call.axis, one(out)?),
);
