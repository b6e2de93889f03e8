//! Arrays of CuPy, JAX and any other library that speaks DLPack.
//!
//! A producer is told the stream that will read its array, and that is the stream of the call's
//! leader. So an array is read in two steps: [`read_object`] learns its library and device, and
//! [`Array::import`] its dtype, shape and memory. What differs between libraries is in Python.

mod export;
mod handshake;
mod import;
mod producer;
mod result;
mod target;

use dlpark::python::ImportedDlpack;
use pyo3::prelude::*;
use rifflebox::Tensor;
use rifflebox::cuda::bindings;
pub(super) use rifflebox_ffi::dlpack::Kind;

pub(super) use self::handshake::Handshakes;
use self::producer::Producer;
pub(super) use self::target::Target;
use super::{Array, Library, Memory};
use crate::error::Result;
use crate::name::Name;

/// What a call knows and holds of such an array.
pub(super) struct Loan<'py> {
    producer: Producer<'py>,
    /// `None` until the array is imported.
    kind: Option<Kind>,
    /// It calls the producer's deleter on drop.
    export: Option<ImportedDlpack>,
    /// The memory, if it is ours: a result, a list on the GPU, or an aligned copy.
    tensor: Option<Tensor>,
}

/// Fills in the library and device of an unread array. Returns whether it has DLPack.
#[cold]
pub(super) fn read_object(name: Name, array: &mut Array<'_>) -> Result<bool> {
    let Some(producer) = Producer::of(name, &array.object)? else { return Ok(false) };
    (array.library, array.memory.place) = (Library::Foreign, producer.place);
    array.loan = Some(Box::new(Loan { producer, kind: None, export: None, tensor: None }));
    Ok(true)
}

impl<'py> Array<'py> {
    /// The dtype of an imported array of such a library.
    pub(super) fn foreign_kind(&self) -> Option<Kind> {
        self.loan.as_ref()?.kind
    }

    /// A row-major array at `data`, which `object` keeps alive.
    fn lent(
        producer: &Producer<'py>,
        (object, data): (Bound<'py, PyAny>, *mut u8),
        kind: Kind,
        shape: &[usize],
    ) -> Self {
        let loan =
            Loan { producer: producer.clone(), kind: Some(kind), export: None, tensor: None };
        let memory = Memory::row_major(data, kind.dtype(), shape, producer.place);
        Self { loan: Some(Box::new(loan)), ..Self::new(object, Library::Foreign, memory) }
    }

    /// A row-major array in the memory of `tensor`. It has no object.
    fn owning(producer: &Producer<'py>, mut tensor: Tensor, kind: Kind, shape: &[usize]) -> Self {
        let py = producer.py();
        let block = (py.None().into_bound(py), bindings::address(&mut tensor));
        let mut array = Self::lent(producer, block, kind, shape);
        array.loan_mut().tensor = Some(tensor);
        array
    }

    fn loan_mut(&mut self) -> &mut Loan<'py> {
        self.loan.as_mut().expect("a foreign array has a loan")
    }
}
