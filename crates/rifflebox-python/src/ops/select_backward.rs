//! `rifflebox.select_backward`.

use pyo3::prelude::*;
use rifflebox::SelectBackwardOptions;

use super::out::accumulates;
use crate::arrays::{Contents, Home, Operand, Sharing};
use crate::error::in_operator;
use crate::options::{flag, integer, length};

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the Python function's")]
pub(super) fn select_backward<'py>(
    py: Python<'py>,
    grad: &Bound<'py, PyAny>,
    indices: &Bound<'py, PyAny>,
    size: &Bound<'py, PyAny>,
    axis: &Bound<'py, PyAny>,
    keepdims: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
    accumulate: &Bound<'py, PyAny>,
    check: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    in_operator("select_backward", || {
        let size = length("size", size)?;
        let options = SelectBackwardOptions::new(integer("axis", axis)?)
            .keepdims(flag("keepdims", keepdims)?)
            .accumulate(accumulates(accumulate, out)?)
            .check(flag("check", check)?);
        let mut grad = Operand::read("grad", Contents::Floats, grad)?;
        let (mut indices, clamped) = Operand::read_integers("indices", indices)?;
        let home = Home::of(py, [&mut grad, &mut indices], out)?;
        let inputs = [&grad, &indices];
        let (grad, indices) = (home.view(&grad)?, home.view(&indices)?);
        let spec = rifflebox::select_backward_spec(&grad, &indices, size, &options)?;
        let output = home.output(&spec, "out".into(), out)?;
        home.fill_one(&inputs, output, Sharing::Nothing, |out| {
            rifflebox::select_backward_into(&grad, &indices, size, &options, out)
        })
        .map_err(|error| clamped.restore(error))
    })
}
