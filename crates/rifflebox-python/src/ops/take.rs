//! `rifflebox.take` and `rifflebox.take_backward`.

use std::slice::from_ref;

use pyo3::prelude::*;
use rifflebox::TakeOptions;

use crate::arrays::{Contents, Home, Operand, from_start};
use crate::error::in_operator;
use crate::options::{flag, integer, length};

#[pyfunction]
pub(super) fn take<'py>(
    py: Python<'py>,
    x: &Bound<'py, PyAny>,
    indices: &Bound<'py, PyAny>,
    axis: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
    check: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    in_operator("take", || {
        let (axis, check) = (integer("axis", axis)?, flag("check", check)?);
        let mut x = Operand::read("x", Contents::Bytes, x)?;
        let (mut indices, clamped) = Operand::read_integers("indices", indices)?;
        let home = Home::of(py, [&mut x, &mut indices], out)?;
        let rank = x.shape().len();
        x.leave_room_for_bytes((rank + indices.shape().len()).saturating_sub(1))?;
        let (view, rows) = (home.view(&x)?, home.view(&indices)?);
        let spec = rifflebox::take_spec(&view, &rows, &TakeOptions::new(axis))?;
        let options = TakeOptions::new(from_start(axis, rank)).check(check);
        home.fill_from((from_ref(&x), from_ref(&view)), Some(&indices), &spec, out, |x, out| {
            rifflebox::take_into(&x[0], &rows, &options, out)
        })
        .map_err(|error| clamped.restore(error))
    })
}

#[pyfunction]
pub(super) fn take_backward<'py>(
    py: Python<'py>,
    grad: &Bound<'py, PyAny>,
    indices: &Bound<'py, PyAny>,
    size: &Bound<'py, PyAny>,
    axis: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
    check: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    in_operator("take_backward", || {
        let size = length("size", size)?;
        let options = TakeOptions::new(integer("axis", axis)?).check(flag("check", check)?);
        let mut grad = Operand::read("grad", Contents::Floats, grad)?;
        let (mut indices, clamped) = Operand::read_integers("indices", indices)?;
        let home = Home::of(py, [&mut grad, &mut indices], out)?;
        let inputs = [&grad, &indices];
        let (grad, indices) = (home.view(&grad)?, home.view(&indices)?);
        let spec = rifflebox::take_backward_spec(&grad, &indices, size, &options)?;
        home.fill(inputs, &spec, out, |out| {
            rifflebox::take_backward_into(&grad, &indices, size, &options, out)
        })
        .map_err(|error| clamped.restore(error))
    })
}
