//! The description of `min`, `max`, `argmin` and `argmax`.

use super::{ReduceOptions, argmax_into, argmin_into, checked, max_into, min_into};
use crate::registry::describe::*;

parameters! {
    x: Ordered,
    axis: Option<Axis> = None,
    keepdims: Flag = false,
}

impl<A: Shaped> Arguments<'_, A> {
    fn options(&self) -> ReduceOptions {
        ReduceOptions { axis: self.axis, keepdims: self.keepdims }
    }

    fn specs(&self) -> Result<[TensorSpec<A::Length>; 2]> {
        Ok(checked(self.x, &self.options())?.1)
    }
}

pub(in crate::ops) static MIN: Operator = Operator {
    results: Results::Named(&["values", "indices"]),
    ..operator!("min", Selecting, |call, out|
        specs: call.specs(),
        run: min_into(call.x, &call.options(), pair(out)?),
    )
};

pub(in crate::ops) static MAX: Operator = Operator {
    results: MIN.results,
    ..operator!("max", Selecting, |call, out|
        specs: call.specs(),
        run: max_into(call.x, &call.options(), pair(out)?),
    )
};

pub(in crate::ops) static ARGMIN: Operator = operator!("argmin", Selecting, |call, out|
    specs: call.specs().map(|[_, indices]| indices),
    run: argmin_into(call.x, &call.options(), one(out)?),
);

pub(in crate::ops) static ARGMAX: Operator = operator!("argmax", Selecting, |call, out|
    specs: call.specs().map(|[_, indices]| indices),
    run: argmax_into(call.x, &call.options(), one(out)?),
);
