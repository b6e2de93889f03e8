//! The recorded cases of `nms.json`.

use super::Case;
use crate::DType;
use crate::ops::nms::reference;
use crate::testing::{Array, FLOATS, Report, Style, nms_cases, numbers};

#[test]
fn recorded_cases_hold_for_the_reference_and_every_backend() {
    let mut report = Report::on_every_backend();
    for record in nms_cases() {
        let dtype = FLOATS.into_iter().find(|dtype| record["dtype"] == dtype.to_string()).unwrap();
        let style = Style { plus_one: record["legacy_plus_one"] == true, ..Style::F32.of(dtype) };
        let boxes = style.boxes(&numbers(&record["boxes"]));
        let shape = [boxes.count()];
        let case = Case {
            scores: Some(Array::cast(dtype, &numbers(&record["scores"]), &shape)),
            groups: record.get("groups").map(|ids| Array::cast(DType::I64, &numbers(ids), &shape)),
            threshold: record["iou_threshold"].as_f64().unwrap(),
            ..Case::sorted(record["name"].as_str().unwrap(), boxes)
        };
        let expected: Vec<_> =
            numbers(&record["keep"]).into_iter().map(|row| row as usize).collect();
        assert_eq!(reference::nms(&case), expected, "the reference on {case}");
        case.expect(&expected, &mut report);
    }
}
