//! `minimum` and `maximum` against their reference, on every backend.

pub(crate) mod case;

use case::{Alias, EXTREMES, Minimum, any_shapes, check};
use rand::seq::SliceRandom;

use crate::DType::*;
use crate::testing::bytes::Layout::*;
use crate::testing::bytes::{Bytes, ORDERED, Trials, around_powers_of_two};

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
}
