//! `topk` against its reference, on every backend.

mod by_rule;
mod case;

use case::{Topk, check, check_rows, check_ties};
use rand::Rng;

use crate::DType::*;
use crate::ErrorKind::{Memory, Type, Value};
use crate::TopkOptions;
use crate::testing::bytes::Layout::*;
use crate::testing::bytes::{ORDERED, Trials, around_powers_of_two};

#[test]
fn any_type_shape_and_layout() {
    let trials = &mut Trials::on_every_backend();
    for round in 0..2500 {
        let (dtype, rank) = (trials.pick(&ORDERED), trials.any_rank(1, 32));
        let shape = trials.any_shape(rank, if round % 25 == 0 { 10_000 } else { 800 });
        let longest = (0..rank).max_by_key(|&axis| shape[axis]).unwrap();
        let axis = if round % 2 == 0 { longest } else { trials.rng.random_range(0..rank) };
        let (len, any) = (shape[axis], trials.rng.random_range(0..=shape[axis]));
        let k = trials.pick(&[1, 2, 5, any, any, any, len]).min(len);
        let layout = trials.pick(&[Any, Any, Dense]);
        check(trials, (dtype, &shape, axis), k, layout);
    }
}

#[test]
fn the_winner_or_a_nan_in_every_position() {
    let trials = &mut Trials::on_every_backend();
    for dtype in ORDERED {
        for (len, k) in [(2, 2), (8, 3), (33, 1), (64, 8), (70, 20), (150, 2)] {
            let x = trials.diagonals(dtype, len);
            for options in [true, false].map(|largest| TopkOptions::new(1).largest(largest)) {
                let layout = trials.pick(&[Dense, Dense, ColumnMajor]);
                trials.check(&Topk(k, options), vec![x.clone()], &[layout], &[Dense]);
            }
        }
    }
}

/// Nothing in such a row beats what a selection might start from, or pad with.
#[test]
fn rows_of_one_extreme_value() {
    let trials = &mut Trials::on_every_backend();
    let table = [(3, 3), (50, 8), (1000, 64), (1500, 700), (9001, 50), (9001, 3100), (4100, 4100)];
    for dtype in ORDERED {
        for (len, k) in table {
            let x = trials.level_rows(dtype, len);
            for options in [true, false].map(|largest| TopkOptions::new(1).largest(largest)) {
                trials.check(&Topk(k, options), vec![x.clone()], &[Dense], &[Dense]);
            }
        }
    }
}

#[test]
fn short_rows_and_a_small_k() {
    let trials = &mut Trials::on_every_backend();
    for len in (1..=70).chain(around_powers_of_two(2048).filter(|&len| len > 70)) {
        let (most, rows) = (len.min(64), 8 + 1500 / (len + 10));
        let any = trials.rng.random_range(1..=most);
        check_rows(trials, &[1, len.min(8), any, most].map(|k| [rows, len, k]));
    }
    for dtype in ORDERED {
        for k in around_powers_of_two(64).chain([1, 2]) {
            let len = trials.pick(&[65, 128, 300, 1000, 2048]);
            check(trials, (dtype, &[9, len], 1), k, Dense);
        }
    }
    check_rows(trials, &[[5000, 64, 8], [20_001, 5, 2], [3000, 100, 33], [300, 2047, 64]]);
}

#[test]
fn rows_of_thousands_and_any_k() {
    let trials = &mut Trials::on_every_backend();
    for len in [300, 2047, 2048, 2049, 4095, 4096, 4097] {
        let some = [65, 128, 129, 257, 1000, 1024, 1025, 2048, 2049, len - 1, len];
        for k in some.into_iter().filter(|&k| k <= len) {
            let rows = trials.pick(&[1, 5, 9]);
            check_rows(trials, &[[rows, len, k]]);
        }
    }
    check_rows(trials, &[[300, 700, 100], [140, 2048, 2048]]);
}

#[test]
fn long_rows() {
    let trials = &mut Trials::on_every_backend();
    for len in [5000, 8192, 16_385, 40_001] {
        for k in [1, 2, 50, 64, 65, 300, 1023, 1024, 1025, 2048] {
            check_rows(trials, &[[1 + 60_000 / len, len, k]]);
        }
    }
    for dtype in ORDERED {
        for k in [5, 100, 1500] {
            check(trials, (dtype, &[6, 12_345], 1), k, Dense);
        }
    }
    check_rows(trials, &[[300, 4100, 10], [140, 9000, 200]]);
}

#[test]
fn very_long_rows() {
    let trials = &mut Trials::on_every_backend();
    #[rustfmt::skip]
    check_rows(trials, &[
        [1, 65_536, 7], [1, 131_073, 1], [1, 200_000, 2048], [8, 128_256, 50], [6, 70_001, 1024],
        [2, 672_000, 300], [1, 1_000_003, 20], [1, 1 << 20, 1024], [1, 1_000_001, 2048],
    ]);
}

#[test]
fn a_large_k_with_and_without_a_selection() {
    let trials = &mut Trials::on_every_backend();
    #[rustfmt::skip]
    check_rows(trials, &[
        [1, 5000, 3072], [1, 5000, 3073], [1, 5000, 3600], [1, 70_001, 4096], [1, 70_001, 70_001],
        [1, 300_000, 20_000], [1, 150_000, 100_000], [1, 1 << 20, 3000], [7, 20_000, 2049],
        [7, 20_001, 9000], [7, 8192, 8191], [3, 66_000, 40_000], [70, 4500, 3100], [260, 2100, 2060],
        [300, 4200, 4100], [2, 99_000, 3072],
    ]);
    for dtype in ORDERED {
        for k in [2500, 4000, 6000] {
            check(trials, (dtype, &[4, 7001], 1), k, Dense);
        }
    }
}

#[test]
fn strided_axes() {
    let trials = &mut Trials::on_every_backend();
    let table = [
        ([3, 20, 700], 4),
        ([2, 1500, 17], 40),
        ([1, 3000, 9], 1000),
        ([1, 40_000, 3], 100),
        ([2, 9000, 2], 3300),
        ([1, 5000, 5], 4000),
    ];
    for (shape, k) in table {
        trials.each_kind(|trials, dtype, layout| check(trials, (dtype, &shape, 1), k, layout));
        for layout in [Padded, Stepped, Reversed, Broadcast] {
            let (dtype, shape) = (trials.pick(&ORDERED), [shape[2], shape[1]]);
            check(trials, (dtype, &shape, 1), k, layout);
        }
        // The axis itself only repeats.
        let dtype = trials.pick(&ORDERED);
        check(trials, (dtype, &shape[1..], 0), k, Broadcast);
    }
}

/// Rows, lengths and `k` that together take every route of each device.
#[rustfmt::skip]
const ROUTES: [[usize; 3]; 17] = [
    [70, 5, 2], [40, 64, 8], [9, 300, 33], [5, 2047, 64], [3, 700, 200], [2, 2048, 2048],
    [2, 4096, 3000], [3, 9001, 50], [1, 70_000, 1024], [2, 20_001, 2048], [1, 30_000, 3073],
    [3, 9000, 3500], [1, 9001, 8000], [3, 5000, 5000], [140, 150, 70], [20, 9001, 600],
    [1, 140_001, 2048],
];

#[test]
fn a_cut_among_many_equal_values() {
    let trials = &mut Trials::on_every_backend();
    for sizes @ [_, len, k] in ROUTES.into_iter().chain([[2, 300_000, 300], [1, 300_000, 5000]]) {
        for tied in [k + 3, len / 8 + k, len] {
            trials
                .each_kind(|trials, dtype, layout| check_ties(trials, dtype, sizes, tied, layout));
        }
    }
}

#[test]
fn sanitize_short_long_and_strided_rows() {
    let trials = &mut Trials::on_the_gpu_if_any();
    for sizes @ [rows, len, k] in ROUTES {
        for (dtype, layout) in [(U8, Shifted), (F16, Dense), (F32, Shifted), (I64, Dense)] {
            check(trials, (dtype, &[rows, len], 1), k, layout);
        }
        check_ties(trials, F32, sizes, len / 2, Dense);
        check(trials, (BF16, &[len, rows.max(2)], 0), k, Reversed);
        check(trials, (F64, &[rows, len], 1), k, Stepped);
    }
    // The most shared memory that a block takes.
    check(trials, (F32, &[1, 99_000], 1), 3072, Dense);
}

#[test]
fn refusals() {
    let trials = &mut Trials::on_every_backend();
    #[rustfmt::skip]
    let table: [(_, &[usize], _, _, _, _); 10] = [
        (Opaque(8), &[2], 1, 0, Type, "x is 8-byte opaque, but must hold real numbers or bools"),
        (F32, &[], 0, -1, Value, "axis is -1, but x has rank 0"),
        (F32, &[2, 3], 1, 2, Value, "axis is 2, but x has rank 2"),
        (F32, &[2, 3], 1, -3, Value, "axis is -3, but x has rank 2"),
        (F32, &[2, 3], 4, -1, Value, "k is 4, but axis 1 has length 3"),
        (F32, &[0, 3], 1, 0, Value, "k is 1, but axis 0 has length 0"),
        (F32, &[0, 3], usize::MAX, 1, Value, "k is 18446744073709551615, but axis 1 has length 3"),
        (U8, &[1 << 32], 1, 0, Value, "the length of the axis is 4294967296, above the limit of 4294967295"),
        (U8, &[1 << 31], 1 << 31, 0, Value, "k is 2147483648, above the limit of 2147483647"),
        (F32, &[1 << 55, 4], 2, 1, Memory, "cannot allocate"),
    ];
    for (dtype, shape, k, axis, kind, message) in table {
        trials.refuses(&Topk(k, TopkOptions::new(axis)), &[(dtype, shape)], kind, message, None);
    }
    let inputs = [("x", trials.noise(F32, &[4, 3]))];
    trials.refuses_wrong_pair(&Topk(2, TopkOptions::default()), &inputs);
}
