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

/// Checks each number of rows, length and `k` for each kind of element.
pub(super) fn check_rows(trials: &mut Trials, table: &[[usize; 3]]) {
    for &[rows, len, k] in table {
        trials
            .each_kind(|trials, dtype, layout| check(trials, (dtype, &[rows, len], 1), k, layout));
    }
}
