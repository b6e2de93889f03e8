//! Greedy selection within one group.
//!
//! While few boxes are kept, each candidate is screened against all of them. Once they are many,
//! the rest of the work goes to `strike`.

use fearless_simd::{Level, Simd, dispatch};

use super::strike::Striker;
use crate::Result;
use crate::cpu::Workers;
use crate::primitives::boxes::screen::{Block, LANES, Screen, set_lanes};
use crate::primitives::boxes::{Geometry, Shape};

/// Scanning up to this many kept boxes costs less per candidate than its share of a tree.
pub(super) const FEW_KEPT: usize = 160;

/// With no more than this many boxes left to keep, a tree does not pay.
pub(super) const FEW_LEFT: usize = 352;

pub(super) struct Selector<'a, B> {
    /// By row.
    pub(super) shapes: &'a [B],
    pub(super) geometry: Geometry,
    pub(super) threshold: f64,
    pub(super) screen: Screen,
    pub(super) max_output: usize,
    pub(super) level: Level,
}

/// How far a selection has come: `rows[..kept]` are kept, and `rows[next..]` are undecided.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub(super) kept: usize,
    pub(super) next: usize,
}

impl<B: Shape> Selector<'_, B> {
    /// Moves the kept ones of `rows`, which come best first, to the front, and counts them.
    pub(super) fn keep(&self, rows: &mut [u32], workers: Workers<'_>) -> Result<usize> {
        let progress = dispatch!(self.level, simd => self.scan_kept(simd, rows));
        if progress.next == rows.len() || progress.kept == self.max_output {
            return Ok(progress.kept);
        }
        Striker::new(self, rows, progress, workers).map(|striker| striker.finish(rows, workers))
    }

    #[inline(always)]
    pub(super) fn drops(&self, kept: &B, candidate: &B) -> bool {
        kept.overlap(candidate, &self.geometry) > self.threshold
    }

    #[inline(always)]
    fn scan_kept<S: Simd>(&self, simd: S, rows: &mut [u32]) -> Progress {
        let mut blocks = smallvec::SmallVec::<[Block; (FEW_KEPT + FEW_LEFT) / LANES]>::new();
        let mut kept = 0;
        'candidates: for next in 0..rows.len() {
            let left = (rows.len() - next).min(self.max_output - kept);
            if left == 0 || (kept >= FEW_KEPT && left > FEW_LEFT) {
                return Progress { kept, next };
            }
            let shape = &self.shapes[rows[next] as usize];
            let outline = shape.outline(&self.geometry);
            for (index, block) in blocks.iter().enumerate() {
                for lane in set_lanes(self.screen.passing(simd, &outline, block, &block.area)) {
                    if self.drops(&self.shapes[rows[index * LANES + lane] as usize], shape) {
                        continue 'candidates;
                    }
                }
            }
            if kept % LANES == 0 {
                blocks.push(Block::EMPTY);
            }
            blocks[kept / LANES].set(kept % LANES, &outline);
            rows[kept] = rows[next];
            kept += 1;
        }
        Progress { kept, next: rows.len() }
    }
}
