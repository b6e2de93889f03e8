//! The operators, one to a folder. None imports another: what they share is in the layers below.

pub(crate) mod box_iou;
pub(crate) mod concat;
pub(crate) mod detect;
mod forms;
pub(crate) mod instance_masks;
pub(crate) mod invert_permutation;
pub(crate) mod merge_boxes;
pub(crate) mod min;
pub(crate) mod minimum;
pub(crate) mod minimum_backward;
pub(crate) mod nms;
pub(crate) mod nms_padded;
pub(crate) mod overlapping_pairs;
pub mod registry;
pub(crate) mod select_backward;
pub(crate) mod soft_nms;
pub(crate) mod split;
pub(crate) mod take;
pub(crate) mod take_backward;
pub(crate) mod topk;
pub(crate) mod transpose;
