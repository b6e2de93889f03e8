//! The gradients of `minimum` and `maximum` on the CPU, an element at a time.

use half::{bf16, f16};

use super::Ties;
use super::plan::{GRADIENTS, Pass};
use crate::cpu::Float;
use crate::primitives::order::Extreme;
use crate::tensor::{Axis, for_each_offset};
use crate::{DType, Result};

/// # Safety
///
/// The pass must walk readable inputs and writable gradients.
pub(super) unsafe fn route(pass: &Pass) -> Result<()> {
    // SAFETY: the caller vouches for the elements, which have this type.
    unsafe {
        match pass.rule.dtype {
            DType::F16 => walk::<f16>(pass),
            DType::BF16 => walk::<bf16>(pass),
            DType::F32 => walk::<f32>(pass),
            _ => walk::<f64>(pass),
        }
    }
    Ok(())
}

unsafe fn walk<T: Float>(pass: &Pass) {
    let count = |axes: &[Axis<5>]| axes.iter().map(|axis| axis.len).product::<usize>();
    let terms = pass.sum.as_ref().map_or(&[][..], |sum| &sum.terms);
    let summed = pass.sum.as_ref().map(|sum| sum.operand);
    // SAFETY: the caller vouches for the element.
    let store = |operand: usize, offsets: [isize; 5], value: T::Sum| unsafe {
        if !pass.gradients[operand].is_null() {
            let out = pass.gradients[operand].offset(offsets[GRADIENTS + operand]).cast::<T>();
            *out = T::narrow(if pass.rule.accumulate { (*out).widen() + value } else { value });
        }
    };
    let mut partial = Vec::new();
    for_each_offset(&pass.kept, 0..count(&pass.kept), |first| {
        let mut seen = 0usize;
        for_each_offset(terms, 0..count(terms), |term| {
            let offsets: [isize; 5] = std::array::from_fn(|n| first[n] + term[n]);
            // SAFETY: the caller vouches for the elements.
            let [grad, a, b] = [0, 1, 2]
                .map(|n| unsafe { pass.inputs[n].offset(offsets[n]).cast::<T>().read().widen() });
            let (a, b) = if pass.rule.extreme == Extreme::Smallest { (a, b) } else { (b, a) };
            let shares = match pass.rule.ties {
                _ if a < b => [grad, 0.0.into()],
                Ties::Split if b.partial_cmp(&a).is_none_or(|order| order.is_eq()) => {
                    [grad * 0.5.into(); 2]
                }
                _ => [0.0.into(), grad],
            };
            for (operand, mut share) in shares.into_iter().enumerate() {
                if summed == Some(operand) {
                    for _ in 0..seen.trailing_ones() {
                        share = partial.pop().map_or(share, |left| left + share);
                    }
                    partial.push(share);
                } else {
                    store(operand, offsets, share);
                }
            }
            seen += 1;
        });
        if let Some((operand, sum)) = summed.zip(partial.drain(..).rev().reduce(|r, l| l + r)) {
            store(operand, first, sum);
        }
    });
}
