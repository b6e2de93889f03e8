//! `select_backward` as a call, and indices that differ within each slice.

use rand::Rng;

use super::super::*;
use crate::DType;
use crate::ops::take::reference::checked;
use crate::ops::take::tests::bad_index;
use crate::testing::bytes::{Bytes, Call, Expected, Layout, Trials, both_nan};

#[derive(Debug)]
pub(super) struct SelectBackward {
    pub(super) size: usize,
    pub(super) options: SelectBackwardOptions,
}

impl Call for SelectBackward {
    fn name(&self) -> &str {
        "select_backward"
    }

    fn reference(&self, inputs: &[Bytes]) -> Expected {
        let SelectBackwardOptions { axis, keepdims, accumulate, check } = self.options;
        let (grad, indices) = (&inputs[0], &inputs[1]);
        let axis = axis.rem_euclid(grad.shape.len() as isize + isize::from(!keepdims)) as usize;
        let (before, after) = (&grad.shape[..axis], &grad.shape[axis + usize::from(keepdims)..]);
        let zeros = || Bytes::zeros(grad.dtype, &[before, &[self.size], after].concat());
        let mut out = inputs.get(2).cloned().unwrap_or_else(zeros);
        reference::place(grad, indices, axis, accumulate, &mut out);
        let placed = Expected::exactly(vec![out]).or(|dtype, found, expected| {
            both_nan(dtype, found, expected)
                || expected.iter().all(|&byte| byte == reference::UNSPECIFIED)
        });
        if !check {
            return placed;
        }
        let placed = match keepdims
            .then(|| reference::first_repeat(indices, self.size, axis))
            .flatten()
        {
            Some((position, place)) => {
                let message = format!(
                    "indices{place:?} repeats an earlier index along axis {axis}, so a gradient would \
                     be lost: take_backward sums those of repeated indices"
                );
                placed.failing(crate::ErrorKind::Value, message, position)
            }
            None => placed,
        };
        checked(placed, indices, self.size, axis)
    }

    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>> {
        Ok(vec![select_backward_spec(&inputs[0], &inputs[1], self.size, &self.options)?])
    }

    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        Ok(vec![select_backward(&inputs[0], &inputs[1], self.size, &self.options)?])
    }

    fn filling(&self, inputs: &[View<'_>], mut out: Vec<ViewMut<'_>>) -> Result<()> {
        select_backward_into(&inputs[0], &inputs[1], self.size, &self.options, &mut out[0])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub(super) dtype: DType,
    /// The shape of the result.
    pub(super) shape: &'a [usize],
    pub(super) axis: usize,
    /// The number of indices in a slice.
    pub(super) k: usize,
    pub(super) index_type: DType,
    /// About how many indices are out of range.
    pub(super) faults: usize,
    pub(super) accumulate: bool,
    pub(super) check: bool,
    /// Of the gradient, the indices and the result.
    pub(super) layouts: [Layout; 3],
}

impl<'a> Case<'a> {
    pub(super) fn new(
        trials: &mut Trials,
        (dtype, shape, axis): (DType, &'a [usize], usize),
        k: usize,
        layout: Layout,
    ) -> Self {
        let (index_type, check) =
            (trials.pick(&[DType::I64, DType::I64, DType::I32]), trials.rng.random());
        let faults = if check { 0 } else { trials.pick(&[0, 3]) };
        Self {
            dtype,
            shape,
            axis,
            k,
            index_type,
            faults,
            accumulate: false,
            check,
            layouts: [layout; 3],
        }
    }

    pub(super) fn run(self, trials: &mut Trials) {
        let Self { dtype, shape, axis, accumulate, check, layouts, .. } = self;
        let (mut indices, keepdims) = (self.indices(trials), self.k != 1 || trials.rng.random());
        if !keepdims {
            indices.shape.remove(axis);
        }
        let is_odd = trials.rng.random_ratio(1, 4);
        let inputs = vec![trials.gradients(dtype, &indices.shape, is_odd), indices];
        let old = accumulate.then(|| trials.gradients(dtype, shape, is_odd));
        let options = SelectBackwardOptions::new(trials.spelling(axis, shape.len()));
        let options = options.keepdims(keepdims).accumulate(accumulate).check(check);
        let call = SelectBackward { size: shape[axis], options };
        trials.check_update(&call, inputs, old.as_slice(), &layouts[..2], &layouts[2..]);
    }

    /// They repeat within a slice only if the axis, or their type, has fewer than `k` to offer.
    fn indices(&self, trials: &mut Trials) -> Bytes {
        let (mut shape, size) = (self.shape.to_vec(), self.shape[self.axis]);
        shape[self.axis] = self.k;
        let mut indices = Bytes::zeros(self.index_type, &shape);
        let (least, most) = Bytes::range_of(self.index_type).into_inner();
        let mut rows: Vec<_> = (0..(size as i128).clamp(1, most + 1)).collect();
        let ((starts, step), width) = (indices.slices(self.axis), self.index_type.size());
        let from_end = trials.pick(&[0.0, 0.0, 0.5]);
        for start in starts {
            for place in 0..self.k {
                let next = place % rows.len();
                let drawn = trials.rng.random_range(next..rows.len());
                rows.swap(next, drawn);
                let negative = rows[next] - size as i128;
                let is_negative = negative >= least && trials.rng.random_bool(from_end);
                let index = if is_negative { negative } else { rows[next] };
                indices.set(start + place * step, &index.to_le_bytes()[..width]);
            }
        }
        for _ in 0..self.faults.min(indices.len()) {
            let (position, bad) = (
                trials.rng.random_range(0..indices.len()),
                bad_index(trials, self.index_type, size),
            );
            indices.set(position, &bad.to_le_bytes()[..width]);
        }
        indices
    }
}

/// Checks each shape around its middle axis, with its `k`, for each float. Some also accumulate.
pub(super) fn check_each(trials: &mut Trials, table: &[([usize; 3], usize)]) {
    for (shape, k) in table {
        trials.in_turn(&crate::testing::FLOATS, |trials, dtype, layout| {
            let case = Case::new(trials, (dtype, shape, 1), *k, layout);
            case.run(trials);
            if trials.rng.random() {
                Case { accumulate: true, ..case }.run(trials);
            }
        });
    }
}
