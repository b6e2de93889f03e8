//! The description of `minimum_backward` and `maximum_backward`.

use super::{PairwiseBackwardOptions, maximum_backward_into, minimum_backward_into, specs};
use crate::registry::describe::*;
use crate::{Ties, ViewMut};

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

fn wanted<'o, 'a>(out: &'o mut [Option<ViewMut<'a>>]) -> Result<[Option<&'o mut ViewMut<'a>>; 2]> {
    let [of_a, of_b] = out else { return Err(misuse("out")) };
    Ok([of_a.as_mut(), of_b.as_mut()])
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
