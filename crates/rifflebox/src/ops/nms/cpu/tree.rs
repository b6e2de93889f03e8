//! A static tree of bounding boxes, sixteen to a node, that finds what a box may overlap.
//!
//! Boxes are sorted by their placement key and cut into leaves; nodes are runs of the level below.

use fearless_simd::Simd;

use super::placement::placement_key;
use crate::Result;
use crate::cpu::{Workers, filled_vec, vec_with_capacity};
use crate::primitives::boxes::screen::{Block, LANES, Outline, Screen, greatest, set_lanes};
use crate::primitives::sort::cpu::{Keyed, sort};

#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub(super) outlines: Block,
    pub(super) rows: [u32; LANES],
    /// Where each row stands in the list that the tree was built from.
    pub(super) positions: [u32; LANES],
}

#[derive(Clone, Copy)]
struct Node {
    children: Block,
    largest_area: [f32; LANES],
}

pub(super) struct Tree {
    pub(super) leaves: Vec<Leaf>,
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
    /// Holds those of `rows[first..]` that have an area. `outline` goes by row.
    pub(super) fn new(
        rows: &[u32],
        first: usize,
        outline: impl Fn(u32) -> Outline + Sync,
        workers: Workers<'_>,
    ) -> Result<Self> {
        const NO_AREA: u32 = u32::MAX;
        let mut placed = filled_vec(Keyed::default(), rows.len() - first)?;
        let piece = workers.piece_len(placed.len());
        workers.for_each(
            placed.chunks_mut(piece).zip((first..).step_by(piece)),
            |(placed, start)| {
                for (item, position) in placed.iter_mut().zip(start..) {
                    let outline = outline(rows[position]);
                    let position = if outline.is_empty() { NO_AREA } else { position as u32 };
                    *item = Keyed { key: placement_key(&outline), position };
                }
            },
        );
        placed.retain(|item| item.position != NO_AREA);
        sort(&mut placed, workers)?;

        let blank = Leaf { outlines: Block::EMPTY, rows: [0; LANES], positions: [0; LANES] };
        let mut leaves = filled_vec(blank, placed.len().div_ceil(LANES).max(1))?;
        let piece = workers.piece_len(leaves.len());
        let pieces = leaves.chunks_mut(piece).zip(placed.chunks(piece * LANES));
        workers.for_each(pieces, |(leaves, placed)| {
            for (leaf, placed) in leaves.iter_mut().zip(placed.chunks(LANES)) {
                for (lane, item) in placed.iter().enumerate() {
                    leaf.positions[lane] = item.position;
                    leaf.rows[lane] = rows[item.position as usize];
                }
                for lane in 0..placed.len() {
                    leaf.outlines.set(lane, &outline(leaf.rows[lane]));
                }
            }
        });

        let mut levels = vec![parents(&leaves, |leaf| (&leaf.outlines, &leaf.outlines.area))?];
        while levels[0].len() > 1 {
            levels.insert(0, parents(&levels[0], |node| (&node.children, &node.largest_area))?);
        }
        Ok(Self { leaves, levels })
    }

    /// The leaves that pass the screen against `query`. Going level by level, instead of depth
    /// first, lets the loads of a level overlap.
    #[inline(always)]
    pub(super) fn search<'f, S: Simd>(
        &self,
        simd: S,
        screen: &Screen,
        query: &Outline,
        frontier: &'f mut Frontier,
    ) -> &'f [u32] {
        let Frontier { current, next } = frontier;
        current.clear();
        current.push(0);
        for nodes in &self.levels {
            next.clear();
            for &index in current.iter() {
                let node = &nodes[index as usize];
                for lane in
                    set_lanes(screen.passing(simd, query, &node.children, &node.largest_area))
                {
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
        let mut node = Node { children: Block::EMPTY, largest_area: [0.0; LANES] };
        for (lane, (outlines, largest_area)) in children.iter().map(&lanes).enumerate() {
            node.children.set(lane, &outlines.union());
            node.largest_area[lane] = greatest(largest_area);
        }
        node
    }));
    Ok(nodes)
}
