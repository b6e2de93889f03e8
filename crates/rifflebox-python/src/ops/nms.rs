//! `rifflebox.nms` and `nms_padded`.

use pyo3::prelude::*;
use rifflebox::NmsOptions;

use super::candidates::Candidates;
use super::geometry::{Geometry, with_geometry};
use crate::error::{Result, in_operator};
use crate::options::{count, flag, length, number};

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
        let given = Candidates::read(boxes, scores, groups, geometry.implied_columns(), false)?;
        let (home, boxes, scores) = (&given.home, given.boxes()?, given.scores()?);
        let options = common_options(&given, geometry, iou_threshold, score_threshold)?;
        let mut options = options.check(flag("check", check)?);
        if let Some(max_output) = max_output {
            options = options.max_output(count("max_output", max_output)?);
        }

        let mut kept = home.allocate(&rifflebox::nms_spec(&boxes, scores.as_ref(), &options)?)?;
        let mut out = home.view_mut(&mut kept)?;
        let len = py.detach(|| rifflebox::nms_into(&boxes, scores.as_ref(), &options, &mut out))?;
        kept.into_truncated(len)
    })
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the Python function's")]
pub(super) fn nms_padded<'py>(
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
    max_output: &Bound<'py, PyAny>,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    in_operator("nms_padded", || {
        let geometry = Geometry::read(box_format, angle, overlap, legacy_plus_one)?;
        let given = Candidates::read(boxes, scores, groups, geometry.implied_columns(), true)?;
        let (home, boxes, scores) = (&given.home, given.boxes()?, given.scores()?);
        let options = common_options(&given, geometry, iou_threshold, score_threshold)?
            .max_output(length("max_output", max_output)?);

        let specs = rifflebox::nms_padded_spec(&boxes, scores.as_ref(), &options)?;
        let (mut indices, mut counts) = (home.allocate(&specs.0)?, home.allocate(&specs.1)?);
        let out = (&mut home.view_mut(&mut indices)?, &mut home.view_mut(&mut counts)?);
        py.detach(|| rifflebox::nms_padded_into(&boxes, scores.as_ref(), &options, out))?;
        Ok((indices.into_object()?, counts.into_object()?))
    })
}

fn common_options<'a>(
    given: &'a Candidates<'_>,
    geometry: Geometry,
    iou_threshold: &Bound<'_, PyAny>,
    score_threshold: Option<&Bound<'_, PyAny>>,
) -> Result<NmsOptions<'a>> {
    let options = NmsOptions::new(number("iou_threshold", iou_threshold)?);
    let mut options = with_geometry!(options, geometry);
    if let Some(groups) = given.groups()? {
        options = options.groups(&groups);
    }
    if let Some(threshold) = score_threshold {
        options = options.score_threshold(number("score_threshold", threshold)?);
    }
    Ok(options)
}
