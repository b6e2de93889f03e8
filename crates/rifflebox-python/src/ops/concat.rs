//! `rifflebox.concat`.

use pyo3::prelude::*;

use crate::arrays::{Contents, Home, Operand};
use crate::error::in_operator;
use crate::name::Name;
use crate::options::{collect, integer, items};

#[pyfunction]
pub(super) fn concat<'py>(
    py: Python<'py>,
    arrays: &Bound<'py, PyAny>,
    axis: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    in_operator("concat", || {
        let axis = integer("axis", axis)?;
        let read = |(place, array): (_, PyResult<_>)| {
            Operand::read(Name::item("arrays", place), Contents::Bytes, &array?)
        };
        let arrays = items("arrays", arrays, "a sequence of arrays")?;
        let mut arrays = collect(arrays.enumerate().map(read))?;
        let home = Home::of(py, &mut arrays, out)?;
        Operand::expect_one_dtype(&mut arrays)?;
        let views = collect(arrays.iter().map(|array| home.view(array)))?;
        let spec = rifflebox::concat_spec(&views, axis)?;
        home.fill(&arrays, &spec, out, |out| rifflebox::concat_into(&views, axis, out))
    })
}
