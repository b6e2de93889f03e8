//! Taking an array's memory from its `__dlpack__`.

use std::ffi::c_void;
use std::fmt::Display;

use dlpark::DlpackFlags;
use dlpark::ffi::{DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rifflebox::cuda::bindings;
use rifflebox::{DType, Device, Tensor, View};

use super::Kind;
use super::producer::LEGACY_STREAM;
use crate::arrays::{
    Array, Contents, Footprint, Memory, Operand, Origin, Original, PerAxis, Place, refusal,
};
use crate::error::{Error, Result, type_name};
use crate::name::Name;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    Write,
}

impl Operand<'_> {
    /// Lets the first array show its dtype and shape before the call has a home, which is its own.
    #[inline]
    pub(crate) fn import_leader(operands: &mut [Self]) -> Result<()> {
        let leader = operands.iter_mut().find(|operand| operand.origin == Origin::Array);
        let Some(Self { name, array, contents, .. }) = leader else { return Ok(()) };
        let Some(loan) = &array.loan else { return Ok(()) };
        let stream = loan.producer.raw_stream()?;
        array.import(*name, *contents, stream, Use::Read)
    }
}

impl Array<'_> {
    /// Fills in the memory, unless that is done. On a GPU, it is ready for work on `stream`.
    pub(super) fn import(
        &mut self,
        name: Name,
        contents: Contents,
        stream: *mut c_void,
        usage: Use,
    ) -> Result<()> {
        let (py, loan) = (self.object.py(), self.loan_mut());
        if loan.kind.is_some() {
            return Ok(());
        }
        let place = loan.producer.place;
        // DLPack forbids 0, since it may stand for either default stream. For us it is the legacy one.
        let stream = (place != Place::Cpu).then(|| stream.addr().max(LEGACY_STREAM));
        let version = (DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
        let copy = (usage == Use::Write).then_some(false);
        let capsule = loan.producer.call(name, intern!(py, "export"), (stream, version, copy))?;
        if !capsule.is_instance_of::<PyCapsule>() {
            return Err(malformed(name, format_args!("it has type {}", type_name(&capsule))));
        }
        let export = from_dlpack(capsule.as_borrowed(), None, None)
            .map_err(|error| malformed(name, error.value(py)))?;
        if usage == Use::Write {
            expect_writable(name, &export, loan.producer.has_streams)?;
        }
        let (kind, memory) = describe(name, &export, place)?;
        if matches!(memory.dtype, DType::Opaque(_)) && contents != Contents::Bytes {
            return Err(refusal(name, contents, kind.name));
        }
        (loan.kind, loan.export) = (Some(kind), Some(export));
        self.memory = memory;
        Ok(())
    }

    /// Replaces an imported input by a copy, if it holds misaligned numbers to compute with.
    pub(super) fn align(&mut self, name: Name, contents: Contents, device: &Device) -> Result<()> {
        let memory = &self.memory;
        let is_aligned = memory.data.addr().is_multiple_of(memory.dtype.size());
        let Some(kind) = self.foreign_kind() else { return Ok(()) };
        if is_aligned || contents == Contents::Bytes || memory.is_empty() {
            return Ok(());
        }
        let Memory { data, shape, strides, .. } = memory;
        let bytes = DType::Opaque(memory.dtype.size());
        // SAFETY: the producer has described this memory, which its export keeps alive.
        let view = unsafe { View::from_raw_parts(*data, bytes, shape, strides, device) };
        let copy = view.and_then(|view| self.object.py().detach(|| copied(&view)));
        let mut copy = copy.map_err(|error| Error::about(name, error).in_copying())?;
        let aligned =
            Memory::row_major(bindings::address(&mut copy), kind.dtype(), shape, memory.place);
        let original = Original { object: self.object.clone(), footprint: Footprint::of(memory) };
        self.original = Some(Box::new(original));
        (self.memory, self.loan_mut().tensor) = (aligned, Some(copy));
        Ok(())
    }
}

/// A row-major copy.
pub(super) fn copied(view: &View<'_>) -> rifflebox::Result<Tensor> {
    let axes: PerAxis<_> = (0..view.shape().len() as isize).collect();
    rifflebox::transpose(view, Some(&axes))
}

/// A legacy capsule has no flags, and immutable libraries give such. CuPy's arrays are all mutable.
fn expect_writable(name: Name, export: &ImportedDlpack, is_cupy: bool) -> Result<()> {
    let problem = match export {
        ImportedDlpack::Legacy(_) if !is_cupy => "may be read-only: it lacks DLPack 1.0 to tell",
        _ if export.flags().contains(DlpackFlags::READ_ONLY) => "is read-only",
        _ if export.flags().contains(DlpackFlags::IS_COPIED) => "lends only a copy of its memory",
        _ => return Ok(()),
    };
    Err(Error::value(format!("{name} {problem}")))
}

fn describe(name: Name, export: &ImportedDlpack, place: Place) -> Result<(Kind, Memory)> {
    let tensor = export.validate().map_err(|error| malformed(name, error))?;
    if Place::exchanged_as(tensor.device()) != Some(place) {
        return Err(malformed(name, format_args!("it is not on {place}, as the array says")));
    }
    let kind = Kind::exchanged_as(name, tensor.dtype()).map_err(Error::wrong_type)?;
    let data = tensor.data_ptr().cast::<u8>().cast_mut();
    if data.is_null() && tensor.num_elements() > 0 {
        return Err(malformed(name, "it has no memory"));
    }
    let shape: PerAxis<_> = tensor.shape().iter().map(|&length| length as usize).collect();
    let first = data.wrapping_add(tensor.byte_offset() as usize);
    let mut memory = Memory::row_major(first, kind.dtype(), &shape, place);
    if let Some(strides) = tensor.strides() {
        let size = memory.dtype.size();
        memory.strides = strides.iter().map(|&stride| signed(stride as isize, size)).collect();
    }
    Ok((kind, memory))
}

/// CuPy up to 14.2 divides a negative stride in bytes by the element's `size` as if it were
/// unsigned. No stride that reaches real memory is as large as the quotient.
fn signed(stride: isize, size: usize) -> isize {
    match (stride as usize).checked_mul(size) {
        Some(bytes) => bytes as isize / size as isize,
        None => stride,
    }
}

fn malformed(name: Name, cause: impl Display) -> Error {
    Error::wrong_type(format!("{name} gave a DLPack capsule that cannot be read: {cause}"))
}
