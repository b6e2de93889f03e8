//! Calls that are refused before any box is read.

use super::Case;
use crate::DType::{Bool, F32, I32, I64};
use crate::ErrorKind::{Type, Value};
use crate::testing::scenes::CROWDED;
use crate::testing::{Array, Report, Style, refused, same_elements};
use crate::{Angle, BoxFormat, DType, Device, NmsOptions, View, ViewMut, nms, nms_into, nms_spec};

fn zeros(dtype: DType, shape: &[usize]) -> Array {
    Array::filled(dtype, 0.0, shape)
}

#[test]
fn wrong_boxes_and_geometry_options() {
    let plain = NmsOptions::default;
    let angled = || plain().angle(Angle::CwDegrees);
    #[rustfmt::skip]
    let table = [
        (zeros(F32, &[]), plain(), Value, "boxes has shape [], but must be [N, 4]"),
        (zeros(F32, &[4]), plain(), Value, "boxes has shape [4], but must be [N, 4]"),
        (zeros(F32, &[0, 3]), plain(), Value, "boxes has shape [0, 3], but must be [N, 4]"),
        (zeros(F32, &[1, 3, 4]), plain(), Value, "boxes has shape [1, 3, 4], but must be [N, 4]"),
        (zeros(Bool, &[3, 4]), plain(), Type, "boxes is bool"),
        (zeros(F32, &[3, 5]), plain().box_format(BoxFormat::Xywh), Value, "boxes has shape [3, 5], but box_format \"xywh\" needs [N, 4]"),
        (zeros(F32, &[3, 5]), plain(), Value, "rotated boxes need angle, which has no default: pass \"ccw_degrees\" (Caffe2"),
        (zeros(F32, &[3, 4]), angled(), Value, "angle is \"cw_degrees\", but boxes of format \"xyxy\""),
        (zeros(F32, &[3, 5]), angled().legacy_plus_one(true), Value, "legacy_plus_one is for upright boxes"),
        (zeros(F32, &[1, 4]).first_row_repeated(1 << 31), plain(), Value, "boxes has 2147483648 rows"),
    ];
    let mut report = Report::on_every_backend();
    for (boxes, options, kind, message) in table {
        report.check(message, |device| {
            let kept = nms(&boxes.to(device).view(), None, &options);
            refused(kept, kind, &format!("nms: {message}"), None)
        });
    }
}

#[test]
fn wrong_scores_groups_and_thresholds() {
    let good = Case::new(CROWDED, 3, Style::F32);
    let scored = |scores| Case { scores, ..good.clone() };
    let floored = |floor, case| Case { score_threshold: Some(floor), ..case };
    #[rustfmt::skip]
    let table = [
        (good.at(-0.1), Value, "iou_threshold is -0.1, but must be in [0, 1]"),
        (good.at(1.0f64.next_up()), Value, "iou_threshold is 1.0000000000000002"),
        (good.at(f64::NAN), Value, "iou_threshold is NaN"),
        (Case::new(CROWDED, 0, Style::F32).at(50.0), Value, "iou_threshold is 50"),
        (scored(Some(zeros(F32, &[2]))), Value, "scores has shape [2], but must be [3]"),
        (scored(Some(zeros(F32, &[3, 1]))), Value, "scores has shape [3, 1], but must be [3]"),
        (scored(Some(zeros(Bool, &[3]))), Type, "scores is bool"),
        (good.grouped(zeros(I64, &[4])), Value, "groups has shape [4], but must be [3]"),
        (floored(f64::NAN, good.clone()), Value, "score_threshold is NaN"),
        (floored(0.5, scored(None)), Value, "score_threshold is given, but there are no scores"),
    ];
    let mut report = Report::on_every_backend();
    for (case, kind, message) in table {
        let message = format!("nms: {message}");
        report.check(&case, |device| {
            refused(case.run(device), kind, &message, None)?;
            refused(case.call(device, nms_spec), kind, &message, None)
        });
    }
}

#[test]
fn a_wrong_output_is_refused_and_left_untouched() {
    let case = Case::new(CROWDED, 3, Style::F32);
    let table = [
        (I32, &[3][..], Type, "nms: out is int32, but the result is int64"),
        (I64, &[2], Value, "nms: out has shape [2], but must have [3]"),
        (I64, &[4], Value, "nms: out has shape [4], but must have [3]"),
        (I64, &[3, 1], Value, "nms: out has shape [3, 1], but must have [3]"),
    ];
    let mut report = Report::on_every_backend();
    for (dtype, shape, kind, message) in table {
        let blank = Array::filled(dtype, -7.0, shape);
        report.check(message, |device| {
            let mut out = blank.to(device);
            let count = case.call(device, |boxes, scores, options| {
                nms_into(boxes, scores, options, &mut out.view_mut())
            });
            refused(count, kind, message, None)?;
            same_elements(&out.values(), &blank.values(), |i| format!("out[{i}]"))
        });
    }
}

#[test]
fn an_output_that_shares_memory_with_an_input_is_refused() {
    let boxes = CROWDED.boxes(3, Style::F32).array;
    let mut memory = [5i64; 5];
    let start = memory.as_mut_ptr().cast::<u8>();
    // SAFETY: both lie inside `memory`, and `ViewMut` allows an input of the call to overlap it.
    let (groups, mut out) = unsafe {
        (
            View::from_raw_parts(start, I64, &[3], &[1], &Device::Cpu).unwrap(),
            ViewMut::from_raw_parts(start.add(16), I64, &[3], &[1], &Device::Cpu).unwrap(),
        )
    };
    let count = nms_into(&boxes.view(), None, &NmsOptions::default().groups(&groups), &mut out);
    refused(count, Value, "nms: out shares memory with groups", None).unwrap();
    assert_eq!(memory, [5; 5]);
}
