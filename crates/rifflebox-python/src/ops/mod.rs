//! One wrapper for each operator: read the arguments, allocate the result, run without the GIL.
//!
//! The package passes every argument, by position.

mod box_iou;
mod geometry;
mod nms;

use pyo3::prelude::*;

pub(crate) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(box_iou::box_iou, module)?)?;
    module.add_function(wrap_pyfunction!(nms::nms, module)?)
}
