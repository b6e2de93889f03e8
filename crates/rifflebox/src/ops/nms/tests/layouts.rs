//! Strided inputs and outputs.

use super::{Case, FEW, MANY, check_all};
use crate::ops::nms::reference;
use crate::testing::scenes::CROWDED;
use crate::testing::{Array, Report, Strides, Style, same_elements};
use crate::{DType, nms_into, nms_spec};

const UNTOUCHED: f64 = -7.0;

#[test]
fn inputs_may_have_any_strides() {
    let mut report = Report::on_every_backend();
    let styles = Style::KERNELS.into_iter().chain([Style::F32.of(DType::F16)]);
    for (count, style) in styles.map(|style| (FEW, style)).chain([(MANY, Style::F32)]) {
        let case = Case::new(CROWDED, count, style).in_groups(3);
        let expected = reference::nms(&case);
        for strides in Strides::ALL {
            let strided = case.map_arrays(|array| array.restrided(strides, f64::NAN));
            strided.noted(format_args!("{strides:?}")).expect(&expected, &mut report);
        }
    }
}

#[test]
fn inputs_may_have_strides_of_zero() {
    check_all([FEW, MANY].into_iter().flat_map(|count| {
        let case = Case::new(CROWDED, count, Style::F32).in_groups(5);
        let repeated = case.map_arrays(|array| array.first_row_repeated(count));
        [
            Case { boxes: repeated.boxes.clone(), ..case.clone() }.noted("one box"),
            Case { boxes: case.boxes, ..repeated.clone() }.noted("one score and group"),
            repeated.noted("one of each"),
        ]
    }));
}

#[test]
fn nms_into_writes_the_kept_rows_and_nothing_else() {
    let mut report = Report::on_every_backend();
    let [empty, few, many] = [0, FEW, MANY].map(|count| Case::new(CROWDED, count, Style::F32));
    for case in [empty, few.limited(0), few.limited(9), few, many.in_groups(3).limited(99), many] {
        let kept = reference::nms(&case);
        let room = case.boxes.count().min(case.max_output.unwrap_or(usize::MAX));
        let mut written: Vec<f64> = kept.iter().map(|&row| row as f64).collect();
        written.resize(room, UNTOUCHED);
        for strides in Strides::ALL {
            let blank = Array::filled(DType::I64, UNTOUCHED, &[room]).restrided(strides, UNTOUCHED);
            let expected = Array::cast(DType::I64, &written, &[room]).restrided(strides, UNTOUCHED);
            report.check(format_args!("{case}, out {strides:?}"), |device| {
                let spec = case.call(device, nms_spec)?;
                assert_eq!((spec.dtype(), spec.shape()), (DType::I64, &[room][..]));
                let mut out = blank.to(device);
                let count = case.call(device, |boxes, scores, options| {
                    nms_into(boxes, scores, options, &mut out.view_mut())
                })?;
                same_elements(&out.stored_values(), &expected.stored_values(), |i| {
                    format!("storage[{i}]")
                })?;
                same_elements(&[count as f64], &[kept.len() as f64], |_| "the count".into())
            });
        }
    }
}
