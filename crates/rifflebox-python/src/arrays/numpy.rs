//! NumPy arrays.

use std::ffi::c_int;

use numpy::npyffi::{NPY_ORDER, PY_ARRAY_API, PyArray_Dims, npy_intp};
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use rifflebox::DType;

use super::{Array, DTYPES, Library, Memory, PerAxis, Place, dtype_index, unsupported_dtype};
use crate::error::{Error, Result};

/// Reads an array in place, unless its elements are misaligned or byte-swapped.
pub(super) fn read<'py>(name: &str, array: &Bound<'py, PyUntypedArray>) -> Result<Array<'py>> {
    if !array.is_exact_instance_of::<PyUntypedArray>() && is_masked(array)? {
        return Err(Error::wrong_type(format!(
            "{name} is a masked array, whose mask would be ignored: pass {name}.filled(value)"
        )));
    }
    let descriptor = array.dtype();
    let dtype = element_type(&descriptor).ok_or_else(|| unsupported_dtype(name, &descriptor))?;
    if descriptor.is_native_byteorder() != Some(false)
        && let Some(memory) = aligned_memory(array, dtype)
    {
        return Ok(Array { object: array.clone().into_any(), library: Library::Numpy, memory });
    }
    let copy = allocate(array.py(), dtype, array.shape())?;
    copy.object.set_item(array.py().Ellipsis(), array)?;
    Ok(copy)
}

/// A new row-major array, uninitialised.
pub(super) fn allocate<'py>(py: Python<'py>, dtype: DType, shape: &[usize]) -> Result<Array<'py>> {
    let descriptor = descriptor(py, dtype)?;
    let mut lengths: PerAxis<_> = shape.iter().map(|&length| length as npy_intp).collect();
    // SAFETY: the rank matches the lengths. The call takes over the reference to the descriptor,
    // and returns a new reference to an array, or null with an exception set.
    let array = unsafe {
        let (rank, lengths) = (lengths.len() as c_int, lengths.as_mut_ptr());
        let array = PY_ARRAY_API.PyArray_Empty(py, rank, lengths, descriptor.into_dtype_ptr(), 0);
        Bound::from_owned_ptr_or_err(py, array).map(|array| array.cast_into_unchecked())
    };
    let array = array.map_err(|error| match error.is_instance_of::<PyMemoryError>(py) {
        true => Error::memory(error.value(py)),
        false => error.into(),
    })?;
    let memory = aligned_memory(&array, dtype)
        .ok_or_else(|| Error::memory("NumPy's allocator gave misaligned memory"))?;
    Ok(Array { object: array.into_any(), library: Library::Numpy, memory })
}

/// Shrinks a vector, and gives the rest of its memory back.
///
/// # Safety
///
/// `vector` must come from [`allocate`], and nothing may point into its memory, which can move.
pub(super) unsafe fn truncate(vector: &Bound<'_, PyAny>, len: usize) -> PyResult<()> {
    let (py, array) = (vector.py(), vector.as_ptr().cast());
    let mut shape = PyArray_Dims { ptr: &mut (len as npy_intp), len: 1 };
    // SAFETY: the caller vouches for the array, so NumPy need not count references to it. The call
    // returns a new reference to `None`, or null with an exception set.
    unsafe {
        let none = PY_ARRAY_API.PyArray_Resize(py, array, &mut shape, 0, NPY_ORDER::NPY_CORDER);
        Bound::from_owned_ptr_or_err(py, none).map(drop)
    }
}

/// NumPy knows bfloat16 only once the `ml_dtypes` package is imported.
pub(super) fn descriptor(py: Python<'_>, dtype: DType) -> Result<Bound<'_, PyArrayDescr>> {
    static KNOWN: [PyOnceLock<Py<PyArrayDescr>>; DTYPES.len()] =
        [const { PyOnceLock::new() }; DTYPES.len()];
    let index = dtype_index(dtype).ok_or_else(|| unsupported_dtype("the result", dtype))?;
    let look_up = || PyArrayDescr::new(py, dtype.to_string()).map(Bound::unbind);
    Ok(KNOWN[index].get_or_try_init(py, look_up)?.bind(py).clone())
}

fn element_type(descriptor: &Bound<'_, PyArrayDescr>) -> Option<DType> {
    // Other packages' types may claim any kind: float8_e5m2 has that of a float.
    const FIRST_USER_TYPE: c_int = 256;
    if descriptor.num() >= FIRST_USER_TYPE {
        let is_bfloat16 = descriptor.typeobj().name().is_ok_and(|name| name == "bfloat16");
        return (is_bfloat16 && descriptor.itemsize() == 2).then_some(DType::BF16);
    }
    Some(match (descriptor.kind(), descriptor.itemsize()) {
        (b'b', 1) => DType::Bool,
        (b'u', 1) => DType::U8,
        (b'u', 2) => DType::U16,
        (b'u', 4) => DType::U32,
        (b'u', 8) => DType::U64,
        (b'i', 1) => DType::I8,
        (b'i', 2) => DType::I16,
        (b'i', 4) => DType::I32,
        (b'i', 8) => DType::I64,
        (b'f', 2) => DType::F16,
        (b'f', 4) => DType::F32,
        (b'f', 8) => DType::F64,
        _ => return None,
    })
}

/// The array's memory, if every element lies at a multiple of its size.
fn aligned_memory(array: &Bound<'_, PyUntypedArray>, dtype: DType) -> Option<Memory> {
    // SAFETY: the pointer is to a live array.
    let data = unsafe { (*array.as_array_ptr()).fields.data }.cast::<u8>();
    // Sizes are powers of two, which saves small calls their divisions.
    let size_bits = dtype.size().ilog2();
    if data.addr().trailing_zeros() < size_bits {
        return None;
    }
    let (shape, mut strides) =
        (PerAxis::from_slice(array.shape()), PerAxis::from_slice(array.strides()));
    for (stride, &length) in strides.iter_mut().zip(&shape) {
        // The stride of an axis that is never stepped along can be anything.
        if length > 1 && stride.trailing_zeros() < size_bits {
            return None;
        }
        *stride >>= size_bits;
    }
    Some(Memory { data, dtype, shape, strides, place: Place::Cpu })
}

fn is_masked(array: &Bound<'_, PyUntypedArray>) -> PyResult<bool> {
    static MASKED_ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    array.is_instance(MASKED_ARRAY.import(array.py(), "numpy.ma", "MaskedArray")?)
}
