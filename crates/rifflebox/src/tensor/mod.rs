//! Strided views of memory on any device, and tensors that own theirs.

mod layout;
mod owned;
#[cfg(test)]
mod tests;
mod view;

pub use owned::{Tensor, TensorSpec};
pub use view::{View, ViewMut};
