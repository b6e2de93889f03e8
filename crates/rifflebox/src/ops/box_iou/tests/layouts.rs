//! Strided inputs and outputs.

use super::{Case, check_all};
use crate::testing::scenes::SMALL_IMAGE;
use crate::testing::{Array, Report, Strides, Style, same_elements};
use crate::{Device, box_iou_into, box_iou_spec};

const UNTOUCHED: f64 = -7.0;

/// A wide matrix, a narrow one and aligned pairs, for each family of kernels.
pub(super) fn one_of_each_form() -> impl Iterator<Item = Case> {
    Style::KERNELS.into_iter().flat_map(|style| {
        let [wide, narrow, square] =
            [[67, 259], [300, 3], [300, 300]].map(|shape| Case::new(SMALL_IMAGE, shape, style));
        [wide, narrow, square.aligned()]
    })
}

#[test]
fn inputs_may_have_any_strides() {
    let others = Strides::ALL.into_iter().cycle().skip(1);
    check_all(Strides::ALL.into_iter().zip(others).flat_map(|(of_a, of_b)| {
        one_of_each_form().map(move |mut case| {
            case.name = format!("a {of_a:?}, b {of_b:?}");
            case.a.array = case.a.array.restrided(of_a, f64::NAN);
            case.b.array = case.b.array.restrided(of_b, f64::NAN);
            case
        })
    }));
}

#[test]
fn inputs_may_have_strides_of_zero() {
    check_all(one_of_each_form().flat_map(|mut case| {
        case.a.array = case.a.array.first_row_repeated(case.a.count());
        [case.swapped(), case]
    }));
}

#[test]
fn box_iou_into_writes_every_element_and_nothing_else() {
    let mut report = Report::on_every_backend();
    let tiled = Case::new(SMALL_IMAGE, [130, 1030], Style::F32);
    for case in one_of_each_form().chain([tiled, Case::new(SMALL_IMAGE, [0, 3], Style::F32)]) {
        let (dtype, shape) = (case.a.style.working_type(), case.shape());
        let overlaps = Array::cast(dtype, &case.run(&Device::Cpu).unwrap(), &shape);
        for strides in Strides::ALL {
            let blank = Array::filled(dtype, UNTOUCHED, &shape).restrided(strides, UNTOUCHED);
            let expected = overlaps.restrided(strides, UNTOUCHED).stored_values();
            report.check(format_args!("{case}, out {strides:?}"), |device| {
                let spec = case.call(device, box_iou_spec)?;
                assert_eq!((spec.dtype(), spec.shape()), (dtype, &shape[..]));
                let mut out = blank.to(device);
                case.call(device, |a, b, options| {
                    box_iou_into(a, b, options, &mut out.view_mut())
                })?;
                same_elements(&out.stored_values(), &expected, |i| format!("storage[{i}]"))
            });
        }
    }
}
