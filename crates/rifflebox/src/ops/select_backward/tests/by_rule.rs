//! Checks that need no reference: finite differences, and arrays too large for one.

use crate::testing::bytes::huge;
use crate::testing::{Report, devices, slopes};
use crate::{
    ReduceOptions, Result, SelectBackwardOptions, Tensor, TopkOptions, View, f16, max, min,
    select_backward, topk,
};

/// Whole numbers that all differ keep every slope exact.
#[test]
fn gradients_are_finite_differences() {
    type Forward = fn(&View<'_>, isize) -> Result<(Tensor, Tensor)>;
    let mut report = Report::on_every_backend();
    let (shape, x): (_, Vec<f64>) =
        ([3, 4, 5], (0..60).map(|at| f64::from(at * 37 % 61)).collect());
    let table: [(_, Forward); 4] = [
        ("min", |x, axis| min(x, &ReduceOptions::new(axis))),
        ("max", |x, axis| max(x, &ReduceOptions::new(axis).keepdims(true))),
        ("largest", |x, axis| topk(x, 2, &TopkOptions::new(axis))),
        ("smallest", |x, axis| topk(x, 3, &TopkOptions::new(axis).largest(false))),
    ];
    for (name, forward) in table {
        for (axis, size) in (0..).zip(shape) {
            report.check(format!("{name} along {axis}"), |device| {
                let select =
                    |x: &[f64]| forward(&Tensor::from_slice(x, &shape, device)?.view(), axis);
                let indices = select(&x)?.1;
                let weights: Vec<_> =
                    (1..=60).map(f64::from).take(indices.shape().iter().product()).collect();
                let grad = Tensor::from_slice(&weights, indices.shape(), device)?;
                let options = SelectBackwardOptions::new(axis).keepdims(grad.shape().len() == 3);
                let found = select_backward(&grad.view(), &indices.view(), size, &options)?
                    .to_vec::<f64>()?;
                let expected = slopes(&x, [-0.25, 0.25], |moved| {
                    Ok(select(moved)?
                        .0
                        .to_vec::<f64>()?
                        .iter()
                        .zip(&weights)
                        .map(|(a, b)| a * b)
                        .sum())
                })?;
                if found == expected {
                    Ok(())
                } else {
                    Err(format!("{found:?}, expected {expected:?}"))
                }
            });
        }
    }
}

/// Places `k` gradients in each row or column of results with about `rows * 4099` elements. The
/// indices count back from the end of the axis.
fn check_by_rule(rows: usize) {
    let numbers: [f16; 256] = std::array::from_fn(|number| f16::from_f32(number as f32 + 1.0));
    let long = [1, rows * 4099];
    for device in devices() {
        for (shape, axis, k) in
            [(long, 1, 1), (long, 1, 3), ([rows, 4099], 1, 1), ([rows, 4099], 0, 1)]
        {
            let (size, mut selected) = (shape[axis], shape);
            selected[axis] = k;
            let last = |slice: usize| size - 1 - slice % 16;
            let term = |slice, place| numbers[usize::from(huge::mix(slice, place))];
            // The slice of an element, and its place or index there.
            let along = |row, column| if axis == 1 { (row, column) } else { (column, row) };
            let grad = huge::filled(&selected, &device, |row, column| {
                let (slice, place) = along(row, column);
                term(slice, place)
            });
            let indices = huge::filled(&selected, &device, |row, column| {
                let (slice, place) = along(row, column);
                (last(slice) - place) as i64
            });
            let options = SelectBackwardOptions::new(axis as isize);
            let placed = select_backward(&grad.view(), &indices.view(), size, &options).unwrap();
            huge::assert_follows(&placed, &shape, |row, column| {
                let (slice, index) = along(row, column);
                let place = last(slice).wrapping_sub(index);
                if place < k { term(slice, place) } else { f16::ZERO }
            });
        }
    }
}

#[test]
fn rows_and_columns_by_rule() {
    check_by_rule(33);
}

#[test]
#[ignore = "needs 5 GB"]
fn huge_results_and_indices() {
    check_by_rule((1 << 19) + 1);
}
