//! `minimum` and `maximum` as one call, and shapes that broadcast.

use rand::Rng;

use super::super::*;
use crate::testing::bytes::{Bytes, Call, Expected, Layout, Trials};

pub(crate) const EXTREMES: [Extreme; 2] = [Extreme::Smallest, Extreme::Largest];

/// Which operands are the output itself. Those are not among the inputs of the call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Alias {
    Neither,
    A,
    B,
    Both,
}

#[derive(Debug)]
pub(super) struct Minimum(pub(super) Extreme, pub(super) Alias);

impl Call for Minimum {
    fn name(&self) -> &str {
        if self.0 == Extreme::Smallest { "minimum" } else { "maximum" }
    }

    fn reference(&self, inputs: &[Bytes]) -> Expected {
        // The order of the operands shows only in which NaN is chosen.
        let chosen = reference::choose(&inputs[0], inputs.last().unwrap(), self.0);
        Expected::exactly(vec![chosen]).or_any_nan()
    }

    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>> {
        let spec = if self.0 == Extreme::Smallest { minimum_spec } else { maximum_spec };
        Ok(vec![spec(&inputs[0], &inputs[1])?])
    }

    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        let choose = if self.0 == Extreme::Smallest { minimum } else { maximum };
        Ok(vec![choose(&inputs[0], &inputs[1])?])
    }

    fn filling(&self, inputs: &[View<'_>], mut out: Vec<ViewMut<'_>>) -> Result<()> {
        let into = if self.0 == Extreme::Smallest { minimum_into } else { maximum_into };
        let in_place =
            if self.0 == Extreme::Smallest { minimum_in_place } else { maximum_in_place };
        let (same, out) = (out[0].layout().clone(), &mut out[0]);
        match self.1 {
            Alias::Neither => into(&inputs[0], &inputs[1], out),
            Alias::A => in_place(out, &inputs[0]),
            Alias::B => into(&inputs[0], &same, out),
            Alias::Both => into(&same, &same, out),
        }
    }
}

/// Checks either operator, at times in place. The layouts are those of `a`, `b` and the result.
pub(super) fn check(
    trials: &mut Trials,
    dtype: DType,
    shapes: [&[usize]; 2],
    layouts: [Layout; 3],
) {
    let ([a, b], shape) =
        (trials.rivals(dtype, shapes), reference::broadcast(shapes[0], shapes[1]));
    let (alias, inputs, old) = match trials.rng.random_range(0..20) {
        0..4 if a.shape == shape => (Alias::A, vec![b], vec![a]),
        4..7 if b.shape == shape => (Alias::B, vec![a], vec![b]),
        7 if a.len() < 1000 => (Alias::Both, vec![], vec![a]),
        _ => (Alias::Neither, vec![a, b], vec![]),
    };
    let call = Minimum(trials.pick(&EXTREMES), alias);
    trials.check_update(&call, inputs, &old, &layouts[..2], &layouts[2..]);
}

/// Two shapes of up to 32 axes, which broadcast to at most `limit` elements.
pub(crate) fn any_shapes(trials: &mut Trials, limit: usize) -> [Vec<usize>; 2] {
    let rank = trials.any_rank(0, 32);
    let shape = trials.any_shape(rank, limit);
    [(); 2].map(|()| {
        let share = trials.pick(&[0.0, 0.0, 0.3, 0.6]);
        let lacking =
            if trials.rng.random_bool(share) { trials.rng.random_range(0..=rank) } else { 0 };
        shape[lacking..]
            .iter()
            .map(|&len| if trials.rng.random_bool(share) { 1 } else { len })
            .collect()
    })
}
