//! `transpose` against its reference, on every backend.

use rand::Rng;
use rand::seq::SliceRandom;

use super::*;
use crate::DType::{self, *};
use crate::ErrorKind::{Memory, Value};
use crate::testing::bytes::Layout::{self, *};
use crate::testing::bytes::{Bytes, Call, Expected, Trials, WORDS, around_powers_of_two, huge};
use crate::testing::{devices, refused};

#[derive(Debug)]
struct Transpose<'a>(Option<&'a [isize]>);

impl Call for Transpose<'_> {
    fn name(&self) -> &str {
        "transpose"
    }

    fn reference(&self, inputs: &[Bytes]) -> Expected {
        Expected::exactly(vec![reference::transpose(&inputs[0], self.0)])
    }

    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>> {
        Ok(vec![transpose_spec(&inputs[0], self.0)?])
    }

    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        Ok(vec![transpose(&inputs[0], self.0)?])
    }

    fn filling(&self, inputs: &[View<'_>], mut out: Vec<ViewMut<'_>>) -> Result<()> {
        transpose_into(&inputs[0], self.0, &mut out[0])
    }
}

fn check(trials: &mut Trials, dtype: DType, shape: &[usize], axes: &[isize], layouts: [Layout; 2]) {
    let x = trials.noise(dtype, shape);
    trials.check(&Transpose(Some(axes)), vec![x], &layouts[..1], &layouts[1..]);
}

/// Checks dense arrays, and then ones that keep their rows but little else.
fn check_kind(trials: &mut Trials, dtype: DType, shape: &[usize], axes: &[isize]) {
    check(trials, dtype, shape, axes, [Dense; 2]);
    let layouts = [(); 2].map(|()| trials.pick(&[Shifted, Shifted, Shifted, Padded, Pitched, Any]));
    check(trials, dtype, shape, axes, layouts);
}

fn any_axes(trials: &mut Trials, rank: usize) -> Vec<isize> {
    let mut axes: Vec<_> = (0..rank).map(|axis| trials.spelling(axis, rank)).collect();
    axes.shuffle(&mut trials.rng);
    axes
}

#[test]
fn any_type_shape_and_layout() {
    let trials = &mut Trials::on_every_backend();
    for round in 0..3000 {
        let (dtype, rank) = (trials.any_dtype(), trials.any_rank(0, 32));
        let bytes = if round % 20 == 0 { 1_000_000 } else { 20_000 };
        let shape = trials.any_shape(rank, bytes / dtype.size().max(2));
        let (x, axes) = (trials.noise(dtype, &shape), any_axes(trials, rank));
        let call = Transpose(trials.rng.random_ratio(7, 8).then_some(&axes));
        trials.check(&call, vec![x], &[Any], &[Any]);
    }
}

#[test]
fn matrices_around_every_tile_size() {
    let trials = &mut Trials::on_every_backend();
    for (dtype, rows) in
        WORDS.into_iter().flat_map(|d| around_powers_of_two(256).map(move |n| (d, n)))
    {
        for columns in around_powers_of_two(256) {
            check(trials, dtype, &[rows, columns], &[1, 0], [Dense; 2]);
        }
        for _ in 0..4 {
            let columns = trials.pick(&[4, 15, 16, 33, 48, 64, 129]);
            check_kind(trials, dtype, &[3, rows, columns], &[0, 2, 1]);
        }
    }
}

#[test]
fn matrices_of_up_to_two_megabytes() {
    let trials = &mut Trials::on_every_backend();
    for dtype in WORDS.into_iter().chain([3, 6, 12, 32].map(Opaque)) {
        let long = 2048 / dtype.size();
        for shape in
            [[512, long], [400, long + 48], [333, long + 1], [1001, 80], [48, 3 * long + 1]]
        {
            check_kind(trials, dtype, &shape, &[1, 0]);
        }
        check_kind(trials, dtype, &[5, 112, long / 4], &[0, 2, 1]);
        check_kind(trials, dtype, &[67, 5, long / 4 + 1], &[2, 1, 0]);
        check_kind(trials, dtype, &[long, 7, 9], &[0, 2, 1]);
        check_kind(trials, dtype, &[2, 64, 14, long / 32], &[0, 2, 3, 1]);
        for layouts in
            [[Reversed, Dense], [Dense, Reversed], [Stepped, Stepped], [Broadcast, Dense]]
        {
            check(trials, dtype, &[144, long / 2], &[1, 0], layouts);
        }
    }
}

#[test]
fn few_channels_both_ways() {
    let trials = &mut Trials::on_every_backend();
    for dtype in WORDS {
        for channels in 2..=8 {
            let many = 32_768 / dtype.size();
            for (images, pixels) in [(1, 15), (3, 64), (2, 257), (2, many), (1, 2 * many + 37)] {
                check_kind(trials, dtype, &[images, pixels, channels], &[0, 2, 1]);
                check_kind(trials, dtype, &[images, channels, pixels], &[0, 2, 1]);
            }
        }
    }
}

#[test]
fn many_short_axes() {
    let trials = &mut Trials::on_every_backend();
    let shapes: [&[usize]; 6] =
        [&[2; 9], &[2; 16], &[3; 10], &[4; 8], &[5, 3, 2, 4, 7, 2, 3], &[8, 7, 6, 9, 5, 8]];
    for dtype in WORDS {
        for shape in shapes {
            let reversed: Vec<_> = (0..shape.len() as isize).rev().collect();
            check(trials, dtype, shape, &reversed, [Dense; 2]);
            let axes = any_axes(trials, shape.len());
            check_kind(trials, dtype, shape, &axes);
        }
    }
}

#[test]
fn inner_runs_of_every_length() {
    let trials = &mut Trials::on_every_backend();
    for run in [2, 6, 12, 20, 24, 48, 100, 1000, 6000].into_iter().chain(around_powers_of_two(4096))
    {
        check_kind(trials, U8, &[5, 7, run], &[1, 0, 2]);
        check_kind(trials, U8, &[2, 150_000 / 18 / run + 2, 18, run], &[0, 2, 1, 3]);
        let layouts = [(); 2].map(|()| trials.pick(&[Padded, Pitched, Reversed, Broadcast]));
        check(trials, F32, &[50_000 / run, run], &[0, 1], layouts);
    }
}

/// Large enough for stores that pass the cache by.
#[test]
fn more_than_32_megabytes() {
    let trials = &mut Trials::on_every_backend();
    check(trials, F32, &[2048, 4112], &[1, 0], [Dense; 2]);
    check(trials, F64, &[2051, 2053], &[1, 0], [Shifted; 2]);
    check(trials, F32, &[2, 1_400_003, 3], &[0, 2, 1], [Dense, Shifted]);
    check(trials, U8, &[130, 260, 1001], &[1, 0, 2], [Shifted; 2]);
    check(trials, U8, &[34_000_001], &[0], [Shifted; 2]);
}

#[test]
fn sanitize_each_kind_of_copy() {
    let trials = &mut Trials::on_the_gpu_if_any();
    for dtype in WORDS {
        let long = 1024 / dtype.size();
        check(trials, dtype, &[2, 144, long + 16], &[0, 2, 1], [Dense; 2]);
        check(trials, dtype, &[259, long + 1], &[1, 0], [Shifted; 2]);
        for (channels, extra, layout) in [(3, 0, Dense), (5, 1, Shifted)] {
            check(trials, dtype, &[48 * long + extra, channels], &[1, 0], [layout; 2]);
            check(trials, dtype, &[channels, 48 * long + extra], &[1, 0], [layout; 2]);
        }
        check(trials, dtype, &[9, 13, long + 1], &[1, 0, 2], [Shifted, Padded]);
        check(trials, dtype, &[4, 3, 5, 4, 7, long / 16], &[5, 3, 1, 4, 0, 2], [Shifted, Dense]);
        check(trials, dtype, &[7, 5, 3], &[2, 0, 1], [Reversed, Stepped]);
    }
    check(trials, Opaque(3), &[190, 211], &[1, 0], [Shifted; 2]);
    check(trials, F32, &[33, 17, 64], &[1, 0, 2], [Dense; 2]);
    check(trials, U8, &[200_001], &[0], [Shifted; 2]);
}

#[test]
fn cloned_values_move_as_elements_do() {
    let trials = &mut Trials::on_every_backend();
    for _ in 0..300 {
        let rank = trials.any_rank(0, 32);
        let (shape, axes) = (trials.any_shape(rank, 500), any_axes(trials, rank));
        let axes = trials.rng.random_ratio(7, 8).then_some(&axes[..]);
        let x = Bytes::from_integers(U16, &shape, 0..);
        let words = |array: &Bytes| array.integers().map(|n| n.to_string()).collect::<Vec<_>>();
        let expected = words(&reference::transpose(&x, axes));
        assert_eq!(
            transpose_cloned(&words(&x), &shape, axes).unwrap(),
            expected,
            "{shape:?} {axes:?}"
        );
    }
    check(trials, U16, &[2, 3], &[1, 0], [Dense; 2]);
    let message = "transpose: shape [2, 3] has 6 elements, but the data has 5";
    refused(transpose_cloned(&[(); 5], &[2, 3], None), Value, message, None).unwrap();
    let message = "transpose: rank 33 is above the limit of 32";
    refused(transpose_cloned(&[()], &[1; 33], None), Value, message, None).unwrap();
}

#[test]
fn refusals() {
    let trials = &mut Trials::on_every_backend();
    let table: [(&[isize], _, _); 7] = [
        (&[0, 3, 1], "axes[1] is 3, but x has rank 3", Some(1)),
        (&[-4, 0, 1], "axes[0] is -4, but x has rank 3", Some(0)),
        (&[0, 1, isize::MIN], "axes[2] is -9223372036854775808, but x has rank 3", Some(2)),
        (&[2, 0, -1], "axes[2] is -1, which repeats axis 2", Some(2)),
        (&[0, 1, 2, 0], "axes[3] is 0, which repeats axis 0", Some(3)),
        (&[2, 0], "axes is [2, 0], but x has rank 3: axis 1 is missing", None),
        (&[], "axes is [], but x has rank 3: axis 0 is missing", None),
    ];
    for (axes, message, position) in table {
        trials.refuses(&Transpose(Some(axes)), &[(F32, &[2, 3, 4])], Value, message, position);
        let result = transpose_cloned(&[(); 24], &[2, 3, 4], Some(axes));
        refused(result, Value, &format!("transpose: {message}"), position).unwrap();
    }
    trials.refuses(&Transpose(None), &[(U8, &[1 << 30; 2])], Memory, "cannot allocate", None);
    trials.refuses(&Transpose(None), &[(F64, &[1 << 31; 2])], Memory, "an array of float64", None);
    let x = trials.noise(F32, &[2, 3]);
    trials.refuses_wrong_operands(&Transpose(None), &[("x", x)], "out");
}

fn check_by_rule(rows: usize, columns: usize) {
    for device in devices() {
        let result = transpose(&huge::filled(&[rows, columns], &device, huge::mix).view(), None);
        huge::assert_follows(&result.unwrap(), &[columns, rows], |column, row| {
            huge::mix(row, column)
        });
    }
}

#[test]
fn a_matrix_by_rule() {
    check_by_rule(301, 403);
}

#[test]
#[ignore = "needs 9 GB"]
fn huge_matrix() {
    check_by_rule(65_537, 65_551);
}
