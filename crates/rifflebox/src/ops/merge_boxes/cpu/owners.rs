//! Finding the best kept box that drops each dropped one.
//!
//! The dropped boxes of a group go into a tree. The kept ones then search it, best first, and each
//! claims what it overlaps and nobody has claimed. Threads split the tree's leaves, not the kept
//! boxes, so each sees the claims in order and can retire the leaves that it is done with.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::{Simd, dispatch};

use crate::Result;
use crate::boxes::Problem;
use crate::boxes::cpu::{Candidate, Frontier, Groups, NANOS_PER_BOX, Scene, Tree};
use crate::boxes::geometry::Shape;
use crate::boxes::geometry::screen::{LANES, Outline, set_lanes};
use crate::cpu::{Workers, collected, filled_vec, vec_with_capacity};
use crate::primitives::sort::cpu::Keyed;

/// The owner of a box that takes no part. As a signed number it is -1.
pub(super) const LEFT_OUT: u32 = u32::MAX;

const UNOWNED: u32 = u32::MAX - 1;

/// By row, the owners before any is found.
pub(super) fn unclaimed(problem: &Problem<'_>, candidates: &[Candidate]) -> Result<Vec<u32>> {
    let mut owners = filled_vec(LEFT_OUT, problem.count)?;
    candidates.iter().for_each(|candidate| owners[candidate.position as usize] = UNOWNED);
    Ok(owners)
}

/// Fills in the [`unclaimed`] owners with their positions in `kept`.
pub(super) fn find<B: Shape>(
    problem: &Problem<'_>,
    scene: &Scene<B>,
    kept: &[Candidate],
    mut owners: Vec<u32>,
    workers: Workers<'_>,
) -> Result<Vec<u32>> {
    // Here a box's key is its own position in `kept`.
    let mut candidates = vec_with_capacity(problem.count)?;
    for (key, candidate) in (0..).zip(kept) {
        owners[candidate.position as usize] = key;
        candidates.push(Keyed { key, position: candidate.position });
    }
    let all = (0..).zip(&owners).map(|(position, &key)| Keyed { key, position });
    candidates.extend(all.filter(|candidate| candidate.key == UNOWNED));

    let owners: Vec<AtomicU32> = owners.into_iter().map(AtomicU32::new).collect();
    let groups = Groups::sort(&mut candidates, problem.groups, workers)?;
    groups.try_for_each(&mut candidates, workers, |_, group, workers| {
        let (kept, dropped) =
            group.split_at(group.partition_point(|candidate| candidate.key != UNOWNED));
        if kept.len() > 1 && !dropped.is_empty() {
            return claim_all(scene, kept, dropped, &owners, workers);
        }
        dropped
            .iter()
            .for_each(|other| owners[other.position as usize].store(kept[0].key, Relaxed));
        Ok(())
    })?;
    Ok(owners.into_iter().map(AtomicU32::into_inner).collect())
}

fn claim_all<B: Shape>(
    scene: &Scene<B>,
    kept: &[Candidate],
    dropped: &[Candidate],
    owners: &[AtomicU32],
    workers: Workers<'_>,
) -> Result<()> {
    let workers = workers.for_nanos(dropped.len() * NANOS_PER_BOX);
    let tree = Tree::new(scene, dropped, workers)?;
    let claimants = collected(
        kept.iter().map(|&candidate| (candidate, scene.outline(candidate.position, &tree.frame))),
    )?;
    let mut unclaimed =
        collected(dropped.chunks(LANES).map(|lanes| u16::MAX >> (LANES - lanes.len())))?;

    let share = unclaimed.len().div_ceil(workers.count());
    workers.try_for_each(unclaimed.chunks_mut(share).enumerate(), |(index, unclaimed)| {
        let leaves = index * share..index * share + unclaimed.len();
        let mut own_share = Share { scene, tree: &tree, owners, leaves, unclaimed };
        let mut frontier = Frontier::default();
        dispatch!(scene.level, simd => {
            for (claimant, outline) in &claimants {
                own_share.claim(simd, *claimant, outline, &mut frontier)?;
            }
            Ok(())
        })
    })
}

/// The leaves that one thread looks after.
struct Share<'a, B> {
    scene: &'a Scene<B>,
    tree: &'a Tree,
    owners: &'a [AtomicU32],
    leaves: Range<usize>,
    /// A bit for each box of those leaves.
    unclaimed: &'a mut [u16],
}

impl<B: Shape> Share<'_, B> {
    #[inline(always)]
    fn claim<S: Simd>(
        &mut self,
        simd: S,
        claimant: Candidate,
        outline: &Outline,
        frontier: &mut Frontier,
    ) -> Result<()> {
        let Self { scene, tree, owners, ref leaves, ref mut unclaimed } = *self;
        let judge = scene.judge(claimant.position);
        let is_ours = |part: Range<usize>| part.start < leaves.end && leaves.start < part.end;
        let found = tree.search_where(simd, &scene.screen.probe(outline), frontier, is_ours);
        let blocks =
            found.iter().map(|&leaf| (leaf as usize, &tree.leaves[leaf as usize].outlines));
        scene.find_suspects(
            simd,
            outline,
            blocks,
            #[inline(always)]
            |leaf, suspects| {
                let unclaimed = &mut unclaimed[leaf - leaves.start];
                for lane in set_lanes(suspects & u32::from(*unclaimed)) {
                    let row = tree.leaves[leaf].rows[lane];
                    if judge.drops(row) {
                        owners[row as usize].store(claimant.key, Relaxed);
                        *unclaimed &= !(1 << lane);
                    }
                }
                if *unclaimed == 0 {
                    tree.retire(leaf);
                }
            },
        );
        scene.check_interrupt(found.len())
    }
}
