//! `take_backward` against its reference, bit for bit, on every backend.

mod case;

use case::{Case, TakeBackward, Terms, counted, zipf};
use rand::Rng;

use crate::DType::*;
use crate::ErrorKind::{Memory, Type, Value};
use crate::ops::take::tests::any_indices;
use crate::testing::bytes::Layout::*;
use crate::testing::bytes::{Bytes, Trials, around_powers_of_two, huge};
use crate::testing::{Array, FLOATS, INTEGERS, Report, devices};
use crate::{TakeOptions, f16, take_backward};

/// Checks a case with a layout that is often dense, and with or without the check of its indices.
fn check(trials: &mut Trials, case: Case) {
    let layouts = [(); 3].map(|()| trials.pick(&[Dense, Dense, Dense, Shifted, Padded, Reversed]));
    let layouts = trials.pick(&[[Dense; 3], layouts]);
    Case { layouts, check: trials.rng.random(), ..case }.run(trials);
}

#[test]
fn any_type_shape_and_layout() {
    let trials = &mut Trials::on_every_backend();
    for round in 0..2000 {
        let index_rank = trials.pick(&[0, 1, 1, 1, 2, 2, 3]);
        let rank = trials.any_rank(1, 32.min(33 - index_rank));
        let (mut shape, axis) = (trials.any_shape(rank, 60), trials.rng.random_range(0..rank));
        shape[axis] = trials.pick(&[0, 1, 1, 2, 2, 3, 5, 9, 40, 130, 300]);
        let index_shape = trials.any_shape(index_rank, if round % 10 == 0 { 3000 } else { 200 });
        let (index_type, faults) = (trials.pick(&INTEGERS), trials.pick(&[0, 0, 0, 1, 5]));
        let indices = any_indices(trials, index_type, &index_shape, shape[axis], faults);
        let mut case = Case::new(trials.pick(&FLOATS), &shape, axis, indices);
        case.layouts = [(); 3].map(|()| trials.pick(&[Any, Any, Dense]));
        case.terms = trials.pick(&[Terms::Ordinary, Terms::Ordinary, Terms::Special]);
        Case { check: trials.rng.random(), ..case }.run(trials);
    }
}

#[test]
fn rows_with_terms_around_each_level_of_runs() {
    let trials = &mut Trials::on_every_backend();
    let short = [0, 1, 63, 64, 65, 0, 2, 127, 128, 129, 3, 0];
    let long = [4095, 4096, 4097, 0, 1, 4160, 4161, 65, 8193];
    for dtype in FLOATS {
        let mut table: Vec<(&[usize], _)> = vec![(&[4097, 3, 65], 260), (&[262_145], 1)];
        table.extend([1, 2, 3, 4, 8, 17, 64, 100, 1031].map(|width| (&short[..], width)));
        table.extend([1, 3, 4, 32].map(|width| (&long[..], width)));
        let (three_levels, four_levels) = ([262_143, 5, 262_144], [7, 266_305, 0, 4097]);
        table.extend([(&three_levels[..], 1), (&four_levels, trials.pick(&[2, 3, 4]))]);
        for (counts, width) in table {
            let indices = counted(trials, counts);
            check(trials, Case::new(dtype, &[counts.len(), width], 0, indices));
        }
        for count in around_powers_of_two(8192) {
            let (indices, width) = (counted(trials, &[count]), trials.pick(&[1, 4, 5]));
            check(trials, Case::new(dtype, &[1, width], 0, indices));
        }
        for (before, after) in [(3, 1), (37, 1), (150, 1), (3, 4), (2, 9)] {
            for counts in [&short[..], &long[..5]] {
                let indices = counted(trials, counts);
                check(trials, Case::new(dtype, &[before, counts.len(), after], 1, indices));
            }
        }
    }
}

#[test]
fn many_slices_of_narrow_rows() {
    let trials = &mut Trials::on_every_backend();
    // The shape of the result around its middle axis, and the number of indices.
    let table = [([5000, 3, 1], 16), ([700, 37, 1], 130), ([900, 2, 20], 3), ([70, 900, 3], 2000)];
    for dtype in FLOATS {
        for (shape, count) in table {
            let faults = trials.pick(&[0, 0, 2]);
            let indices = any_indices(trials, I64, &[count], shape[1], faults);
            check(trials, Case::new(dtype, &shape, 1, indices));
        }
    }
}

#[test]
fn small_slices_in_every_layout() {
    let trials = &mut Trials::on_every_backend();
    // The terms of each row, and the width.
    let table: [(&[usize], _); 10] = [
        (&[0, 0], 1),
        (&[1, 0, 2], 1),
        (&[63, 64, 0, 65, 128, 129], 3),
        (&[4096], 1),
        (&[4097], 1),
        (&[1, 2047], 2),
        (&[1; 1024], 1),
        (&[1; 1025], 1),
        (&[0, 3, 70], 12),
        (&[0, 3, 70], 13),
    ];
    for dtype in [F32, F64] {
        for (counts, width) in table {
            let shape = [trials.rng.random_range(256..272), counts.len(), width];
            let case = Case::new(dtype, &shape, 1, counted(trials, counts));
            Case { terms: trials.pick(&[Terms::Ordinary, Terms::Special]), ..case.clone() }
                .run(trials);
            check(trials, case);
        }
        for layout in [Dense, Shifted, Padded, Reversed, Stepped].into_iter().chain([Any; 40]) {
            let faults = trials.pick(&[0, 3]);
            let case =
                Case::new(dtype, &[301, 5, 2, 3], 1, any_indices(trials, I64, &[4, 6], 5, faults));
            Case { layouts: [layout; 3], check: trials.rng.random(), ..case }.run(trials);
        }
    }
}

#[test]
fn long_rows_of_few_terms() {
    let trials = &mut Trials::on_every_backend();
    for dtype in FLOATS {
        for (slices, width) in [(1, 1024), (3, 1063), (1, 4096), (2, 4099), (2, 9001)] {
            for counts in [&[0, 0][..], &[1, 0], &[0, 1, 2, 0, 3, 9, 0], &[64, 1], &[65, 1]] {
                let indices = counted(trials, counts);
                let case = Case::new(dtype, &[slices, counts.len(), width], 1, indices);
                let terms = trials.pick(&[Terms::Ordinary, Terms::Ordinary, Terms::Special]);
                check(trials, Case { terms, ..case });
            }
        }
        // Some of these layouts have dense rows that are unevenly spaced, or run backwards.
        for layouts in [[Any, Dense, Shifted], [Padded, Dense, Any]].repeat(20) {
            let case = Case::new(dtype, &[20, 1031], 0, any_indices(trials, I32, &[3, 4], 20, 2));
            Case { layouts, check: false, ..case }.run(trials);
        }
    }
}

#[test]
fn rows_of_every_width() {
    let trials = &mut Trials::on_every_backend();
    for dtype in FLOATS {
        for width in around_powers_of_two(1024).chain([6, 12, 24, 48, 768, 5000]) {
            let indices = counted(trials, &[2, 0, 67, 1, 5]);
            check(trials, Case::new(dtype, &[5, width], 0, indices));
        }
    }
}

#[test]
fn uniform_zipf_and_sparse_indices() {
    let trials = &mut Trials::on_every_backend();
    // The number of indices, the size, and the width.
    let table = [
        (100_000, 1000, 1),
        (60_000, 70_000, 1),
        (30_000, 300, 3),
        (20_000, 5000, 4),
        (4000, 2000, 64),
        (300, 100, 1000),
        (50, 300_000, 1),
        (700, 10_000, 32),
    ];
    for dtype in FLOATS {
        for (count, size, width) in table {
            let faults = trials.pick(&[0, 0, 20]);
            for indices in
                [any_indices(trials, I32, &[count], size, faults), zipf(trials, count, size)]
            {
                check(trials, Case::new(dtype, &[size, width], 0, indices));
            }
        }
    }
}

/// Threads share a bucket that has most of the terms: by runs, or by panels if there are many.
#[test]
fn hot_rows_among_enough_terms_for_threads() {
    let trials = &mut Trials::on_every_backend();
    // The shape of the result around its middle axis, and the number of indices.
    let table = [
        ([1, 3000, 1], 300_000),
        ([1, 40, 2], 200_000),
        ([1, 20_000, 4], 200_000),
        ([2, 9, 3], 140_000),
        ([1, 5000, 33], 70_000),
        ([1, 70, 1030], 1500),
        ([1, 200, 1030], 1500),
        ([1, 9, 6721], 300),
        ([3, 2, 701], 700),
        ([30, 100, 1], 6000),
        ([7, 50, 40], 5000),
    ];
    for (shape, count) in table {
        let (size, dtype) = (shape[1], trials.pick(&FLOATS));
        // Most are out of range in the last of these.
        let bad = any_indices(trials, I32, &[count], size, count);
        for indices in [zipf(trials, count, size), counted(trials, &[0, count]), bad] {
            let layouts = trials.pick(&[[Dense; 3], [Padded, Reversed, Shifted]]);
            Case { layouts, check: false, ..Case::new(dtype, &shape, 1, indices) }.run(trials);
        }
    }
}

/// Their positions are not evenly spaced.
#[test]
fn few_long_rows_by_indices_of_two_axes() {
    let trials = &mut Trials::on_every_backend();
    for (dtype, layout) in [(F32, ColumnMajor), (F64, Any), (F16, ChannelsLast)] {
        let indices = any_indices(trials, I64, &[20, 15], 9, 0);
        let layouts = [layout, Dense, Dense];
        Case { layouts, ..Case::new(dtype, &[9, 6764], 0, indices) }.run(trials);
    }
}

/// Each thread has some of the slices, and the last may have fewer.
#[test]
fn a_few_long_slices_of_single_elements() {
    let trials = &mut Trials::on_every_backend();
    for (slices, count) in [(2, 80_000), (7, 30_000)] {
        for (faults, check) in [(0, true), (1, true), (3, false)] {
            let indices = any_indices(trials, I32, &[count], 300, faults);
            let case = Case::new(trials.pick(&FLOATS), &[slices, 300, 1], 1, indices);
            Case { check, ..case }.run(trials);
        }
    }
}

#[test]
fn zeros_infinities_and_nans() {
    let trials = &mut Trials::on_every_backend();
    let counts = [[1, 1, 1, 2, 2, 3, 5, 9, 0].repeat(8), vec![64, 65, 200]].concat();
    for dtype in FLOATS {
        for width in [1, 3, 4, 64, 257] {
            let case = Case::new(dtype, &[counts.len(), width], 0, counted(trials, &counts));
            check(trials, Case { terms: Terms::Special, ..case });
        }
    }
}

#[test]
fn bad_indices_are_named_or_add_nothing() {
    let trials = &mut Trials::on_every_backend();
    for index_type in INTEGERS {
        for (count, faults, width) in [(300, 1, 4), (300, 3, 0), (20_000, 9, 1), (9000, 9000, 8)] {
            let indices = any_indices(trials, index_type, &[count], 3, faults);
            let case = Case::new(trials.pick(&FLOATS), &[3, width], 0, indices);
            Case { check: false, ..case.clone() }.run(trials);
            case.run(trials);
        }
    }
}

#[test]
fn more_than_32_megabytes_or_2_to_the_24_rows() {
    let trials = &mut Trials::on_every_backend();
    let indices = zipf(trials, 8300, 8300);
    Case::new(F64, &[8300, 512], 0, indices).run(trials);
    let indices = any_indices(trials, I64, &[50_000], 17_000_000, 0);
    Case::new(F16, &[17_000_000], 0, indices).run(trials);
}

#[test]
fn sanitize_short_rows_hot_rows_and_bad_indices() {
    let trials = &mut Trials::on_the_gpu_if_any();
    for dtype in FLOATS {
        for (width, layout) in [
            (1, Dense),
            (3, Shifted),
            (6, Dense),
            (8, Dense),
            (12, Dense),
            (33, Shifted),
            (70, Dense),
        ] {
            let indices = counted(trials, &[0, 1, 64, 65, 4097, 300, 2, 0]);
            Case { layouts: [layout; 3], ..Case::new(dtype, &[8, width], 0, indices) }.run(trials);
        }
        let indices = zipf(trials, 200, 50);
        Case::new(dtype, &[50, 1032], 0, indices).run(trials);
        let case = Case::new(dtype, &[3, 700, 2], 1, any_indices(trials, I64, &[30, 40], 700, 9));
        Case { check: false, layouts: [Reversed, Stepped, Shifted], ..case.clone() }.run(trials);
        case.run(trials);
    }
    for (count, size) in [(263_000, 1), (30_000, 70_000), (0, 9), (9, 0)] {
        let indices = any_indices(trials, I32, &[count], size, 0);
        Case::new(F32, &[size], 0, indices).run(trials);
    }
}

/// One long chain of `f32` additions would be out by 1% here, and one in 16 bits would stall.
#[test]
fn a_long_sum_is_close_to_the_exact_one() {
    const COUNT: usize = 1_000_000;
    let mut report = Report::on_every_backend();
    let indices = Array::filled(U8, 0.0, &[COUNT]);
    for (dtype, tolerance) in [(F16, 5e-4), (BF16, 4e-3), (F32, 4e-6), (F64, 1e-14)] {
        let grad = Array::filled(dtype, 0.01, &[COUNT]);
        let exact = grad.values()[0] * COUNT as f64;
        report.check(dtype, |device| {
            let (grad, indices) = (grad.to(device), indices.to(device));
            let sum = take_backward(&grad.view(), &indices.view(), 1, &TakeOptions::new(0))?;
            let sum = Array::from(sum).values()[0];
            let is_close = (sum / exact - 1.0).abs() <= tolerance;
            if is_close { Ok(()) } else { Err(format!("the sum is {sum}, expected {exact}")) }
        });
    }
}

#[test]
fn refusals() {
    type Input<'a> = (crate::DType, &'a [usize]);
    let trials = &mut Trials::on_every_backend();
    #[rustfmt::skip]
    let table: [(Input<'_>, Input<'_>, _, _, _, _); 12] = [
        ((I32, &[2]), (I64, &[2]), 5, 0, Type, "grad is int32, but must hold floats"),
        ((Opaque(8), &[2]), (I64, &[2]), 5, 0, Type, "grad is 8-byte opaque, but must hold floats"),
        ((F32, &[2]), (F32, &[2]), 5, 0, Type, "indices is float32, but must hold integers"),
        ((F32, &[2, 3]), (I64, &[2]), 5, 2, Value, "axis is 2, but the result has rank 2"),
        ((F32, &[2, 3]), (I64, &[2, 3]), 5, -2, Value, "axis is -2, but the result has rank 1"),
        ((F32, &[2, 3]), (I64, &[2]), 5, -1, Value, "grad has shape [2, 3], but must have the shape of indices, [2], from axis 1"),
        ((F32, &[2]), (I64, &[2, 1]), 5, 0, Value, "grad has shape [2], but must have the shape of indices, [2, 1], among its axes"),
        ((F32, &[1 << 31]), (I64, &[1 << 31]), 5, 0, Value, "the number of indices is 2147483648, above the limit of 2147483647"),
        ((F32, &[2]), (I64, &[2]), 1 << 32, 0, Value, "size is 4294967296, above the limit of 4294967295"),
        ((F32, &[1; 32]), (I64, &[]), 5, 0, Value, "the rank of the result is 33, above the limit of 32"),
        ((F32, &[2, 1 << 28]), (I64, &[2]), 1 << 30, 0, Memory, "cannot allocate"),
        ((F32, &[2, 1 << 40]), (I64, &[2]), 1 << 30, 0, Memory, "an array of float32"),
    ];
    for (grad, indices, size, axis, kind, message) in table {
        let call = TakeBackward { size, options: TakeOptions::new(axis) };
        trials.refuses(&call, &[grad, indices], kind, message, None);
    }
    let inputs = [("grad", Bytes::zeros(F32, &[4, 3])), ("indices", Bytes::zeros(I64, &[4]))];
    let call = TakeBackward { size: 2, options: TakeOptions::new(0) };
    trials.refuses_wrong_operands(&call, &inputs, "out");
}

/// Each two neighbours of an even number of `rows` are added, to every second row from the end.
fn check_by_rule(rows: usize) {
    let shape = [rows, 4099];
    let numbers: [f16; 512] = std::array::from_fn(|number| f16::from_f32(number as f32));
    let term = |row, column| usize::from(huge::mix(row, column));
    for device in devices() {
        let grad = huge::filled(&shape, &device, |row, column| numbers[term(row, column)]);
        let indices = huge::filled(&[rows], &device, |position, _| -1 - (position & !1) as i32);
        let sums = take_backward(&grad.view(), &indices.view(), rows, &TakeOptions::new(0));
        huge::assert_follows(&sums.unwrap(), &shape, |row, column| match rows - 1 - row {
            first if first % 2 == 0 => numbers[term(first, column) + term(first + 1, column)],
            _ => f16::ZERO,
        });
    }
}

#[test]
fn pairs_of_rows_by_rule() {
    check_by_rule(34);
}

#[test]
#[ignore = "needs 9 GB"]
fn huge_gradient_and_result() {
    check_by_rule((1 << 19) + 2);
}
