//! The description of `transpose`.

use super::{checked, transpose_into};
use crate::registry::describe::*;

parameters! {
    x: Bytes,
    axes: Option<Axes> = None,
}

pub(in crate::ops) static TRANSPOSE: Operator = operator!("transpose", Rearranging, |call, out|
    specs: checked(call.x, call.axes).map(|(_, spec)| spec),
    run: transpose_into(call.x, call.axes, one(out)?),
);
