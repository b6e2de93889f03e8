//! The part of XLA's `xla/ffi/api/c_api.h` that is used. Structs end after the last field that is.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use rifflebox::DType;

/// The newest version that these declarations were compared with. They hold from 0.1.
pub(super) const MAJOR_VERSION: c_int = 0;
pub(super) const MINOR_VERSION: c_int = 6;

pub(super) const METADATA_EXTENSION: c_int = 1;
pub(super) const STRING_ATTRIBUTE: c_int = 4;

pub(super) const INVALID_ARGUMENT: c_int = 3;
pub(super) const RESOURCE_EXHAUSTED: c_int = 8;
pub(super) const OUT_OF_RANGE: c_int = 11;
pub(super) const INTERNAL: c_int = 13;

/// `None` for a type of less than a byte.
pub(super) fn dtype(code: c_int) -> Option<DType> {
    use DType::*;
    Some(match code {
        1..=12 => [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64][code as usize - 1],
        16 => BF16,
        15 => Opaque(8),
        18 => Opaque(16),
        19 | 20 | 23..=25 | 28 | 29 | 33 => Opaque(1),
        _ => return None,
    })
}

/// What most structs begin with.
#[repr(C)]
pub(super) struct Header {
    size: usize,
    pub(super) extension: *mut Extension,
}

impl Header {
    pub(super) const fn of<T>() -> Self {
        Self { size: size_of::<T>(), extension: ptr::null_mut() }
    }
}

#[repr(C)]
pub(super) struct Extension {
    size: usize,
    pub(super) kind: c_int,
    next: *mut Extension,
    /// Only in a [`METADATA_EXTENSION`].
    pub(super) metadata: *mut Metadata,
}

#[repr(C)]
pub(super) struct Metadata {
    size: usize,
    pub(super) version: Version,
    pub(super) traits: u32,
}

#[repr(C)]
pub(super) struct Version {
    pub(super) header: Header,
    pub(super) major: c_int,
    pub(super) minor: c_int,
}

#[repr(C)]
pub(super) struct CallFrame {
    pub(super) header: Header,
    /// It may be missing when XLA asks for the metadata.
    pub(super) api: Option<&'static Api>,
    pub(super) context: *mut c_void,
    stage: c_int,
    pub(super) inputs: Buffers,
    pub(super) results: Buffers,
    pub(super) attributes: Attributes,
}

#[repr(C)]
pub(super) struct Buffers {
    header: Header,
    pub(super) count: i64,
    kinds: *const c_int,
    pub(super) items: *const &'static Buffer,
}

#[repr(C)]
pub(super) struct Buffer {
    header: Header,
    pub(super) dtype: c_int,
    pub(super) data: *mut u8,
    pub(super) rank: i64,
    pub(super) shape: *const i64,
}

#[repr(C)]
pub(super) struct Attributes {
    header: Header,
    pub(super) count: i64,
    pub(super) kinds: *const c_int,
    pub(super) names: *const *const Text,
    pub(super) values: *const *const c_void,
}

#[repr(C)]
pub(super) struct Text {
    pub(super) start: *const u8,
    pub(super) length: usize,
}

/// The arguments of a function that takes the call's context, and then these fields.
#[repr(C)]
pub(super) struct InContext<T> {
    pub(super) header: Header,
    pub(super) context: *mut c_void,
    pub(super) fields: T,
}

#[repr(C)]
pub(super) struct Allocate {
    pub(super) bytes: usize,
    pub(super) alignment: usize,
    pub(super) data: *mut u8,
}

#[repr(C)]
pub(super) struct Free {
    pub(super) bytes: usize,
    pub(super) data: *mut u8,
}

#[repr(C)]
pub(super) struct CreateError {
    pub(super) header: Header,
    pub(super) message: *const c_char,
    pub(super) code: c_int,
}

#[repr(C)]
pub(super) struct DestroyError {
    pub(super) header: Header,
    pub(super) error: *mut c_void,
}

/// It returns an error, or null.
pub(super) type Function<T> = unsafe extern "C" fn(*mut T) -> *mut c_void;

#[repr(C)]
pub(super) struct Api {
    header: Header,
    pub(super) version: Version,
    internal: *const c_void,
    pub(super) create_error: Function<CreateError>,
    error_message: *const c_void,
    pub(super) destroy_error: unsafe extern "C" fn(*mut DestroyError),
    register_handler: *const c_void,
    pub(super) stream: Function<InContext<*mut c_void>>,
    types_and_state: [*const c_void; 4],
    pub(super) allocate: Function<InContext<Allocate>>,
    pub(super) free: Function<InContext<Free>>,
    threads_futures_and_run: [*const c_void; 6],
    pub(super) device_ordinal: Function<InContext<i32>>,
}
