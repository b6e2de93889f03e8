//! What the CPU's searches and rankings share: keys, tiles of slices, and a way to read them.

mod keys;
mod layout;
mod reader;
mod tiling;
mod vectors;

pub(crate) use keys::{Key, Order, with_key};
pub(crate) use layout::Layout;
pub(crate) use reader::{Reader, Rows};
pub(crate) use tiling::{INDICES, Parts, Tile, Tiling, VALUES, X};
pub(crate) use vectors::{Aligned, MOST_LANES, Vector, lanes, load, store, vector_starts};
