//! Selection among many boxes, in order of place instead of score, so that memory stays in the cache
//! and threads can work on separate parts of the scene.
//!
//! A box is kept exactly when no better box that overlaps it is. So search the tree around any
//! undecided box. If a better undecided one would drop it, climb to that one and come back later.
//! If not, keep the box and strike out all that it drops. Starting from the best box of a
//! neighbourhood makes climbs rare.
//!
//! Every mark is true whenever it is made, so threads that meet at worst repeat a search. But they
//! would all climb a long chain, each with its own copy of the path. So once one is found, a single
//! thread decides the rest in order of score, which needs no climbs.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16};

use fearless_simd::{Simd, dispatch};

use super::scene::{Candidate, Judge, Scene};
use super::tree::{Frontier, Tree};
use crate::Result;
use crate::boxes::geometry::Shape;
use crate::boxes::geometry::screen::{LANES, set_lanes};
use crate::cpu::{Workers, vec_with_capacity};
use crate::primitives::sort::cpu::{Keyed, sort};

/// In a huge crowd, each thread's lists take up to a byte for every box.
const MAX_THREADS: usize = 32;

/// The leaves that a thread takes at a time.
const PIECE: usize = 32;

/// One piece in this many has its best box decided before any piece is finished. Being spread over
/// the scene, those drop most large boxes, which every box of the first pieces would have to test.
const PIECES_PER_EARLY_START: usize = 16;

/// Threads may always climb this far, however few the boxes.
const SHORT_PATH: usize = 256;

const NO_START: u64 = u64::MAX;

/// Moves the kept ones of `candidates` to the front, and counts them.
pub(super) fn keep<B: Shape>(
    scene: &Scene<B>,
    candidates: &mut [Candidate],
    workers: Workers<'_>,
) -> Result<usize> {
    let tree = Tree::new(scene, candidates, workers)?;
    let leaves = tree.leaves.len();
    let mut marks = vec_with_capacity(leaves)?;
    marks.extend(candidates.chunks(LANES).map(|lanes| Marks {
        undecided: AtomicU16::new(u16::MAX >> (LANES - lanes.len())),
        kept: AtomicU16::new(0),
    }));

    let mut pieces = vec_with_capacity(leaves.div_ceil(PIECE))?;
    pieces.extend((0..leaves).step_by(PIECE));
    let piece_at = |first: usize| first..leaves.min(first + PIECE);
    let best_key =
        |leaves: Range<usize>| tree.leaves[leaves].iter().flat_map(|leaf| leaf.keys).min();
    // Best first, or a chain of falling scores might be climbed from its far end.
    pieces.sort_by_cached_key(|&first| best_key(piece_at(first)));
    let early_starts =
        pieces[..pieces.len() / PIECES_PER_EARLY_START].iter().map(|&first| (first, 1));
    let tasks = early_starts.chain(pieces.iter().map(|&first| (first, PIECE * LANES)));
    let longest_path = SHORT_PATH.max(candidates.len() / MAX_THREADS);
    let has_long_chain = AtomicBool::new(false);
    workers.at_most(MAX_THREADS).for_each(tasks, |(first, count)| {
        let mut climber = Climber::new(scene, &tree, &marks, longest_path);
        if !has_long_chain.load(Relaxed)
            && !dispatch!(scene.level, simd => climber.decide_best(simd, piece_at(first), count))
        {
            has_long_chain.store(true, Relaxed);
        }
    });
    if has_long_chain.into_inner() {
        Climber::new(scene, &tree, &marks, usize::MAX).decide_by_score(workers)?;
    }

    let mut kept = 0;
    for (leaf, marks) in tree.leaves.iter().zip(marks) {
        for lane in set_lanes(marks.kept.into_inner().into()) {
            candidates[kept] = leaf.candidate(lane);
            kept += 1;
        }
    }
    Ok(kept)
}

/// A bit for each box of a leaf. A kept box stays undecided until all its strikes are made.
struct Marks {
    undecided: AtomicU16,
    kept: AtomicU16,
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
    found: Vec<Found>,
    /// Each box here waits for the next.
    path: Vec<Slot>,
    longest_path: usize,
}

impl<'a, B: Shape> Climber<'a, B> {
    fn new(scene: &'a Scene<B>, tree: &'a Tree, marks: &'a [Marks], longest_path: usize) -> Self {
        let (frontier, found, path) = Default::default();
        Self { scene, tree, marks, frontier, found, path, longest_path }
    }

    #[inline(always)]
    fn undecided(&self, leaf: usize) -> u32 {
        self.marks[leaf].undecided.load(Acquire).into()
    }

    #[inline(always)]
    fn is_undecided(&self, slot: Slot) -> bool {
        let (leaf, lane) = leaf_and_lane(slot);
        self.undecided(leaf) >> lane & 1 == 1
    }

    /// The least key among a leaf's undecided boxes, with that box's slot in the low half.
    #[inline(always)]
    fn start_in(&self, leaf: usize) -> u64 {
        let keys = &self.tree.leaves[leaf].keys;
        let start = |lane: usize| u64::from(keys[lane]) << 32 | (leaf * LANES + lane) as u64;
        set_lanes(self.undecided(leaf)).map(start).min().unwrap_or(NO_START)
    }

    /// Decides the best `count` open boxes of at most `PIECE` leaves, by rising key. False if it
    /// gives up on a path that is too long.
    #[inline(always)]
    fn decide_best<S: Simd>(&mut self, simd: S, leaves: Range<usize>, count: usize) -> bool {
        let mut starts = [NO_START; PIECE];
        for (start, leaf) in starts.iter_mut().zip(leaves.clone()) {
            *start = self.start_in(leaf);
        }
        for _ in 0..count {
            let start = starts.into_iter().fold(NO_START, u64::min);
            if start == NO_START {
                break;
            }
            if !self.decide(simd, start as Slot) {
                return false;
            }
            let (leaf, _) = leaf_and_lane(start as Slot);
            starts[leaf - leaves.start] = self.start_in(leaf);
        }
        true
    }

    /// Decides all open boxes, by rising key.
    fn decide_by_score(&mut self, workers: Workers<'_>) -> Result<()> {
        let mut open = vec_with_capacity(self.marks.len() * LANES)?;
        for (leaf, members) in self.tree.leaves.iter().enumerate() {
            let keyed =
                |lane| Keyed { key: members.keys[lane], position: (leaf * LANES + lane) as Slot };
            open.extend(set_lanes(self.undecided(leaf)).map(keyed));
        }
        sort(&mut open, workers)?;
        dispatch!(self.scene.level, simd => {
            for start in &open {
                self.decide(simd, start.position);
            }
        });
        Ok(())
    }

    #[inline(always)]
    fn decide<S: Simd>(&mut self, simd: S, start: Slot) -> bool {
        self.path.push(start);
        while let Some(&slot) = self.path.last() {
            if !self.is_undecided(slot) {
                self.path.pop();
                continue;
            }
            self.search(simd, slot);
            let (leaf, lane) = leaf_and_lane(slot);
            let judge = self.scene.judge(self.tree.leaves[leaf].rows[lane]);
            if let Some(better) = self.best_threat(simd, slot, &judge) {
                if self.path.len() == self.longest_path {
                    return false;
                }
                self.path.push(better);
            } else if self.is_undecided(slot) {
                // Had the search missed a kept box for being decided, its strike would show by now.
                self.keep(slot, &judge);
            }
        }
        true
    }

    /// Fills `found` with the boxes that may overlap this one enough.
    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, slot: Slot) {
        let (own_leaf, own_lane) = leaf_and_lane(slot);
        let query = self.tree.leaves[own_leaf].outlines.get(own_lane);
        let probe = self.scene.screen.probe(&query);
        let leaves = self.tree.search(simd, &probe, &mut self.frontier);
        self.found.resize(leaves.len(), Found::default());
        let mut count = 0;
        let blocks = leaves.iter().map(|&leaf| (leaf, &self.tree.leaves[leaf as usize].outlines));
        self.scene.find_suspects(
            simd,
            &query,
            blocks,
            #[inline(always)]
            |leaf, suspects| {
                let undecided = u32::from(self.marks[leaf as usize].undecided.load(Acquire));
                let itself = u32::from(leaf as usize == own_leaf) << own_lane;
                let lanes = suspects & undecided & !itself;
                self.found[count] = Found { leaf, lanes };
                count += usize::from(lanes != 0);
            },
        );
        self.found.truncate(count);
        if self.scene.suspects_need_confirming() {
            self.scene.prefetch(self.tree.leaves[own_leaf].rows[own_lane]);
            for &Found { leaf, lanes } in &self.found {
                let rows = &self.tree.leaves[leaf as usize].rows;
                set_lanes(lanes).for_each(|lane| self.scene.prefetch(rows[lane]));
            }
        }
    }

    /// The best of the found boxes that is better than this one and would drop it.
    #[inline(always)]
    fn best_threat<S: Simd>(&self, simd: S, slot: Slot, judge: &Judge<'_, B>) -> Option<Slot> {
        let (scene, (leaf, lane)) = (self.scene, leaf_and_lane(slot));
        let own = self.tree.leaves[leaf].candidate(lane);
        let (mut best, mut threat) = (own, None);
        for &Found { leaf, lanes } in &self.found {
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
        for &Found { leaf, lanes } in &self.found {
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
