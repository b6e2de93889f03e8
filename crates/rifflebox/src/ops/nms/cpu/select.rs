//! Greedy selection within one group.
//!
//! While few boxes are kept, each candidate is screened against all of them. Once they are many,
//! the remaining candidates go into a tree and the roles turn: each kept box searches the tree
//! and strikes out what it overlaps, so only kept boxes search at all.

use fearless_simd::{Level, Simd, dispatch};

use super::tree::{Frontier, Tree};
use crate::Result;
use crate::cpu::{Workers, filled_vec};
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
struct Progress {
    kept: usize,
    next: usize,
}

impl<B: Shape> Selector<'_, B> {
    /// Moves the kept ones of `rows`, which come best first, to the front, and counts them.
    pub(super) fn keep(&self, rows: &mut [u32], workers: Workers<'_>) -> Result<usize> {
        let progress = dispatch!(self.level, simd => self.scan_kept(simd, rows));
        if progress.next == rows.len() || progress.kept == self.max_output {
            return Ok(progress.kept);
        }
        self.strike_through_tree(rows, progress, workers)
    }

    #[inline(always)]
    fn drops(&self, kept: &B, candidate: &B) -> bool {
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

    fn strike_through_tree(
        &self,
        rows: &mut [u32],
        Progress { mut kept, next }: Progress,
        workers: Workers<'_>,
    ) -> Result<usize> {
        let names: Vec<u32> = (next as u32..rows.len() as u32).collect();
        let shape_at = |position: u32| &self.shapes[rows[position as usize] as usize];
        let tree =
            Tree::new(&names, |position| shape_at(position).outline(&self.geometry), workers)?;
        let mut undecided = filled_vec(u16::MAX, tree.leaves.len())?;
        let mut is_dropped = filled_vec(false, rows.len())?;
        is_dropped[kept..next].fill(true);
        let mut frontier = Frontier::default();
        let mut hits: Vec<u32> = Vec::new();
        kept = 0;
        dispatch!(self.level, simd => {
            for position in 0..rows.len() {
                if is_dropped[position] {
                    continue;
                }
                let shape = &self.shapes[rows[position] as usize];
                rows[kept] = rows[position];
                kept += 1;
                if kept == self.max_output {
                    break;
                }
                let outline = shape.outline(&self.geometry);
                hits.clear();
                for &index in tree.search(simd, &self.screen, &outline, &mut frontier) {
                    let leaf = &tree.leaves[index as usize].outlines;
                    let passing = self.screen.passing(simd, &outline, leaf, &leaf.area);
                    for lane in set_lanes(passing & u32::from(undecided[index as usize])) {
                        hits.push(index * LANES as u32 + lane as u32);
                    }
                }
                for &hit in &hits {
                    let (index, lane) = (hit as usize / LANES, hit as usize % LANES);
                    let other = tree.leaves[index].names[lane] as usize;
                    let decided = other <= position || self.drops(shape, &self.shapes[rows[other] as usize]);
                    is_dropped[other] = decided;
                    undecided[index] &= !(u16::from(decided) << lane);
                }
            }
        });
        Ok(kept)
    }
}
