//! `minimum` and `maximum` against their reference, on every backend.

pub(crate) mod case;

use case::{Alias, EXTREMES, Minimum, any_shapes, check};
use rand::seq::SliceRandom;

use crate::DType::{self, *};
use crate::ErrorKind::{Memory, Type, Value};
use crate::testing::bytes::Layout::*;
use crate::testing::bytes::{Bytes, ORDERED, Trials, around_powers_of_two, huge};
use crate::testing::{Report, devices, refused};
use crate::{Tensor, View, maximum, maximum_in_place, minimum, minimum_into};

#[test]
fn any_type_shape_and_layout() {
    let trials = &mut Trials::on_every_backend();
    for round in 0..4000 {
        let dtype = trials.pick(&ORDERED);
        let [a, b] = any_shapes(trials, if round % 20 == 0 { 20_000 } else { 1000 });
        let layouts = [(); 3].map(|()| trials.pick(&[Any, Any, Dense]));
        check(trials, dtype, [&a, &b], layouts);
    }
}

/// An odd number of values takes each pair of them through every lane.
#[test]
fn each_pair_of_extremes_zeros_and_nans_in_every_lane() {
    let trials = &mut Trials::on_every_backend();
    for dtype in ORDERED {
        let values = trials.landmarks(dtype);
        let count = values.len();
        let spread = |pick: &dyn Fn(usize) -> usize| {
            let data = (0..64 * count * count).flat_map(|at| values.at(pick(at) % count));
            Bytes { dtype, shape: vec![64 * count * count], data: data.copied().collect() }
        };
        let (a, b) = (spread(&|at| at), spread(&|at| at / count));
        for call in EXTREMES.map(|extreme| Minimum(extreme, Alias::Neither)) {
            trials.check(&call, vec![a.clone(), b.clone()], &[Dense], &[Dense]);
            let column = Bytes { shape: vec![count, 1], ..values.clone() };
            let row = Bytes { shape: vec![150], data: a.data[..150 * dtype.size()].into(), dtype };
            trials.check(&call, vec![column.clone(), row.clone()], &[Dense], &[Dense]);
            trials.check(&call, vec![row, column], &[Dense], &[Dense]);
        }
    }
}

#[test]
fn vectors_of_every_length() {
    let trials = &mut Trials::on_every_backend();
    for dtype in ORDERED {
        for len in (0..=70).chain(around_powers_of_two(4096).filter(|&len| len > 70)) {
            let full = &[len][..];
            let shapes = trials.pick(&[[full, full], [full, full], [full, &[]], [&[1], full]]);
            let mixed = [(); 3].map(|()| trials.pick(&[Dense, Shifted]));
            let layouts = trials.pick(&[[Dense; 3], mixed]);
            check(trials, dtype, shapes, layouts);
        }
    }
}

#[test]
fn each_way_to_broadcast_with_enough_for_threads() {
    let trials = &mut Trials::on_every_backend();
    let table: [[&[usize]; 2]; 10] = [
        [&[700_001], &[700_001]],
        [&[1 << 19], &[]],
        [&[300, 1024], &[1024]],
        [&[301, 1001], &[301, 1]],
        [&[100_000, 3], &[3]],
        [&[70_001, 4], &[70_001, 1]],
        [&[500, 1], &[1, 777]],
        [&[4, 32, 48, 48], &[32, 1, 1]],
        [&[6, 17, 55, 55], &[6, 1, 55, 55]],
        [&[2, 300_000], &[300_000]],
    ];
    for shapes in table {
        trials.each_kind(|trials, dtype, layout| {
            let mut shapes = shapes;
            shapes.shuffle(&mut trials.rng);
            check(trials, dtype, shapes, [layout; 3]);
        });
    }
}

#[test]
fn operands_in_different_layouts() {
    let trials = &mut Trials::on_every_backend();
    for layout in
        [Shifted, Padded, Pitched, Stepped, Reversed, ColumnMajor, ChannelsLast, Broadcast]
    {
        for layouts in
            [[layout; 3], [layout, Dense, Dense], [Dense, layout, Dense], [Dense, Dense, layout]]
        {
            let shape = trials.pick(&[&[3, 130, 257][..], &[2, 3, 20_000], &[260, 300]]);
            trials.each_kind(|trials, dtype, _| check(trials, dtype, [shape; 2], layouts));
        }
    }
}

/// Large enough for stores that pass the cache by.
#[test]
fn more_than_32_megabytes() {
    let trials = &mut Trials::on_every_backend();
    check(trials, F64, [&[4_200_001], &[]], [Shifted; 3]);
    check(trials, I64, [&[16_000, 153], &[16_000, 1]], [Dense; 3]);
}

#[test]
fn sanitize_vectors_broadcasts_and_strides() {
    let trials = &mut Trials::on_the_gpu_if_any();
    let table: [[&[usize]; 2]; 10] = [
        [&[20_003], &[20_003]],
        [&[5, 7, 301, 3], &[5, 1, 301, 1]],
        [&[70, 9, 2], &[70, 1, 2]],
        [&[1, 33, 2], &[40, 33, 1]],
        [&[], &[9001]],
        [&[33, 256], &[256]],
        [&[33, 1], &[33, 256]],
        [&[3001, 3], &[3]],
        [&[3, 5, 301], &[5, 1]],
        [&[70, 1], &[130]],
    ];
    for shapes in table {
        trials.in_turn(&[U8, F16, BF16, F32, I64], |trials, dtype, layout| {
            check(trials, dtype, shapes, [layout; 3])
        });
    }
    for dtype in [I8, U16, I32, F64] {
        for layouts in [[Padded, Reversed, Stepped], [ColumnMajor, Dense, Dense], [Pitched; 3]] {
            check(trials, dtype, [&[3, 40, 70]; 2], layouts);
        }
    }
}

#[test]
fn refusals() {
    type Input<'a> = (DType, &'a [usize]);
    let trials = &mut Trials::on_every_backend();
    #[rustfmt::skip]
    let table: [(Input<'_>, Input<'_>, _, _); 8] = [
        ((Opaque(8), &[2]), (Opaque(8), &[2]), Type, "a is 8-byte opaque, but must hold real numbers or bools"),
        ((F32, &[2]), (F64, &[2]), Type, "b is float64, but a is float32"),
        ((Bool, &[2]), (U8, &[]), Type, "b is uint8, but a is bool"),
        ((F32, &[2]), (F32, &[3]), Value, "a has shape [2] and b has shape [3], which do not broadcast"),
        ((F32, &[2, 3]), (F32, &[2]), Value, "a has shape [2, 3] and b has shape [2], which do not broadcast"),
        ((F32, &[0]), (F32, &[4, 2]), Value, "a has shape [0] and b has shape [4, 2], which do not broadcast"),
        ((F32, &[1 << 29, 1]), (F32, &[1 << 29]), Memory, "cannot allocate"),
        ((F32, &[1 << 40, 1]), (F32, &[1 << 40]), Memory, "an array of float32"),
    ];
    for call in EXTREMES.map(|extreme| Minimum(extreme, Alias::Neither)) {
        for (a, b, kind, message) in table {
            trials.refuses(&call, &[a, b], kind, message, None);
        }
        let inputs = [("a", trials.noise(F32, &[2, 3])), ("b", trials.noise(F32, &[3]))];
        trials.refuses_wrong_operands(&call, &inputs, "out");
    }
}

#[test]
fn an_output_that_is_only_nearly_an_operand_is_refused() {
    let numbers = [4, 3, 2, 1];
    Report::on_every_backend().check("2 x 2", |device| {
        let mut x = Tensor::from_slice(&numbers, &[2, 2], device)?;
        let zeros = Tensor::from_slice(&[0; 8], &[2, 2, 2], device)?;
        let mut out = x.view_mut();
        for (shape, strides) in [(&[2, 2][..], &[1, 2][..]), (&[2, 2], &[0, 1]), (&[2], &[1])] {
            // SAFETY: these lie in `x`, and nothing is written.
            let nearly = unsafe { View::from_raw_parts(out.data(), I32, shape, strides, device) }?;
            let same = out.layout().clone();
            refused(
                minimum_into(&nearly, &same, &mut out),
                Value,
                "minimum: out shares memory with a",
                None,
            )?;
            refused(
                maximum_in_place(&mut out, &nearly),
                Value,
                "maximum: a shares memory with b",
                None,
            )?;
        }
        let message = "maximum: a has shape [2, 2], but must have [2, 2, 2]";
        refused(maximum_in_place(&mut out, &zeros.view()), Value, message, None)?;
        if x.to_vec::<i32>()? == numbers { Ok(()) } else { Err("out changed".into()) }
    });
}

/// A table against another, against a row, and against a column.
fn check_by_rule(rows: usize) {
    let (shape, other) = ([rows, 4099], |row, column| huge::mix(column, row));
    for device in devices() {
        let a = huge::filled(&shape, &device, huge::mix);
        let least = minimum(&a.view(), &huge::filled(&shape, &device, other).view()).unwrap();
        huge::assert_follows(&least, &shape, |row, at| huge::mix(row, at).min(other(row, at)));
        drop(least);
        for (along, small) in [(1, [1, 4099]), (0, [rows, 1])] {
            let b = huge::filled(&small, &device, |row, column| other(row + column, 0));
            huge::assert_follows(&maximum(&a.view(), &b.view()).unwrap(), &shape, |row, at| {
                huge::mix(row, at).max(other([row, at][along], 0))
            });
        }
    }
}

#[test]
fn tables_by_rule() {
    check_by_rule(33);
}

#[test]
#[ignore = "needs 7 GB"]
fn huge_tables() {
    check_by_rule((1 << 19) + 1);
}
