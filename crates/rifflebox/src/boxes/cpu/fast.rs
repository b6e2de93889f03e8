//! Fast NMS, in which any better box drops a box. No verdict depends on another, so each box just
//! searches the tree. Its own leaf comes first, since that mostly holds a box that drops it.

use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::{Simd, dispatch};

use super::leaf::Leaf;
use super::scene::{Candidate, Judge, NOBODY, Scene};
use super::tree::{Frontier, Tree};
use crate::Result;
use crate::boxes::geometry::Shape;
use crate::boxes::geometry::screen::{LANES, set_lanes};
use crate::cpu::{Workers, collected};

/// Moves the kept ones of `candidates`, of which there is at least one, to the front, and counts them.
pub(super) fn keep<B: Shape>(
    scene: &Scene<B>,
    candidates: &mut [Candidate],
    workers: Workers<'_>,
) -> Result<usize> {
    let tree = Tree::new(scene, candidates, workers)?;
    let marks = collected(tree.leaves.iter().map(|_| AtomicU16::new(0)))?;
    workers.try_for_each_piece(tree.leaves.len(), |leaves| {
        let frontier = &mut Frontier::default();
        dispatch!(scene.level, simd => {
            for leaf in leaves {
                marks[leaf].store(kept_lanes(simd, scene, &tree, leaf, frontier)?, Relaxed);
            }
            Result::<()>::Ok(())
        })
    })?;
    Ok(tree.list(|leaf| marks[leaf].load(Relaxed).into(), candidates, workers))
}

#[inline(always)]
fn kept_lanes<S: Simd, B: Shape>(
    simd: S,
    scene: &Scene<B>,
    tree: &Tree,
    index: usize,
    frontier: &mut Frontier,
) -> Result<u16> {
    let (leaf, mut kept) = (&tree.leaves[index], 0);
    'lanes: for lane in 0..LANES {
        let (own, outline) = (leaf.candidate(lane), leaf.outlines.get(lane));
        if own.position == NOBODY.position {
            break;
        }
        let mates = scene.suspects_in(simd, &outline, &leaf.outlines) & !(1 << lane);
        if any_drops(simd, scene, leaf, mates, own, &scene.judge_of_few(own.position)) {
            continue;
        }
        let others = tree.search(simd, &scene.screen.probe(&outline), frontier);
        scene.check_interrupt(others.len())?;
        let judge = scene.judge(own.position);
        for &other in others.iter().filter(|&&other| other as usize != index) {
            let other = &tree.leaves[other as usize];
            let suspects = scene.suspects_in(simd, &outline, &other.outlines);
            if any_drops(simd, scene, other, suspects, own, &judge) {
                continue 'lanes;
            }
        }
        kept |= 1 << lane;
    }
    Ok(kept)
}

#[inline(always)]
fn any_drops<S: Simd, B: Shape>(
    simd: S,
    scene: &Scene<B>,
    leaf: &Leaf,
    suspects: u32,
    own: Candidate,
    judge: &Judge<'_, B>,
) -> bool {
    for lane in set_lanes(suspects & leaf.keys_up_to(simd, own.key)) {
        let other = leaf.candidate(lane);
        if scene.order(&other, &own).is_lt() && judge.is_dropped_by(other.position) {
            return true;
        }
    }
    false
}
