//! `minimum` and `maximum` as their definition, an element at a time.

use crate::primitives::order::Extreme;
use crate::testing::bytes::{Bytes, Number};

pub(super) fn choose(a: &Bytes, b: &Bytes, extreme: Extreme) -> Bytes {
    let shape = broadcast(&a.shape, &b.shape);
    let mut data = Vec::new();
    for (in_a, in_b) in a.broadcast_positions(&shape).into_iter().zip(b.broadcast_positions(&shape))
    {
        let (first, second) = (a.number(in_a), b.number(in_b));
        let is_below = match (first, second) {
            (Number::Float(first), Number::Float(second)) => first.total_cmp(&second).is_lt(),
            _ => first < second,
        };
        let is_first =
            first.is_nan() || (!second.is_nan() && is_below == (extreme == Extreme::Smallest));
        data.extend(if is_first { a.at(in_a) } else { b.at(in_b) });
    }
    Bytes { dtype: a.dtype, shape, data }
}

/// The shape that two shapes broadcast to.
pub(crate) fn broadcast(a: &[usize], b: &[usize]) -> Vec<usize> {
    let (mut longer, shorter) = if a.len() < b.len() { (b.to_vec(), a) } else { (a.to_vec(), b) };
    for (len, &other) in longer.iter_mut().rev().zip(shorter.iter().rev()) {
        if *len == 1 {
            *len = other;
        }
    }
    longer
}
