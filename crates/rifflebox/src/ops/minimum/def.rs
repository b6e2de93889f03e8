//! The description of `minimum` and `maximum`.

#![expect(dead_code, reason = "only a front end's derivative uses `ties`")]

use super::{maximum_into, minimum_into, spec};
use crate::Ties;
use crate::registry::describe::*;

parameters! {
    a: Ordered,
    b: Ordered,
    ties: Choice<Ties> = "split",
}

pub(in crate::ops) static MINIMUM: Operator = Operator {
    has_one_dtype: true,
    may_overwrite_input: true,
    ..operator!("minimum", Selecting, |call, out|
        specs: spec(call.a, call.b),
        run: minimum_into(call.a, call.b, one(out)?),
    )
};

pub(in crate::ops) static MAXIMUM: Operator = Operator {
    has_one_dtype: true,
    may_overwrite_input: true,
    ..operator!("maximum", Selecting, |call, out|
        specs: spec(call.a, call.b),
        run: maximum_into(call.a, call.b, one(out)?),
    )
};
