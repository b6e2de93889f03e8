//! A static tree of bounding boxes, sixteen to a node, that finds what a box may overlap.
//!
//! Boxes are sorted by their placement key and cut into leaves; nodes are runs of the level below.

use std::ops::Range;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use fearless_simd::{Simd, dispatch};

use super::arrange::arrange;
use super::leaf::Leaf;
use super::scene::{Candidate, Scene, padded};
use crate::Result;
use crate::boxes::geometry::screen::{Block, LANES, Probe, Screen, greatest, set_lanes};
use crate::boxes::geometry::{Frame, Shape};
use crate::cpu::{Workers, collected, vec_with_capacity};

/// About what one box costs in each step of the building.
const BUILDING_NANOS: usize = 8;

/// For each byte, the positions of its set bits, and then zeros.
static SET_BITS: [[u8; 8]; 256] = {
    let (mut table, mut entry) = ([[0; 8]; 256], 0usize);
    while entry < 256 * 8 {
        let (byte, bit) = (entry / 8, entry % 8);
        if byte >> bit & 1 == 1 {
            table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u8;
        }
        entry += 1;
    }
    table
};

struct Node {
    children: Block,
    largest_area: [f32; LANES],
    /// A bit for each child with a leaf that is not retired.
    live: AtomicU16,
}

impl Node {
    /// Enough empty nodes for `children`.
    fn level_above(children: usize) -> Result<Vec<Self>> {
        collected((0..children.div_ceil(LANES)).map(|_| Self {
            children: Block::EMPTY,
            largest_area: [0.0; LANES],
            live: 0.into(),
        }))
    }

    #[inline(always)]
    fn adopt<S: Simd>(
        &mut self,
        simd: S,
        lane: usize,
        outlines: &Block,
        largest_area: &[f32; LANES],
    ) {
        self.children.set(lane, &outlines.union(simd));
        self.largest_area[lane] = greatest(simd, largest_area);
        *self.live.get_mut() |= 1 << lane;
    }
}

pub(crate) struct Tree {
    /// That of its outlines, and of those that search it.
    pub(crate) frame: Frame,
    pub(crate) leaves: Vec<Leaf>,
    /// The root's level, of one node, comes first.
    levels: Vec<Vec<Node>>,
}

/// The lists that a search works in, kept between searches.
#[derive(Default)]
pub(crate) struct Frontier {
    current: Vec<u32>,
    next: Vec<u32>,
}

impl Tree {
    /// There must be at least one candidate.
    pub(crate) fn new<B: Shape>(
        scene: &Scene<B>,
        candidates: &[Candidate],
        workers: Workers<'_>,
    ) -> Result<Self> {
        let workers = workers.for_nanos(candidates.len() * BUILDING_NANOS);
        let frame = scene.frame_for(candidates, workers);
        Self::of_arranged(scene, frame, &arrange(scene, &frame, candidates, workers)?, workers)
    }

    /// For some boxes of a tree that has this frame, still in its order.
    pub(crate) fn of_arranged<B: Shape>(
        scene: &Scene<B>,
        frame: Frame,
        arranged: &[Candidate],
        workers: Workers<'_>,
    ) -> Result<Self> {
        let workers = workers.for_nanos(arranged.len() * BUILDING_NANOS);
        let piece = workers.piece_len(arranged.len()).next_multiple_of(LANES * LANES);
        let count = arranged.len().div_ceil(LANES);
        let mut leaves = vec_with_capacity(count)?;
        let mut levels = vec![Node::level_above(count)?];
        let pieces = (leaves.spare_capacity_mut()[..count].chunks_mut(piece / LANES))
            .zip(levels[0].chunks_mut(piece / (LANES * LANES)));
        workers.for_each(pieces.zip(arranged.chunks(piece)), |((leaves, nodes), arranged)| {
            dispatch!(scene.level, simd => {
                for (number, (leaf, members)) in leaves.iter_mut().zip(arranged.chunks(LANES)).enumerate() {
                    for ahead in arranged.iter().skip((number + 2) * LANES).take(LANES) {
                        scene.prefetch(ahead.position);
                    }
                    let outlines = &leaf.write(Leaf::new(scene, &padded(members), &frame)).outlines;
                    nodes[number / LANES].adopt(simd, number % LANES, outlines, &outlines.area);
                }
            });
        });
        // SAFETY: the pieces cover `arranged`, and each run of `LANES` in it has written its leaf.
        unsafe { leaves.set_len(count) };

        while levels[0].len() > 1 {
            let mut parents = Node::level_above(levels[0].len())?;
            dispatch!(scene.level, simd => {
                for (number, node) in levels[0].iter().enumerate() {
                    let parent = &mut parents[number / LANES];
                    parent.adopt(simd, number % LANES, &node.children, &node.largest_area);
                }
            });
            levels.insert(0, parents);
        }
        Ok(Self { frame, leaves, levels })
    }

    /// Writes the boxes that `lanes_of` marks in each leaf to the start of `list`, and counts them.
    pub(super) fn list(
        &self,
        lanes_of: impl Fn(usize) -> u32 + Sync,
        mut list: &mut [Candidate],
        workers: Workers<'_>,
    ) -> usize {
        let workers = workers.for_nanos(self.leaves.len() * LANES * 2);
        let pieces = Vec::from_iter(workers.pieces(self.leaves.len()).map(|leaves| {
            let count = leaves.clone().map(|leaf| lanes_of(leaf).count_ones() as usize).sum();
            (leaves, list.split_off_mut(..count).expect("the list has room"))
        }));
        let total = pieces.iter().map(|(_, list)| list.len()).sum();
        workers.for_each(pieces.into_iter(), |(leaves, list)| {
            let mut places = list.iter_mut();
            for leaf in leaves {
                for (lane, place) in set_lanes(lanes_of(leaf)).zip(&mut places) {
                    *place = self.leaves[leaf].candidate(lane);
                }
            }
        });
        total
    }

    /// Hides a leaf from searches, or every small box would meet all the dropped large ones above
    /// it. A search that misses the leaf sees all that this thread has seen.
    pub(crate) fn retire(&self, leaf: usize) {
        let mut index = leaf;
        for nodes in self.levels.iter().rev() {
            let bit = 1 << (index % LANES);
            index /= LANES;
            if nodes[index].live.fetch_and(!bit, AcqRel) != bit {
                return;
            }
        }
    }

    /// The leaves that pass `probe` and are not retired. Going level by level, instead of depth
    /// first, lets the loads of a level overlap.
    #[inline(always)]
    pub(crate) fn search<'f, S: Simd>(
        &self,
        simd: S,
        probe: &Probe,
        frontier: &'f mut Frontier,
    ) -> &'f [u32] {
        self.descend(simd, probe, frontier, |_, _| true)
    }

    /// [`Self::search`] that enters only the stretches of leaves that are `wanted`.
    #[inline(always)]
    pub(crate) fn search_where<'f, S: Simd>(
        &self,
        simd: S,
        probe: &Probe,
        frontier: &'f mut Frontier,
        wanted: impl Fn(Range<usize>) -> bool,
    ) -> &'f [u32] {
        self.descend(
            simd,
            probe,
            frontier,
            #[inline(always)]
            |child, height| {
                let shift = height as u32 * LANES.ilog2();
                wanted(child << shift..(child + 1) << shift)
            },
        )
    }

    /// The leaves that any of `boxes` would find. `probe` stands for them all, and each child that
    /// passes it is tried on the boxes themselves, since those may lie far apart.
    #[inline(always)]
    pub(crate) fn search_together<'f, S: Simd>(
        &self,
        simd: S,
        screen: &Screen,
        boxes: &Block,
        probe: &Probe,
        frontier: &'f mut Frontier,
    ) -> &'f [u32] {
        self.descend(
            simd,
            probe,
            frontier,
            #[inline(always)]
            |child, height| {
                let node = &self.levels[self.levels.len() - 1 - height][child / LANES];
                let (bounds, largest) =
                    (node.children.get(child % LANES), node.largest_area[child % LANES]);
                screen.probe_of_set(&bounds, largest).passing(simd, boxes, &boxes.area) != 0
            },
        )
    }

    /// `enters` has the last word on each child that passes, and is also given its height.
    #[inline(always)]
    fn descend<'f, S: Simd>(
        &self,
        simd: S,
        probe: &Probe,
        frontier: &'f mut Frontier,
        enters: impl Fn(usize, usize) -> bool,
    ) -> &'f [u32] {
        let (mut current, mut next) = (&mut frontier.current, &mut frontier.next);
        if current.is_empty() {
            current.push(0);
        }
        let mut count = 1;
        current[0] = 0;
        for (height, nodes) in (0..self.levels.len()).rev().zip(&self.levels) {
            if next.len() < count * LANES {
                next.resize(count * LANES, 0);
            }
            let (children, mut len) = (&mut next[..], 0);
            for &index in &current[..count] {
                let node = &nodes[index as usize];
                let passing = probe.passing(simd, &node.children, &node.largest_area) as u16;
                // A loop over the set bits would be mispredicted at nearly every node.
                let bytes = (passing & node.live.load(Acquire)).to_le_bytes();
                for (byte, first) in bytes.into_iter().zip([0, 8]) {
                    let first = index * LANES as u32 + first;
                    let lanes = SET_BITS[usize::from(byte)];
                    for (child, lane) in children[len..len + 8].iter_mut().zip(lanes) {
                        *child = first + u32::from(lane);
                    }
                    len += byte.count_ones() as usize;
                }
            }
            let children = &mut children[..len];
            count = 0;
            for index in 0..len {
                let child = children[index];
                children[count] = child;
                count += usize::from(enters(child as usize, height));
            }
            (current, next) = (next, current);
        }
        &current[..count]
    }
}
