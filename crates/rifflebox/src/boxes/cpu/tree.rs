//! A static tree of bounding boxes, sixteen to a node, that finds what a box may overlap.
//!
//! Boxes are sorted by their placement key and cut into leaves; nodes are runs of the level below.

use std::ops::Range;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use fearless_simd::{Simd, dispatch};

use super::leaf::Leaf;
use super::placement::placement_keys;
use super::scene::{Candidate, NOBODY, Scene, padded};
use crate::Result;
use crate::boxes::geometry::screen::{Block, LANES, Probe, greatest, set_lanes};
use crate::boxes::geometry::{Frame, Shape};
use crate::cpu::{Workers, filled_vec, vec_with_capacity};
use crate::primitives::sort::cpu::{Keyed, sort};

/// About what one box costs in each step of the building.
const BUILDING_NANOS: usize = 5;

/// A placement key that takes its box's score key through the sort: fetching that afterwards would
/// miss the cache, and cost a million boxes 7% more on an AMD EPYC.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Place {
    placement: u64,
    score_key: u32,
}

impl From<Place> for u64 {
    fn from(place: Place) -> Self {
        place.placement
    }
}

struct Node {
    children: Block,
    largest_area: [f32; LANES],
    /// A bit for each child with a leaf that is not retired.
    live: AtomicU16,
}

impl Node {
    /// Enough empty nodes for `children`.
    fn level_above(children: usize) -> Result<Vec<Self>> {
        let count = children.div_ceil(LANES);
        let mut nodes = vec_with_capacity(count)?;
        nodes.resize_with(count, || Self {
            children: Block::EMPTY,
            largest_area: [0.0; LANES],
            live: 0.into(),
        });
        Ok(nodes)
    }

    #[inline(always)]
    fn adopt(&mut self, lane: usize, outlines: &Block, largest_area: &[f32; LANES]) {
        self.children.set(lane, &outlines.union());
        self.largest_area[lane] = greatest(largest_area);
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
        let mut placed = filled_vec(Keyed::default(), candidates.len())?;
        let piece = workers.piece_len(placed.len()).next_multiple_of(LANES * LANES);
        let pieces = placed.chunks_mut(piece).zip(candidates.chunks(piece));
        workers.for_each(pieces, |(placed, candidates)| {
            dispatch!(scene.level, _simd => {
                for (placed, candidates) in placed.chunks_mut(LANES).zip(candidates.chunks(LANES)) {
                    let keys = placement_keys(&scene.outlines(&padded(candidates), &frame));
                    for ((item, placement), candidate) in placed.iter_mut().zip(keys).zip(candidates) {
                        let key = Place { placement, score_key: candidate.key };
                        *item = Keyed { key, position: candidate.position };
                    }
                }
            });
        });
        sort(&mut placed, workers)?;

        let count = placed.len().div_ceil(LANES);
        let mut leaves = vec_with_capacity(count)?;
        let mut levels = vec![Node::level_above(count)?];
        let pieces = (leaves.spare_capacity_mut()[..count].chunks_mut(piece / LANES))
            .zip(levels[0].chunks_mut(piece / (LANES * LANES)));
        workers.for_each(pieces.zip(placed.chunks(piece)), |((leaves, nodes), placed)| {
            dispatch!(scene.level, _simd => {
                let candidate_at = |index: usize| {
                    placed.get(index).map(|item| Keyed { key: item.key.score_key, position: item.position })
                };
                for (number, leaf) in leaves.iter_mut().enumerate() {
                    let mut members = [NOBODY; LANES];
                    for (member, index) in members.iter_mut().zip(number * LANES..) {
                        candidate_at(index + 2 * LANES).inspect(|ahead| scene.prefetch(ahead.position));
                        *member = candidate_at(index).unwrap_or(NOBODY);
                    }
                    let outlines = &leaf.write(Leaf::new(scene, &members, &frame)).outlines;
                    nodes[number / LANES].adopt(number % LANES, outlines, &outlines.area);
                }
            });
        });
        // SAFETY: the pieces cover `placed`, and each run of `LANES` in it has written its leaf.
        unsafe { leaves.set_len(count) };

        while levels[0].len() > 1 {
            let mut parents = Node::level_above(levels[0].len())?;
            for (number, node) in levels[0].iter().enumerate() {
                parents[number / LANES].adopt(number % LANES, &node.children, &node.largest_area);
            }
            levels.insert(0, parents);
        }
        Ok(Self { frame, leaves, levels })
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
        self.search_where(simd, probe, frontier, |_| true)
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
        let Frontier { current, next } = frontier;
        current.clear();
        current.push(0);
        for (height, nodes) in (0..self.levels.len() as u32).rev().zip(&self.levels) {
            let shift = height * LANES.ilog2();
            next.clear();
            for &index in current.iter() {
                let node = &nodes[index as usize];
                let passing = probe.passing(simd, &node.children, &node.largest_area);
                for lane in set_lanes(passing & u32::from(node.live.load(Acquire))) {
                    let child = index as usize * LANES + lane;
                    if wanted(child << shift..(child + 1) << shift) {
                        next.push(child as u32);
                    }
                }
            }
            std::mem::swap(current, next);
        }
        current
    }
}
