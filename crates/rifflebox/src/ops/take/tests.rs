//! `take` against its reference, on every backend.

use rand::Rng;

use super::{TakeOptions, reference, take, take_into, take_spec};
use crate::DType::{self, *};
use crate::ErrorKind::{Memory, Type, Value};
use crate::testing::bytes::Layout::{self, *};
use crate::testing::bytes::{Bytes, Call, Expected, Trials, WORDS, around_powers_of_two, huge};
use crate::testing::{INTEGERS, devices};
use crate::{Result, Tensor, TensorSpec, View, ViewMut};

#[derive(Debug)]
struct Take(TakeOptions);

impl Call for Take {
    fn name(&self) -> &str {
        "take"
    }

    fn reference(&self, inputs: &[Bytes]) -> Expected {
        let (x, indices, axis) = (&inputs[0], &inputs[1], inputs[0].axis(self.0.axis));
        let expected = Expected::exactly(vec![reference::take(x, indices, axis)]);
        if self.0.check {
            reference::checked(expected, indices, x.shape[axis], axis)
        } else {
            expected
        }
    }

    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>> {
        Ok(vec![take_spec(&inputs[0], &inputs[1], &self.0)?])
    }

    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        Ok(vec![take(&inputs[0], &inputs[1], &self.0)?])
    }

    fn filling(&self, inputs: &[View<'_>], mut out: Vec<ViewMut<'_>>) -> Result<()> {
        take_into(&inputs[0], &inputs[1], &self.0, &mut out[0])
    }
}

/// An index that is out of range for an axis of `size`, if the type allows: just so, at its
/// extremes, or by a multiple of 2^32.
pub(crate) fn bad_index(trials: &mut Trials, dtype: DType, size: usize) -> i128 {
    let (size, (least, most)) = (size as i128, Bytes::range_of(dtype).into_inner());
    let bad = [size, -size - 1, least, most, most / 2 + 1, 1 << 32, -1 << 32, (1 << 32) - 1];
    trials.pick(&bad).clamp(least, most)
}

/// Uniform indices for an axis of `size`, of which about `faults` are bad.
pub(crate) fn any_indices(
    trials: &mut Trials,
    dtype: DType,
    shape: &[usize],
    size: usize,
    faults: usize,
) -> Bytes {
    let (size, (least, most)) = (size as i128, Bytes::range_of(dtype).into_inner());
    let good = least.max(-size) as i64..=most.min((size - 1).max(0)) as i64;
    let mut values: Vec<i128> = Vec::new();
    values.resize_with(shape.iter().product(), || trials.rng.random_range(good.clone()).into());
    for _ in 0..faults.min(values.len()) {
        let position = trials.rng.random_range(0..values.len());
        values[position] = bad_index(trials, dtype, size as usize);
    }
    Bytes::from_integers(dtype, shape, values)
}

/// Takes `count` indices, of which about `faults` are bad. The layouts are those of `x`, the
/// indices and the result.
fn check(
    trials: &mut Trials,
    (dtype, shape, axis): (DType, &[usize], usize),
    (index_type, count, faults): (DType, usize, usize),
    layouts: [Layout; 3],
) {
    let x = trials.noise(dtype, shape);
    let inputs = vec![x, any_indices(trials, index_type, &[count], shape[axis], faults)];
    let options = TakeOptions::new(axis as isize);
    if faults > 0 {
        trials.check(&Take(options.clone()), inputs.clone(), &layouts[..2], &layouts[2..]);
    }
    let options = options.check(faults == 0 && trials.rng.random());
    trials.check(&Take(options), inputs, &layouts[..2], &layouts[2..]);
}

#[test]
fn any_type_shape_and_layout() {
    let trials = &mut Trials::on_every_backend();
    for round in 0..3000 {
        let (dtype, index_type) = (trials.any_dtype(), trials.pick(&INTEGERS));
        let index_rank = trials.pick(&[0, 1, 1, 1, 2, 2, 3]);
        let rank = trials.any_rank(1, 32.min(33 - index_rank));
        let limit = if round % 20 == 0 { 10_000 } else { 1000 };
        let shape = trials.any_shape(rank, limit / dtype.size().div_ceil(4).max(1));
        let axis = trials.rng.random_range(0..rank);
        let index_shape = trials.any_shape(index_rank, if dtype.size() > 100 { 10 } else { 60 });
        let faults = trials.pick(&[0, 0, 0, 1, 5]);
        let indices = any_indices(trials, index_type, &index_shape, shape[axis], faults);
        let options = TakeOptions::new(trials.spelling(axis, rank)).check(trials.rng.random());
        let (x, layouts) =
            (trials.noise(dtype, &shape), [(); 3].map(|()| trials.pick(&[Any, Any, Dense])));
        trials.check(&Take(options), vec![x, indices], &layouts[..2], &layouts[2..]);
    }
}

#[test]
fn rows_of_every_length() {
    let trials = &mut Trials::on_every_backend();
    let others = [1, 2, 6, 12, 20, 24, 48, 100, 400, 3072, 40_000, 70_001];
    for width in around_powers_of_two(4096).chain(others) {
        let (x, index_type) =
            ((U8, &[100_000 / width + 3, width][..], 0), trials.pick(&[I32, I64]));
        let many = 400_000 / (width + 4) + 5;
        check(trials, x, (index_type, many, 0), [Dense; 3]);
        check(trials, x, (index_type, many / 4, 0), [Shifted; 3]);
        let layouts = [(); 3].map(|()| trials.pick(&[Dense, Padded, Pitched, Reversed]));
        check(trials, x, (I64, many.min(67), 3), layouts);
    }
}

#[test]
fn each_axis_with_each_type_of_index() {
    let trials = &mut Trials::on_every_backend();
    for (dtype, index_type) in
        WORDS.into_iter().flat_map(|word| INTEGERS.map(|index| (word, index)))
    {
        let shapes: [(&[usize], _, _); 6] = [
            (&[70_000], 0, 30_001),
            (&[37, 300], 1, 1000),
            (&[3000, 6], 1, 4),
            (&[3, 5000], 1, 17),
            (&[9, 130, 3], 1, 500),
            (&[3, 2, 40, 64], 2, 33),
        ];
        for (shape, axis, count) in shapes {
            let layouts = [(); 3].map(|()| trials.pick(&[Dense, Dense, Shifted, Any]));
            let faults = trials.pick(&[0, 0, 0, 2]);
            check(trials, (dtype, shape, axis), (index_type, count, faults), layouts);
        }
    }
    for count in around_powers_of_two(1024) {
        for dtype in WORDS {
            check(trials, (dtype, &[2, 50], 1), (I64, count, count % 2), [Dense; 3]);
        }
    }
}

#[test]
fn many_slices_that_fit_a_vector() {
    let trials = &mut Trials::on_every_backend();
    for (run, most) in [(1, 17), (2, 9), (3, 6), (4, 5), (8, 3), (16, 2)] {
        for (size, count) in (1..=most).flat_map(|size| (1..=most).map(move |count| (size, count)))
        {
            let shape = [trials.pick(&[63, 64, 65, 100, 301]), size, run];
            let layouts = [(); 3].map(|()| trials.pick(&[Dense, Dense, Dense, Shifted, Any]));
            let faults = trials.pick(&[0, 0, 0, 1]);
            check(trials, (U8, &shape, 1), (I64, count, faults), layouts);
        }
    }
    check(trials, (U8, &[500_003, 3], 1), (I32, 3, 0), [Dense; 3]);
}

#[test]
fn indices_at_the_ends_of_the_axis_and_of_their_type() {
    let trials = &mut Trials::on_every_backend();
    for index_type in INTEGERS {
        let (least, most) = Bytes::range_of(index_type).into_inner();
        for size in [0, 1, 127, 128, 129, 255, 256, 32_768, 65_535] {
            let n = size as i128;
            let values =
                [0, n - 1, -1, -n, n, -n - 1, most, least, most / 2 + 1, 1 << 32, -1 << 32];
            for value in values.into_iter().filter(|value| (least..=most).contains(value)) {
                // An empty result has its indices checked too.
                let width = trials.pick(&[0, 1, 1, 3]);
                let values = (0..19).map(|position| if position == 11 { value } else { 0 });
                let indices = Bytes::from_integers(index_type, &[19], values);
                let inputs = vec![trials.noise(U8, &[size, width]), indices];
                for options in [true, false].map(|check| TakeOptions::new(0).check(check)) {
                    trials.check(&Take(options), inputs.clone(), &[Dense], &[Dense]);
                }
            }
        }
    }
}

#[test]
fn the_first_of_many_bad_indices_is_named() {
    let trials = &mut Trials::on_every_backend();
    for (faults, layout) in [(1, Dense), (7, Reversed), (100_000, Dense), (40, Stepped)] {
        check(trials, (F32, &[1000], 0), (I64, 400_000, faults), [Dense, layout, Dense]);
        for layout in [layout, ColumnMajor, Broadcast] {
            let indices = any_indices(trials, I32, &[3, 50, 400], 9, faults);
            let inputs = vec![trials.noise(F32, &[2, 9]), indices];
            trials.check(&Take(TakeOptions::new(1)), inputs, &[Dense, layout], &[Any]);
        }
    }
}

/// Large enough for stores that pass the cache by.
#[test]
fn more_than_32_megabytes() {
    let trials = &mut Trials::on_every_backend();
    check(trials, (F32, &[3000, 768], 0), (I64, 11_000, 0), [Dense; 3]);
    check(trials, (U8, &[34_000, 1001], 0), (I32, 34_000, 0), [Shifted; 3]);
    check(trials, (F32, &[500_000, 4], 0), (I32, 2_100_001, 0), [Dense; 3]);
}

/// The tables and the results outgrow a GPU's cache.
#[test]
fn sanitize_long_rows_that_are_taken_repeatedly() {
    let trials = &mut Trials::on_the_gpu_if_any();
    check(trials, (F64, &[9, 260_002], 0), (I64, 33, 1), [Dense; 3]);
    check(trials, (F64, &[9, 260_001], 0), (I32, 33, 0), [Dense; 3]);
}

#[test]
fn sanitize_rows_elements_and_bad_indices() {
    let trials = &mut Trials::on_the_gpu_if_any();
    for (width, index_type) in [1, 2, 3, 4, 16, 100, 512, 5001].into_iter().zip(INTEGERS) {
        let (x, count) = ((U8, &[97, width][..], 0), 150_000 / (width + 8));
        check(trials, x, (index_type, count, 0), [Dense; 3]);
        check(trials, x, (I64, count, 5), [Shifted; 3]);
    }
    for dtype in WORDS {
        check(trials, (dtype, &[37, 300], 1), (I32, 501, 2), [Shifted; 3]);
        check(trials, (dtype, &[5, 30, 7], 1), (I64, 50, 0), [Reversed, Stepped, ColumnMajor]);
    }
    for width in [1, 2, 4, 8, 16] {
        check(trials, (U8, &[43, 9, width], 1), (I64, 21, 2), [Dense; 3]);
    }
    check(trials, (F32, &[0, 4], 0), (I64, 50, 1), [Dense; 3]);
    check(trials, (F32, &[4, 0], 0), (I64, 5000, 3), [Dense; 3]);
}

#[test]
fn refusals() {
    let trials = &mut Trials::on_every_backend();
    #[rustfmt::skip]
    let table: [(&[usize], _, &[usize], _, _, _); 9] = [
        (&[], I64, &[1], 0, Value, "axis is 0, but x has rank 0"),
        (&[2, 3], I64, &[1], 2, Value, "axis is 2, but x has rank 2"),
        (&[2, 3], I64, &[1], -3, Value, "axis is -3, but x has rank 2"),
        (&[2, 3], F32, &[0], 0, Type, "indices is float32, but must hold integers"),
        (&[2, 3], Bool, &[2], 0, Type, "indices is bool, but must hold integers"),
        (&[2, 3], Opaque(8), &[2], 0, Type, "indices is 8-byte opaque, but must hold integers"),
        (&[1; 31], I64, &[1; 3], 0, Value, "the result has rank 33, which is above the limit of 32"),
        (&[2, 1 << 29], I64, &[1 << 29], 0, Memory, "cannot allocate"),
        (&[2, 1 << 40], I64, &[1 << 40], 0, Memory, "an array of float32"),
    ];
    for (shape, index_type, index_shape, axis, kind, message) in table {
        let inputs = [(F32, shape), (index_type, index_shape)];
        trials.refuses(&Take(TakeOptions::new(axis)), &inputs, kind, message, None);
    }
    let inputs = [("x", trials.noise(F32, &[2, 3])), ("indices", Bytes::zeros(I64, &[4]))];
    trials.refuses_wrong_operands(&Take(TakeOptions::new(0)), &inputs, "out");
}

/// Takes every row of a table, and then `count` elements of a short vector.
fn check_by_rule(rows: usize, count: usize) {
    let (shape, options) = ([rows, 4099], TakeOptions::new(0));
    for device in devices() {
        let taken =
            |x: Tensor, indices: Tensor| take(&x.view(), &indices.view(), &options).unwrap();
        let backwards = huge::filled(&[rows], &device, |position, _| -1 - position as i32);
        let result = taken(huge::filled(&shape, &device, huge::mix), backwards);
        huge::assert_follows(&result, &shape, |row, column| huge::mix(rows - 1 - row, column));
        drop(result);
        let complements = huge::filled(&[256], &device, |row, _| !(row as u8));
        let result = taken(complements, huge::filled(&[count], &device, huge::mix));
        huge::assert_follows(&result, &[count], |position, _| !huge::mix(position, 0));
    }
}

#[test]
fn rows_and_elements_by_rule() {
    check_by_rule(33, 100_001);
}

#[test]
#[ignore = "needs 9 GB"]
fn huge_table_and_huge_indices() {
    check_by_rule((1 << 20) + 1, (1 << 31) + 1001);
}
