//! Errors on their way to becoming Python exceptions.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use pyo3::exceptions::{PyIndexError, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use rifflebox::ErrorKind;
use rifflebox_ffi::panic_message;

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) enum Error {
    /// From this crate or the core. [`in_operator`] puts the operator's name before it.
    Ours(ErrorKind, String),
    /// Raised by Python code that we called, and passed on unchanged.
    Raised(PyErr),
}

impl Error {
    pub(crate) fn wrong_type(message: impl Display) -> Self {
        Self::Ours(ErrorKind::Type, message.to_string())
    }

    pub(crate) fn value(message: impl Display) -> Self {
        Self::Ours(ErrorKind::Value, message.to_string())
    }

    /// The core's `error` about the memory of the argument `name`.
    pub(crate) fn about(name: impl Display, error: rifflebox::Error) -> Self {
        Self::Ours(error.kind(), format!("{name}: {error}"))
    }

    /// Says that memory ran out for a copy, which the caller may not expect.
    pub(crate) fn in_copying(self) -> Self {
        match self {
            Self::Ours(ErrorKind::Memory, cause) => Self::memory(format!(
                "cannot allocate a copy of an array that cannot be used in place: {cause}"
            )),
            other => other,
        }
    }

    pub(crate) fn memory(message: impl Display) -> Self {
        Self::Ours(ErrorKind::Memory, message.to_string())
    }
}

impl From<rifflebox::Error> for Error {
    fn from(error: rifflebox::Error) -> Self {
        Self::Ours(error.kind(), error.to_string())
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}

/// Runs the body of the function `name`, and turns its errors into exceptions that name it.
pub(crate) fn in_operator<T>(name: &str, body: impl FnOnce() -> Result<T>) -> PyResult<T> {
    // PyO3's `PanicException` would pass through `except Exception` and end the program.
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(Error::Ours(kind, message))) => Err(exception(name, kind, &message)),
        Ok(Err(Error::Raised(error))) => Err(error),
        Err(payload) => {
            Err(PyRuntimeError::new_err(format!("{name}: {}", panic_message(&*payload))))
        }
    }
}

fn exception(name: &str, kind: ErrorKind, message: &str) -> PyErr {
    // The core's operators have named themselves already.
    let prefix = format!("{name}: ");
    let message = format!("{prefix}{}", message.strip_prefix(&prefix).unwrap_or(message));
    match kind {
        ErrorKind::Type => PyTypeError::new_err(message),
        ErrorKind::Index => PyIndexError::new_err(message),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        ErrorKind::Cuda => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// The type of `object` as users import it, such as `str` or `cupy.ndarray`.
pub(crate) fn type_name(object: &Bound<'_, PyAny>) -> String {
    object.get_type().fully_qualified_name().map_or_else(|_| "?".into(), |name| name.to_string())
}

/// Python refuses to print an integer of thousands of digits.
pub(crate) fn printed(number: &Bound<'_, PyAny>) -> String {
    number.str().map_or_else(|_| "too long to print".into(), |text| text.to_string())
}
