//! Groups that are named by strings, which become integers.

use ::numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyInt, PyString};
use rifflebox::ErrorKind;

use super::{Operand, Origin, lists};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::vectors::with_capacity;

/// What the groups of one call share, so that a name has one number in all of them.
#[derive(Default)]
pub(crate) struct Numbering<'py> {
    known: Option<Bound<'py, PyDict>>,
    /// The latest groups that were named, and the latest that were numbers.
    named: Option<Name>,
    numeric: Option<Name>,
}

impl<'py> Operand<'py> {
    /// [`Self::read`] for groups, which are `object`.
    #[inline]
    pub(crate) fn read_labels(
        &mut self,
        object: &Bound<'py, PyAny>,
        numbering: &mut Numbering<'py>,
    ) -> Result<()> {
        let outcome = self.read();
        if matches!(outcome, Err(Error::Ours(ErrorKind::Type, _)))
            && let Some(numbers) = numbered(self.name, object, &mut numbering.known)?
        {
            self.array = lists::read_numpy(self.name, self.contents, &numbers)?;
            if lists::accepts(self.contents, object)? {
                self.origin = Origin::List;
            }
            numbering.named = Some(self.name);
        } else {
            outcome?;
            if !self.is_empty_list() {
                numbering.numeric = Some(self.name);
            }
        }
        match numbering.named.zip(numbering.numeric) {
            Some((named, numeric)) => Err(Error::wrong_type(format!(
                "{named} holds strings or objects, but {numeric} holds numbers"
            ))),
            None => Ok(()),
        }
    }
}

/// `None` unless NumPy reads `labels` as an array of strings or objects.
#[cold]
fn numbered<'py>(
    name: Name,
    labels: &Bound<'py, PyAny>,
    known: &mut Option<Bound<'py, PyDict>>,
) -> Result<Option<Bound<'py, PyAny>>> {
    let Ok(array) = lists::as_numpy(name, labels) else { return Ok(None) };
    let (shape, kind) = (array.getattr("shape")?, array.getattr("dtype")?.getattr("kind")?);
    if shape.is_empty()? || !"USTO".contains(kind.extract::<&str>()?) {
        return Ok(None);
    }
    // NumPy would make strings of the numbers in a mixed list, such as of a NaN.
    let objects = array.py().import("numpy")?.call_method1("asanyarray", (labels, "O"))?;
    let labels = objects.call_method0("ravel")?.call_method0("tolist")?;
    let known = known.get_or_insert_with(|| PyDict::new(array.py()));
    let mut numbers = with_capacity::<i64>(labels.len()?)?;
    for label in labels.try_iter()? {
        let label = label?;
        // A missing value is None or NaN, and says nothing of its box's group.
        if !(label.is_instance_of::<PyString>()
            || label.is_instance_of::<PyBytes>()
            || label.is_instance_of::<PyInt>())
        {
            let (place, label) = (numbers.len(), label.repr()?);
            return Err(Error::wrong_type(format!(
                "{name}[{place}] is {label}, but must be a string or an integer"
            )));
        }
        if !known.contains(&label)? {
            known.set_item(&label, known.len())?;
        }
        numbers.push(known.as_any().get_item(&label)?.extract()?);
    }
    Ok(Some(PyArray1::from_vec(array.py(), numbers).call_method1("reshape", (shape,))?))
}
