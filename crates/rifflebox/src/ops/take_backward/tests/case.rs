//! Gradients and indices whose sums show the order of addition.

use rand::Rng;
use rand::seq::SliceRandom;

use super::super::{reference, take_backward, take_backward_into, take_backward_spec};
use crate::DType::{self, *};
use crate::ops::take::reference::{checked, rows};
use crate::testing::bytes::{Bytes, Call, Expected, Layout, Trials};
use crate::{Result, TakeOptions, Tensor, TensorSpec, View, ViewMut};

#[derive(Debug)]
pub(super) struct TakeBackward {
    pub(super) size: usize,
    pub(super) options: TakeOptions,
}

impl Call for TakeBackward {
    fn name(&self) -> &str {
        "take_backward"
    }

    fn reference(&self, inputs: &[Bytes]) -> Expected {
        let (grad, indices) = (&inputs[0], &inputs[1]);
        let rank = grad.shape.len() + 1 - indices.shape.len();
        let axis = self.options.axis.rem_euclid(rank as isize) as usize;
        let sums =
            Expected::exactly(vec![reference::take_backward(grad, indices, self.size, axis)])
                .or_any_nan();
        if self.options.check { checked(sums, indices, self.size, axis) } else { sums }
    }

    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>> {
        Ok(vec![take_backward_spec(&inputs[0], &inputs[1], self.size, &self.options)?])
    }

    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        Ok(vec![take_backward(&inputs[0], &inputs[1], self.size, &self.options)?])
    }

    fn filling(&self, inputs: &[View<'_>], mut out: Vec<ViewMut<'_>>) -> Result<()> {
        take_backward_into(&inputs[0], &inputs[1], self.size, &self.options, &mut out[0])
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Terms {
    /// Of mixed signs and sizes. In 16 bits, a row's first and last are large and cancel, or else
    /// the final rounding would hide the order.
    Ordinary,
    /// Mostly -0, with subnormals, the largest numbers, infinities and NaN.
    Special,
}

#[derive(Clone)]
pub(super) struct Case {
    pub(super) dtype: DType,
    /// The shape of the result.
    pub(super) shape: Vec<usize>,
    pub(super) axis: usize,
    pub(super) indices: Bytes,
    pub(super) terms: Terms,
    /// Of the gradient, the indices and the result.
    pub(super) layouts: [Layout; 3],
    pub(super) check: bool,
}

impl Case {
    pub(super) fn new(dtype: DType, shape: &[usize], axis: usize, indices: Bytes) -> Self {
        let (shape, layouts) = (shape.into(), [Layout::Dense; 3]);
        Self { dtype, shape, axis, indices, terms: Terms::Ordinary, layouts, check: true }
    }

    pub(super) fn run(self, trials: &mut Trials) {
        let options = TakeOptions::new(trials.spelling(self.axis, self.shape.len()));
        let call = TakeBackward { size: self.shape[self.axis], options: options.check(self.check) };
        let inputs = vec![self.grad(trials), self.indices];
        trials.check(&call, inputs, &self.layouts[..2], &self.layouts[2..]);
    }

    fn grad(&self, trials: &mut Trials) -> Bytes {
        let (before, after) = (&self.shape[..self.axis], &self.shape[self.axis + 1..]);
        let (least, most, large) = match self.dtype {
            F16 => (6e-8, 65_504.0, 32_768.0),
            BF16 => (1e-40, 3.3e38, 1_048_576.0),
            F32 => (1.5e-45, 3.4e38, 0.0),
            _ => (5e-324, f64::MAX, 0.0),
        };
        let special =
            [0.0, least, -least, least, most, -most, f64::INFINITY, -f64::INFINITY, f64::NAN];
        let (ends, width) = (self.ends(large), after.iter().product());
        let slices = std::iter::repeat_n(&ends, before.iter().product());
        let values =
            slices.flatten().flat_map(|&end| std::iter::repeat_n(end, width)).map(|end| match self
                .terms
            {
                Terms::Ordinary if end != 0.0 => end,
                Terms::Ordinary => (trials.rng.random::<f64>() - 0.5).powi(3),
                Terms::Special if trials.rng.random_ratio(1, 8) => trials.pick(&special),
                Terms::Special => -0.0,
            });
        Bytes::from_floats(self.dtype, &[before, &self.indices.shape, after].concat(), values)
    }

    /// For each position, `large` if it starts a row of several terms, and `-large` if it ends one.
    fn ends(&self, large: f64) -> Vec<f64> {
        let rows: Vec<_> = rows(&self.indices, self.shape[self.axis]).collect();
        let mut positions: Vec<_> = (0..rows.len()).filter(|_| large != 0.0).collect();
        positions.sort_by_key(|&position| rows[position]);
        let mut ends = vec![0.0; rows.len()];
        for alike in positions.chunk_by(|&a, &b| rows[a] == rows[b]) {
            if let [first, _, .., last] = *alike {
                (ends[first], ends[last]) = (large, -large);
            }
        }
        ends
    }
}

/// Indices that name each row as often as `counts` says, from either end, sorted or shuffled.
pub(super) fn counted(trials: &mut Trials, counts: &[usize]) -> Bytes {
    let rows = (0..).zip(counts).flat_map(|(row, &count)| std::iter::repeat_n(row, count));
    let mut values: Vec<i128> =
        rows.map(|row| row - trials.pick(&[0, counts.len() as i128])).collect();
    if trials.rng.random_ratio(3, 4) {
        values.shuffle(&mut trials.rng);
    }
    Bytes::from_integers(trials.pick(&[I32, I64]), &[values.len()], values)
}

/// Indices that name row `n` about `1 / n` as often as the first.
pub(super) fn zipf(trials: &mut Trials, count: usize, size: usize) -> Bytes {
    let row = |_| (size as f64 + 1.0).powf(trials.rng.random()) as i128 - 1;
    Bytes::from_integers(I64, &[count], (0..count).map(row))
}
