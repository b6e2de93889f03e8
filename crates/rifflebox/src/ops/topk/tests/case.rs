//! `topk` as a call.

use rand::Rng;

use super::super::{TopkOptions, reference, topk, topk_into, topk_spec};
use crate::testing::bytes::{Bytes, Call, Expected, Layout, Trials};
use crate::{DType, Result, Tensor, TensorSpec, View, ViewMut};

#[derive(Debug)]
pub(super) struct Topk(pub(super) usize, pub(super) TopkOptions);

impl Call for Topk {
    fn name(&self) -> &str {
        "topk"
    }

    fn reference(&self, inputs: &[Bytes]) -> Expected {
        let (x, Self(k, options)) = (&inputs[0], self);
        Expected::exactly(reference::topk(x, *k, x.axis(options.axis), options.extreme).into())
    }

    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>> {
        Ok(<[_; 2]>::from(topk_spec(&inputs[0], self.0, &self.1)?).into())
    }

    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        Ok(<[_; 2]>::from(topk(&inputs[0], self.0, &self.1)?).into())
    }

    fn filling(&self, inputs: &[View<'_>], mut out: Vec<ViewMut<'_>>) -> Result<()> {
        let (values, rest) = out.split_first_mut().unwrap();
        topk_into(&inputs[0], self.0, &self.1, (values, &mut rest[0]))
    }
}

/// Checks the largest or the smallest `k`. In many slices, the cut falls among equal values.
pub(super) fn check(
    trials: &mut Trials,
    (dtype, shape, axis): (DType, &[usize], usize),
    k: usize,
    layout: Layout,
) {
    let x = trials.slices(dtype, shape, axis, k);
    let options = TopkOptions::new(trials.spelling(axis, shape.len())).largest(trials.rng.random());
    let outputs = trials.output_layouts::<2>(layout);
    trials.check(&Topk(k, options), vec![x], &[layout], &outputs);
}

/// Checks rows that have about `k / 2` values on each side of the cut, which falls among about
/// `tied` equal ones. The rest are worse.
pub(super) fn check_ties(
    trials: &mut Trials,
    dtype: DType,
    [rows, len, k]: [usize; 3],
    tied: usize,
    layout: Layout,
) {
    let largest = trials.rng.random();
    let rank = |_| match trials.rng.random_range(0..len) {
        draw if draw < k / 2 => trials.rng.random_range(61..100),
        draw if draw < k / 2 + tied => 60,
        _ => trials.rng.random_range(0..60),
    };
    // Small numbers, as bits, rise in every type.
    let bits = (0..).map(rank).map(|rank| if largest { rank } else { 100 - rank });
    let x = Bytes::from_integers(dtype, &[rows, len], bits);
    trials.check(
        &Topk(k, TopkOptions::new(1).largest(largest)),
        vec![x],
        &[layout],
        &[Layout::Dense],
    );
}

/// Checks each number of rows, length and `k` for each kind of element.
pub(super) fn check_rows(trials: &mut Trials, table: &[[usize; 3]]) {
    for &[rows, len, k] in table {
        trials
            .each_kind(|trials, dtype, layout| check(trials, (dtype, &[rows, len], 1), k, layout));
    }
}
