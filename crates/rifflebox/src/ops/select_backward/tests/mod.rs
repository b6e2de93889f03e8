//! `select_backward` against its reference, on every backend.

mod by_rule;
mod case;

use case::{Case, SelectBackward, check_each};
use rand::Rng;

use crate::DType::{self, *};
use crate::ErrorKind::{Memory, Type, Value};
use crate::SelectBackwardOptions;
use crate::testing::bytes::Layout::*;
use crate::testing::bytes::{Bytes, Trials, around_powers_of_two};
use crate::testing::{FLOATS, INTEGERS};

#[test]
fn any_type_shape_and_layout() {
    let trials = &mut Trials::on_every_backend();
    for round in 0..4000 {
        let rank = trials.any_rank(1, 32);
        let shape = trials.any_shape(rank, if round % 20 == 0 { 20_000 } else { 1000 });
        let longest = (0..rank).max_by_key(|&axis| shape[axis]).unwrap();
        let axis = if round % 2 == 0 { longest } else { trials.rng.random_range(0..rank) };
        let any = trials.rng.random_range(0..=shape[axis]);
        let case = Case {
            dtype: trials.pick(&FLOATS),
            shape: &shape,
            axis,
            k: trials.pick(&[1, 1, 1, 2, any, any, shape[axis]]),
            index_type: trials.pick(&INTEGERS),
            faults: trials.pick(&[0, 0, 0, 1, 5]),
            accumulate: trials.rng.random_ratio(1, 3),
            check: trials.rng.random(),
            layouts: [(); 3].map(|()| trials.pick(&[Any, Any, Dense])),
        };
        case.run(trials);
    }
}

#[test]
fn the_last_axis_of_every_size() {
    let trials = &mut Trials::on_every_backend();
    for size in (1..=40).chain(around_powers_of_two(8192).filter(|&size| size > 40)) {
        let (shape, any) = ([3 + 3000 / (size + 4), size, 1], trials.rng.random_range(0..=size));
        for dtype in FLOATS {
            let layout = trials.pick(&[Dense, Dense, Shifted, Padded]);
            Case::new(trials, (dtype, &shape[..2], 1), 1, layout).run(trials);
        }
        check_each(trials, &[(shape, 1), (shape, any)]);
    }
}

#[test]
fn other_axes_before_every_width() {
    let trials = &mut Trials::on_every_backend();
    for width in (2..=40).chain(around_powers_of_two(4096).filter(|&width| width > 40)) {
        let shape = [trials.pick(&[1, 1, 2, 7]), trials.pick(&[1, 2, 3, 9, 21]), width];
        for dtype in FLOATS {
            let layout = trials.pick(&[Dense, Dense, Shifted, Padded]);
            Case::new(trials, (dtype, &shape, 1), 1, layout).run(trials);
        }
        let any = trials.rng.random_range(0..=shape[1]);
        check_each(trials, &[(shape, 1), (shape, any)]);
    }
}

#[test]
fn enough_for_threads() {
    let trials = &mut Trials::on_every_backend();
    #[rustfmt::skip]
    check_each(trials, &[
        ([200_001, 3, 1], 1), ([150_000, 4, 1], 1), ([50_000, 4, 1], 2), ([9000, 64, 1], 8),
        ([700, 1001, 1], 1), ([5, 128_256, 1], 50), ([1, 1_000_003, 1], 1), ([1, 400_000, 1], 150_000),
        ([4, 80, 2100], 1), ([3, 21, 16_384], 1), ([3, 40, 4099], 5), ([9000, 20, 3], 1),
        ([1, 700, 1024], 1), ([1, 2, 300_001], 1), ([1, 70_000, 8], 1), ([1, 100_000, 5], 300),
        ([3, 300, 500], 0),
    ]);
    // A padded result can't be cleared at once: these get tiles of zeros, and bands of rows.
    for (shape, k) in [([2, 200_000], 75_000), ([20, 40_000], 3)] {
        Case::new(trials, (F32, &shape, 1), k, Padded).run(trials);
    }
    for layout in [Padded, Stepped, Reversed, ColumnMajor, ChannelsLast, Broadcast] {
        for (axis, k) in [(0, 1), (1, 1), (2, 1), (1, 7), (2, 7)] {
            let dtype = trials.pick(&FLOATS);
            let case = Case::new(trials, (dtype, &[40, 50, 260], axis), k, layout);
            let layouts =
                trials.pick(&[[layout; 3], [Dense, Dense, layout], [layout, layout, Dense]]);
            Case { layouts, ..case }.run(trials);
        }
    }
}

#[test]
fn bad_indices_are_named_or_place_nothing() {
    let trials = &mut Trials::on_every_backend();
    let table = [
        ([300, 5, 1], 1, 1),
        ([2, 9, 200], 1, 40),
        ([40, 30, 3], 4, 3),
        ([3, 0, 4], 1, 0),
        ([30_000, 4, 1], 1, 9),
        ([2, 300, 70], 2, 300),
    ];
    for index_type in INTEGERS {
        for (shape, k, faults) in table {
            let (dtype, accumulate) = (trials.pick(&FLOATS), trials.rng.random_ratio(1, 3));
            let case = Case::new(trials, (dtype, &shape, 1), k, Dense);
            for check in [true, false] {
                Case { index_type, faults, accumulate, check, ..case }.run(trials);
            }
        }
    }
}

#[test]
fn sanitize_each_axis_and_bad_indices() {
    let trials = &mut Trials::on_the_gpu_if_any();
    #[rustfmt::skip]
    let table = [
        ([700, 1, 1], 1), ([700, 3, 1], 1), ([300, 8, 1], 1), ([30, 301, 1], 1), ([1, 20_000, 1], 1),
        ([90, 7, 3], 1), ([3, 21, 528], 1), ([1, 9, 1001], 1), ([1, 900, 8], 1), ([70, 64, 1], 8),
        ([2, 9001, 1], 300), ([3, 20, 70], 4), ([3, 20, 70], 0), ([3, 0, 70], 1),
        ([2, 2, 4200], 2), ([2, 61, 301], 3), ([1, 260, 521], 1), ([1, 700, 101], 9),
    ];
    for (shape, k) in table {
        trials.in_turn(&[F16, F32, F64], |trials, dtype, layout| {
            Case::new(trials, (dtype, &shape, 1), k, layout).run(trials)
        });
        let case = Case {
            faults: 5,
            index_type: trials.pick(&INTEGERS),
            ..Case::new(trials, (BF16, &shape, 1), k, Dense)
        };
        Case { check: true, ..case }.run(trials);
        Case { check: false, accumulate: true, ..case }.run(trials);
        Case { check: false, layouts: [Reversed, Stepped, ColumnMajor], ..case }.run(trials);
    }
}

#[test]
fn refusals() {
    type Input<'a> = (DType, &'a [usize]);
    let trials = &mut Trials::on_every_backend();
    let (along, lacking) =
        (SelectBackwardOptions::new, |axis| SelectBackwardOptions::new(axis).keepdims(false));
    #[rustfmt::skip]
    let table: [(Input<'_>, Input<'_>, _, _, _, _); 12] = [
        ((I32, &[2]), (I64, &[2]), 5, along(0), Type, "grad is int32, but must hold floats"),
        ((F32, &[2]), (F32, &[2]), 5, along(0), Type, "indices is float32, but must hold integers"),
        ((F32, &[2]), (Bool, &[2]), 5, along(0), Type, "indices is bool, but must hold integers"),
        ((F32, &[2, 1]), (I64, &[2]), 5, along(0), Value, "indices has shape [2], but grad has shape [2, 1]"),
        ((F32, &[2, 3]), (I64, &[2, 1]), 5, along(1), Value, "indices has shape [2, 1], but grad has shape [2, 3]"),
        ((F32, &[]), (I64, &[]), 5, along(0), Value, "axis is 0, but the result has rank 0"),
        ((F32, &[2, 3]), (I64, &[2, 3]), 5, along(2), Value, "axis is 2, but the result has rank 2"),
        ((F32, &[2, 3]), (I64, &[2, 3]), 5, lacking(3), Value, "axis is 3, but the result has rank 3"),
        ((F32, &[2, 3]), (I64, &[2, 3]), 5, lacking(-4), Value, "axis is -4, but the result has rank 3"),
        ((F32, &[1; 32]), (I64, &[1; 32]), 5, lacking(0), Value, "the rank of the result is 33, above the limit of 32"),
        ((F32, &[2]), (I64, &[2]), 1 << 57, along(0), Memory, "cannot allocate"),
        ((F32, &[2]), (I64, &[2]), usize::MAX, lacking(0), Memory, "an array of float32"),
    ];
    for (grad, indices, size, options, kind, message) in table {
        trials.refuses(&SelectBackward { size, options }, &[grad, indices], kind, message, None);
    }
    let adding = SelectBackward { size: 5, options: along(0).accumulate(true) };
    trials.refuses_to_accumulate(&adding, &[(F32, &[1]), (I64, &[1])]);
    let inputs = [("grad", Bytes::zeros(F32, &[4, 1])), ("indices", Bytes::zeros(I64, &[4, 1]))];
    trials.refuses_wrong_operands(&SelectBackward { size: 3, options: along(1) }, &inputs, "out");
}

/// A long slice is read in several batches, and many slices by several threads.
#[test]
fn sanitize_one_repeated_index_is_an_error() {
    let trials = &mut Trials::on_every_backend();
    for (shape, size) in [([1, 2, 1], 2), ([3, 5, 7], 70), ([2, 2500, 1], 2600), ([9000, 9, 1], 9)]
    {
        let [_, k, inner] = shape;
        let mut indices = Bytes::zeros(I32, &shape);
        for position in 0..indices.len() {
            indices.set(position, &((position / inner % k) as i32).to_le_bytes());
        }
        // The last index of all names the first row of its slice again, from the end.
        indices.set(indices.len() - 1, &(-(size as i32)).to_le_bytes());
        let inputs = vec![trials.gradients(F32, &shape, false), indices];
        let call = SelectBackward { size, options: SelectBackwardOptions::new(1) };
        trials.check_update(&call, inputs, &[], &[Dense; 2], &[Dense]);
    }
}
