//! Lists of integers that no one dtype holds, which NumPy reads as objects or floats.
//!
//! They become `i64`, clamped. Both ends of `i64` are out of range for any axis, so the core still
//! finds the first bad value, or skips it with `check=False`. Only its message needs mending.

use ::numpy::PyArray1;
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use rifflebox::{DType, ErrorKind};

use super::{Contents, Operand, Origin, lists};
use crate::error::{Error, Result, printed};
use crate::vectors::with_capacity;

/// The first value at an end of `i64`, if any: as the core sees it, and as the caller wrote it.
#[derive(Default)]
pub(crate) struct Clamped<'py>(Option<(i64, Bound<'py, PyAny>)>);

impl<'py> Operand<'py> {
    /// [`Self::read`] for indices or a permutation, which are `object`.
    #[inline]
    pub(crate) fn read_integers(&mut self, object: &Bound<'py, PyAny>) -> Result<Clamped<'py>> {
        let outcome = self.read();
        let may_not_fit = match &outcome {
            Ok(()) => self.is_list() && self.array.memory.dtype == DType::F64,
            Err(Error::Ours(ErrorKind::Type, _)) => lists::accepts(Contents::Integers, object)?,
            Err(_) => false,
        };
        if may_not_fit && let Some((array, clamped)) = clamp(object)? {
            self.array = lists::read_numpy(self.name, self.contents, &array)?;
            self.origin = Origin::List;
            return Ok(clamped);
        }
        outcome.map(|()| Clamped(None))
    }
}

impl Clamped<'_> {
    /// Puts the caller's value into an error about the clamped one.
    pub(crate) fn restore(&self, error: Error) -> Error {
        let (Some((seen, given)), Error::Ours(kind, message)) = (&self.0, &error) else {
            return error;
        };
        let given = printed(given);
        Error::Ours(*kind, message.replacen(&format!(" is {seen},"), &format!(" is {given},"), 1))
    }
}

/// `None` unless `list` holds integers alone.
#[cold]
fn clamp<'py>(list: &Bound<'py, PyAny>) -> Result<Option<(Bound<'py, PyAny>, Clamped<'py>)>> {
    let py = list.py();
    let Ok(objects) = py.import("numpy")?.call_method1("asarray", (list, "object")) else {
        return Ok(None);
    };
    let items = objects.call_method0("ravel")?;
    let (mut values, mut first) = (with_capacity(items.len()?)?, None);
    for item in items.try_iter()? {
        let item = item?;
        let value = match item.extract::<i64>() {
            Ok(value) => value,
            Err(error) if !error.is_instance_of::<PyOverflowError>(py) => return Ok(None),
            Err(_) if item.lt(0)? => i64::MIN,
            Err(_) => i64::MAX,
        };
        if matches!(value, i64::MIN | i64::MAX) {
            first.get_or_insert((value, item));
        }
        values.push(value);
    }
    let shape = objects.getattr("shape")?;
    Ok(Some((PyArray1::from_vec(py, values).call_method1("reshape", (shape,))?, Clamped(first))))
}
