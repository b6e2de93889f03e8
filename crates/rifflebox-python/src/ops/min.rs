//! `rifflebox.min`, `max`, `argmin` and `argmax`.

use pyo3::prelude::*;
use rifflebox::{ReduceOptions, TensorSpec, View, ViewMut};

use super::out::{Pair, values_and_indices};
use crate::arrays::{Contents, Home, Operand, Sharing};
use crate::error::{Result, in_operator};
use crate::options::{flag, integer};

/// The core's `_spec` and `_into` forms of one operator.
type Forms<Spec, Into> = (fn(&View<'_>, &ReduceOptions) -> rifflebox::Result<Spec>, Into);
type IntoPair =
    fn(&View<'_>, &ReduceOptions, (&mut ViewMut<'_>, &mut ViewMut<'_>)) -> rifflebox::Result<()>;
type IntoIndices = fn(&View<'_>, &ReduceOptions, &mut ViewMut<'_>) -> rifflebox::Result<()>;

#[pyfunction]
pub(super) fn min<'py>(
    x: &Bound<'py, PyAny>,
    axis: Option<&Bound<'py, PyAny>>,
    keepdims: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Pair<'py>> {
    let forms = (rifflebox::min_spec as _, rifflebox::min_into as _);
    in_operator("min", || pair(forms, x, &options(axis, keepdims)?, out))
}

#[pyfunction]
pub(super) fn max<'py>(
    x: &Bound<'py, PyAny>,
    axis: Option<&Bound<'py, PyAny>>,
    keepdims: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Pair<'py>> {
    let forms = (rifflebox::max_spec as _, rifflebox::max_into as _);
    in_operator("max", || pair(forms, x, &options(axis, keepdims)?, out))
}

#[pyfunction]
pub(super) fn argmin<'py>(
    x: &Bound<'py, PyAny>,
    axis: Option<&Bound<'py, PyAny>>,
    keepdims: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let forms = (rifflebox::argmin_spec as _, rifflebox::argmin_into as _);
    in_operator("argmin", || indices(forms, x, &options(axis, keepdims)?, out))
}

#[pyfunction]
pub(super) fn argmax<'py>(
    x: &Bound<'py, PyAny>,
    axis: Option<&Bound<'py, PyAny>>,
    keepdims: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let forms = (rifflebox::argmax_spec as _, rifflebox::argmax_into as _);
    in_operator("argmax", || indices(forms, x, &options(axis, keepdims)?, out))
}

fn options(axis: Option<&Bound<'_, PyAny>>, keepdims: &Bound<'_, PyAny>) -> Result<ReduceOptions> {
    let axis = axis.map(|axis| integer("axis", axis)).transpose()?;
    let options = axis.map_or_else(ReduceOptions::flat, ReduceOptions::new);
    Ok(options.keepdims(flag("keepdims", keepdims)?))
}

fn pair<'py>(
    (specs, run): Forms<(TensorSpec, TensorSpec), IntoPair>,
    x: &Bound<'py, PyAny>,
    options: &ReduceOptions,
    out: Option<&Bound<'py, PyAny>>,
) -> Result<Pair<'py>> {
    values_and_indices(x, out, |x| specs(x, options), |x, out| run(x, options, out))
}

fn indices<'py>(
    (spec, run): Forms<TensorSpec, IntoIndices>,
    x: &Bound<'py, PyAny>,
    options: &ReduceOptions,
    out: Option<&Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyAny>> {
    let py = x.py();
    let mut x = Operand::read("x", Contents::Ordered, x)?;
    let home = Home::of(py, [&mut x], out)?;
    let view = home.view(&x)?;
    let output = home.output(&spec(&view, options)?, "out".into(), out)?;
    home.fill_one(&[&x], output, Sharing::Nothing, |out| run(&view, options, out))
}
