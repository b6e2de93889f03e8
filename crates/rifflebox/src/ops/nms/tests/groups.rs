//! Only boxes of one group drop each other.

use super::{Case, FEW, MANY, check_all};
use crate::ops::nms::reference;
use crate::testing::scenes::{CROWDED, FAR_OFF, IDENTICAL, OUTLIERS, SMALL_IMAGE};
use crate::testing::{Array, FLOATS, INTEGERS, Report, Style, refused};
use crate::{DType, Element, ErrorKind};

#[test]
fn from_one_class_to_a_thousand() {
    let scenes = Style::KERNELS
        .into_iter()
        .flat_map(|style| [FEW, MANY].map(|count| Case::new(CROWDED, count, style)));
    check_all(scenes.flat_map(|case| [1, 2, 80, 1203].map(|groups| case.in_groups(groups))));
}

#[test]
fn one_class_holds_nearly_every_box() {
    check_all(Style::KERNELS.map(|style| {
        let case = Case::new(CROWDED, MANY, style);
        case.grouped(Array::vector(&case.one_per_box(0, |dice| dice.below(200).min(9) as u8)))
    }));
}

#[test]
fn one_group_for_each_box_keeps_them_all() {
    let mut report = Report::on_every_backend();
    for count in [FEW, MANY] {
        let ids: Vec<i32> = (0..count as i32).rev().collect();
        let case = Case::sorted("identical", IDENTICAL.boxes(count, Style::F32));
        case.grouped(Array::vector(&ids)).expect(&Vec::from_iter(0..count), &mut report);
    }
}

#[test]
fn ties_across_groups_go_to_the_lower_row() {
    let tied = |count| {
        Case::new(CROWDED, count, Style::F32).scored(DType::F32, |dice| dice.below(2) as f64)
    };
    check_all([FEW, MANY].map(|count| tied(count).in_groups(7)));
}

#[test]
fn groups_of_every_integer_type() {
    let case = Case::new(CROWDED, FEW, Style::F32);
    let ids = case.one_per_box(0, |dice| dice.pick(&[-1e30, -1.0, 0.0, 1.0, 256.0, 65536.0, 1e30]));
    check_all(INTEGERS.map(|dtype| case.grouped(Array::cast(dtype, &ids, &[FEW]))));
}

#[test]
fn groups_of_whole_floats_and_of_bools() {
    let mut report = Report::on_every_backend();
    for count in [FEW, 2 * MANY] {
        let case = Case::new(CROWDED, count, Style::F32);
        let ids = case.one_per_box(0, |dice| dice.pick(&[-1.0, -0.0, 0.0, 1.0, 256.0]));
        let expected = reference::nms(&case.grouped(Array::cast(DType::I32, &ids, &[count])));
        for dtype in FLOATS {
            case.grouped(Array::cast(dtype, &ids, &[count])).expect(&expected, &mut report);
        }
        let flags = case.one_per_box(0, |dice| dice.pick(&[false, true]));
        let numbers = Vec::from_iter(flags.iter().map(|&flag| u8::from(flag)));
        let expected = reference::nms(&case.grouped(Array::vector(&numbers)));
        case.grouped(Array::vector(&flags)).expect(&expected, &mut report);
    }
}

#[test]
fn a_float_that_is_not_whole_is_reported_or_dropped() {
    let mut report = Report::on_every_backend();
    for (count, bad) in [(FEW, 0.5), (FEW, f64::NAN), (2 * MANY, f64::INFINITY), (FEW, 1e19)] {
        let mut ids = Vec::from_iter((0..count).map(|row| row as f64));
        (ids[7], ids[count - 1]) = (bad, bad);
        let case = Case::sorted("identical", IDENTICAL.boxes(count, Style::F32));
        let case = case.grouped(Array::vector(&ids));
        let message = "nms: groups[7] is not a whole number";
        report.check(&case, |device| refused(case.run(device), ErrorKind::Value, message, Some(7)));
        let others = Vec::from_iter((0..count - 1).filter(|&row| row != 7));
        Case { check: false, ..case }.expect(&others, &mut report);
    }
}

fn check_ids<T: Element + std::fmt::Debug>(ids: &[T]) {
    check_all([FEW, MANY].map(|count| {
        let case = Case::new(CROWDED, count, Style::F32).noted(format_args!("ids {ids:?}"));
        case.grouped(Array::vector(&case.one_per_box(0, |dice| dice.pick(ids))))
    }));
}

#[test]
fn group_ids_are_compared_in_all_their_bits() {
    check_ids(&[1i32 << 24, (1 << 24) + 1]);
    check_ids(&[i64::MIN, i64::MIN + 1, -1, 0, i64::MAX - 1, i64::MAX]);
    check_ids(&[0, u64::MAX >> 1, 1 << 63, u64::MAX - 1, u64::MAX]);
    check_ids(&[0i64, 1 << 32, 1 << 40, 1 << 48, 1 << 62]);
    // These collide when the halves are folded together.
    check_ids(&[0i64, 1, 1 << 32, (1 << 32) + 1]);
}

/// Each of these goes wrong where classes are parted by adding offsets to coordinates.
#[test]
fn class_offsets_play_no_part() {
    let offscreen: Vec<_> =
        SMALL_IMAGE.rects(FEW, Style::F32).iter().map(|rect| rect.moved(-110.0, -110.0)).collect();
    let cases = [
        Case::sorted("offscreen", Style::F32.write(&offscreen)),
        Case::new(CROWDED, FEW, Style::F32.of(DType::F16)),
        Case::new(OUTLIERS, FEW, Style::F32),
        Case::new(FAR_OFF, FEW, Style::F32),
    ];
    check_all(cases.map(|case| {
        case.grouped(Array::vector(&case.one_per_box(0, |dice| dice.pick(&[0, 1, 1202]))))
    }));
}
