//! Selection among few boxes, with no sort: keep the best one, sweep all the rest with SIMD for
//! those that it drops, fill their places from the end of the list, and repeat.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};
use smallvec::SmallVec;

use super::candidates::{Candidates, Entrant};
use super::roster::Roster;
use crate::primitives::boxes::Shape;
use crate::primitives::boxes::screen::{LANES, Outline};

/// Above this many boxes, a tree is faster even for a detector's clusters.
pub(super) const MAX_COUNT: usize = 2048;

/// After this many sweeps, the boxes removed so far tell whether to go on.
pub(super) const TRIAL_SWEEPS: usize = 8;

/// The number of open boxes from which a tree is faster, if each sweep removes `removed`.
pub(super) const fn break_even(removed: usize) -> usize {
    500 + 160 * removed
}

/// Rosters are taken in fours, whose lanes fill a 64-bit word.
const SQUAD: usize = 4;
const SQUAD_LANES: usize = SQUAD * LANES;

/// Moves the kept ones of at most `MAX_COUNT` entrants to the front, and after them those that it
/// leaves undecided. Returns where the latter are.
pub(super) fn keep<B: Shape>(candidates: &Candidates<B>, entrants: &mut [Entrant]) -> Range<usize> {
    dispatch!(candidates.level, simd => {
        let room = entrants.len().div_ceil(SQUAD_LANES) * SQUAD;
        let mut rosters = SmallVec::<[Roster; 2 * SQUAD]>::with_capacity(room);
        for entrants in entrants.chunks(LANES) {
            rosters.push(Roster::new(candidates, entrants));
        }
        rosters.resize(room, Roster::EMPTY);
        let mut minima = [u32x16::splat(simd, 0); MAX_COUNT / SQUAD_LANES];
        let mut open = Open { rosters: &mut rosters, len: entrants.len() };
        let mut kept = 0;
        while open.len > 0 {
            let slot = open.best_slot(simd, candidates, &mut minima);
            entrants[kept] = open.keep(simd, candidates, slot);
            kept += 1;
            if kept == TRIAL_SWEEPS && open.len > break_even((entrants.len() - open.len) / kept) {
                break;
            }
        }
        for slot in 0..open.len {
            entrants[kept + slot] = open.get(slot).0;
        }
        kept..kept + open.len
    })
}

/// The undecided boxes, in the first `len` slots. Later slots have no key.
struct Open<'a> {
    rosters: &'a mut [Roster],
    len: usize,
}

impl Open<'_> {
    #[inline(always)]
    fn rosters(&self) -> &[Roster] {
        &self.rosters[..self.len.div_ceil(LANES)]
    }

    #[inline(always)]
    fn get(&self, slot: usize) -> (Entrant, Outline) {
        let roster = &self.rosters[slot / LANES];
        (roster.entrant(slot % LANES), roster.outlines.get(slot % LANES))
    }

    #[inline(always)]
    fn best_slot<S: Simd, B: Shape>(
        &self,
        simd: S,
        candidates: &Candidates<B>,
        minima: &mut [u32x16<S>],
    ) -> usize {
        let squads = &self.rosters.as_chunks::<SQUAD>().0[..self.len.div_ceil(SQUAD_LANES)];
        let mut least = u32x16::splat(simd, Roster::NO_KEY);
        for (minimum, [a, b, c, d]) in minima.iter_mut().zip(squads) {
            *minimum = a.keys(simd).min(b.keys(simd)).min(c.keys(simd).min(d.keys(simd)));
            least = least.min(*minimum);
        }
        let key = least.as_slice().iter().fold(Roster::NO_KEY, |a, &b| a.min(b));

        let mut best = None;
        for (index, (minimum, squad)) in minima.iter().zip(squads).enumerate() {
            if !minimum.simd_eq(key).any_true() {
                continue;
            }
            let mut tied = 0;
            for roster in squad.iter().rev() {
                tied = tied << LANES | u64::from(roster.keys_up_to(simd, key));
            }
            while tied != 0 {
                let slot = index * SQUAD_LANES + tied.trailing_zeros() as usize;
                tied &= tied - 1;
                let is_better =
                    |best| candidates.order(&self.get(slot).0, &self.get(best).0).is_lt();
                if best.is_none_or(is_better) {
                    best = Some(slot);
                }
            }
        }
        best.expect("some box has the least key")
    }

    #[inline(always)]
    fn remove(&mut self, slot: usize) {
        self.len -= 1;
        let (entrant, outline) = self.get(self.len);
        self.rosters[slot / LANES].set(slot % LANES, entrant, &outline);
        self.rosters[self.len / LANES].keys[self.len % LANES] = Roster::NO_KEY;
    }

    /// Removes a box and all that it drops.
    #[inline(always)]
    fn keep<S: Simd, B: Shape>(
        &mut self,
        simd: S,
        candidates: &Candidates<B>,
        slot: usize,
    ) -> Entrant {
        let (kept, outline) = self.get(slot);
        let mut suspects = [[0u8; 2]; MAX_COUNT / LANES];
        let blocks = self.rosters().iter().map(|roster| &roster.outlines);
        candidates.find_suspects(
            simd,
            &outline,
            suspects.iter_mut().zip(blocks),
            #[inline(always)]
            |bytes, lanes| {
                *bytes = (lanes as u16).to_le_bytes();
            },
        );
        let words = &suspects.as_flattened().as_chunks().0[..self.len.div_ceil(SQUAD_LANES)];
        // Slots past the end still hold boxes that have moved or gone.
        let mut inside = u64::MAX >> (self.len.wrapping_neg() % SQUAD_LANES);

        // Going backwards, a box that fills a place has been looked at already.
        for (index, &word) in words.iter().enumerate().rev() {
            let itself = u64::from(index == slot / SQUAD_LANES) << (slot % SQUAD_LANES);
            let mut word = u64::from_le_bytes(word) & inside | itself;
            inside = u64::MAX;
            while let Some(bit) = word.checked_ilog2() {
                word ^= 1 << bit;
                let other = index * SQUAD_LANES + bit as usize;
                if other == slot || candidates.confirms(kept.position, self.get(other).0.position) {
                    self.remove(other);
                }
            }
        }
        kept
    }
}
