//! Selection among a handful of boxes, such as a class of one picture: keep the best one, screen
//! all leaves against it, and repeat. Anything that a [sweep](super::sweep) prepares would cost more.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};
use smallvec::SmallVec;

use super::leaf::Leaf;
use super::scene::{Candidate, NOBODY, Scene, padded};
use crate::boxes::geometry::Shape;
use crate::boxes::geometry::screen::{LANES, set_bits};
use crate::cpu::Workers;

/// A `u128` has a bit for each.
pub(super) const MAX_COUNT: usize = 128;

/// Moves the kept ones of at most `MAX_COUNT` candidates to the front, and counts them.
pub(super) fn keep<B: Shape>(scene: &Scene<B>, candidates: &mut [Candidate]) -> usize {
    let frame = scene.frame_for(candidates, Workers::SERIAL);
    let mut room = SmallVec::<[Leaf; MAX_COUNT / LANES]>::new();
    dispatch!(scene.level, simd => {
        for members in candidates.chunks(LANES) {
            room.push(Leaf::new(scene, &padded(members), &frame));
        }
        let leaves = &mut room[..];
        let (mut open, mut kept) = (u128::MAX >> (MAX_COUNT - candidates.len()), 0);
        while open != 0 {
            let slot = best_slot(simd, scene, leaves);
            let leaf = &mut leaves[slot / LANES];
            let (best, outline) = (leaf.candidate(slot % LANES), leaf.outlines.get(slot % LANES));
            (candidates[kept], kept) = (best, kept + 1);
            (leaf.keys[slot % LANES], open) = (NOBODY.key, open & !(1 << slot));

            let mut suspects = 0;
            let blocks = leaves.iter().rev().map(|leaf| ((), &leaf.outlines));
            scene.find_suspects(
                simd,
                &outline,
                blocks,
                #[inline(always)]
                |(), lanes| suspects = suspects << LANES | u128::from(lanes),
            );
            let (judge, suspects) = (scene.judge(best.position), suspects & open);
            for first in [0, MAX_COUNT / 2] {
                for slot in set_bits((suspects >> first) as u64).map(|bit| first + bit) {
                    let leaf = &mut leaves[slot / LANES];
                    if judge.drops(leaf.rows[slot % LANES]) {
                        (leaf.keys[slot % LANES], open) = (NOBODY.key, open & !(1 << slot));
                    }
                }
            }
        }
        kept
    })
}

/// A box that is decided has the key of `NOBODY`, and at least one is not.
#[inline(always)]
fn best_slot<S: Simd, B: Shape>(simd: S, scene: &Scene<B>, leaves: &[Leaf]) -> usize {
    let mut least = u32x16::splat(simd, NOBODY.key);
    for leaf in leaves {
        least = least.min(u32x16::from_slice(simd, &leaf.keys));
    }
    let (key, mut tied) = (least.reduce_min(), 0);
    for leaf in leaves.iter().rev() {
        tied = tied << LANES | u128::from(leaf.keys_up_to(simd, key));
    }
    let candidate = |slot: usize| leaves[slot / LANES].candidate(slot % LANES);
    let mut best = tied.trailing_zeros() as usize;
    while tied & (tied - 1) != 0 {
        tied &= tied - 1;
        let slot = tied.trailing_zeros() as usize;
        if scene.order(&candidate(slot), &candidate(best)).is_lt() {
            best = slot;
        }
    }
    best
}
