//! The operators, one to a folder.

pub(crate) mod box_iou;
pub(crate) mod nms;
