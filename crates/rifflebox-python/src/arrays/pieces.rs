//! A long list of NumPy arrays of one dtype, as `concat` may get.
//!
//! Small pieces take longer to read as [`Operand`](super::Operand)s than to copy. So only the first
//! becomes one, and speaks for all.

use ::numpy::PyUntypedArray;
use ::numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use rifflebox::{DType, Device, View};
use smallvec::SmallVec;

use super::PerAxis;
use crate::error::Result;
use crate::vectors::reserve;

const FEWEST: usize = 16;

/// The items of a long list or tuple that starts with a NumPy array. Unlike a list, the tuple keeps
/// them while other threads run.
#[inline]
pub(crate) fn held<'py>(sequence: &Bound<'py, PyAny>) -> Option<Bound<'py, PyTuple>> {
    let is_array = |first: PyResult<Bound<'py, PyAny>>| {
        first.is_ok_and(|first| first.is_exact_instance_of::<PyUntypedArray>())
    };
    if let Ok(list) = sequence.cast_exact::<PyList>() {
        return (list.len() >= FEWEST && is_array(list.get_item(0))).then(|| list.to_tuple());
    }
    let tuple = sequence.cast_exact::<PyTuple>().ok()?;
    (tuple.len() >= FEWEST && is_array(tuple.get_item(0))).then(|| tuple.clone())
}

/// Fills `views`, if all pieces have the first one's dtype, and strides of whole elements.
pub(crate) fn view_all<'a>(
    pieces: &'a Bound<'_, PyTuple>,
    views: &mut SmallVec<[View<'a>; 3]>,
) -> Result<()> {
    let dtype = pieces.get_item(0)?.cast_into::<PyUntypedArray>().map_err(PyErr::from)?.dtype();
    let (size, mut strides) = (dtype.itemsize(), PerAxis::new());
    if !size.is_power_of_two() {
        return Ok(());
    }
    reserve(views, pieces.len())?;
    for piece in pieces.iter_borrowed() {
        let view = piece.cast_exact::<PyUntypedArray>().ok().and_then(|array| {
            // SAFETY: the pointer is to a live array.
            let fields = unsafe { &(*array.as_array_ptr()).fields };
            let is_whole = |&bytes: &isize| bytes & (size as isize - 1) == 0;
            if fields.descr != dtype.as_dtype_ptr() || !array.strides().iter().all(is_whole) {
                return None;
            }
            strides.clear();
            strides.extend(array.strides().iter().map(|bytes| bytes >> size.ilog2()));
            let (data, dtype) = (fields.data.cast(), DType::Opaque(size));
            // SAFETY: as in `Home::view`, and the tuple keeps the array alive.
            unsafe { View::from_raw_parts(data, dtype, array.shape(), &strides, &Device::Cpu) }.ok()
        });
        let Some(view) = view else {
            views.clear();
            break;
        };
        views.push(view);
    }
    Ok(())
}
