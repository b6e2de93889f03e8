//! How a sum is cut up: its results into *groups*, and each group's terms into *batches*.
//!
//! A batch has consecutive terms of every sum in its group. Its buffer is laid out as
//! `[tree][term][column]`, where the kept axes are split between trees and columns so that the
//! buffer follows the order of the inputs as far as it can.

use std::array;

use crate::primitives::lockstep::{Grid, Operand, Tile, leader};
use crate::tensor::{Axes, Axis, PerAxis, volume};

/// The terms of a batch, and the next level of their trees, stay in the second-level cache.
const BATCH: usize = 16 << 10;
/// Where terms lie across the order of memory, a batch may grow to this, to use whole cache lines.
const LARGEST_BATCH: usize = 256 << 10;
/// With fewer terms to a batch, most of them would have to wait for a partner.
const FEWEST_TERMS: usize = 8;
/// A tree that gets fewer values than this at a time spends most of it on its top levels.
const FEWEST_FOR_A_TREE: usize = 256;

pub(super) struct Batches<'a> {
    /// The kept axes: those of trees, and then those of columns.
    pub(super) groups: Grid<5>,
    tree_axes: usize,
    terms: &'a [Axis<5>],
    /// The terms that a batch has of each sum, at most.
    pub(super) most_terms: usize,
}

impl<'a> Batches<'a> {
    pub(super) fn new(operands: &[Operand; 5], kept: &[Axis<5>], terms: &'a [Axis<5>]) -> Self {
        let mut grid = Grid::new(kept.iter().chain(terms).copied().collect());
        let (first_term, rank) = (kept.len(), grid.axes.len());
        let leader = leader(operands, &grid.axes);
        grid.grow((first_term..rank).rev(), FEWEST_TERMS);
        grid.suit(&array::from_fn::<_, 5, _>(|n| (leader + n) % 5), BATCH);
        // If every array is broadcast, some axes are in the order of none.
        grid.fill((0..rank).rev(), BATCH);

        // Terms must be consecutive, so the axes after the first that has several are whole.
        let sums = grid.tile_volume_along(0..first_term);
        let outermost = (first_term..rank).find(|&axis| grid.lens[axis] > 1).unwrap_or(rank - 1);
        let consecutive = grid.lens[outermost] * volume(&grid.axes[outermost + 1..]);
        let most_terms = consecutive.min(LARGEST_BATCH / sums);

        let step = |axis: usize| grid.axes[axis].steps[leader].unsigned_abs();
        let mut order: PerAxis<usize> = (0..first_term).collect();
        order.sort_by_key(|&axis| usize::MAX - step(axis));
        let tree_axes = order.iter().take_while(|&&axis| step(axis) > step(rank - 1)).count();
        let width = grid.tile_volume_along(order[tree_axes..].iter().copied());
        let groups = Grid {
            axes: order.iter().map(|&axis| grid.axes[axis]).collect(),
            lens: order.iter().map(|&axis| grid.lens[axis]).collect(),
        };
        let tree_axes = if width * most_terms >= FEWEST_FOR_A_TREE { tree_axes } else { 0 };
        Self { groups, tree_axes, terms, most_terms }
    }

    /// The most terms that a batch has in all.
    pub(super) fn largest(&self) -> usize {
        self.groups.tile_volume() * self.most_terms
    }

    /// The number of a group's trees, and their width.
    pub(super) fn trees(&self, group: &Tile<5>) -> (usize, usize) {
        let (trees, columns) = group.axes.split_at(self.tree_axes);
        (volume(trees), volume(columns))
    }

    /// The largest batch of `group` that has the terms from `first` on, and none from `end` on.
    pub(super) fn batch(&self, group: &Tile<5>, first: usize, end: usize) -> Tile<5> {
        let (mut offsets, mut terms) = (group.offsets, Axes::from_slice(self.terms));
        let (mut rest, mut room) = (first, self.most_terms.min(end - first));
        for Axis { len, steps } in terms.iter_mut().rev() {
            let (index, whole) = (rest % *len, *len);
            offsets = array::from_fn(|n| offsets[n] + index as isize * steps[n]);
            *len = room.clamp(1, whole - index);
            (rest, room) = (rest / whole, if *len == whole { room / whole } else { 1 });
        }
        let (trees, columns) = group.axes.split_at(self.tree_axes);
        Tile { offsets, axes: trees.iter().chain(&terms).chain(columns).copied().collect() }
    }
}
