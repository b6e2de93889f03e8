//! NumPy arrays.

use std::ffi::c_int;

use numpy::npyffi::{
    NPY_ARRAY_WRITEABLE, NPY_CASTING, NPY_ORDER, PY_ARRAY_API, PyArray_Dims, npy_intp,
};
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};
use rifflebox::DType;

use super::dtypes::{DTYPES, dtype_index};
use super::{Array, Contents, Footprint, Library, Memory, PerAxis, Place, refusal};
use crate::error::{Error, Result};
use crate::name::{Name, RESULT};

/// The `numpy` crate would panic at its first use if this failed. It is left to the first call, so
/// that the command line starts without NumPy's time and memory.
#[inline]
pub(crate) fn import_numpy(py: Python<'_>) -> PyResult<()> {
    static IMPORTED: PyOnceLock<()> = PyOnceLock::new();
    IMPORTED.get_or_try_init(py, || py.import("numpy").map(drop)).copied()
}

type Descriptor<'py> = Bound<'py, PyArrayDescr>;
type NumpyArray<'py> = Bound<'py, PyUntypedArray>;

/// Reads an array in place, unless it holds numbers to compute with that are misaligned or
/// byte-swapped, or is bytewise and of the highest rank.
pub(super) fn read<'py>(
    name: Name,
    contents: Contents,
    array: &NumpyArray<'py>,
) -> Result<Array<'py>> {
    if !array.is_exact_instance_of::<PyUntypedArray>() && is_masked(array)? {
        return Err(Error::wrong_type(format!(
            "{name} is a masked array, whose mask would be ignored: pass {name}.filled(value)"
        )));
    }
    let descriptor = array.dtype();
    let number = element_type(&descriptor);
    if descriptor.has_object() || number.is_none() && contents != Contents::Bytes {
        return Err(refusal(name, contents, descriptor));
    }
    match (in_place(array, contents, number), number) {
        (Some(mut read), _) => read.leave_room_for_bytes(array.ndim()).map(|()| read),
        (None, Some(dtype)) if contents != Contents::Bytes => {
            copy_as(array, self::descriptor(array.py(), dtype)?)
        }
        (None, _) => copy_as(array, descriptor),
    }
}

/// Gives `array` the dtype of `model` if the two differ in no more than byte order and padding.
/// Returns whether it has that dtype now.
pub(super) fn conform<'py>(array: &mut Array<'py>, model: &Bound<'py, PyAny>) -> Result<bool> {
    let (found, needed) = (untyped(&array.object)?.dtype(), untyped(model)?.dtype());
    if found.is_equiv_to(&needed) {
        return Ok(true);
    }
    let (from, to) = (found.as_dtype_ptr(), needed.as_dtype_ptr());
    // SAFETY: both pointers are to live descriptors.
    let is_alike = unsafe {
        PY_ARRAY_API.PyArray_CanCastTypeTo(model.py(), from, to, NPY_CASTING::NPY_EQUIV_CASTING)
            != 0
    };
    if is_alike {
        *array = copy_as(untyped(array.given())?, needed)?;
    }
    Ok(is_alike)
}

pub(super) fn is_scalar(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    static GENERIC: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    object.get_type().is_subclass(GENERIC.import(object.py(), "numpy", "generic")?)
}

/// The core's type for one of NumPy's scalars.
pub(super) fn type_of_scalar(scalar: &Bound<'_, PyAny>) -> PyResult<Option<DType>> {
    Ok(element_type(scalar.getattr(intern!(scalar.py(), "dtype"))?.cast()?))
}

/// The type that NumPy promotes these arrays and scalars to, if the core has it.
pub(super) fn promoted(objects: &Bound<'_, PyTuple>) -> Option<DType> {
    let descriptor =
        objects.py().import("numpy").ok()?.call_method1("result_type", objects).ok()?;
    element_type(descriptor.cast().ok()?)
}

pub(super) fn is_writable(array: &Bound<'_, PyAny>) -> PyResult<bool> {
    // SAFETY: the pointer is to a live array.
    Ok(unsafe { (*untyped(array)?.as_array_ptr()).fields.flags } & NPY_ARRAY_WRITEABLE != 0)
}

pub(super) fn copy_into(target: &Bound<'_, PyAny>, source: &Bound<'_, PyAny>) -> PyResult<()> {
    let (py, to, from) = (target.py(), untyped(target)?, untyped(source)?);
    // SAFETY: both pointers are to live arrays. A failure sets an exception.
    match unsafe { PY_ARRAY_API.PyArray_CopyInto(py, to.as_array_ptr(), from.as_array_ptr()) } {
        0 => Ok(()),
        _ => Err(PyErr::fetch(py)),
    }
}

/// A row-major copy that stands for `array`.
pub(super) fn copy<'py>(array: &Bound<'py, PyAny>) -> Result<Array<'py>> {
    let array = untyped(array)?;
    copy_as(array, array.dtype())
}

fn copy_as<'py>(array: &NumpyArray<'py>, descriptor: Descriptor<'py>) -> Result<Array<'py>> {
    let axes = array.shape().iter().copied().zip(array.strides().iter().copied());
    let footprint = Footprint::new(data(array), array.dtype().itemsize(), axes);
    let shape = PerAxis::from_slice(array.shape());
    let copy = allocate_as(descriptor, Contents::Bytes, &shape).map_err(Error::in_copying)?;
    copy_into(&copy.object, array)?;
    Ok(copy.standing_for(array, footprint))
}

/// A new row-major array, uninitialised.
pub(super) fn allocate<'py>(py: Python<'py>, dtype: DType, shape: &[usize]) -> Result<Array<'py>> {
    allocate_as(descriptor(py, dtype)?, Contents::Numbers, shape)
}

/// As [`allocate`], with the exact dtype of `model`.
pub(super) fn allocate_like<'py>(
    model: &Bound<'py, PyAny>,
    contents: Contents,
    shape: &[usize],
) -> Result<Array<'py>> {
    allocate_as(untyped(model)?.dtype(), contents, shape)
}

fn allocate_as<'py>(
    descriptor: Descriptor<'py>,
    contents: Contents,
    shape: &[usize],
) -> Result<Array<'py>> {
    let (py, number) = (descriptor.py(), element_type(&descriptor));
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
    match in_place(&array, contents, number) {
        Some(array) => Ok(array),
        // Byte-swapped numbers are computed in a copy.
        None if array.dtype().is_native_byteorder() == Some(false) => {
            read(RESULT, contents, &array)
        }
        None => Err(Error::memory("NumPy's allocator gave misaligned memory")),
    }
}

/// Shrinks an array to fewer rows, and gives the rest of its memory back.
///
/// # Safety
///
/// `array` must come from [`allocate`], and nothing may point into its memory, which can move.
pub(super) unsafe fn truncate(array: &Bound<'_, PyAny>, shape: &[usize]) -> PyResult<()> {
    let (py, array) = (array.py(), array.as_ptr().cast());
    let mut lengths: PerAxis<npy_intp> = shape.iter().map(|&length| length as npy_intp).collect();
    let mut shape = PyArray_Dims { ptr: lengths.as_mut_ptr(), len: lengths.len() as c_int };
    // SAFETY: the caller vouches for the array, so NumPy need not count references to it. The call
    // returns a new reference to `None`, or null with an exception set.
    unsafe {
        let none = PY_ARRAY_API.PyArray_Resize(py, array, &mut shape, 0, NPY_ORDER::NPY_CORDER);
        Bound::from_owned_ptr_or_err(py, none).map(drop)
    }
}

/// NumPy knows bfloat16 only once the `ml_dtypes` package is imported.
pub(super) fn descriptor(py: Python<'_>, dtype: DType) -> Result<Descriptor<'_>> {
    static KNOWN: [PyOnceLock<Py<PyArrayDescr>>; DTYPES.len()] =
        [const { PyOnceLock::new() }; DTYPES.len()];
    let index = dtype_index(dtype).ok_or_else(|| refusal(RESULT, Contents::Numbers, dtype))?;
    let look_up = || PyArrayDescr::new(py, dtype.to_string()).map(Bound::unbind);
    Ok(KNOWN[index].get_or_try_init(py, look_up)?.bind(py).clone())
}

/// The core's type for these elements, in whichever byte order they are.
fn element_type(descriptor: &Descriptor<'_>) -> Option<DType> {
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

/// The array as it is, if the core can use it so. `number` is its [`element_type`].
#[inline]
fn in_place<'py>(
    array: &NumpyArray<'py>,
    contents: Contents,
    number: Option<DType>,
) -> Option<Array<'py>> {
    let (descriptor, data) = (array.dtype(), data(array));
    let size = descriptor.itemsize();
    let number = number.filter(|_| descriptor.is_native_byteorder() != Some(false));
    if contents != Contents::Bytes && (number.is_none() || !data.addr().is_multiple_of(size)) {
        return None;
    }
    let (shape, mut strides) =
        (PerAxis::from_slice(array.shape()), PerAxis::from_slice(array.strides()));
    let (mut is_bytewise, mut row_major) = (false, 1isize);
    for (stride, &length) in strides.iter_mut().zip(&shape).rev() {
        let bytes = *stride;
        *stride = match size {
            // Elements of no bytes cannot overlap, so they get strides that say so.
            0 => row_major,
            // A division would be 4% of a small call.
            _ if size.is_power_of_two() => bytes >> size.ilog2(),
            _ => bytes / size as isize,
        };
        row_major = row_major.saturating_mul(length as isize);
        // The stride of an axis that is never stepped along can be anything.
        is_bytewise |= length > 1 && size > 0 && *stride * size as isize != bytes;
    }
    if is_bytewise {
        if contents != Contents::Bytes {
            return None;
        }
        strides.copy_from_slice(array.strides());
    }
    let dtype = number.unwrap_or(DType::Opaque(size));
    let memory = Memory { data, dtype, shape, strides, is_bytewise, place: Place::Cpu };
    Some(Array::new(array.clone().into_any(), Library::Numpy, memory))
}

fn data(array: &NumpyArray<'_>) -> *mut u8 {
    // SAFETY: the pointer is to a live array.
    unsafe { (*array.as_array_ptr()).fields.data }.cast()
}

fn untyped<'a, 'py>(array: &'a Bound<'py, PyAny>) -> PyResult<&'a NumpyArray<'py>> {
    Ok(array.cast()?)
}

fn is_masked(array: &NumpyArray<'_>) -> PyResult<bool> {
    static MASKED_ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    array.is_instance(MASKED_ARRAY.import(array.py(), "numpy.ma", "MaskedArray")?)
}
