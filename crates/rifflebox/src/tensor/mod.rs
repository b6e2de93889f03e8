//! Strided views of memory on any device, and tensors that own theirs.

mod axes;
mod broadcast;
mod layout;
mod owned;
#[cfg(test)]
mod tests;
mod view;

#[cfg(feature = "cuda")]
pub(crate) use axes::dense_bytes;
pub(crate) use axes::{
    Axes, Axis, for_each_offset, in_memory_order, merged, resolve_axis, take_run, volume,
};
pub(crate) use broadcast::broadcast_shape;
pub(crate) use layout::{MAX_RANK, PerAxis, row_major_strides};
pub use owned::{Tensor, TensorSpec};
pub use view::{View, ViewMut};
