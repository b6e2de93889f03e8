//! Python's arrays as the core's views, and results in the caller's library.
//!
//! A call reads each argument as an [`Operand`] and finds their [`Home`]: the library, device
//! and stream of the call. The home lends views of the operands and finds room for the results.

mod alike;
pub(crate) mod bytewise;
mod clamped;
mod dtypes;
mod fill;
mod footprint;
mod foreign;
mod home;
mod labels;
mod lists;
mod memory;
mod numpy;
mod operand;
mod output;
pub(crate) mod pieces;
mod scalars;
mod scratch;
mod torch;

use std::ptr::null_mut;

use ::numpy::PyUntypedArray;
use pyo3::prelude::*;
use rifflebox::DType;

pub(crate) use bytewise::MAX_RANK;
pub(crate) use clamped::Clamped;
pub(crate) use dtypes::DTYPES;
use dtypes::refusal;
use footprint::Footprint;
pub(crate) use home::Home;
pub(crate) use labels::Numbering;
use memory::{Memory, PerAxis, Place, row_major_strides};
pub(crate) use numpy::import_numpy;
pub(crate) use operand::Operand;
use operand::Origin;
pub(crate) use output::Output;
pub(crate) use rifflebox::registry::Contents;
use torch::Torch;
pub(crate) use torch::{Observer, Tensors, is_traced};

use crate::error::Result;
use crate::name::Name;

/// A Python array, and the memory that it keeps alive.
struct Array<'py> {
    object: Bound<'py, PyAny>,
    library: Library,
    memory: Memory,
    /// The caller's array, if the core cannot use that in place and this is a copy of it.
    original: Option<Box<Original<'py>>>,
    /// Only for [`Library::Foreign`].
    loan: Option<Box<foreign::Loan<'py>>>,
}

struct Original<'py> {
    object: Bound<'py, PyAny>,
    footprint: Footprint,
}

impl<'py> Array<'py> {
    #[inline]
    fn new(object: Bound<'py, PyAny>, library: Library, memory: Memory) -> Self {
        Self { object, library, memory, original: None, loan: None }
    }

    /// `None` if `object` is no array of a library that we know.
    fn read(name: Name, contents: Contents, object: &Bound<'py, PyAny>) -> Result<Option<Self>> {
        let mut array = Self::unread(object.clone());
        let is_array =
            array.read_object(name, contents)? || foreign::read_object(name, &mut array)?;
        Ok(is_array.then_some(array))
    }

    /// An array is filled in where it is to stay, since `concat` would otherwise spend more time
    /// on moving descriptions than on getting them. Until then it describes no memory.
    #[inline]
    fn unread(object: Bound<'py, PyAny>) -> Self {
        let (shape, strides) = (PerAxis::new(), PerAxis::new());
        let (data, dtype, place) = (null_mut(), DType::U8, Place::Cpu);
        let memory = Memory { data, dtype, shape, strides, is_bytewise: false, place };
        Self::new(object, Library::Numpy, memory)
    }

    /// Fills in an unread array. Returns whether its object is NumPy's or PyTorch's.
    #[inline]
    fn read_object(&mut self, name: Name, contents: Contents) -> Result<bool> {
        if let Ok(array) = self.object.cast::<PyUntypedArray>() {
            *self = numpy::read(name, contents, array)?;
        } else if let Some(torch) = Torch::owning(&self.object)? {
            torch.read_object(name, contents, self)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The array as the caller passed it.
    fn given(&self) -> &Bound<'py, PyAny> {
        self.original.as_ref().map_or(&self.object, |original| &original.object)
    }

    /// That of the array as the caller passed it.
    fn footprint(&self) -> Footprint {
        match &self.original {
            Some(original) => original.footprint.clone(),
            None => Footprint::of(&self.memory),
        }
    }

    /// Marks this as a copy of the caller's `object`.
    fn standing_for(self, object: &Bound<'py, PyAny>, footprint: Footprint) -> Self {
        Self { original: Some(Box::new(Original { object: object.clone(), footprint })), ..self }
    }
}

#[derive(Clone, Copy)]
enum Library {
    Numpy,
    Torch(torch::Access),
    /// CuPy, JAX or any other with DLPack.
    Foreign,
}
