//! Lists and tuples of numbers, and scalars.
//!
//! NumPy reads them, whatever the call's library, so floats are `f64` and integers `i64`: PyTorch
//! would round floats to `f32`.

use ::numpy::PyReadonlyArrayDyn;
use pyo3::exceptions::{PyException, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyList, PyRange, PyTuple, PyType};
use rifflebox::DType;

use super::{Array, Contents, Library, numpy};
use crate::error::{Error, Result};
use crate::name::Name;

pub(super) fn accepts(contents: Contents, object: &Bound<'_, PyAny>) -> PyResult<bool> {
    static NUMPY_SCALAR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let is_list = object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyRange>();
    // No operator on boxes takes an array of rank 0.
    if is_list || contents == Contents::Numbers {
        return Ok(is_list);
    }
    Ok(object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyFloat>()
        || object.is_instance_of::<PyComplex>()
        || object.is_instance(NUMPY_SCALAR.import(object.py(), "numpy", "generic")?)?)
}

pub(super) fn read<'py>(
    name: Name,
    contents: Contents,
    list: &Bound<'py, PyAny>,
) -> Result<Array<'py>> {
    static ASARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = list.py();
    let array = ASARRAY.import(py, "numpy", "asarray")?.call1((list,)).map_err(|error| {
        let message = format!("{name} cannot be read as an array: {}", error.value(py));
        match error {
            _ if error.is_instance_of::<PyValueError>(py) => Error::value(message),
            _ if error.is_instance_of::<PyMemoryError>(py) => Error::memory(message),
            _ if error.is_instance_of::<PyException>(py) => Error::wrong_type(message),
            interruption => interruption.into(),
        }
    })?;
    let array = read_numpy(name, contents, &array)?;
    if contents == Contents::Integers && array.memory.is_empty() {
        // NumPy takes `[]` for floats.
        return numpy::allocate(py, DType::I64, &array.memory.shape);
    }
    Ok(array)
}

/// Converts a list to the `dtype` of an array of `library`. Floats are rounded to a float type;
/// any other change of a value is an error.
pub(super) fn cast<'py>(
    name: Name,
    list: &Array<'py>,
    dtype: DType,
    library: Library,
) -> Result<Array<'py>> {
    let values = astype(&list.object, DType::F64)?;
    let numbers: PyReadonlyArrayDyn<'_, f64> = values.extract()?;
    if let Some(misfit) = numbers.as_array().iter().find(|&&value| !fits(value, dtype)) {
        return Err(Error::value(format!(
            "{name} is a list, so it takes the other operand's {dtype}, which cannot hold {misfit}"
        )));
    }
    match (dtype, library) {
        (DType::BF16, Library::Torch(access)) => {
            let tensor = access.torch.as_cpu_tensor(&astype(&values, DType::F32)?)?;
            access.torch.read(name, Contents::Numbers, tensor.call_method0("bfloat16")?)
        }
        _ => read_numpy(name, Contents::Numbers, &astype(&values, dtype)?),
    }
}

fn fits(value: f64, dtype: DType) -> bool {
    let is_whole_in = |low: f64, end: f64| value.fract() == 0.0 && (low..end).contains(&value);
    // NaN and infinity pass, for the operator to report with their row.
    let is_at_most = |largest: f64| !value.is_finite() || value.abs() <= largest;
    let patterns = 256f64.powi(dtype.size() as i32);
    match dtype {
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => is_whole_in(0.0, patterns),
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => {
            is_whole_in(-patterns / 2.0, patterns / 2.0)
        }
        DType::F16 => is_at_most(65504.0),
        DType::BF16 => is_at_most(f32::from_bits(0x7f7f_0000).into()),
        DType::F32 => is_at_most(f32::MAX.into()),
        _ => true,
    }
}

fn astype<'py>(array: &Bound<'py, PyAny>, dtype: DType) -> Result<Bound<'py, PyAny>> {
    Ok(array.call_method1("astype", (numpy::descriptor(array.py(), dtype)?,))?)
}

fn read_numpy<'py>(
    name: Name,
    contents: Contents,
    array: &Bound<'py, PyAny>,
) -> Result<Array<'py>> {
    numpy::read(name, contents, array.cast().map_err(PyErr::from)?)
}
