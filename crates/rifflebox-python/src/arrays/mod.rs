//! Python's arrays as the core's views, and results in the caller's library.
//!
//! A wrapper reads each argument as an [`Operand`] and finds their [`Home`]: the library, device
//! and stream of the call. The home lends views of the operands and allocates the results.

mod home;
mod lists;
mod numpy;
mod operand;
mod torch;

use std::fmt;

use pyo3::prelude::*;
use rifflebox::DType;
use smallvec::SmallVec;

pub(crate) use home::Home;
pub(crate) use operand::Operand;

use crate::error::Error;

/// The element types that operators take. Each displays as NumPy and PyTorch name it.
const DTYPES: [DType; 13] = {
    use DType::*;
    [F32, I64, F64, F16, BF16, I32, I16, I8, U8, U16, U32, U64, Bool]
};

type PerAxis<T> = SmallVec<[T; 6]>;

/// A Python array, and the memory that it keeps alive.
struct Array<'py> {
    object: Bound<'py, PyAny>,
    library: Library,
    memory: Memory,
}

#[derive(Clone, Copy)]
enum Library {
    Numpy,
    Torch(torch::Access),
}

/// Where an array's elements are.
struct Memory {
    /// The element at index zero.
    data: *mut u8,
    dtype: DType,
    shape: PerAxis<usize>,
    /// In elements.
    strides: PerAxis<isize>,
    place: Place,
}

impl Memory {
    fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }
}

/// A device, without a stream.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Cpu,
    Cuda(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => formatter.write_str("cpu"),
            Self::Cuda(ordinal) => write!(formatter, "cuda:{ordinal}"),
        }
    }
}

/// The position of `dtype` in [`DTYPES`], for tables of a library's dtype objects.
fn dtype_index(dtype: DType) -> Option<usize> {
    DTYPES.iter().position(|&known| known == dtype)
}

fn unsupported_dtype(name: &str, dtype: impl fmt::Display) -> Error {
    Error::wrong_type(format!(
        "{name} is {dtype}, but must hold integers, float16, bfloat16, float32 or float64"
    ))
}
