//! What the tests of every operator share.

mod array;
mod backends;
mod boxes;
pub(crate) mod bytes;
mod compare;
mod recorded;
pub(crate) mod scenes;
#[cfg(feature = "cuda")]
mod skip;

pub(crate) use array::{Array, FLOATS, INTEGERS, Strides};
pub(crate) use backends::{Report, devices};
pub(crate) use boxes::{ANGLES, Boxes, Rect, Style};
pub(crate) use compare::{Verdict, refused, same_elements, slopes};
pub(crate) use recorded::{nms_cases, numbers, rotated_iou_cases};
#[cfg(feature = "cuda")]
pub(crate) use skip::{gpu, has_nvrtc};
