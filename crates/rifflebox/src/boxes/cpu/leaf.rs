//! Sixteen candidates with their outlines, laid out for SIMD.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::scene::{Candidate, Scene};
use crate::boxes::geometry::screen::{Block, LANES};
use crate::boxes::geometry::{Frame, Shape};
use crate::primitives::sort::cpu::Keyed;

#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub(crate) outlines: Block,
    pub(super) keys: [u32; LANES],
    pub(crate) rows: [u32; LANES],
}

impl Leaf {
    #[inline(always)]
    pub(crate) fn new<B: Shape>(
        scene: &Scene<B>,
        candidates: &[Candidate; LANES],
        frame: &Frame,
    ) -> Self {
        let (mut keys, mut rows) = ([0; LANES], [0; LANES]);
        for lane in 0..LANES {
            (keys[lane], rows[lane]) = (candidates[lane].key, candidates[lane].position);
        }
        Self { outlines: scene.outlines(candidates, frame), keys, rows }
    }

    #[inline(always)]
    pub(crate) fn candidate(&self, lane: usize) -> Candidate {
        Keyed { key: self.keys[lane], position: self.rows[lane] }
    }

    /// A bit for each lane whose key is at most `key`.
    #[inline(always)]
    pub(super) fn keys_up_to<S: Simd>(&self, simd: S, key: u32) -> u32 {
        u32x16::from_slice(simd, &self.keys).simd_le(key).to_bitmask() as u32
    }
}
