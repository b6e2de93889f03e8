//! The description of `topk`.

use super::{TopkOptions, specs, topk_into};
use crate::registry::describe::*;

parameters! {
    x: Ordered,
    k: Size,
    axis: Axis = -1,
    largest: Flag = true,
}

pub(in crate::ops) static TOPK: Operator = Operator {
    results: Results::Named(&["values", "indices"]),
    ..operator!("topk", Selecting, |call, out|
        specs: specs(call.x, call.k, call.axis).map(|(_, specs)| specs),
        run: topk_into(call.x, call.k, &TopkOptions::new(call.axis).largest(call.largest), pair(out)?),
    )
};
