//! A number that takes the dtype of the arrays beside it.
//!
//! It is converted here, so that it has the same bits in every library. They are held in the first
//! bytes of an `i64` array of rank 0, which the core is told has the other dtype.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use rifflebox::{DType, bf16, f16};

use super::torch::Target;
use super::{Array, numpy};
use crate::error::{Error, Result, printed};
use crate::name::Name;

/// One element, and zeros after it.
type Bytes = [u8; 8];

/// Python's `int` or `float` for `object`, if that is a real number of Python's or NumPy's.
pub(super) fn number<'py>(object: &Bound<'py, PyAny>) -> Result<Option<Bound<'py, PyAny>>> {
    let is_number =
        |any: &Bound<'_, PyAny>| any.is_instance_of::<PyInt>() || any.is_instance_of::<PyFloat>();
    if is_number(object) {
        return Ok(Some(object.clone()));
    }
    // The item of a date can be an integer too.
    if !numpy::is_scalar(object)? || numpy::type_of_scalar(object)?.is_none() {
        return Ok(None);
    }
    Ok(Some(object.call_method0("item")?).filter(is_number))
}

/// Holds a [`number`] as an array of `dtype` and rank 0.
pub(super) fn read<'py>(
    name: Name,
    number: &Bound<'py, PyAny>,
    dtype: DType,
) -> Result<Array<'py>> {
    let is_a_float = number.is_instance_of::<PyFloat>();
    let whole = if is_a_float { None } else { number.extract().ok() };
    let bytes = match whole {
        Some(whole) => from_integer(whole, dtype),
        None => number.extract().ok().and_then(|value| from_float(value, dtype)),
    };
    let Some(bytes) = bytes else {
        let value = printed(number);
        return Err(match is_a_float && !dtype.is_float() {
            true => Error::wrong_type(format!(
                "{name} is the float {value}, but the other operand is {dtype}"
            )),
            false => Error::value(format!("{name} is {value}, which {dtype} cannot hold")),
        });
    };
    let mut array = numpy::allocate(number.py(), DType::I64, &[])?;
    // SAFETY: the array is new, and has room for an `i64`.
    unsafe { array.memory.data.cast::<Bytes>().write(bytes) };
    array.memory.dtype = dtype;
    Ok(array)
}

/// Brings a scalar from [`read`] to a GPU, without waiting for it.
pub(super) fn move_to<'py>(target: &Target<'py>, scalar: &mut Array<'py>) -> Result<()> {
    let dtype = scalar.memory.dtype;
    *scalar = target.constant(scalar.object.extract()?)?;
    scalar.memory.dtype = dtype;
    Ok(())
}

/// `None` if `value` is outside the range of `dtype`.
pub(super) fn from_integer(value: i128, dtype: DType) -> Option<Bytes> {
    macro_rules! as_a {
        ($integer:ty) => {
            <$integer>::try_from(value).ok().map(|value| padded(value.to_ne_bytes()))
        };
    }
    match dtype {
        DType::Bool => as_a!(u8).filter(|_| value <= 1),
        DType::U8 => as_a!(u8),
        DType::U16 => as_a!(u16),
        DType::U32 => as_a!(u32),
        DType::U64 => as_a!(u64),
        DType::I8 => as_a!(i8),
        DType::I16 => as_a!(i16),
        DType::I32 => as_a!(i32),
        DType::I64 => as_a!(i64),
        _ => from_float(value as f64, dtype),
    }
}

/// The nearest value of `dtype`. `None` if that is no float, or a finite value would overflow.
pub(super) fn from_float(value: f64, dtype: DType) -> Option<Bytes> {
    macro_rules! unless_overflowed {
        ($rounded:expr) => {
            ($rounded.is_finite() == value.is_finite()).then(|| padded($rounded.to_ne_bytes()))
        };
    }
    match dtype {
        DType::F16 => unless_overflowed!(f16::from_f32(rounded_to_odd(value))),
        DType::BF16 => unless_overflowed!(bf16::from_f32(rounded_to_odd(value))),
        DType::F32 => unless_overflowed!(value as f32),
        DType::F64 => Some(value.to_ne_bytes()),
        _ => None,
    }
}

/// An inexact `value` becomes the neighbour whose last bit is set. Unlike the nearest `f32`, that
/// is never halfway between two narrower floats, so a second rounding does no harm.
pub(super) fn rounded_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let towards_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(towards_zero | 1)
}

fn padded<const N: usize>(element: [u8; N]) -> Bytes {
    let mut bytes = Bytes::default();
    bytes[..N].copy_from_slice(&element);
    bytes
}
