//! `rifflebox.transpose`.

use std::slice::from_ref;

use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::arrays::{Contents, Home, MAX_RANK, Operand, from_start};
use crate::error::{Result, in_operator};
use crate::name::Name;
use crate::options::{integer, items};

/// One more than the highest rank: any longer sequence has a fault among this many.
const AXES_READ: usize = MAX_RANK + 1;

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
        let rank = x.shape().len();
        home.fill_from((from_ref(&x), from_ref(&view)), None, &spec, out, |x, out| {
            if x[0].shape().len() == rank {
                return rifflebox::transpose_into(&x[0], axes, out);
            }
            rifflebox::transpose_into(&x[0], Some(&with_bytes_last(axes, rank)), out)
        })
    })
}

fn with_bytes_last(axes: Option<&[isize]>, rank: usize) -> SmallVec<[isize; 8]> {
    let bytes = rank as isize;
    match axes {
        Some(axes) => axes.iter().map(|&axis| from_start(axis, rank)).chain([bytes]).collect(),
        None => (0..bytes).rev().chain([bytes]).collect(),
    }
}

fn read_axes(axes: &Bound<'_, PyAny>) -> Result<SmallVec<[isize; 8]>> {
    let axes = items("axes", axes, "a sequence of integers")?.take(AXES_READ).enumerate();
    axes.map(|(place, axis)| integer(Name::item("axes", place), &axis?)).collect()
}
