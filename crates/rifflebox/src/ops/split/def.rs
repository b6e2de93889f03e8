//! The description of `split`.

use super::{specs, split_into};
use crate::registry::describe::*;

parameters! {
    x: Bytes,
    sizes: Sizes,
    axis: Axis = 0,
}

pub(in crate::ops) static SPLIT: Operator = Operator {
    results: Results::List,
    may_skip_results: true,
    ..operator!("split", Rearranging, |call, out|
        specs: specs(call.x, call.sizes, call.axis),
        run: split_into(call.x, call.sizes, call.axis, out),
    )
};
