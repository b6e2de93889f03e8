//! A call as passes over `grad`: one, unless both gradients are wanted and both are sums.

use std::ptr::null_mut;

use super::{Problem, Ties, cpu};
use crate::primitives::copy::fill_zeros;
use crate::primitives::order::Extreme;
use crate::tensor::{Axes, Axis, Output, in_memory_order, merged};
use crate::{DType, Device, Result, View};

/// Where the step in `grad` is in an axis of a pass. Those in `a` and `b` follow it.
pub(super) const GRAD: usize = 0;
/// Where the step in the gradient of `a` is. That in the gradient of `b` follows it.
pub(super) const GRADIENTS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub(super) dtype: DType,
    pub(super) extreme: Extreme,
    pub(super) ties: Ties,
    pub(super) accumulate: bool,
}

/// A visit to each element of `grad`, which is not empty. Steps are in bytes.
pub(super) struct Pass {
    /// `grad`, `a` and `b`.
    pub(super) inputs: [*const u8; 3],
    /// Of `a` and of `b`. One that is null is skipped, and has steps of zero.
    pub(super) gradients: [*mut u8; 2],
    pub(super) rule: Rule,
    /// The axes that no gradient is summed along, in any order.
    pub(super) kept: Axes<5>,
    pub(super) sum: Option<Sum>,
}

/// The gradient of a broadcast operand. The other one, unless skipped, has the shape of `grad`.
pub(super) struct Sum {
    /// Zero for `a`, and one for `b`.
    pub(super) operand: usize,
    /// The axes of each element's terms, in row-major order. There is at least one.
    pub(super) terms: Axes<5>,
}

/// A gradient to write, and its layout.
type Target<'v> = Option<(*mut u8, &'v View<'v>)>;

pub(super) fn solve(problem: &Problem<'_>, mut out: [Option<Output<'_>>; 2]) -> Result<()> {
    let [of_a, of_b] = &mut out;
    let (of_a, of_b) = (of_a.as_deref_mut(), of_b.as_deref_mut());
    if problem.grad.len() == 0 {
        if !problem.rule.accumulate {
            of_a.map(fill_zeros).transpose()?;
            of_b.map(fill_zeros).transpose()?;
        }
        return Ok(());
    }
    let targets: [Target<'_>; 2] =
        [of_a.map(|out| (out.data(), out.layout())), of_b.map(|out| (out.data(), out.layout()))];
    let is_sum = |target: Target<'_>| target.is_some_and(|(_, out)| out.len() < problem.grad.len());
    match targets.map(is_sum) {
        [true, true] => {
            run(problem, [targets[0], None], Some(0))?;
            run(problem, [None, targets[1]], Some(1))
        }
        _ if targets.iter().all(Option::is_none) => Ok(()),
        sums => run(problem, targets, sums.iter().position(|&is_sum| is_sum)),
    }
}

fn run(problem: &Problem<'_>, targets: [Target<'_>; 2], summed: Option<usize>) -> Result<()> {
    let Problem { grad, a, b, rule, .. } = *problem;
    let rank = grad.shape().len();
    let [of_a, of_b] = targets.map(|target| target.map(|(_, layout)| layout));
    let arrays = [Some(grad), Some(a), Some(b), of_a, of_b];
    let axes = |are_terms: bool| {
        let is_term = move |axis| summed.is_some_and(|n| [a, b][n].broadcast_len(axis, rank) == 1);
        (0..rank).filter(move |&axis| is_term(axis) == are_terms).map(|axis| Axis {
            len: grad.shape()[axis],
            steps: arrays.map(|array| array.map_or(0, |array| array.broadcast_step(axis, rank))),
        })
    };
    // Where nothing is summed, neighbouring writes matter most.
    let leader = if summed.is_some() { GRAD } else { GRADIENTS + usize::from(of_a.is_none()) };
    let pass = Pass {
        inputs: [grad, a, b].map(View::data),
        gradients: targets.map(|target| target.map_or(null_mut(), |(data, _)| data)),
        rule,
        kept: in_memory_order(axes(false), leader),
        sum: summed.map(|operand| Sum { operand, terms: merged(axes(true)) }),
    };
    // SAFETY: the pass walks the elements of the views.
    unsafe {
        match grad.device() {
            Device::Cpu => cpu::write_gradients(&pass),
            #[cfg(feature = "cuda")]
            Device::Cuda(stream) => super::cuda::write_gradients(&pass, stream),
        }
    }
}
