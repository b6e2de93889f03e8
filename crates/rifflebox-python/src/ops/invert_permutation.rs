//! `rifflebox.invert_permutation`.

use pyo3::prelude::*;
use rifflebox::PermutationOptions;

use crate::arrays::{Home, Operand};
use crate::error::in_operator;
use crate::options::flag;

#[pyfunction]
pub(super) fn invert_permutation<'py>(
    py: Python<'py>,
    p: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
    check: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    in_operator("invert_permutation", || {
        let options = PermutationOptions::new().check(flag("check", check)?);
        let (mut p, clamped) = Operand::read_integers("p", p)?;
        let home = Home::of(py, [&mut p], out)?;
        let view = home.view(&p)?;
        let spec = rifflebox::invert_permutation_spec(&view, &options)?;
        home.fill([&p], &spec, out, |out| rifflebox::invert_permutation_into(&view, &options, out))
            .map_err(|error| clamped.restore(error))
    })
}
