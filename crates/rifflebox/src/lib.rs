//! The tensor operators that run between the matrix products, on the CPU and on CUDA, with the
//! same bits on every device, SIMD level and thread count.
//!
//! ```
//! use rifflebox::{NmsOptions, View, nms};
//!
//! let boxes = [0.0f32, 0.0, 10.0, 10.0, 1.0, 0.0, 11.0, 10.0, 50.0, 50.0, 60.0, 60.0];
//! let boxes = View::new(&boxes, &[3, 4])?;
//! let scores = View::new(&[0.8f32, 0.9, 0.7], &[3])?;
//! let kept = nms(&boxes, Some(&scores), &NmsOptions::new(0.5))?;
//! assert_eq!(kept.as_slice::<i64>()?, [1, 2]);
//! # Ok::<(), rifflebox::Error>(())
//! ```
//!
//! # Rules for every operator
//!
//! - It reads [`View`]s in place, and runs on the [`Device`] that they all live on.
//! - It has three forms, which take the inputs, then any sizes, then the options. The plain form
//!   returns a new [`Tensor`], the `_into` form fills the [`ViewMut`] that follows those arguments,
//!   and the `_spec` form says what type and shape that output must have.
//! - An output may not share an address range with an input or with another output. One that is
//!   refused is left untouched. After an error about a *value* in an input, such as a bad index,
//!   its contents are unspecified.
//! - Arrays have a rank of at most 32, and may be empty. A negative axis counts from the end.
//! - Bad input, a size past a limit and a lack of memory are each an [`Error`], never a panic. Its
//!   [`ErrorKind`] is `Type` for an element type that does not suit, and `Value` unless the
//!   operator says otherwise.
//! - A GPU call is queued on its device's stream, and waits for that only where it says so.
//! - NaN payloads aside, the bits of a result depend on the arguments alone.
//!
//! # Features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `cuda` | NVIDIA GPUs: the module `cuda`, and `Device::Cuda` |
//! | `cudarc-0_19` | cudarc's slices and streams: the module `cudarc_0_19`. It turns on `cuda`. |
//! | `ndarray-0_17` | `TryFrom` ndarray's arrays for [`View`] and [`ViewMut`], and from [`Tensor`] for its `Array` |
//!
//! Without a feature that names its version, the only types of another crate in this API are
//! [`struct@f16`] and [`bf16`] of `half` 2.

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(missing_debug_implementations)]

#[macro_use]
mod kernel_struct;

mod boxes;
mod choice;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "cudarc-0_19")]
pub mod cudarc_0_19;
mod device;
mod dtype;
mod error;
#[cfg(feature = "ndarray-0_17")]
mod ndarray_0_17;
mod ops;
mod primitives;
mod tensor;
#[cfg(test)]
mod testing;

pub use boxes::NmsOptions;
pub use boxes::geometry::{Angle, BoxFormat, Overlap};
pub use cpu::{Team, borrow_threads, interruptible, num_threads, set_num_threads, simd_level};
pub use device::Device;
pub use dtype::{DType, Element};
pub use error::{Error, ErrorKind, Result};
#[doc(no_inline)]
pub use half::{bf16, f16};
pub use ops::box_iou::backward::{box_iou_backward, box_iou_backward_into, box_iou_backward_spec};
pub use ops::box_iou::{BoxIouOptions, box_iou, box_iou_into, box_iou_spec};
pub use ops::concat::{concat, concat_into, concat_spec};
pub use ops::detect::{
    DetectOptions, Detections, Encoding, Head, HeadLayout, detect, detect_into, detect_spec,
};
pub use ops::instance_masks::{
    Crops, MaskOptions, instance_crops, instance_crops_into, instance_crops_spec, instance_masks,
    instance_masks_into, instance_masks_spec,
};
pub use ops::invert_permutation::{
    PermutationOptions, invert_permutation, invert_permutation_into, invert_permutation_spec,
};
pub use ops::merge_boxes::{
    MergeMethod, MergeOptions, Merged, merge_boxes, merge_boxes_into, merge_boxes_spec,
};
pub use ops::min::{
    ReduceOptions, argmax, argmax_into, argmax_spec, argmin, argmin_into, argmin_spec, max,
    max_into, max_spec, min, min_into, min_spec,
};
pub use ops::minimum::{
    maximum, maximum_in_place, maximum_into, maximum_spec, minimum, minimum_in_place, minimum_into,
    minimum_spec,
};
pub use ops::minimum_backward::{
    PairwiseBackwardOptions, maximum_backward, maximum_backward_into, maximum_backward_spec,
    minimum_backward, minimum_backward_into, minimum_backward_spec,
};
pub use ops::nms::{nms, nms_into, nms_spec};
pub use ops::nms_padded::{nms_padded, nms_padded_into, nms_padded_spec};
pub use ops::overlapping_pairs::{
    PairOptions, Pairs, overlapping_pairs, overlapping_pairs_into, overlapping_pairs_spec,
};
#[doc(hidden)]
pub use ops::registry;
pub use ops::select_backward::{
    SelectBackwardOptions, select_backward, select_backward_into, select_backward_spec,
};
pub use ops::soft_nms::{SoftMethod, SoftNmsOptions, soft_nms, soft_nms_into, soft_nms_spec};
pub use ops::split::{split, split_into, split_spec};
pub use ops::take::{take, take_into, take_spec};
pub use ops::take_backward::{take_backward, take_backward_into, take_backward_spec};
pub use ops::topk::{TopkOptions, topk, topk_into, topk_spec};
pub use ops::transpose::{transpose, transpose_cloned, transpose_into, transpose_spec};
pub use primitives::indices::TakeOptions;
pub use primitives::order::Ties;
pub use tensor::{Tensor, TensorSpec, View, ViewMut};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(all(doctest, feature = "cudarc-0_19", feature = "ndarray-0_17"))]
#[doc = include_str!("../docs/rust.md")]
struct RustManual;
