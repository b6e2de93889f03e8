//! Arguments that are not arrays. PyO3's own conversions would not name the operator.

use std::fmt::Display;

use pyo3::exceptions::PyOverflowError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyIterator, PyList, PyString, PyTuple};

use crate::error::{Error, Result, printed, type_name};

/// A float, or anything that Python converts to one without parsing text.
pub(crate) fn number(name: impl Display, value: &Bound<'_, PyAny>) -> Result<f64> {
    value.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<PyOverflowError>(value.py()) {
            return Error::value(format!("{name} is too large for a float"));
        }
        wrong_type(name, value, "a number")
    })
}

/// An integer that is not negative. One beyond `usize` counts as the largest `usize`.
pub(crate) fn count(name: &str, value: &Bound<'_, PyAny>) -> Result<usize> {
    match value.extract::<usize>() {
        Ok(count) => Ok(count),
        Err(error) if !error.is_instance_of::<PyOverflowError>(value.py()) => {
            Err(wrong_type(name, value, "an integer"))
        }
        Err(_) if value.lt(0)? => Err(negative(name, value)),
        Err(_) => Ok(usize::MAX),
    }
}

/// An integer that the core can take. It says what else is wrong with it.
pub(crate) fn integer(name: impl Display, value: &Bound<'_, PyAny>) -> Result<isize> {
    value.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<PyOverflowError>(value.py()) {
            return Error::value(format!("{name} is {}, which is out of range", printed(value)));
        }
        wrong_type(name, value, "an integer")
    })
}

/// The length of an axis.
pub(crate) fn length(name: impl Display, value: &Bound<'_, PyAny>) -> Result<usize> {
    usize::try_from(integer(&name, value)?).map_err(|_| negative(name, value))
}

fn negative(name: impl Display, value: &Bound<'_, PyAny>) -> Error {
    Error::value(format!("{name} is {}, but must not be negative", printed(value)))
}

/// The items of anything that has them in order, such as a list, a range or an array.
pub(crate) fn items<'py>(
    name: &str,
    value: &Bound<'py, PyAny>,
    expected: &str,
) -> Result<Bound<'py, PyIterator>> {
    let is_sequence = value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>()
        || !(value.is_instance_of::<PyString>()
            || value.is_instance_of::<PyBytes>()
            || value.is_instance_of::<PyDict>())
            && value.hasattr(intern!(value.py(), "__getitem__"))?;
    let items = is_sequence.then(|| value.try_iter().ok()).flatten();
    items.ok_or_else(|| wrong_type(name, value, expected))
}

pub(crate) fn flag(name: &str, value: &Bound<'_, PyAny>) -> Result<bool> {
    value.extract().map_err(|_| wrong_type(name, value, "True or False"))
}

/// The name of a choice, which the core parses.
pub(crate) fn text<'a>(name: &str, value: &'a Bound<'_, PyAny>) -> Result<&'a str> {
    value.extract().map_err(|_| wrong_type(name, value, "a string"))
}

pub(crate) fn wrong_type(name: impl Display, value: &Bound<'_, PyAny>, expected: &str) -> Error {
    Error::wrong_type(format!("{name} has type {}, but must be {expected}", type_name(value)))
}
