//! `rifflebox.take` and `rifflebox.take_backward`.

use pyo3::prelude::*;
use rifflebox::TakeOptions;

use crate::arrays::{Contents, Home, Operand};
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
        let options = TakeOptions::new(integer("axis", axis)?).check(flag("check", check)?);
        let mut x = Operand::read("x", Contents::Bytes, x)?;
        let mut indices = Operand::read("indices", Contents::Integers, indices)?;
        let home = Home::of(py, [&mut x, &mut indices], out)?;
        let inputs = [&x, &indices];
        let (x, indices) = (home.view(&x)?, home.view(&indices)?);
        let spec = rifflebox::take_spec(&x, &indices, &options)?;
        home.fill(inputs, &spec, out, |out| rifflebox::take_into(&x, &indices, &options, out))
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
        let mut indices = Operand::read("indices", Contents::Integers, indices)?;
        let home = Home::of(py, [&mut grad, &mut indices], out)?;
        let inputs = [&grad, &indices];
        let (grad, indices) = (home.view(&grad)?, home.view(&indices)?);
        let spec = rifflebox::take_backward_spec(&grad, &indices, size, &options)?;
        home.fill(inputs, &spec, out, |out| {
            rifflebox::take_backward_into(&grad, &indices, size, &options, out)
        })
    })
}
