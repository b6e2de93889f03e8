//! What the tests of every operator share.

mod array;
mod backends;
mod boxes;
pub(crate) mod bytes;
mod compare;
pub(crate) mod scenes;
mod shared;
mod skip;

pub(crate) use array::{Array, FLOATS, INTEGERS, Strides};
pub(crate) use backends::{Report, devices};
pub(crate) use boxes::{ANGLES, Boxes, Rect, Style};
pub(crate) use compare::{Verdict, refused, same_elements, slopes};
pub(crate) use shared::{numbers, shared_cases};
#[cfg(feature = "cuda")]
pub(crate) use skip::{gpu, has_nvrtc};
