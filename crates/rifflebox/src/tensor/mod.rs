//! Strided views of memory on any device, and tensors that own theirs.

mod axes;
mod broadcast;
mod layout;
mod length;
mod output;
mod owned;
mod shaped;
mod spec;
#[cfg(test)]
mod tests;
mod view;
mod view_mut;

pub(crate) use axes::{
    Axes, Axis, dense_bytes, for_each_offset, for_each_stretch, in_memory_order, merged,
    resolve_axis, take_run, volume,
};
pub(crate) use broadcast::broadcast_shape;
pub(crate) use layout::{MAX_RANK, PerAxis, row_major_strides};
pub(crate) use length::can_match;
pub use length::{Length, Symbols, Traced};
pub(crate) use output::{Output, new_result, new_results};
pub use owned::Tensor;
pub(crate) use shaped::Expect;
pub use shaped::Shaped;
pub use spec::TensorSpec;
pub use view::View;
pub use view_mut::ViewMut;
