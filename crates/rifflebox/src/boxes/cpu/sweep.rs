//! Selection among few boxes, with no sort: keep the best one, sweep all the rest with SIMD for
//! those that it drops, fill their places from the front of the list, and repeat.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};
use smallvec::SmallVec;

use super::leaf::Leaf;
use super::scene::{Candidate, NOBODY, Scene, padded};
use crate::boxes::geometry::Shape;
use crate::boxes::geometry::screen::{LANES, Outline};

/// Above this many boxes, a tree is as fast even for a detector's clusters.
pub(super) const MAX_COUNT: usize = 2048;

/// After this many sweeps, the boxes removed so far tell whether to go on.
pub(super) const TRIAL_SWEEPS: usize = 8;

/// The number of open boxes from which a tree is faster, if each sweep removes `removed`.
pub(super) const fn break_even(removed: usize) -> usize {
    500 + 160 * removed
}

/// Equal keys are told apart one by one, so with more of them than this a tree is faster.
const MOST_TIES: u32 = 256;

/// Leaves are taken in fours, whose lanes fill a 64-bit word.
const LEAVES_PER_WORD: usize = 4;
const WORD_LANES: usize = LEAVES_PER_WORD * LANES;

/// Moves the kept ones of at most `MAX_COUNT` candidates to the front, and after them those that it
/// leaves undecided. Returns where the latter are.
pub(super) fn keep<B: Shape>(scene: &Scene<B>, candidates: &mut [Candidate]) -> Range<usize> {
    let frame = scene.frame_for(candidates, crate::cpu::Workers::SERIAL);
    dispatch!(scene.level, simd => {
        let (count, words) = (candidates.len(), candidates.len().div_ceil(WORD_LANES));
        let mut leaves = SmallVec::<[Leaf; 2 * LEAVES_PER_WORD]>::new();
        leaves.reserve_exact(words * LEAVES_PER_WORD);
        for members in candidates.chunks(LANES) {
            leaves.push(Leaf::new(scene, &padded(members), &frame));
        }
        while leaves.len() < words * LEAVES_PER_WORD {
            leaves.push(Leaf::EMPTY);
        }
        let mut minima = SmallVec::<[_; 2]>::from_elem(u32x16::splat(simd, 0), words);

        let (mut open, mut kept) = (Open { leaves: &mut leaves, slots: 0..count }, 0);
        while !open.slots.is_empty() {
            let Some(slot) = open.best_slot(simd, scene, &mut minima) else { break };
            candidates[kept] = open.keep(simd, scene, slot);
            kept += 1;
            if kept == TRIAL_SWEEPS && open.slots.len() > break_even(open.slots.start / kept) {
                break;
            }
        }
        for (candidate, slot) in candidates[kept..].iter_mut().zip(open.slots.clone()) {
            *candidate = open.get(slot).0;
        }
        kept..kept + open.slots.len()
    })
}

/// The undecided boxes. Other slots have the key of `NOBODY`.
struct Open<'a> {
    leaves: &'a mut [Leaf],
    slots: Range<usize>,
}

impl Open<'_> {
    /// The open slots, counted in units of `lanes`.
    #[inline(always)]
    fn span(&self, lanes: usize) -> Range<usize> {
        self.slots.start / lanes..self.slots.end.div_ceil(lanes)
    }

    #[inline(always)]
    fn get(&self, slot: usize) -> (Candidate, Outline) {
        let leaf = &self.leaves[slot / LANES];
        (leaf.candidate(slot % LANES), leaf.outlines.get(slot % LANES))
    }

    /// `None` if there are too many ties. `minima` is room for a vector for each word.
    #[inline(always)]
    fn best_slot<S: Simd, B: Shape>(
        &self,
        simd: S,
        scene: &Scene<B>,
        minima: &mut [u32x16<S>],
    ) -> Option<usize> {
        let span = self.span(WORD_LANES);
        let words = &self.leaves.as_chunks::<LEAVES_PER_WORD>().0[span.clone()];
        let mut least = u32x16::splat(simd, NOBODY.key);
        for (minimum, [a, b, c, d]) in minima.iter_mut().zip(words) {
            *minimum = a.keys(simd).min(b.keys(simd)).min(c.keys(simd).min(d.keys(simd)));
            least = least.min(*minimum);
        }
        let key = least.as_slice().iter().fold(NOBODY.key, |a, &b| a.min(b));

        let (mut best, mut ties) = (None, 0);
        for (index, (minimum, word)) in span.zip(minima.iter().zip(words)) {
            if !minimum.simd_eq(key).any_true() {
                continue;
            }
            let mut tied = 0;
            for leaf in word.iter().rev() {
                tied = tied << LANES | u64::from(leaf.keys_up_to(simd, key));
            }
            ties += tied.count_ones();
            if ties > MOST_TIES {
                return None;
            }
            for slot in slots_of(index, tied) {
                let is_better = |best| scene.order(&self.get(slot).0, &self.get(best).0).is_lt();
                if best.is_none_or(is_better) {
                    best = Some(slot);
                }
            }
        }
        best
    }

    /// Removes a box and all that it drops.
    #[inline(always)]
    fn keep<S: Simd, B: Shape>(&mut self, simd: S, scene: &Scene<B>, slot: usize) -> Candidate {
        let (kept, outline) = self.get(slot);
        self.remove(slot);
        let mut suspects = [[0u8; 2]; MAX_COUNT / LANES];
        let blocks = self.leaves[self.span(LANES)].iter().map(|leaf| &leaf.outlines);
        let blocks = suspects[self.span(LANES)].iter_mut().zip(blocks);
        scene.find_suspects(
            simd,
            &outline,
            blocks,
            #[inline(always)]
            |bytes, lanes| {
                *bytes = (lanes as u16).to_le_bytes();
            },
        );

        // Slots before the first still hold boxes that have moved or gone.
        let mut inside = u64::MAX << (self.slots.start % WORD_LANES);
        let judge = scene.judge(kept.position);
        let words = suspects.as_flattened().as_chunks().0;
        for index in self.span(WORD_LANES) {
            for other in slots_of(index, u64::from_le_bytes(words[index]) & inside) {
                if judge.drops(self.get(other).0.position) {
                    self.remove(other);
                }
            }
            inside = u64::MAX;
        }
        kept
    }

    /// Changes no slot after this one.
    #[inline(always)]
    fn remove(&mut self, slot: usize) {
        let first = self.slots.start;
        let (candidate, outline) = self.get(first);
        self.leaves[slot / LANES].set(slot % LANES, candidate, &outline);
        self.leaves[first / LANES].keys[first % LANES] = NOBODY.key;
        self.slots.start += 1;
    }
}

/// The slots of a word that `bits` marks, lowest first.
#[inline(always)]
fn slots_of(word: usize, mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (bits != 0).then(|| word * WORD_LANES + bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(slot)
    })
}
