//! The four operators as one call.

use rand::Rng;

use super::super::*;
use crate::DType;
use crate::testing::bytes::{Bytes, Call, Expected, Layout, Trials};

#[derive(Debug)]
pub(super) struct Min {
    pub(super) extreme: Extreme,
    pub(super) has_values: bool,
    pub(super) options: ReduceOptions,
}

impl Min {
    pub(super) fn all(options: &ReduceOptions) -> [Self; 4] {
        [(Smallest, true), (Largest, true), (Smallest, false), (Largest, false)]
            .map(|(extreme, has_values)| Self { extreme, has_values, options: options.clone() })
    }
}

impl Call for Min {
    fn name(&self) -> &str {
        let name = if self.extreme == Smallest { "argmin" } else { "argmax" };
        if self.has_values { &name["arg".len()..] } else { name }
    }

    fn reference(&self, inputs: &[Bytes]) -> Expected {
        let (x, rank) = (&inputs[0], inputs[0].shape.len());
        let (searched, mut results) = match self.options.axis.map(|axis| x.axis(axis)) {
            Some(axis) => (axis..axis + 1, reference::search(x, axis, self.extreme)),
            None => {
                let flat = Bytes { shape: vec![x.len()], ..x.clone() };
                (0..rank, reference::search(&flat, 0, self.extreme))
            }
        };
        let ones = vec![1; if self.options.keepdims { searched.len() } else { 0 }];
        let shape = [&x.shape[..searched.start], &ones, &x.shape[searched.end..]].concat();
        results.iter_mut().for_each(|result| result.shape.clone_from(&shape));
        Expected::exactly(results.into_iter().skip((!self.has_values).into()).collect())
    }

    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>> {
        let (x, options) = (&inputs[0], &self.options);
        Ok(match (self.extreme, self.has_values) {
            (Smallest, true) => <[_; 2]>::from(min_spec(x, options)?).into(),
            (Largest, true) => <[_; 2]>::from(max_spec(x, options)?).into(),
            (Smallest, false) => vec![argmin_spec(x, options)?],
            (Largest, false) => vec![argmax_spec(x, options)?],
        })
    }

    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        let (x, options) = (&inputs[0], &self.options);
        Ok(match (self.extreme, self.has_values) {
            (Smallest, true) => <[_; 2]>::from(min(x, options)?).into(),
            (Largest, true) => <[_; 2]>::from(max(x, options)?).into(),
            (Smallest, false) => vec![argmin(x, options)?],
            (Largest, false) => vec![argmax(x, options)?],
        })
    }

    fn filling(&self, inputs: &[View<'_>], mut out: Vec<ViewMut<'_>>) -> Result<()> {
        let (x, options) = (&inputs[0], &self.options);
        let (first, rest) = out.split_first_mut().unwrap();
        match (self.extreme, self.has_values) {
            (Smallest, true) => min_into(x, options, (first, &mut rest[0])),
            (Largest, true) => max_into(x, options, (first, &mut rest[0])),
            (Smallest, false) => argmin_into(x, options, first),
            (Largest, false) => argmax_into(x, options, first),
        }
    }
}

/// Checks one of the four operators. The outputs are mostly dense, or shifted if `x` is.
pub(super) fn check(
    trials: &mut Trials,
    (dtype, shape): (DType, &[usize]),
    axis: Option<usize>,
    layout: Layout,
) {
    let x = match axis {
        Some(axis) => trials.slices(dtype, shape, axis, 2),
        None => {
            Bytes { shape: shape.into(), ..trials.slices(dtype, &[shape.iter().product()], 0, 2) }
        }
    };
    let axis = axis.map(|axis| trials.spelling(axis, shape.len()));
    let call = Min {
        extreme: trials.pick(&[Smallest, Largest]),
        has_values: trials.rng.random_ratio(2, 3),
        options: ReduceOptions { axis, keepdims: trials.rng.random() },
    };
    let outputs = trials.output_layouts::<2>(layout);
    trials.check(&call, vec![x], &[layout], &outputs);
}
