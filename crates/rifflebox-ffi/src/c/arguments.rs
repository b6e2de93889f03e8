//! The arguments of a call from C.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::Display;
use std::ptr;

use dlpark::ffi::DLTensor;
use rifflebox::registry::{Operator, Shaped};

use crate::call::{Call, Item, listed};
use crate::error::{Error, Result};

const NONE: u32 = 1;
const TENSORS: u32 = 2;
const INTEGER: u32 = 3;
const INTEGERS: u32 = 4;
const NUMBER: u32 = 5;
const NUMBERS: u32 = 6;
const TEXT: u32 = 7;

/// An input or an option, with its name. Functions such as `rifflebox_tensor` make one, and its
/// fields are theirs alone. It borrows what they are given.
#[repr(C)]
pub struct RiffleboxArgument {
    name: *const c_char,
    kind: u32,
    items: *const c_void,
    count: usize,
    integer: i64,
    number: f64,
}

/// No value, as Python's `None`.
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_none(name: *const c_char) -> RiffleboxArgument {
    RiffleboxArgument::of(name, NONE, ptr::null::<u8>(), 0)
}

/// An input.
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_tensor(
    name: *const c_char,
    tensor: *const DLTensor,
) -> RiffleboxArgument {
    RiffleboxArgument::of(name, TENSORS, tensor, 1)
}

/// A list of inputs, such as the `arrays` of `concat`.
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_tensors(
    name: *const c_char,
    tensors: *const DLTensor,
    count: usize,
) -> RiffleboxArgument {
    RiffleboxArgument::of(name, TENSORS, tensors, count)
}

/// An axis, a size, or 0 or 1 for a flag.
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_integer(name: *const c_char, integer: i64) -> RiffleboxArgument {
    RiffleboxArgument { integer, kind: INTEGER, ..rifflebox_none(name) }
}

/// A list of axes or sizes.
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_integers(
    name: *const c_char,
    integers: *const i64,
    count: usize,
) -> RiffleboxArgument {
    RiffleboxArgument::of(name, INTEGERS, integers, count)
}

/// A real number, such as a threshold.
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_number(name: *const c_char, number: f64) -> RiffleboxArgument {
    RiffleboxArgument { number, kind: NUMBER, ..rifflebox_none(name) }
}

/// A list of real numbers.
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_numbers(
    name: *const c_char,
    numbers: *const f64,
    count: usize,
) -> RiffleboxArgument {
    RiffleboxArgument::of(name, NUMBERS, numbers, count)
}

/// The name of a choice, such as "xywh".
#[unsafe(no_mangle)]
pub extern "C" fn rifflebox_text(name: *const c_char, text: *const c_char) -> RiffleboxArgument {
    RiffleboxArgument::of(name, TEXT, text, 0)
}

impl RiffleboxArgument {
    fn of<T>(name: *const c_char, kind: u32, items: *const T, count: usize) -> Self {
        Self { name, kind, items: items.cast(), count, integer: 0, number: 0.0 }
    }

    /// Its name, and its tensors if it has any.
    ///
    /// # Safety
    ///
    /// What it was made from must still be there.
    pub(super) unsafe fn named_tensors(&self) -> Result<(&str, &[DLTensor])> {
        let count = if self.kind == TENSORS { self.count } else { 0 };
        // SAFETY: the caller vouches for them.
        unsafe {
            let name = text_at("the name of an argument", self.name)?;
            Ok((name, listed(name, self.items.cast(), count)?))
        }
    }
}

/// `array` reads a tensor, given the name of its argument.
///
/// # Safety
///
/// What the arguments were made from must still be there.
pub(super) unsafe fn read<'a, A: Shaped>(
    operator: &'static Operator,
    arguments: &'a [RiffleboxArgument],
    array: impl Fn(&'a str, &'a DLTensor) -> Result<A>,
) -> Result<Call<'a, A>> {
    let mut call = Call::new(operator);
    for argument @ &RiffleboxArgument { items, count, .. } in arguments {
        // SAFETY: the caller vouches for the pointers, and the kind says what they lead to.
        let (name, items) = unsafe {
            let (name, tensors) = argument.named_tensors()?;
            let arrays = tensors.iter().map(|tensor| array(name, tensor).map(Item::Array));
            let items = match argument.kind {
                NONE => None,
                TENSORS => Some(arrays.collect::<Result<_>>()?),
                INTEGER => Some(vec![Item::Integer(argument.integer)]),
                INTEGERS => Some(each(listed(name, items.cast(), count)?, Item::Integer)),
                NUMBER => Some(vec![Item::Number(argument.number)]),
                NUMBERS => Some(each(listed(name, items.cast(), count)?, Item::Number)),
                TEXT => Some(vec![Item::Text(text_at(name, items.cast())?)]),
                _ => return Err(Error::value(format!("{name} was not made by rifflebox"))),
            };
            (name, items)
        };
        call.set(name, |_| Ok(items))?;
    }
    Ok(call)
}

fn each<T: Copy, I>(values: &[T], item: impl Fn(T) -> I) -> Vec<I> {
    values.iter().copied().map(item).collect()
}

/// # Safety
///
/// `text` must be null, or end in a zero and last for `'a`.
pub(super) unsafe fn text_at<'a>(name: impl Display, text: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller vouches for it.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().ok());
    text.flatten().ok_or_else(|| Error::value(format!("{name} is null, or is not UTF-8")))
}
