//! Sixteen entrants with their outlines, laid out for SIMD.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::candidates::{Candidates, Entrant};
use crate::primitives::boxes::Shape;
use crate::primitives::boxes::screen::{Block, LANES, Outline};
use crate::primitives::sort::cpu::Keyed;

#[derive(Clone, Copy)]
pub(super) struct Roster {
    pub(super) outlines: Block,
    pub(super) keys: [u32; LANES],
    pub(super) rows: [u32; LANES],
}

impl Roster {
    /// No entrant has this key: it would be that of a NaN.
    pub(super) const NO_KEY: u32 = u32::MAX;

    pub(super) const EMPTY: Self =
        Self { outlines: Block::EMPTY, keys: [Self::NO_KEY; LANES], rows: [0; LANES] };

    /// Of at most `LANES` entrants.
    #[inline(always)]
    pub(super) fn new<B: Shape>(candidates: &Candidates<B>, entrants: &[Entrant]) -> Self {
        let mut roster = Self { outlines: candidates.outlines(entrants), ..Self::EMPTY };
        for (lane, entrant) in (0..LANES).zip(entrants) {
            (roster.keys[lane], roster.rows[lane]) = (entrant.key, entrant.position);
        }
        roster
    }

    #[inline(always)]
    pub(super) fn entrant(&self, lane: usize) -> Entrant {
        Keyed { key: self.keys[lane], position: self.rows[lane] }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, lane: usize, entrant: Entrant, outline: &Outline) {
        self.outlines.set(lane, outline);
        (self.keys[lane], self.rows[lane]) = (entrant.key, entrant.position);
    }

    #[inline(always)]
    pub(super) fn keys<S: Simd>(&self, simd: S) -> u32x16<S> {
        u32x16::from_slice(simd, &self.keys)
    }

    /// A bit for each lane whose key is at most `key`.
    #[inline(always)]
    pub(super) fn keys_up_to<S: Simd>(&self, simd: S, key: u32) -> u32 {
        self.keys(simd).simd_le(key).to_bitmask() as u32
    }
}
