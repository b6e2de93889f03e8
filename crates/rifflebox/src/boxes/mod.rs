//! The engine under every operator on boxes: their geometry, the candidates that take part, the tree
//! that finds neighbours, and the greedy decision, on both devices.

mod batch;
mod census;
pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
pub(crate) mod geometry;
mod options;
mod problem;
#[cfg(test)]
mod tests;

pub(crate) use batch::Batch;
pub(crate) use census::too_fine_rows;
pub use options::NmsOptions;
pub(crate) use options::{
    BoxOptions, expect_share, geometry_setters, rounded_score_threshold, selection_setters,
};
pub(crate) use problem::{Fault, Inputs, Problem, expect_one_each};
