//! The axes that hold the numbers of one box.

use super::{BoxFormat, Geometry};
use crate::primitives::copy::dense_copy;
use crate::tensor::{Length, PerAxis};
use crate::{Error, Result, View};

/// How many numbers the `axes` of a box hold, if a box can have such axes.
pub(super) fn count<L: Length>(axes: &[L]) -> Option<usize> {
    match *axes {
        [columns] => columns.fixed(),
        [corners, each] if (corners.fixed(), each.fixed()) == (Some(4), Some(2)) => Some(8),
        _ => None,
    }
}

/// The format of the argument `name`, whose `shape` has `axes` before those of a box.
pub(super) fn format_of<L: Length>(
    axes: &[&str],
    name: &str,
    shape: &[L],
    named: Option<BoxFormat>,
) -> Result<BoxFormat> {
    let columns = shape.get(axes.len()..).and_then(count);
    let with = |columns: usize| format!("[{}, {columns}]", axes.join(", "));
    match (named, columns) {
        (None, Some(4)) => Ok(BoxFormat::Xyxy),
        (None, Some(5)) => Ok(BoxFormat::Cxcywha),
        (None, Some(7)) => Ok(BoxFormat::Cuboid),
        (None, Some(8)) => Ok(BoxFormat::Quad),
        (None, _) => Err(Error::value(format!(
            "{name} has shape {shape:?}, but must be {}, or {} for rotated boxes, or {} for quads, \
             or {} for 3-D boxes",
            with(4),
            with(5),
            with(8),
            with(7)
        ))),
        (Some(format), _) if columns == Some(format.columns()) => Ok(format),
        (Some(format), _) => Err(Error::value(format!(
            "{name} has shape {shape:?}, but box_format \"{format}\" needs {}",
            with(format.columns())
        ))),
    }
}

/// Hands `work` the boxes with their numbers along one axis. Quads that come as `[.., 4, 2]` are
/// copied if no one stride steps through those eight.
pub(crate) fn with_corners_in_a_row<T>(
    boxes: &View<'_>,
    geometry: &Geometry,
    work: impl FnOnce(&View<'_>) -> Result<T>,
) -> Result<T> {
    let (copy, joined);
    let mut rows = boxes;
    if let (BoxFormat::Quad, [leading @ .., 4, 2]) = (geometry.format, boxes.shape()) {
        let corner_axis = leading.len();
        let mut corners = boxes.clone();
        if boxes.step(corner_axis) != 2 * boxes.step(corner_axis + 1) {
            copy = dense_copy(boxes)?;
            corners = copy.view();
        }
        let shape: PerAxis<_> = leading.iter().copied().chain([8]).collect();
        let mut strides = PerAxis::from_slice(corners.strides());
        strides.remove(corner_axis);
        let (data, dtype, device) = (corners.data(), corners.dtype(), corners.device());
        // SAFETY: a corner's step is two of a coordinate's, so these are the same elements.
        joined = unsafe { View::from_raw_parts(data, dtype, &shape, &strides, device) }?;
        rows = &joined;
    }
    work(rows)
}
