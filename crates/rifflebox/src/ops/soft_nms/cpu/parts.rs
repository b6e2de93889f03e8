//! Cutting a group into parts that do not touch, and whose picks therefore do not affect each other.
//!
//! Boxes whose outlines pass the screen are joined into sets: first within each leaf, with bit
//! masks, and then between the leaves that meet, with a union-find that threads share.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::{Simd, dispatch};

use crate::Result;
use crate::boxes::cpu::{Candidate, Frontier, Groups, Scene, Tree};
use crate::boxes::geometry::Shape;
use crate::boxes::geometry::screen::{LANES, Screen, set_lanes};
use crate::cpu::{Workers, collected, filled_vec};

/// Small sets share a part, until it has this many boxes.
const LEAST_PART: usize = 256;

/// Where leaves meet more later leaves than this on average, most boxes hang together, and finding
/// that out could take longer than the picks.
const MOST_LEAVES_MET: usize = 48;

/// The `count` boxes of `tree`, part after part and in its order within each. `None` if they crowd.
pub(super) fn split<B: Shape>(
    scene: &Scene<B>,
    tree: &Tree,
    count: usize,
    workers: Workers<'_>,
) -> Result<Option<(Vec<Candidate>, Groups)>> {
    let Some(mut roots) = find_sets(scene, tree, workers)? else { return Ok(None) };
    roots.truncate(count);
    let mut sizes = filled_vec(0, count)?;
    for slot in 0..count {
        // A parent comes before its children, and so has its root by now.
        roots[slot] = roots[roots[slot] as usize];
        sizes[roots[slot] as usize] += 1;
    }
    let (mut lens, mut parts) = (vec![0u32], sizes);
    for size_then_part in parts.iter_mut().filter(|size| **size > 0) {
        if lens[lens.len() - 1] as usize >= LEAST_PART {
            lens.push(0);
        }
        let part = lens.len() - 1;
        lens[part] += std::mem::replace(size_then_part, part as u32);
    }
    let starts = lens.iter().scan(0, |start, len| Some(std::mem::replace(start, *start + len)));
    let (mut next, mut members) =
        (Vec::from_iter(starts), filled_vec(Candidate::default(), count)?);
    for (slot, &root) in roots.iter().enumerate() {
        let place = &mut next[parts[root as usize] as usize];
        members[*place as usize] = tree.leaves[slot / LANES].candidate(slot % LANES);
        *place += 1;
    }
    Ok(Some((members, Groups::of_lens(lens))))
}

/// By slot, a slot of the same set that is no later.
fn find_sets<B: Shape>(
    scene: &Scene<B>,
    tree: &Tree,
    workers: Workers<'_>,
) -> Result<Option<Vec<u32>>> {
    let leaves = tree.leaves.len();
    let parents = collected((0..(leaves * LANES) as u32).map(AtomicU32::new))?;
    let mut mates = filled_vec([0; LANES], leaves)?;
    let piece = workers.piece_len(leaves);
    workers.for_each(mates.chunks_mut(piece).enumerate(), |(index, mates)| {
        dispatch!(scene.level, simd => {
            for (leaf, mates) in (index * piece..).zip(mates) {
                *mates = mates_in(simd, &scene.screen, tree, leaf);
                for (lane, mates) in mates.iter().enumerate() {
                    let first = (leaf * LANES) as u32 + mates.trailing_zeros();
                    parents[leaf * LANES + lane].store(first, Relaxed);
                }
            }
        });
    });
    let sets = Sets { screen: &scene.screen, tree, mates: &mates, parents: &parents };
    let outcome = workers.try_for_each_piece(leaves, |leaves| {
        // A leaf of outliers may meet all the others.
        let mut allowed = leaves.len() * MOST_LEAVES_MET + tree.leaves.len();
        let frontier = &mut Frontier::default();
        dispatch!(scene.level, simd => {
            for leaf in leaves {
                let met = sets.join_with_later_leaves(simd, leaf, frontier);
                allowed = allowed.checked_sub(met).ok_or(())?;
            }
            Result::<(), ()>::Ok(())
        })
    });
    Ok(outcome.ok().map(|()| parents.into_iter().map(AtomicU32::into_inner).collect()))
}

/// For each lane of a leaf, a bit for each that it is linked to within the leaf, and for itself.
#[inline(always)]
fn mates_in<S: Simd>(simd: S, screen: &Screen, tree: &Tree, leaf: usize) -> [u16; LANES] {
    let (block, mut mates) = (&tree.leaves[leaf].outlines, std::array::from_fn(|lane| 1 << lane));
    for lane in 0..LANES {
        let near =
            screen.probe(&block.get(lane)).passing(simd, block, &block.area) as u16 | 1 << lane;
        let joined =
            mates.iter().fold(0u16, |all, &set: &u16| all | if set & near != 0 { set } else { 0 });
        for set in &mut mates {
            *set = if *set & joined != 0 { joined } else { *set };
        }
    }
    mates
}

struct Sets<'a> {
    screen: &'a Screen,
    tree: &'a Tree,
    mates: &'a [[u16; LANES]],
    /// Each only ever changes to an earlier slot of its set, so a stale one is still true.
    parents: &'a [AtomicU32],
}

impl Sets<'_> {
    /// Returns how many it meets.
    #[inline(always)]
    fn join_with_later_leaves<S: Simd>(
        &self,
        simd: S,
        leaf: usize,
        frontier: &mut Frontier,
    ) -> usize {
        let own = &self.tree.leaves[leaf].outlines;
        let is_later = |leaves: std::ops::Range<usize>| leaves.end > leaf + 1;
        let met = self.tree.search_where(
            simd,
            &Screen::MEETING.probe(&own.union(simd)),
            frontier,
            is_later,
        );
        for other in met.iter().map(|&other| other as usize) {
            let is_one_set = |leaf: usize| self.mates[leaf][0] == u16::MAX;
            if is_one_set(leaf)
                && is_one_set(other)
                && self.root(leaf * LANES) == self.root(other * LANES)
            {
                continue;
            }
            let block = &self.tree.leaves[other].outlines;
            let mut near = Screen::MEETING.probe(&block.union(simd)).passing(simd, own, &own.area);
            while let Some(first) = set_lanes(near).next() {
                let (set, mut linked) = (u32::from(self.mates[leaf][first]), 0);
                for lane in set_lanes(near & set) {
                    linked |= self.screen.probe(&own.get(lane)).passing(simd, block, &block.area);
                }
                while let Some(lane) = set_lanes(linked).next() {
                    self.join(leaf * LANES + first, other * LANES + lane);
                    linked &= !u32::from(self.mates[other][lane]);
                }
                near &= !set;
            }
        }
        met.len()
    }

    fn join(&self, mut a: usize, mut b: usize) {
        loop {
            (a, b) = (self.root(a), self.root(b));
            let (early, late) = (a.min(b) as u32, a.max(b) as u32);
            let parent = &self.parents[late as usize];
            if a == b || parent.compare_exchange(late, early, Relaxed, Relaxed).is_ok() {
                return;
            }
        }
    }

    /// It halves the path as it goes.
    fn root(&self, mut slot: usize) -> usize {
        loop {
            let parent = self.parents[slot].load(Relaxed);
            let grandparent = self.parents[parent as usize].load(Relaxed);
            if parent == grandparent {
                return parent as usize;
            }
            self.parents[slot].store(grandparent, Relaxed);
            slot = grandparent as usize;
        }
    }
}
