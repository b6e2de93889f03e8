//! Selection among many boxes, in order of place instead of score, so that memory stays in the cache
//! and threads can work on separate parts of the scene.
//!
//! A box is kept exactly when no better box that overlaps it is. So search the tree around any
//! undecided box. If a better undecided one would drop it, climb to that one and come back later.
//! If not, keep the box and strike out all that it drops.
//!
//! Climbs are wasted searches, and two things make them rare. Each *round* starts only from boxes
//! above a falling bar, and a thread takes those of its piece of the scene by score. Once most boxes
//! are decided, the rest move to a smaller tree.
//!
//! Every mark is true whenever it is made, so threads that meet at worst repeat a search. But they
//! would all climb a long chain, each with its own copy of the path. So once one is found, a single
//! thread decides the rest in order of score, which needs no climbs.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16};

use fearless_simd::{Simd, dispatch};

use super::scene::{Candidate, Judge, NOBODY, Scene};
use super::tree::{Frontier, Tree};
use crate::Result;
use crate::boxes::geometry::screen::{LANES, set_lanes};
use crate::boxes::geometry::{Shape, sample};
use crate::cpu::{Workers, collected, nth_part, vec_with_capacity};
use crate::primitives::sort::cpu::{Keyed, sort};

/// In a huge crowd, each thread's lists take up to a byte for every box.
const MAX_THREADS: usize = 32;

/// The most leaves that a thread takes at a time. They stay in the second-level cache.
const PIECE: usize = 512;
/// The same for the last round, in which climbs are rare anyway.
const LAST_PIECE: usize = 32;

/// The bars are the keys at these ranks of a sample. The few boxes of the first round are spread
/// over the scene, and drop most large boxes, which every small one would have to test.
const SAMPLE: usize = 256;
const BAR_RANKS: [usize; 3] = [1, 16, 64];

/// More threads than this skip all bars but the first. Each round sends them through other cores'
/// caches again: on 16 Xeon cores, the two later ones of 100,000 boxes were no faster than on one.
const FEW_THREADS: usize = 4;

/// The open boxes move to a new tree when they are fewer than one in this many.
const SPARSE: usize = 2;

/// Threads may always climb this far, however few the boxes.
const SHORT_PATH: usize = 256;

/// Moves the kept ones of `candidates` to the front, and counts them.
pub(super) fn keep<B: Shape>(
    scene: &Scene<B>,
    candidates: &mut [Candidate],
    workers: Workers<'_>,
) -> Result<usize> {
    let mut keys = Vec::from_iter(sample(candidates, SAMPLE).map(|candidate| candidate.key));
    keys.sort_unstable();
    let mut field = Field::new(scene, Tree::new(scene, candidates, workers)?, candidates.len())?;
    let mut kept = 0;
    let ranks = if workers.count() > FEW_THREADS { &BAR_RANKS[..1] } else { &BAR_RANKS };
    for bar in ranks.iter().map(|&rank| keys[rank]).chain([NOBODY.key]) {
        field.decide_up_to(bar, workers.at_most(MAX_THREADS))?;
        let open = field.marks.iter().map(|marks| marks.undecided().count_ones() as usize).sum();
        if open == 0 {
            break;
        }
        if open < field.count / SPARSE {
            kept += field.list(Marks::kept, &mut candidates[kept..], workers);
            field.list(Marks::undecided, &mut candidates[kept..], workers);
            let frame = field.tree.frame;
            drop(field);
            let tree = Tree::of_arranged(scene, frame, &candidates[kept..kept + open], workers)?;
            field = Field::new(scene, tree, open)?;
        }
    }
    Ok(kept + field.list(Marks::kept, &mut candidates[kept..], workers))
}

/// A tree, and what is known of its boxes.
struct Field<'a, B> {
    scene: &'a Scene<B>,
    tree: Tree,
    marks: Vec<Marks>,
    count: usize,
}

impl<'a, B: Shape> Field<'a, B> {
    fn new(scene: &'a Scene<B>, tree: Tree, count: usize) -> Result<Self> {
        let marks = collected((0..count).step_by(LANES).map(|first| Marks {
            undecided: AtomicU16::new(u16::MAX >> (first + LANES).saturating_sub(count)),
            kept: AtomicU16::new(0),
        }))?;
        Ok(Self { scene, tree, marks, count })
    }

    fn list(
        &self,
        lanes: impl Fn(&Marks) -> u32 + Sync,
        list: &mut [Candidate],
        workers: Workers<'_>,
    ) -> usize {
        self.tree.list(|leaf| lanes(&self.marks[leaf]), list, workers)
    }

    /// Decides at least the boxes whose key is at most `bar`.
    fn decide_up_to(&self, bar: u32, workers: Workers<'_>) -> Result<()> {
        let leaves = self.marks.len();
        let longest = if bar == NOBODY.key { LAST_PIECE } else { PIECE };
        let pieces = workers.piece_count().div_ceil(2).max(leaves.div_ceil(longest)).min(leaves);
        let longest_path = SHORT_PATH.max(self.count / MAX_THREADS);
        let has_long_chain = AtomicBool::new(false);
        workers.try_for_each_number(pieces, |piece| {
            let mut climber = Climber::new(self, longest_path);
            if !has_long_chain.load(Relaxed)
                && !climber.decide_by_score(nth_part(leaves, pieces, piece), bar)?
            {
                has_long_chain.store(true, Relaxed);
            }
            Result::<()>::Ok(())
        })?;
        if has_long_chain.into_inner() {
            Climber::new(self, usize::MAX).decide_by_score(0..leaves, NOBODY.key)?;
        }
        Ok(())
    }
}

/// A bit for each box of a leaf. A kept box stays undecided until all its strikes are made.
struct Marks {
    undecided: AtomicU16,
    kept: AtomicU16,
}

impl Marks {
    #[inline(always)]
    fn undecided(&self) -> u32 {
        self.undecided.load(Acquire).into()
    }

    fn kept(&self) -> u32 {
        self.kept.load(Relaxed).into()
    }
}

/// A box's leaf times `LANES`, plus its lane.
type Slot = u32;

fn leaf_and_lane(slot: Slot) -> (usize, usize) {
    (slot as usize / LANES, slot as usize % LANES)
}

/// The undecided boxes of a leaf that pass the screen.
#[derive(Clone, Copy, Default)]
struct Found {
    leaf: u32,
    lanes: u32,
}

struct Climber<'a, B> {
    scene: &'a Scene<B>,
    tree: &'a Tree,
    marks: &'a [Marks],
    frontier: Frontier,
    /// Only so many of them count.
    found: Vec<Found>,
    found_count: usize,
    /// Each box here waits for the next.
    path: Vec<Slot>,
    longest_path: usize,
}

impl<'a, B: Shape> Climber<'a, B> {
    fn new(field: &'a Field<'a, B>, longest_path: usize) -> Self {
        let Field { scene, ref tree, ref marks, .. } = *field;
        let (frontier, found, path) = Default::default();
        Self { scene, tree, marks, frontier, found, found_count: 0, path, longest_path }
    }

    #[inline(always)]
    fn undecided(&self, leaf: usize) -> u32 {
        self.marks[leaf].undecided()
    }

    #[inline(always)]
    fn is_undecided(&self, slot: Slot) -> bool {
        let (leaf, lane) = leaf_and_lane(slot);
        self.undecided(leaf) >> lane & 1 == 1
    }

    /// Decides the open boxes of `leaves` whose key is at most `bar`, by rising key. False if it
    /// gives up on a path that is too long.
    fn decide_by_score(&mut self, leaves: Range<usize>, bar: u32) -> Result<bool> {
        let mut starts = vec_with_capacity(leaves.len() * LANES)?;
        dispatch!(self.scene.level, simd => {
            for leaf in leaves {
                let members = &self.tree.leaves[leaf];
                for lane in set_lanes(self.undecided(leaf) & members.keys_up_to(simd, bar)) {
                    starts.push(Keyed { key: members.keys[lane], position: (leaf * LANES + lane) as Slot });
                }
            }
            sort(&mut starts, Workers::SERIAL)?;
            for start in &starts {
                if self.is_undecided(start.position) && !self.decide(simd, start.position)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    #[inline(always)]
    fn decide<S: Simd>(&mut self, simd: S, start: Slot) -> Result<bool> {
        self.path.push(start);
        while let Some(&slot) = self.path.last() {
            if !self.is_undecided(slot) {
                self.path.pop();
                continue;
            }
            self.search(simd, slot)?;
            let (leaf, lane) = leaf_and_lane(slot);
            let judge = self.scene.judge(self.tree.leaves[leaf].rows[lane]);
            if let Some(better) = self.best_threat(simd, slot, &judge) {
                if self.path.len() == self.longest_path {
                    return Ok(false);
                }
                self.path.push(better);
            } else if self.is_undecided(slot) {
                // Had the search missed a kept box for being decided, its strike would show by now.
                self.keep(slot, &judge);
            }
        }
        Ok(true)
    }

    /// Fills `found` with the boxes that may overlap this one enough.
    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, slot: Slot) -> Result<()> {
        let (own_leaf, own_lane) = leaf_and_lane(slot);
        let query = self.tree.leaves[own_leaf].outlines.get(own_lane);
        let probe = self.scene.screen.probe(&query);
        let leaves = self.tree.search(simd, &probe, &mut self.frontier);
        if self.found.len() < leaves.len() {
            self.found.resize(leaves.len(), Found::default());
        }
        let mut count = 0;
        let blocks = leaves.iter().map(|&leaf| (leaf, &self.tree.leaves[leaf as usize].outlines));
        self.scene.find_suspects(
            simd,
            &query,
            blocks,
            #[inline(always)]
            |leaf, suspects| {
                let undecided = self.marks[leaf as usize].undecided();
                let itself = u32::from(leaf as usize == own_leaf) << own_lane;
                let lanes = suspects & undecided & !itself;
                self.found[count] = Found { leaf, lanes };
                count += usize::from(lanes != 0);
            },
        );
        self.found_count = count;
        if self.scene.suspects_need_confirming() {
            self.scene.prefetch(self.tree.leaves[own_leaf].rows[own_lane]);
            for &Found { leaf, lanes } in &self.found[..self.found_count] {
                let rows = &self.tree.leaves[leaf as usize].rows;
                set_lanes(lanes).for_each(|lane| self.scene.prefetch(rows[lane]));
            }
        }
        self.scene.check_interrupt(leaves.len())
    }

    /// The best of the found boxes that is better than this one and would drop it.
    #[inline(always)]
    fn best_threat<S: Simd>(&self, simd: S, slot: Slot, judge: &Judge<'_, B>) -> Option<Slot> {
        let (scene, (leaf, lane)) = (self.scene, leaf_and_lane(slot));
        let own = self.tree.leaves[leaf].candidate(lane);
        let (mut best, mut threat) = (own, None);
        for &Found { leaf, lanes } in &self.found[..self.found_count] {
            let members = &self.tree.leaves[leaf as usize];
            for lane in set_lanes(lanes & members.keys_up_to(simd, best.key)) {
                let other = members.candidate(lane);
                if scene.order(&other, &best).is_lt() && judge.is_dropped_by(other.position) {
                    (best, threat) = (other, Some(leaf * LANES as u32 + lane as u32));
                }
            }
        }
        threat
    }

    /// Keeps a box that none of the found ones threatens.
    #[inline(always)]
    fn keep(&self, slot: Slot, judge: &Judge<'_, B>) {
        let (scene, (own_leaf, own_lane)) = (self.scene, leaf_and_lane(slot));
        let own = self.tree.leaves[own_leaf].candidate(own_lane);
        for &Found { leaf, lanes } in &self.found[..self.found_count] {
            // Such suspects overlap it enough, so a better one would have been a threat.
            if !scene.suspects_need_confirming() {
                self.mark_decided(leaf as usize, lanes as u16);
                continue;
            }
            let mut struck = 0;
            for lane in set_lanes(lanes) {
                let other = self.tree.leaves[leaf as usize].candidate(lane);
                let is_worse = scene.order(&own, &other).is_lt();
                let is_dropped = is_worse && judge.drops(other.position);
                struck |= u16::from(is_dropped) << lane;
            }
            self.mark_decided(leaf as usize, struck);
        }
        self.marks[own_leaf].kept.fetch_or(1 << own_lane, Relaxed);
        self.mark_decided(own_leaf, 1 << own_lane);
    }

    #[inline(always)]
    fn mark_decided(&self, leaf: usize, lanes: u16) {
        self.marks[leaf].undecided.fetch_and(!lanes, Release);
        if self.undecided(leaf) == 0 {
            self.tree.retire(leaf);
        }
    }
}
