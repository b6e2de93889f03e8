//! DLPack's table of C functions, `__dlpack_c_exchange_api__`, which spares the calls into Python.

use std::ffi::{c_char, c_void};
use std::ptr;

use dlpark::ffi::{
    DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLPACK_MAJOR_VERSION, DLPackExchangeAPI,
    DLPackExchangeAPIHeader, DLTensor,
};
use dlpark::versioned::Dlpack;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rifflebox::DType;

use crate::arrays::foreign::Kind;
use crate::arrays::scratch::{Block, Owner};
use crate::arrays::{Memory, Place};

/// A table that has every function used here.
#[derive(Clone, Copy)]
pub(super) struct Exchange(&'static DLPackExchangeAPI);

// SAFETY: the table is constant, and lives as long as the process.
unsafe impl Send for Exchange {}
// SAFETY: as for `Send`.
unsafe impl Sync for Exchange {}

impl Exchange {
    /// The table of a type of array, if it has one in the version that we know.
    pub(super) fn of_type(class: &Bound<'_, PyAny>) -> Option<Self> {
        let capsule = class.getattr(intern!(class.py(), "__dlpack_c_exchange_api__")).ok()?;
        let capsule = capsule.cast::<PyCapsule>().ok()?;
        let table = capsule.pointer_checked(Some(c"dlpack_exchange_api")).ok()?;
        // SAFETY: a capsule of that name holds a table that lives as long as the process. Its
        // header is the same in every version, and says whether the rest is as we know it.
        let table = unsafe {
            let version = table.cast::<DLPackExchangeAPIHeader>().as_ref().version;
            (version.major == DLPACK_MAJOR_VERSION)
                .then(|| table.cast::<DLPackExchangeAPI>().as_ref())?
        };
        let is_complete = table.dltensor_from_py_object_no_sync.is_some()
            && table.managed_tensor_allocator.is_some()
            && table.current_work_stream.is_some();
        is_complete.then_some(Self(table))
    }

    /// Fills in the `memory` of a strided array of whole bytes on a known device. For any other it
    /// gives `None`, and leaves it to the caller to say why.
    ///
    /// # Safety
    ///
    /// This must be the table of the array's type.
    pub(super) unsafe fn describe(
        self,
        array: &Bound<'_, PyAny>,
        memory: &mut Memory,
    ) -> Option<()> {
        let mut tensor = DLTensor::default();
        let export = self.0.dltensor_from_py_object_no_sync?;
        // SAFETY: the caller vouches for the type, and the GIL is held.
        if unsafe { export(array.as_ptr().cast(), &mut tensor) } != 0 {
            drop(PyErr::take(array.py()));
            return None;
        }
        let rank = usize::try_from(tensor.ndim).ok()?;
        let values = |first: *mut i64| {
            // SAFETY: there is a value for each axis, valid until Python code runs again.
            (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, rank) })
        };
        memory.data = first_element(&tensor);
        memory.dtype = element_type(tensor.dtype)?;
        memory.place = Place::exchanged_as(tensor.device)?;
        memory.shape.clear();
        memory.strides.clear();
        for (&length, &stride) in values(tensor.shape)?.iter().zip(values(tensor.strides)?) {
            memory.shape.push(length as usize);
            memory.strides.push(stride as isize);
        }
        Some(())
    }

    /// The library's current `cudaStream_t` for this thread on the GPU `ordinal`.
    pub(super) fn current_stream(self, py: Python<'_>, ordinal: usize) -> PyResult<*mut c_void> {
        let query = self.0.current_work_stream.expect("`of_type` has checked the table");
        let mut stream = ptr::null_mut();
        // SAFETY: the GIL is held, and the call writes the stream or sets an exception.
        match unsafe { query(DLDeviceType::CUDA, ordinal as i32, &mut stream) } {
            0 => Ok(stream),
            _ => Err(PyErr::fetch(py)),
        }
    }

    /// Bytes on the GPU `ordinal`, for this thread's current stream. It needs no GIL.
    pub(super) fn allocate(self, ordinal: usize, bytes: usize) -> Option<Block> {
        // The core's error says how much could not be had, and where.
        extern "C" fn ignore_error(_: *mut c_void, _kind: *const c_char, _message: *const c_char) {}

        let mut length = i64::try_from(bytes).ok()?;
        let mut prototype = DLTensor {
            device: DLDevice::cuda(ordinal as i32),
            ndim: 1,
            dtype: DLDataType::scalar(DLDataTypeCode::UINT, 8),
            shape: &mut length,
            ..DLTensor::default()
        };
        let (allocate, mut tensor) = (self.0.managed_tensor_allocator?, ptr::null_mut());
        // SAFETY: the call reads the four fields that are set, and writes a tensor that is ours.
        unsafe {
            if allocate(&mut prototype, &mut tensor, ptr::null_mut(), Some(ignore_error)) != 0 {
                return None;
            }
            let tensor = Dlpack::from_raw(tensor).ok()?;
            let address = first_element(tensor.tensor()).expose_provenance();
            Some(Block { address, owner: Owner::Exchange(tensor) })
        }
    }
}

fn first_element(tensor: &DLTensor) -> *mut u8 {
    tensor.data.cast::<u8>().wrapping_add(tensor.byte_offset as usize)
}

fn element_type(dtype: DLDataType) -> Option<DType> {
    match Kind::exchanged_as("a tensor", dtype) {
        Ok(kind) => Some(kind.dtype()),
        Err(_) => (dtype.lanes == 1 && dtype.bits.is_multiple_of(8))
            .then(|| DType::Opaque(usize::from(dtype.bits / 8))),
    }
}
