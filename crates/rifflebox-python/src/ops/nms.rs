//! `rifflebox.nms`.

use pyo3::prelude::*;
use rifflebox::{DType, NmsOptions};

use super::geometry::{Geometry, with_geometry};
use crate::arrays::{Contents, Home, Operand};
use crate::error::in_operator;
use crate::options::{count, flag, number};

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the Python function's")]
pub(super) fn nms<'py>(
    py: Python<'py>,
    boxes: &Bound<'py, PyAny>,
    scores: Option<&Bound<'py, PyAny>>,
    iou_threshold: &Bound<'py, PyAny>,
    groups: Option<&Bound<'py, PyAny>>,
    box_format: Option<&Bound<'py, PyAny>>,
    angle: Option<&Bound<'py, PyAny>>,
    overlap: &Bound<'py, PyAny>,
    legacy_plus_one: &Bound<'py, PyAny>,
    score_threshold: Option<&Bound<'py, PyAny>>,
    max_output: Option<&Bound<'py, PyAny>>,
    check: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    in_operator("nms", || {
        let geometry = Geometry::read(box_format, angle, overlap, legacy_plus_one)?;
        let read = |name, object| Operand::read(name, Contents::Numbers, object);
        let mut boxes = read("boxes", boxes)?;
        let mut scores = scores.map(|scores| read("scores", scores)).transpose()?;
        let mut groups = groups.map(|groups| read("groups", groups)).transpose()?;
        boxes.if_empty_list(DType::F64, &[0, geometry.implied_columns()])?;
        if let Some(groups) = &mut groups {
            groups.if_empty_list(DType::I64, &[0])?;
        }
        let home =
            Home::of(py, [&mut boxes].into_iter().chain(&mut scores).chain(&mut groups), None)?;
        let boxes = home.view(&boxes)?;
        let scores = scores.as_ref().map(|scores| home.view(scores)).transpose()?;

        let options = NmsOptions::new(number("iou_threshold", iou_threshold)?);
        let mut options = with_geometry!(options, geometry).check(flag("check", check)?);
        if let Some(groups) = &groups {
            options = options.groups(&home.view(groups)?);
        }
        if let Some(threshold) = score_threshold {
            options = options.score_threshold(number("score_threshold", threshold)?);
        }
        if let Some(max_output) = max_output {
            options = options.max_output(count("max_output", max_output)?);
        }

        let mut kept = home.allocate(&rifflebox::nms_spec(&boxes, scores.as_ref(), &options)?)?;
        let mut out = home.view_mut(&mut kept)?;
        let len = py.detach(|| rifflebox::nms_into(&boxes, scores.as_ref(), &options, &mut out))?;
        kept.into_truncated(len)
    })
}
