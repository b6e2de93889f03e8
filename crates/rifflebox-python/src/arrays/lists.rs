//! Lists and tuples of numbers, and scalars.
//!
//! NumPy reads them, whatever the call's library, so floats are `f64` and integers `i64`: PyTorch
//! would round floats to `f32`.

use std::fmt::Display;

use ::numpy::{Element, IntoPyArray, PyReadonlyArrayDyn};
use pyo3::exceptions::{PyException, PyMemoryError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyList, PyRange, PyTuple};
use rifflebox::{DType, ErrorKind, bf16};

use super::{Array, Contents, Library, numpy, scalars};
use crate::error::{Error, Result};
use crate::name::Name;

pub(super) fn accepts(contents: Contents, object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let is_list = object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyRange>();
    // No operator on boxes takes an array of rank 0.
    if is_list || matches!(contents, Contents::Numbers | Contents::Boxes | Contents::Labels) {
        return Ok(is_list);
    }
    Ok(object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyFloat>()
        || object.is_instance_of::<PyComplex>()
        || numpy::is_scalar(object)?)
}

/// Whether NumPy is the one to read `object`, as it is for the columns of pandas, polars and Arrow.
/// Arrow's DLPack has no bools, strings or chunks.
pub(super) fn converts_to_numpy(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let (py, kind) = (object.py(), object.get_type());
    Ok(kind.hasattr(intern!(py, "__array__"))?
        && !numpy::is_scalar(object)?
        && (!object.hasattr(intern!(py, "__dlpack__"))?
            || kind.hasattr(intern!(py, "__arrow_c_array__"))?
            || kind.hasattr(intern!(py, "__arrow_c_stream__"))?))
}

/// `numpy.asanyarray`, which leaves a masked array one, so that it is refused.
pub(super) fn as_numpy<'py>(name: Name, list: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    static AS_ANY_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = list.py();
    AS_ANY_ARRAY.import(py, "numpy", "asanyarray")?.call1((list,)).map_err(|error| {
        let message = format!("{name} cannot be read as an array: {}", error.value(py));
        match error {
            _ if error.is_instance_of::<PyValueError>(py) => Error::value(message),
            _ if error.is_instance_of::<PyMemoryError>(py) => {
                Error::memory(format!("cannot allocate room to read {name} as an array"))
            }
            _ if error.is_instance_of::<PyException>(py) => Error::wrong_type(message),
            interruption => interruption.into(),
        }
    })
}

pub(super) fn read<'py>(
    name: Name,
    contents: Contents,
    list: &Bound<'py, PyAny>,
) -> Result<Array<'py>> {
    let py = list.py();
    let array = read_numpy(name, contents, &as_numpy(name, list)?)?;
    if contents == Contents::Integers && array.memory.is_empty() {
        // NumPy takes `[]` for floats.
        return numpy::allocate(py, DType::I64, &array.memory.shape);
    }
    if array.memory.dtype == DType::U64 {
        // NumPy picks the one of its two such types that PyTorch refuses.
        return read_numpy(name, contents, &astype(&array.object, DType::U64)?);
    }
    Ok(array)
}

/// A graph's replay would copy from host memory that is long gone.
pub(super) fn not_capturable(name: Name, instead: &str) -> Error {
    let message = format!(
        "{name} is a list or a number, which cannot be captured in a CUDA graph: pass {instead}"
    );
    Error::Ours(ErrorKind::Cuda, message)
}

/// `list` as `u64`, if it holds those alone. NumPy reads small and large ones together as floats.
#[cold]
pub(super) fn read_unsigned<'py>(
    name: Name,
    list: &Bound<'py, PyAny>,
) -> Result<Option<Array<'py>>> {
    let objects = list.py().import("numpy")?.call_method1("asarray", (list, "object"))?;
    for item in objects.getattr("flat")?.try_iter()? {
        if item?.extract::<u64>().is_err() {
            return Ok(None);
        }
    }
    read_numpy(name, Contents::Numbers, &astype(&objects, DType::U64)?).map(Some)
}

/// Converts a list to the `dtype` of an array of `library`. Floats are rounded to a float type;
/// any other change of a value is an error.
pub(super) fn cast<'py>(
    name: Name,
    list: &Array<'py>,
    dtype: DType,
    library: Library,
) -> Result<Array<'py>> {
    if let Some(misfit) = misfit(list, dtype)? {
        return Err(Error::value(format!(
            "{name} is a list, so it takes the other operand's {dtype}, which cannot hold {misfit}"
        )));
    }
    let numbers = if dtype == DType::BF16 { safe_to_round(list)? } else { list.object.clone() };
    match (dtype, library) {
        (DType::BF16, Library::Torch(access)) => {
            let tensor = access.torch.as_cpu_tensor(&numbers)?;
            access.torch.read(name, Contents::Numbers, tensor.call_method0("bfloat16")?)
        }
        // NumPy may not know the type, so it holds the bits.
        (DType::BF16, Library::Foreign) => {
            let values: PyReadonlyArrayDyn<'_, f32> = numbers.extract()?;
            let bits = values.as_array().mapv(|value| bf16::from_f32(value).to_bits());
            let mut array = read_numpy(name, Contents::Numbers, &bits.into_pyarray(numbers.py()))?;
            array.memory.dtype = dtype;
            Ok(array)
        }
        _ => read_numpy(name, Contents::Numbers, &astype(&numbers, dtype)?),
    }
}

/// The list as `f32`, by way of which the libraries make `bf16`.
fn safe_to_round<'py>(list: &Array<'py>) -> Result<Bound<'py, PyAny>> {
    let values: PyReadonlyArrayDyn<'_, f64> = astype(&list.object, DType::F64)?.extract()?;
    Ok(values.as_array().mapv(scalars::rounded_to_odd).into_pyarray(list.object.py()).into_any())
}

/// The first value of `list` that `dtype` cannot hold.
fn misfit(list: &Array<'_>, dtype: DType) -> Result<Option<String>> {
    fn among<T: Element + Copy + Display>(
        list: &Bound<'_, PyAny>,
        fits: impl Fn(T) -> bool,
    ) -> Result<Option<String>> {
        let values: PyReadonlyArrayDyn<'_, T> = list.extract()?;
        Ok(values.as_array().iter().find(|&&value| !fits(value)).map(T::to_string))
    }
    let holds = |whole: i128| scalars::from_integer(whole, dtype).is_some();
    match list.memory.dtype {
        // An `f64` would round the largest of these.
        DType::I64 => among(&list.object, |value: i64| holds(value.into())),
        DType::U64 => among(&list.object, |value: u64| holds(value.into())),
        // NaN and infinity fit a float, for the operator to deal with.
        _ => {
            among(&astype(&list.object, DType::F64)?, |value: f64| match dtype.is_float() {
                true => scalars::from_float(value, dtype).is_some(),
                // A larger one may be an integer that NumPy has rounded, beside a float.
                false => {
                    value.fract() == 0.0 && value.abs() < 2f64.powi(53) && holds(value as i128)
                }
            })
        }
    }
}

fn astype<'py>(array: &Bound<'py, PyAny>, dtype: DType) -> Result<Bound<'py, PyAny>> {
    Ok(array.call_method1("astype", (numpy::descriptor(array.py(), dtype)?,))?)
}

pub(super) fn read_numpy<'py>(
    name: Name,
    contents: Contents,
    array: &Bound<'py, PyAny>,
) -> Result<Array<'py>> {
    numpy::read(name, contents, array.cast().map_err(PyErr::from)?)
}
