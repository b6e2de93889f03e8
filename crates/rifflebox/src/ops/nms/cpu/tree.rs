//! A static tree of bounding boxes, sixteen to a node, that finds what a box may overlap.
//!
//! Boxes are sorted by their placement key and cut into leaves; nodes are runs of the level below.

use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use fearless_simd::{Simd, dispatch};

use super::candidates::{Candidates, Entrant, NOBODY, padded};
use super::placement::placement_keys;
use super::roster::Roster;
use crate::Result;
use crate::cpu::{Workers, filled_vec, prefetch, vec_with_capacity};
use crate::primitives::boxes::Shape;
use crate::primitives::boxes::screen::{Block, LANES, Probe, greatest, set_lanes};
use crate::primitives::sort::cpu::{Keyed, sort};

/// About what one box costs in each step of the building.
const BUILDING_NANOS: usize = 5;

struct Node {
    children: Block,
    largest_area: [f32; LANES],
    /// A bit for each child with a leaf that is not retired.
    live: AtomicU16,
}

pub(super) struct Tree {
    pub(super) leaves: Vec<Roster>,
    /// The root's level, of one node, comes first.
    levels: Vec<Vec<Node>>,
}

/// The lists that a search works in, kept between searches.
#[derive(Default)]
pub(super) struct Frontier {
    current: Vec<u32>,
    next: Vec<u32>,
}

impl Tree {
    /// There must be at least one entrant.
    pub(super) fn new<B: Shape>(
        candidates: &Candidates<B>,
        entrants: &[Entrant],
        workers: Workers<'_>,
    ) -> Result<Self> {
        let workers = workers.for_nanos(entrants.len() * BUILDING_NANOS);
        let mut placed = filled_vec(Keyed::default(), entrants.len())?;
        let piece = workers.piece_len(placed.len()).next_multiple_of(LANES);
        let pieces = placed.chunks_mut(piece).zip(entrants.chunks(piece));
        workers.for_each(pieces.zip((0..).step_by(piece)), |((placed, entrants), start)| {
            let mut positions = start..;
            dispatch!(candidates.level, _simd => {
                for (placed, entrants) in placed.chunks_mut(LANES).zip(entrants.chunks(LANES)) {
                    let keys = placement_keys(&candidates.outlines(&padded(entrants)));
                    for ((item, key), position) in placed.iter_mut().zip(keys).zip(&mut positions) {
                        *item = Keyed { key, position };
                    }
                }
            });
        });
        sort(&mut placed, workers)?;

        let count = placed.len().div_ceil(LANES);
        let mut leaves = vec_with_capacity(count)?;
        let pieces = leaves.spare_capacity_mut()[..count].chunks_mut(piece / LANES);
        workers.for_each(pieces.zip(placed.chunks(piece)), |(leaves, placed)| {
            dispatch!(candidates.level, _simd => {
                let entrant_at = |index: usize| placed.get(index).map(|item| &entrants[item.position as usize]);
                for (leaf, first) in leaves.iter_mut().zip((0..).step_by(LANES)) {
                    let mut members = [NOBODY; LANES];
                    for (member, index) in members.iter_mut().zip(first..) {
                        // An entrant and then its shape both miss the cache.
                        entrant_at(index + 4 * LANES).inspect(|&ahead| prefetch(ahead));
                        entrant_at(index + 2 * LANES).inspect(|ahead| candidates.prefetch(ahead.position));
                        *member = entrant_at(index).copied().unwrap_or(NOBODY);
                    }
                    leaf.write(Roster::new(candidates, &members));
                }
            });
        });
        // SAFETY: the pieces cover `placed`, and each run of `LANES` in it has written its leaf.
        unsafe { leaves.set_len(count) };

        let mut levels = vec![parents(&leaves, |leaf| (&leaf.outlines, &leaf.outlines.area))?];
        while levels[0].len() > 1 {
            levels.insert(0, parents(&levels[0], |node| (&node.children, &node.largest_area))?);
        }
        Ok(Self { leaves, levels })
    }

    /// Hides a leaf from searches, or every small box would meet all the dropped large ones above
    /// it. A search that misses the leaf sees all that this thread has seen.
    pub(super) fn retire(&self, leaf: usize) {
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
    pub(super) fn search<'f, S: Simd>(
        &self,
        simd: S,
        probe: &Probe,
        frontier: &'f mut Frontier,
    ) -> &'f [u32] {
        let Frontier { current, next } = frontier;
        current.clear();
        current.push(0);
        for nodes in &self.levels {
            next.clear();
            for &index in current.iter() {
                let node = &nodes[index as usize];
                let passing = probe.passing(simd, &node.children, &node.largest_area);
                for lane in set_lanes(passing & u32::from(node.live.load(Acquire))) {
                    next.push(index * LANES as u32 + lane as u32);
                }
            }
            std::mem::swap(current, next);
        }
        current
    }
}

fn parents<T>(children: &[T], lanes: impl Fn(&T) -> (&Block, &[f32; LANES])) -> Result<Vec<Node>> {
    let mut nodes = vec_with_capacity(children.len().div_ceil(LANES))?;
    nodes.extend(children.chunks(LANES).map(|children| {
        let live = AtomicU16::new(u16::MAX >> (LANES - children.len()));
        let mut node = Node { children: Block::EMPTY, largest_area: [0.0; LANES], live };
        for (lane, (outlines, largest_area)) in children.iter().map(&lanes).enumerate() {
            node.children.set(lane, &outlines.union());
            node.largest_area[lane] = greatest(largest_area);
        }
        node
    }));
    Ok(nodes)
}
