//! The gradients of `minimum` and `maximum` in the documented order of addition.

use super::Ties;
use crate::DType;
use crate::primitives::order::Extreme;
use crate::testing::bytes::Bytes;

/// The gradient of `a` if `operand` is zero, and of `b` if it is one, added to `old` if given.
pub(super) fn gradient(
    [grad, a, b]: [&Bytes; 3],
    operand: usize,
    (extreme, ties): (Extreme, Ties),
    old: Option<&Bytes>,
) -> Bytes {
    let (own, other) = if operand == 0 { (a, b) } else { (b, a) };
    if grad.len() == 0 {
        return old.cloned().unwrap_or_else(|| Bytes::zeros(own.dtype, &own.shape));
    }
    // A sum or a half of `f32` that is worked out in `f64` and then rounded is that of `f32`.
    let round = |value: f64| if grad.dtype == DType::F64 { value } else { f64::from(value as f32) };
    let [homes, rivals] = [own, other].map(|array| array.broadcast_positions(&grad.shape));
    let count = grad.len() / own.len();
    let (mut terms, mut listed) = (vec![0.0; grad.len()], vec![0; own.len()]);
    for ((home, rival), grad) in homes.into_iter().zip(rivals).zip(grad.floats()) {
        let (mine, theirs) = (own.number(home), other.number(rival));
        let (wins, loses) = match extreme {
            Extreme::Smallest => (mine < theirs, mine > theirs),
            Extreme::Largest => (mine > theirs, mine < theirs),
        };
        terms[home * count + listed[home]] = match ties {
            _ if wins => grad,
            _ if loses => 0.0,
            Ties::Split => round(grad * 0.5),
            Ties::Second => [0.0, grad][operand],
        };
        listed[home] += 1;
    }
    let sums = terms.chunks(count).map(|terms| pairwise(terms, round));
    match old {
        None => Bytes::from_floats(own.dtype, &own.shape, sums),
        Some(old) => {
            let totals = old.floats().zip(sums).map(|(old, sum)| round(old + sum));
            Bytes::from_floats(own.dtype, &own.shape, totals)
        }
    }
}

/// Adding neighbours, level by level, is splitting at the largest power of two that leaves a rest.
fn pairwise(terms: &[f64], round: impl Fn(f64) -> f64 + Copy) -> f64 {
    if let [term] = *terms {
        return term;
    }
    let (first, rest) = terms.split_at(terms.len().next_power_of_two() / 2);
    round(pairwise(first, round) + pairwise(rest, round))
}
