//! Arguments that are not arrays. PyO3's own conversions would not name the operator.

use std::str::FromStr;

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;

use crate::error::{Error, Result, type_name};

/// A float, or anything that Python converts to one without parsing text.
pub(crate) fn number(name: &str, value: &Bound<'_, PyAny>) -> Result<f64> {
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
        Err(_) if value.lt(0)? => {
            Err(Error::value(format!("{name} is {value}, but must not be negative")))
        }
        Err(_) => Ok(usize::MAX),
    }
}

pub(crate) fn flag(name: &str, value: &Bound<'_, PyAny>) -> Result<bool> {
    value.extract().map_err(|_| wrong_type(name, value, "True or False"))
}

/// One of the core's enums, by its name. The core's error lists the names.
pub(crate) fn choice<T>(name: &str, value: &Bound<'_, PyAny>) -> Result<T>
where
    T: FromStr<Err = rifflebox::Error>,
{
    let text: &str = value.extract().map_err(|_| wrong_type(name, value, "a string"))?;
    Ok(text.parse()?)
}

fn wrong_type(name: &str, value: &Bound<'_, PyAny>, expected: &str) -> Error {
    Error::wrong_type(format!("{name} has type {}, but must be {expected}", type_name(value)))
}
