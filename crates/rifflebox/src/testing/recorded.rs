//! Hard inputs with their right answers. In each, `source` names the public report that its numbers
//! came from, or says "derived", and `kind` names the fault that it stands for.

use serde_json::Value;

/// Upright boxes, already rounded to `dtype`, with the indices that `nms` keeps.
pub(crate) fn nms_cases() -> Vec<Value> {
    serde_json::from_str(include_str!("../../tests/cases/nms.json")).unwrap()
}

/// Pairs of f32 boxes in `ccw_degrees`, with their IoU from exact rational clipping.
pub(crate) fn rotated_iou_cases() -> Vec<Value> {
    serde_json::from_str(include_str!("../../tests/cases/rotated_iou.json")).unwrap()
}

/// The numbers of a list, or of a list of lists, in order.
pub(crate) fn numbers(value: &Value) -> Vec<f64> {
    match value.as_array() {
        Some(items) => items.iter().flat_map(numbers).collect(),
        None => vec![value.as_f64().unwrap()],
    }
}
