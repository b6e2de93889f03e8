//! The description of `minimum_backward` and `maximum_backward`.

use super::{PairwiseBackwardOptions, maximum_backward_into, minimum_backward_into, specs};
use crate::Ties;
use crate::registry::describe::*;

parameters! {
    grad: Floats,
    a: Floats,
    b: Floats,
    ties: Choice<Ties> = "split",
    accumulate: Flag = false,
}

impl<A: Shaped> Arguments<'_, A> {
    fn options(&self) -> PairwiseBackwardOptions {
        PairwiseBackwardOptions { ties: self.ties, accumulate: self.accumulate }
    }
}

pub(in crate::ops) static MINIMUM_BACKWARD: Operator = Operator {
    results: Results::Named(&["grad_a", "grad_b"]),
    may_skip_results: true,
    has_one_dtype: true,
    ..operator!("minimum_backward", Selecting, |call, out|
        specs: specs(call.grad, call.a, call.b),
        run: minimum_backward_into(call.grad, call.a, call.b, &call.options(), wanted(out)?.into()),
    )
};

pub(in crate::ops) static MAXIMUM_BACKWARD: Operator = Operator {
    results: MINIMUM_BACKWARD.results,
    may_skip_results: true,
    has_one_dtype: true,
    ..operator!("maximum_backward", Selecting, |call, out|
        specs: specs(call.grad, call.a, call.b),
        run: maximum_backward_into(call.grad, call.a, call.b, &call.options(), wanted(out)?.into()),
    )
};
