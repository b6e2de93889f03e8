//! `rifflebox.transpose`.

use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::arrays::{Contents, Home, Operand};
use crate::error::{Result, in_operator};
use crate::name::Name;
use crate::options::{integer, items};

/// One more than the highest rank: any longer sequence has a fault among this many.
const AXES_READ: usize = 33;

#[pyfunction]
pub(super) fn transpose<'py>(
    py: Python<'py>,
    x: &Bound<'py, PyAny>,
    axes: Option<&Bound<'py, PyAny>>,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    in_operator("transpose", || {
        let axes = axes.map(read_axes).transpose()?;
        let axes = axes.as_deref();
        let mut x = Operand::read("x", Contents::Bytes, x)?;
        let home = Home::of(py, [&mut x], out)?;
        let view = home.view(&x)?;
        let spec = rifflebox::transpose_spec(&view, axes)?;
        home.fill([&x], &spec, out, |out| rifflebox::transpose_into(&view, axes, out))
    })
}

fn read_axes(axes: &Bound<'_, PyAny>) -> Result<SmallVec<[isize; 8]>> {
    let axes = items("axes", axes, "a sequence of integers")?.take(AXES_READ).enumerate();
    axes.map(|(place, axis)| integer(Name::item("axes", place), &axis?)).collect()
}
