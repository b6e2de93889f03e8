//! Selection among many boxes: the candidates go into a tree, and each kept box searches it and
//! strikes out what it overlaps. Only kept boxes search at all.
//!
//! Threads search ahead for a wave of the next undecided boxes, and the strikes are then applied
//! in order. A search is wasted only if its box is dropped by another of the same wave.

use fearless_simd::{Simd, dispatch};

use super::select::{Progress, Selector};
use super::tree::{Frontier, Tree};
use crate::Result;
use crate::cpu::{Workers, filled_vec};
use crate::primitives::boxes::Shape;
use crate::primitives::boxes::screen::{LANES, set_lanes};

/// The boxes that one thread searches for at a time.
const PIECE: usize = 32;

/// A wave is this share of the boxes kept so far, which keeps the waste to a few percent.
const KEPT_PER_WAVE_BOX: usize = 4;
const MAX_WAVE: usize = 4096;

/// Fewer searches than this take less time than handing them out.
const MIN_SHARED_WAVE: usize = 4 * PIECE;

/// A piece stops searching ahead at this many strikes, which bounds its memory in huge crowds.
const MAX_STRIKES_AHEAD: usize = 256 * PIECE;

/// A box to mark as decided.
#[derive(Clone, Copy)]
struct Strike {
    position: u32,
    /// Its leaf times `LANES`, plus its lane.
    slot: u32,
}

/// The strikes of consecutive boxes, and the lists that searches work in.
#[derive(Default)]
struct Searches {
    strikes: Vec<Strike>,
    /// Where each box's strikes end.
    ends: Vec<usize>,
    frontier: Frontier,
    slots: Vec<u32>,
}

impl Searches {
    fn clear(&mut self) {
        self.strikes.clear();
        self.ends.clear();
    }

    fn strikes_of(&self, index: usize) -> Option<&[Strike]> {
        let start = if index == 0 { 0 } else { *self.ends.get(index - 1)? };
        Some(&self.strikes[start..*self.ends.get(index)?])
    }
}

pub(super) struct Striker<'a, B> {
    selector: &'a Selector<'a, B>,
    tree: Tree,
    /// For each leaf, a bit for each box that searches still have to look at.
    undecided_lanes: Vec<u16>,
    /// By position.
    is_struck: Vec<bool>,
}

impl<'a, B: Shape> Striker<'a, B> {
    pub(super) fn new(
        selector: &'a Selector<'a, B>,
        rows: &[u32],
        Progress { kept, next }: Progress,
        workers: Workers<'_>,
    ) -> Result<Self> {
        let outline = |row: u32| selector.shapes[row as usize].outline(&selector.geometry);
        let tree = Tree::new(rows, next, outline, workers)?;
        let undecided_lanes = filled_vec(u16::MAX, tree.leaves.len())?;
        let mut is_struck = filled_vec(false, rows.len())?;
        is_struck[kept..next].fill(true);
        Ok(Self { selector, tree, undecided_lanes, is_struck })
    }

    /// Moves the kept ones of `rows` to the front, and counts them.
    pub(super) fn finish(mut self, rows: &mut [u32], workers: Workers<'_>) -> usize {
        let (mut kept, mut next) = (0, 0);
        let (mut wave, mut ahead, mut now) = (Vec::new(), Vec::new(), Searches::default());
        while next < rows.len() {
            wave.clear();
            let wave_len = (kept / KEPT_PER_WAVE_BOX).clamp(PIECE, MAX_WAVE);
            wave.extend((next..rows.len()).filter(|&at| !self.is_struck[at]).take(wave_len));
            next = if wave.len() == wave_len { wave[wave_len - 1] + 1 } else { rows.len() };

            let is_shared = workers.are_several() && wave.len() >= MIN_SHARED_WAVE;
            ahead.resize_with(
                if is_shared { wave.len().div_ceil(PIECE) } else { 0 },
                Searches::default,
            );
            workers.for_each(wave.chunks(PIECE).zip(&mut ahead), |(piece, searches)| {
                self.search(rows, piece, MAX_STRIKES_AHEAD, searches);
            });

            for (index, &position) in wave.iter().enumerate() {
                if self.is_struck[position] {
                    continue;
                }
                let found = ahead.get(index / PIECE).and_then(|s| s.strikes_of(index % PIECE));
                let strikes = found.unwrap_or_else(|| {
                    self.search(rows, &[position], usize::MAX, &mut now);
                    &now.strikes
                });
                for &Strike { position, slot } in strikes {
                    self.is_struck[position as usize] = true;
                    self.undecided_lanes[slot as usize / LANES] &= !(1 << (slot as usize % LANES));
                }
                rows[kept] = rows[position];
                kept += 1;
                if kept == self.selector.max_output {
                    return kept;
                }
            }
        }
        kept
    }

    /// Finds the strikes of each of `positions`, until there might be more than `limit`.
    fn search(&self, rows: &[u32], positions: &[usize], limit: usize, searches: &mut Searches) {
        searches.clear();
        dispatch!(self.selector.level, simd => {
            for &position in positions {
                let shape = &self.selector.shapes[rows[position] as usize];
                if !self.screen(simd, shape, limit - searches.strikes.len(), searches) {
                    break;
                }
                self.confirm(shape, position, searches);
            }
        });
    }

    /// Lists the slots of the undecided boxes that pass the screen, unless they exceed `limit`.
    #[inline(always)]
    fn screen<S: Simd>(&self, simd: S, shape: &B, limit: usize, searches: &mut Searches) -> bool {
        let Selector { screen, geometry, .. } = self.selector;
        let outline = shape.outline(geometry);
        searches.slots.clear();
        for &leaf in self.tree.search(simd, screen, &outline, &mut searches.frontier) {
            let block = &self.tree.leaves[leaf as usize].outlines;
            let undecided = u32::from(self.undecided_lanes[leaf as usize]);
            for lane in set_lanes(screen.passing(simd, &outline, block, &block.area) & undecided) {
                searches.slots.push(leaf * LANES as u32 + lane as u32);
            }
            if searches.slots.len() > limit {
                return false;
            }
        }
        true
    }

    /// A loop of its own lets the loads of the boxes overlap.
    #[inline(always)]
    fn confirm(&self, shape: &B, position: usize, searches: &mut Searches) {
        for &slot in &searches.slots {
            let (leaf, lane) = (&self.tree.leaves[slot as usize / LANES], slot as usize % LANES);
            let other = &self.selector.shapes[leaf.rows[lane] as usize];
            // Boxes up to this one are decided by the time its strikes apply.
            if leaf.positions[lane] as usize <= position || self.selector.drops(shape, other) {
                searches.strikes.push(Strike { position: leaf.positions[lane], slot });
            }
        }
        searches.ends.push(searches.strikes.len());
    }
}
