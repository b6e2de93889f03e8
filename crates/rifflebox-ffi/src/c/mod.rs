//! The C API. cbindgen makes `include/rifflebox.h` of these files, comments included.

pub mod arguments;
mod tensors;

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};

use dlpark::ffi::{DLDataType, DLTensor};
use rifflebox::registry::{Length, Operator, TracedArray};
use rifflebox::{ErrorKind, TensorSpec};

use self::arguments::{RiffleboxArgument, text_at};
use self::tensors::Tensors;
use crate::call::{Memory, in_operator, listed};
use crate::error::{Error, Result, guarded};

/// The most axes that a tensor may have.
pub const RIFFLEBOX_MAX_RANK: usize = 32;

/// How a function has ended. After any but the first, `rifflebox_last_error` has a message.
#[repr(C)]
pub enum RiffleboxStatus {
    /// It succeeded.
    Ok = 0,
    /// An element type, or the kind of an argument, does not suit.
    TypeError = 1,
    /// A name, a shape, an option or a value in a tensor is not allowed.
    ValueError = 2,
    /// An index is out of range.
    IndexError = 3,
    /// Host or device memory could not be had.
    MemoryError = 4,
    /// CUDA is missing, or failed.
    CudaError = 5,
    /// A bug in rifflebox.
    InternalError = 6,
}

/// A call of an operator. Nothing that it points to is kept after a function returns.
#[repr(C)]
pub struct RiffleboxCall {
    /// The operator, such as "nms".
    pub name: *const c_char,
    /// In any order. Those with defaults may be left out.
    pub arguments: *const RiffleboxArgument,
    /// The number of arguments.
    pub count: usize,
    /// The `cudaStream_t` for tensors on a GPU, or null for the legacy default stream. Its context
    /// must last for as long as rifflebox is used. A call on the CPU ignores it.
    pub stream: *mut c_void,
}

/// The type and shape that a result must have.
#[repr(C)]
pub struct RiffleboxSpec {
    /// The type of its elements.
    pub dtype: DLDataType,
    /// The number of its axes.
    pub ndim: i32,
    /// Their lengths.
    pub shape: [i64; RIFFLEBOX_MAX_RANK],
    /// Its size without gaps.
    pub bytes: usize,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The release of the library, such as "0.2.0".
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The message of this thread's last failure, in UTF-8, or "". It lasts until the next one.
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Sets the most threads that a call on the CPU uses, from 1 to 1,024, for the whole process.
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_set_num_threads(count: usize) -> RiffleboxStatus {
    status_of(|| Ok(rifflebox::set_num_threads(count)?))
}

/// Describes the results of a call. It sets `count` to their number, and fills that many `specs`;
/// it is an error if `capacity` is less. Where a length depends on the values, this is the most.
///
/// The tensors need no memory yet, unless the most would be too much, as in `instance_crops`.
/// That reads its boxes to give the exact length, and so waits for a GPU.
///
/// # Safety
///
/// Each pointer that is not null must lead to what it is said to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rifflebox_result_specs(
    call: *const RiffleboxCall,
    specs: *mut RiffleboxSpec,
    capacity: usize,
    count: *mut usize,
) -> RiffleboxStatus {
    // SAFETY: the caller vouches for the pointers.
    unsafe {
        with_call(call, |operator, arguments, stream| {
            let tensors = Tensors::of(arguments)?;
            let found: Vec<_> = if operator.counts_in_specs {
                let device = tensors.device(stream)?;
                let view = |name, tensor| tensors.read(name, tensor)?.view(&device);
                let call = arguments::read(operator, arguments, view)?;
                operator.specs(&call.values()?)?.iter().map(|s| spec_of(&tensors, s)).collect()
            } else {
                let call = arguments::read(operator, arguments, |name, tensor| {
                    let memory = tensors.read(name, tensor)?;
                    let shape = Vec::from_iter(memory.shape.iter().map(|&length| length.into()));
                    Ok(TracedArray::new(memory.dtype, &shape))
                })?;
                let specs = operator.traced_specs(&call.values()?)?;
                specs.iter().map(|spec| spec_of(&tensors, spec)).collect()
            };
            if !count.is_null() {
                count.write(found.len());
            }
            if found.len() > if specs.is_null() { 0 } else { capacity } {
                let count = found.len();
                return Err(Error::value(format!("specs has no room for {count} results")));
            }
            for (place, spec) in found.into_iter().enumerate() {
                specs.add(place).write(spec?);
            }
            Ok(())
        })
    }
}

/// Runs a call into the `count` tensors at `results`, which have the types and shapes of their
/// specs, and any strides that do not overlap. A null one is skipped, where the operator allows it.
///
/// Where the length of results depends on the values, as in `nms`, `rows` is set to the number
/// that are filled, and must not be null. Otherwise it is set to zero.
///
/// On a GPU the work is queued on the call's stream, and the tensors must last until it is done.
///
/// # Safety
///
/// Each pointer that is not null must lead to what it is said to. No other thread may change the
/// tensors meanwhile, or read the results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rifflebox_run(
    call: *const RiffleboxCall,
    results: *const *const DLTensor,
    count: usize,
    rows: *mut usize,
) -> RiffleboxStatus {
    // SAFETY: the caller vouches for the pointers, and for the memory of the tensors.
    unsafe {
        with_call(call, |operator, arguments, stream| {
            if rows.is_null() && operator.counted_results > 0 && !operator.counts_in_specs {
                return Err(Error::value("rows is null, but it alone tells the result's length"));
            }
            let tensors = Tensors::of(arguments)?;
            let device = tensors.device(stream)?;
            let call = arguments::read(operator, arguments, |name, tensor| {
                tensors.read(name, tensor)?.view(&device).map_err(|error| error.about(name))
            })?;
            let (values, mut out) = (call.values()?, Vec::new());
            let (specs, finish) = if operator.counts_in_specs {
                operator.start(&values)?
            } else {
                Default::default()
            };
            for (place, &result) in listed("results", results, count)?.iter().enumerate() {
                let view = |tensor| {
                    let name = format_args!("results[{place}]");
                    let mut memory = tensors.read(name, tensor)?;
                    if let Some(spec) =
                        specs.get(place).filter(|_| place < operator.counted_results)
                    {
                        cut_to(spec, &mut memory).map_err(|error| error.about(name))?;
                    }
                    memory.view_mut(&device).map_err(|error| error.about(name))
                };
                out.push(result.as_ref().map(view).transpose()?);
            }
            expect_results(operator, &out)?;
            let filled = match finish {
                Some(finish) => finish(&mut out),
                None => operator.run(&values, &mut out),
            }?;
            if !rows.is_null() {
                rows.write(filled);
            }
            Ok(())
        })
    }
}

/// Leaves a result just the rows that have been counted. With fewer, the core may fill what fits.
fn cut_to(spec: &TensorSpec, memory: &mut Memory) -> Result<()> {
    let rows = spec.shape()[0];
    match memory.shape.first_mut() {
        Some(room) if *room >= rows => *room = rows,
        _ => return Err(Error::value(format!("there is no room for its {rows} rows"))),
    }
    Ok(())
}

fn expect_results<T>(operator: &Operator, out: &[Option<T>]) -> Result<()> {
    use rifflebox::registry::Results::*;
    let names = match operator.results {
        One => &["result"],
        Named(names) => names,
        List => return Ok(()),
    };
    if out.len() == names.len() && (operator.may_skip_results || out.iter().all(Option::is_some)) {
        return Ok(());
    }
    Err(Error::value(format!("results must have a tensor for each of: {}", names.join(", "))))
}

fn spec_of<L: Length>(tensors: &Tensors, spec: &TensorSpec<L>) -> Result<RiffleboxSpec> {
    let too_large = || Error::value(format!("a result of shape {:?} is too large", spec.shape()));
    let (mut shape, mut bytes) = ([0; RIFFLEBOX_MAX_RANK], Some(spec.dtype().size()));
    for (axis, length) in spec.shape().iter().enumerate() {
        let length = length.known().expect("no argument is a symbol");
        *shape.get_mut(axis).ok_or_else(too_large)? = length.try_into().map_err(|_| too_large())?;
        bytes = if length == 0 { Some(0) } else { bytes.and_then(|each| each.checked_mul(length)) };
    }
    let (dtype, ndim) = (tensors.dlpack_type(spec.dtype()), spec.shape().len() as i32);
    Ok(RiffleboxSpec { dtype, ndim, shape, bytes: bytes.ok_or_else(too_large)? })
}

/// # Safety
///
/// `call` must be null, or as its type says.
unsafe fn with_call(
    call: *const RiffleboxCall,
    body: impl FnOnce(&'static Operator, &[RiffleboxArgument], *mut c_void) -> Result<()>,
) -> RiffleboxStatus {
    // SAFETY: the caller vouches for it.
    status_of(|| unsafe {
        let call = &listed("call", call, 1)?[0];
        in_operator(text_at("the name of the operator", call.name)?, |operator| {
            body(operator, listed("arguments", call.arguments, call.count)?, call.stream)
        })
    })
}

fn status_of(body: impl FnOnce() -> Result<()>) -> RiffleboxStatus {
    let Err(error) = guarded(body) else { return RiffleboxStatus::Ok };
    // A thread that is ending may have no place for it.
    _ = LAST_ERROR.try_with(|message| message.replace(error.c_message()));
    match error.kind {
        Some(ErrorKind::Type) => RiffleboxStatus::TypeError,
        Some(ErrorKind::Index) => RiffleboxStatus::IndexError,
        Some(ErrorKind::Memory) => RiffleboxStatus::MemoryError,
        Some(ErrorKind::Cuda) => RiffleboxStatus::CudaError,
        Some(_) => RiffleboxStatus::ValueError,
        None => RiffleboxStatus::InternalError,
    }
}
