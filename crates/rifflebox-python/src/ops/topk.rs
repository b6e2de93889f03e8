//! `rifflebox.topk`.

use pyo3::prelude::*;
use rifflebox::TopkOptions;

use super::out::{Pair, values_and_indices};
use crate::error::in_operator;
use crate::options::{flag, integer, length};

#[pyfunction]
pub(super) fn topk<'py>(
    x: &Bound<'py, PyAny>,
    k: &Bound<'py, PyAny>,
    axis: &Bound<'py, PyAny>,
    largest: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Pair<'py>> {
    in_operator("topk", || {
        let k = length("k", k)?;
        let options = TopkOptions::new(integer("axis", axis)?).largest(flag("largest", largest)?);
        values_and_indices(
            x,
            out,
            |x| rifflebox::topk_spec(x, k, &options),
            |x, out| rifflebox::topk_into(x, k, &options, out),
        )
    })
}
