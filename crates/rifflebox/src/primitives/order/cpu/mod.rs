//! What the CPU's searches and rankings share.

mod keys;

pub(crate) use keys::{Key, Order, with_key};
