//! Refused calls, and bad boxes.

use super::Case;
use super::layouts::one_of_each_form;
use crate::DType::{Bool, F16, F32, F64};
use crate::ErrorKind::{Memory, Type, Value};
use crate::testing::scenes::SMALL_IMAGE;
use crate::testing::{Array, Report, Style, refused, same_elements};
use crate::{BoxIouOptions, Device, box_iou, box_iou_into, box_iou_spec};

#[test]
fn wrong_shapes_types_and_options() {
    let plain = BoxIouOptions::new;
    let zeros = |dtype, shape: &[usize]| Array::filled(dtype, 0.0, shape);
    let good = || zeros(F32, &[3, 4]);
    #[rustfmt::skip]
    let table = [
        (zeros(F32, &[4]), good(), plain(), Value, "a has shape [4], but must be [N, 4]"),
        (good(), zeros(F32, &[1, 3, 4]), plain(), Value, "b has shape [1, 3, 4], but must be [N, 4]"),
        (good(), zeros(F32, &[3, 5]), plain(), Value, "a has shape [3, 4] and b has shape [3, 5], but their columns"),
        (good(), zeros(F32, &[1, 4]), plain().aligned(true), Value, "a has shape [3, 4] and b has shape [1, 4], but aligned"),
        (good(), zeros(F16, &[3, 4]), plain(), Type, "a is float32 and b is float16"),
        (good(), zeros(Bool, &[3, 4]), plain(), Type, "b is bool"),
        (zeros(F32, &[0, 5]), zeros(F32, &[0, 5]), plain(), Value, "rotated boxes need angle"),
    ];
    let mut report = Report::on_every_backend();
    for (a, b, options, kind, message) in table {
        let message = format!("box_iou: {message}");
        report.check(&message, |device| {
            let (a, b) = (a.to(device), b.to(device));
            refused(box_iou(&a.view(), &b.view(), &options), kind, &message, None)?;
            refused(box_iou_spec(&a.view(), &b.view(), &options), kind, &message, None)
        });
    }
}

#[test]
fn a_wrong_output_is_refused_and_left_untouched() {
    let case = Case::new(SMALL_IMAGE, [2, 3], Style::F32);
    let table = [
        (F64, &[2, 3][..], Type, "box_iou: out is float64, but the result is float32"),
        (F32, &[3, 2], Value, "box_iou: out has shape [3, 2], but must have [2, 3]"),
        (F32, &[6], Value, "box_iou: out has shape [6], but must have [2, 3]"),
    ];
    let mut report = Report::on_every_backend();
    for (dtype, shape, kind, message) in table {
        let blank = Array::filled(dtype, -7.0, shape);
        report.check(message, |device| {
            let mut out = blank.to(device);
            let result =
                case.call(device, |a, b, options| box_iou_into(a, b, options, &mut out.view_mut()));
            refused(result, kind, message, None)?;
            same_elements(&out.values(), &blank.values(), |i| format!("out[{i}]"))
        });
    }
}

#[test]
fn a_result_beyond_memory_is_an_error_and_the_next_call_works() {
    let mut report = Report::on_every_backend();
    let small = Case::new(SMALL_IMAGE, [1, 1], Style::F32);
    // The first result is an exabyte, and the second cannot even be addressed.
    for rows in [1 << 29, (1 << 31) - 1] {
        let mut vast = small.clone();
        vast.a.array = small.a.array.first_row_repeated(rows);
        vast.b = vast.a.clone();
        report.check(&vast, |device| refused(vast.run(device), Memory, "box_iou: ", None));
        small.check(&mut report);
    }
}

#[test]
fn a_bad_box_is_an_error_on_the_cpu_and_gives_nan_on_a_gpu() {
    let mut report = Report::on_every_backend();
    for good in one_of_each_form().flat_map(|case| [case.swapped(), case]) {
        let overlaps = good.run(&Device::Cpu).unwrap();
        for (side, name) in ["a", "b"].into_iter().enumerate() {
            let boxes = [&good.a, &good.b][side];
            let (first, last) = (boxes.count() / 2, boxes.count() - 1);
            let is_bad = |index| [first, last].contains(&good.rows_at(index)[side]);
            let or_nan = |(index, &overlap)| if is_bad(index) { f64::NAN } else { overlap };
            let with_nans: Vec<f64> = overlaps.iter().enumerate().map(or_nan).collect();
            for spoiled in boxes.with(last, 0, &[f64::NAN]).spoiled_at(first) {
                let mut case = good.clone();
                *[&mut case.a, &mut case.b][side] = spoiled;
                report.check(&case, |device| {
                    if *device == Device::Cpu {
                        let message = format!("box_iou: {name}[{first}] ");
                        return refused(case.run(device), Value, &message, Some(first));
                    }
                    same_elements(&case.run(device)?, &with_nans, |index| case.describe(index))
                });
            }
        }
    }
}
