//! The strided copy on a GPU: by tiles where the order of the elements changes, or else by runs.

mod runs;
pub(crate) mod staging;
#[cfg(test)]
mod tests;
mod tile_layout;
mod tile_shape;
mod tiles;

pub(crate) use runs::{Rows, RunCopy};

use super::CopyPlan;
use crate::Result;
use crate::cuda::{PRELUDE, Program, Queue, WALK, source, twin};
use crate::primitives::indices::cuda::LOOKUP;
use crate::tensor::Axis;

static PROGRAM: Program = Program {
    main: source!("kernels.cu"),
    headers: &[
        &[PRELUDE, WALK, LOOKUP, source!("runs.cuh"), source!("tiles.cuh")],
        staging::HEADERS,
    ],
    constants: &[
        ("THREADS", staging::THREADS),
        ("MAX_SEGMENTS", staging::MAX_SEGMENTS as u32),
        ("MAX_TERMS", tiles::MAX_TERMS as u32),
        ("REPEATS", runs::REPEATS as u32),
        ("UNITS_PER_THREAD", runs::UNITS_PER_THREAD),
    ],
    twins: &[twin::<runs::Job>("RunJob"), twin::<tiles::Job>("TileJob")],
};

/// # Safety
///
/// As for [`CopyPlan::execute`].
pub(crate) unsafe fn copy(plan: &CopyPlan, queue: &Queue) -> Result<()> {
    if let Some(tiles) = tiles::Tiles::new(plan) {
        // SAFETY: the caller vouches for the plan.
        return unsafe { tiles.copy(queue) };
    }
    let &CopyPlan { source, target, run, .. } = plan;
    let unindexed = |&Axis { len, steps: [from, to] }| Axis { len, steps: [from, to, 0] };
    let axes = plan.axes.iter().map(unindexed).collect();
    // SAFETY: these are the plan's runs.
    unsafe { RunCopy { source, target, axes: &axes, run, rows: None }.copy(queue) }
}
