//! Pieces on a GPU: neighbouring narrow strips go as bands, and the rest in batches.
//!
//! A launch carries the descriptions of its pieces by value. That needs no device memory, and a
//! captured graph keeps them.

mod bands;
mod batch;

use super::{CopyPlan, Strips};
use crate::Result;
use crate::cuda::{PRELUDE, Program, Queue, WALK, source, twin};
use crate::primitives::copy::cuda::staging;

static PROGRAM: Program = Program {
    main: source!("kernels.cu"),
    headers: &[&[PRELUDE, WALK, source!("bands.cuh"), source!("batch.cuh")], staging::HEADERS],
    constants: &[
        ("THREADS", staging::THREADS),
        ("MAX_SEGMENTS", staging::MAX_SEGMENTS as u32),
        ("MAX_BANDED", bands::MAX_BANDED as u32),
        ("MAX_BATCHED", batch::MAX_BATCHED as u32),
    ],
    twins: &[twin::<bands::Job>("BandJob"), twin::<batch::Job>("BatchJob")],
};

/// The size of a kernel's parameter that every driver accepts.
const MAX_JOB_BYTES: usize = 4096;

/// # Safety
///
/// Every strip and plan must be fit to [execute](CopyPlan::execute) on the queue's GPU.
pub(super) unsafe fn copy(
    strips: Option<&Strips>,
    others: &[CopyPlan],
    queue: &Queue,
) -> Result<()> {
    let mut batch = batch::Batch::new(queue);
    // SAFETY: the caller vouches for each strip and plan.
    unsafe {
        if let Some(strips) = strips {
            for group in bands::groups(strips) {
                if bands::is_worth_a_launch(strips, group) {
                    bands::copy(strips, group, queue)?;
                } else {
                    group.iter().try_for_each(|strip| batch.add(&strips.plan(strip)))?;
                }
            }
        }
        others.iter().try_for_each(|plan| batch.add(plan))?;
        batch.launch()
    }
}

#[cfg(test)]
mod tests {
    use std::ptr::null_mut;

    use super::super::{Direction, Strip};
    use super::*;

    /// The number of launches of bands that equal strips get.
    fn launches(rows: usize, count: usize, width: usize) -> usize {
        let strip = |place| Strip {
            data: null_mut(),
            row_step: width as isize,
            start: place * width,
            width,
        };
        let (strips, row_step) = ((0..count).map(strip).collect(), (count * width) as isize);
        let strips =
            Strips { direction: Direction::Join, whole: null_mut(), rows, row_step, strips };
        bands::groups(&strips).filter(|group| bands::is_worth_a_launch(&strips, group)).count()
    }

    #[test]
    fn many_pieces_share_a_launch() {
        assert_eq!(launches(1 << 20, 3, 4), 1);
        assert_eq!(launches(1 << 16, 1000, 4), 9);
        assert_eq!(launches(256, 1000, 1028), 0);
        assert_eq!(launches(1, 1000, 4), 0);
    }

    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles();
    }
}
