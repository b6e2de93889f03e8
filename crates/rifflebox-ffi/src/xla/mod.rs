//! Handlers for XLA's foreign function interface, one for each platform.
//!
//! A call has three string attributes: `operator`, the [text] of its `arguments`, and
//! `wanted`, with a 1 for each result that it has a buffer for and a 0 for each that is skipped.

mod abi;
mod gpu;

use std::ffi::c_void;
use std::ptr;

use rifflebox::{Device, ErrorKind};

use self::abi::{Api, Buffers, CallFrame, CreateError, Header, Text, Version};
use crate::call::{Item, Memory, in_operator, listed};
use crate::error::{Error, Result, guarded};
use crate::text::{self, Use};

/// An `XLA_FFI_Handler`.
pub type Handler = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

/// With the names that JAX has for their platforms.
pub const HANDLERS: [(&str, Handler); 2] = [("cpu", handle::<false>), ("CUDA", handle::<true>)];

unsafe extern "C" fn handle<const ON_GPU: bool>(frame: *mut c_void) -> *mut c_void {
    // SAFETY: XLA passes its frame. When it asks for the metadata, nothing else in it is
    // used. Any other has the API.
    unsafe {
        let frame = &*frame.cast::<CallFrame>();
        let extension = frame.header.extension;
        if !extension.is_null() && (*extension).kind == abi::METADATA_EXTENSION {
            let metadata = (*extension).metadata;
            // XLA refuses a version that it no longer serves, or that is newer than its own.
            let minor = frame.api.map_or(1, |api| abi::MINOR_VERSION.min(api.version.minor));
            let header = Header::of::<Version>();
            (*metadata).version = Version { header, major: abi::MAJOR_VERSION, minor };
            // Not for command buffers, since a call may wait for its check, or compile its kernels.
            (*metadata).traits = 0;
            return ptr::null_mut();
        }
        let api = frame.api.unwrap_unchecked();
        let Err(error) = guarded(|| run(api, frame, ON_GPU)) else { return ptr::null_mut() };
        let code = match error.kind {
            None | Some(ErrorKind::Cuda) => abi::INTERNAL,
            Some(ErrorKind::Memory) => abi::RESOURCE_EXHAUSTED,
            Some(ErrorKind::Index) => abi::OUT_OF_RANGE,
            Some(_) => abi::INVALID_ARGUMENT,
        };
        let (header, message) = (Header::of::<CreateError>(), error.c_message());
        (api.create_error)(&mut CreateError { header, message: message.as_ptr(), code })
    }
}

/// # Safety
///
/// `frame` must be that of a call that this thread is in, as for the functions below.
unsafe fn run(api: &'static Api, frame: &CallFrame, on_gpu: bool) -> Result<()> {
    // SAFETY: XLA keeps the buffers until the call's work is done, and the results are ours alone.
    unsafe {
        in_operator(attribute(frame, "operator")?, |operator| {
            if operator.counted_results > 0 {
                return Err(Error::value("the length of its result depends on the data"));
            }
            let device = if on_gpu { gpu::device(api, frame)? } else { Device::Cpu };
            let inputs = memory_of(&frame.inputs)?;
            let arguments = attribute(frame, "arguments")?;
            let call = text::parse(operator, arguments, |number, usage| match usage {
                Use::Array => text::nth(&inputs, number)?.view(&device).map(Item::Array),
                Use::Size => Err(Error::value("a size must be a constant")),
            })?;
            let (mut results, mut out) = (memory_of(&frame.results)?.into_iter(), Vec::new());
            for flag in attribute(frame, "wanted")?.chars() {
                let result = (flag == '1').then(|| results.next()).flatten();
                out.push(result.map(|result| result.view_mut(&device)).transpose()?);
            }
            Ok(operator.run(&call.values()?, &mut out).map(drop)?)
        })
    }
}

unsafe fn attribute<'a>(frame: &'a CallFrame, name: &str) -> Result<&'a str> {
    let attributes = &frame.attributes;
    // SAFETY: the lists have this many items, and the value of a string is a `Text`.
    unsafe {
        let read = |text: *const Text| listed(name, (*text).start, (*text).length);
        for place in 0..attributes.count as usize {
            if read(*attributes.names.add(place))? == name.as_bytes()
                && *attributes.kinds.add(place) == abi::STRING_ATTRIBUTE
                && let Ok(value) = str::from_utf8(read((*attributes.values.add(place)).cast())?)
            {
                return Ok(value);
            }
        }
    }
    Err(Error::value(format!("a call of rifflebox must have the string attribute {name:?}")))
}

unsafe fn memory_of(buffers: &Buffers) -> Result<Vec<Memory>> {
    // SAFETY: the lists are as long as XLA says.
    unsafe {
        let memory = |buffer: &&abi::Buffer| {
            let code = buffer.dtype;
            let unknown =
                || Error::wrong_type(format!("XLA's element type {code} is not supported"));
            let shape = listed("a shape", buffer.shape, buffer.rank as usize)?;
            let shape = shape.iter().map(|&length| length as usize).collect();
            Ok(Memory::row_major(buffer.data, abi::dtype(code).ok_or_else(unknown)?, shape))
        };
        listed("a list of buffers", buffers.items, buffers.count as usize)?
            .iter()
            .map(memory)
            .collect()
    }
}
