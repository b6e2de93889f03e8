//! Building blocks that several operators share.

pub(crate) mod boxes;
pub(crate) mod sort;
