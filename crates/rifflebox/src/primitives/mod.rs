//! Building blocks that several operators share.

pub(crate) mod copy;
pub(crate) mod indices;
pub(crate) mod lockstep;
pub(crate) mod order;
#[cfg(feature = "cuda")]
pub(crate) mod packs;
pub(crate) mod pieces;
pub(crate) mod ranking;
pub(crate) mod sort;
