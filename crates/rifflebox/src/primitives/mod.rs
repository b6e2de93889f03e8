//! Building blocks that several operators share.

pub(crate) mod boxes;
pub(crate) mod copy;
pub(crate) mod indices;
pub(crate) mod order;
pub(crate) mod pieces;
pub(crate) mod sort;
