//! Checks that need no reference: finite differences, and arrays too large for one.

use crate::ops::minimum::reference::broadcast;
use crate::testing::bytes::huge;
use crate::testing::{Report, devices, slopes};
use crate::{
    PairwiseBackwardOptions, Tensor, Ties, f16, maximum, maximum_backward, minimum,
    minimum_backward,
};

/// Small whole numbers keep every slope exact. At a tie, half for each is the slope across it, and
/// all for `b` is the slope on the side where `b` wins.
#[test]
fn gradients_are_finite_differences() {
    let mut report = Report::on_every_backend();
    let table: [[&[usize]; 2]; 5] = [
        [&[4, 5], &[4, 5]],
        [&[4, 5], &[]],
        [&[5], &[2, 3, 5]],
        [&[2, 3, 4], &[3, 1]],
        [&[6, 1], &[7]],
    ];
    let rules =
        [(false, Ties::Split), (true, Ties::Split), (false, Ties::Second), (true, Ties::Second)];
    for (shapes, (is_max, ties)) in
        table.into_iter().flat_map(|shapes| rules.map(|rule| (shapes, rule)))
    {
        let numbers = |seed, shape: &[usize]| -> Vec<f64> {
            (0..shape.iter().product()).map(|at| f64::from(huge::mix(at, seed) % 5 + 1)).collect()
        };
        let shape = broadcast(shapes[0], shapes[1]);
        let (weights, operands) =
            (numbers(1, &shape), [numbers(2, shapes[0]), numbers(3, shapes[1])]);
        report.check(format!("{shapes:?}, {ties:?}, maximum: {is_max}"), |device| {
            let tensor = |n: usize, values: &[f64]| Tensor::from_slice(values, shapes[n], device);
            let forward = if is_max { maximum } else { minimum };
            let backward = if is_max { maximum_backward } else { minimum_backward };
            let both = [tensor(0, &operands[0])?, tensor(1, &operands[1])?];
            let grad = Tensor::from_slice(&weights, &shape, device)?;
            let found = backward(
                &grad.view(),
                &both[0].view(),
                &both[1].view(),
                &PairwiseBackwardOptions::new(ties),
            )?;
            for (n, found) in [found.0, found.1].iter().enumerate() {
                let steps = match ties {
                    Ties::Split => [-0.25, 0.25],
                    Ties::Second if is_max == (n == 1) => [0.0, 0.25],
                    Ties::Second => [-0.25, 0.0],
                };
                let expected = slopes(&operands[n], steps, |moved| {
                    let chosen = forward(&tensor(n, moved)?.view(), &both[1 - n].view())?;
                    Ok(chosen.to_vec::<f64>()?.iter().zip(&weights).map(|(a, b)| a * b).sum())
                })?;
                let found = found.to_vec::<f64>()?;
                if found != expected {
                    return Err(format!("gradient {n} is {found:?}, expected {expected:?}"));
                }
            }
            Ok(())
        });
    }
}

/// One table is both `grad` and `a`. It is zero but for pairs of diagonals, of which one loses to
/// `b` and the other wins. So each sum is exact until it is rounded.
fn check_by_rule(rows: usize) {
    const PERIOD: usize = 1024;
    const COLUMNS: usize = 4099;
    let (shape, options) = ([rows, COLUMNS], PairwiseBackwardOptions::default());
    let low = 1.0 / 256.0;
    let pattern = |on_first: f32, on_second: f32| {
        let values = [on_first, on_second, 0.0].map(f16::from_f32);
        move |row: usize, column: usize| values[((row + column) % PERIOD).min(2)]
    };
    let lows = |start: usize, len: usize| (start + len).div_ceil(PERIOD) - start.div_ceil(PERIOD);
    let total: usize = (0..rows).map(|row| lows(row, COLUMNS)).sum();
    for device in devices() {
        let table = huge::filled(&shape, &device, pattern(low, 3.0));
        let backward = |b: &Tensor| {
            maximum_backward(&table.view(), &table.view(), &b.view(), &options).unwrap()
        };
        for halves in <[_; 2]>::from(backward(&table)) {
            huge::assert_follows(&halves, &shape, pattern(low / 2.0, 1.5));
        }
        for small in [[1, 1], [1, COLUMNS], [rows, 1]] {
            let (of_a, of_b) = backward(&huge::filled(&small, &device, |_, _| f16::ONE));
            huge::assert_follows(&of_a, &shape, pattern(0.0, 3.0));
            huge::assert_follows(&of_b, &small, |row, column| {
                let count = match small {
                    [1, 1] => total,
                    [1, _] => lows(column, rows),
                    _ => lows(row, COLUMNS),
                };
                f16::from_f32(count as f32 * low)
            });
        }
    }
}

#[test]
fn elements_and_sums_by_rule() {
    check_by_rule(33);
}

#[test]
#[ignore = "needs 13 GB"]
fn huge_gradients_and_sums() {
    check_by_rule((1 << 19) + 1);
}
