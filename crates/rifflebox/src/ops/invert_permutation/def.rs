//! The description of `invert_permutation`.

use super::{PermutationOptions, invert_permutation_into, spec};
use crate::registry::describe::*;

parameters! {
    p: Integers,
    check: Flag = true,
}

pub(in crate::ops) static INVERT_PERMUTATION: Operator = operator!("invert_permutation", Rearranging, |call, out|
    specs: spec(call.p),
    run: invert_permutation_into(call.p, &PermutationOptions { check: call.check }, one(out)?),
);
