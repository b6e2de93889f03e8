//! The plan of a walk: the order of its axes, its tiles, and how each operand reaches the kernel.

use std::array;

use super::{Grid, Operand, Role};
use crate::cpu::LINE;
use crate::cpu::tuning::L2_BYTES;
use crate::tensor::{Axes, Axis, PerAxis, in_memory_order};

/// The tiles of all operands stay in the second-level cache.
const TILE_BYTES: usize = L2_BYTES / 6;
/// Starting a stretch takes as long as staging this many bytes.
pub(super) const STRETCH_COST_BYTES: usize = 768;
/// The same for a row among others. On Zen 3, three times this is as fast.
const ROW_COST_BYTES: usize = 32;
/// Prefetches run ahead by this many blocks, which covers the latency of memory. Reading and
/// streaming take turns by as many, and overlap only if the turns are about this short.
pub(super) const CHUNK_BLOCKS: usize = 32;

/// How the kernel reaches an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Direct,
    /// It has one value along a stretch.
    Repeated,
    Staged,
}

pub(super) struct Tiling<const N: usize> {
    pub(super) operands: [Operand; N],
    pub(super) accesses: [Access; N],
    pub(super) grid: Grid<N>,
    /// The first axis of a stretch.
    pub(super) split: usize,
    /// The elements in a block.
    pub(super) block: usize,
    /// Whether the kernel may be given an element twice, as it reads nothing that it writes.
    pub(super) may_revisit: bool,
}

impl<const N: usize> Tiling<N> {
    /// No axis may be empty, and some operand must be written.
    pub(super) fn new(mut operands: [Operand; N], axes: &[Axis<N>]) -> Self {
        let mut axes: Axes<N> = axes.iter().copied().filter(|axis| axis.len > 1).collect();
        let leader = leader(&operands, &axes);
        for axis in axes.iter_mut().filter(|axis| axis.steps[leader] < 0) {
            for (operand, step) in operands.iter_mut().zip(&mut axis.steps) {
                operand.data = operand.data.wrapping_offset((axis.len as isize - 1) * *step);
                *step = -*step;
            }
        }
        let size = operands.iter().fold(LINE, |size, operand| size.min(operand.size));
        let mut grid = Grid::new(in_memory_order(axes, leader));
        let arrays: PerAxis<usize> = (0..N).map(|n| (leader + n) % N).collect();
        grid.suit(&arrays, TILE_BYTES >> size.trailing_zeros());

        let is_read = |data| operands.iter().any(|other| other.role.reads() && other.data == data);
        let may_revisit = !operands.iter().any(|one| one.role.writes() && is_read(one.data));
        let (split, block) = (0, LINE >> size.trailing_zeros());
        let mut tiling =
            Self { operands, accesses: [Access::Direct; N], grid, split, block, may_revisit };
        let splits = (0..tiling.grid.axes.len()).rev();
        tiling.split = splits.min_by_key(|&split| tiling.cost(split)).unwrap_or(0);
        tiling.accesses = tiling.accesses_at(tiling.split);
        tiling
    }

    /// Whether stretches of `len` elements reach the kernel as rows, many at a time. On Zen 3,
    /// that takes the `maximum` of 14 x 14 maps and their channels' bounds 1.6 times as fast.
    pub(super) fn has_rows_of(&self, len: usize) -> bool {
        (self.block..CHUNK_BLOCKS * self.block).contains(&len)
            && (self.may_revisit || len.is_multiple_of(self.block))
    }

    fn accesses_at(&self, split: usize) -> [Access; N] {
        array::from_fn(|n| access(&self.grid, split, n, self.operands[n]))
    }

    /// What a tile costs beyond its kernel, in bytes staged.
    fn cost(&self, split: usize) -> usize {
        let (grid, accesses, size) = (&self.grid, self.accesses_at(split), LINE / self.block);
        let moving = (0..grid.axes.len()).rev().find(|&axis| grid.is_cut(axis));
        let (stretches, bytes) = (grid.tile_volume_along(0..split), grid.tile_volume() * size);
        // A buffer is kept for as long as the tiles have the same elements.
        let changes = |n: usize| moving.is_none_or(|axis| grid.axes[axis].steps[n] != 0);
        let staged = (0..N).filter(|&n| accesses[n] == Access::Staged && changes(n)).count();
        let len = grid.tile_volume() / stretches;
        let starting = match grid.lens[..split].iter().rfind(|&&rows| rows > 1) {
            Some(rows) if self.has_rows_of(len) => {
                let overlap = (len.next_multiple_of(self.block) - len) * size;
                stretches / rows * STRETCH_COST_BYTES + stretches * (ROW_COST_BYTES + overlap)
            }
            _ => stretches * STRETCH_COST_BYTES,
        };
        starting + staged * bytes
    }
}

/// The operand whose memory order the walk follows: that of the most operands, so that few are
/// staged, and of an output if it can be. It repeats along no axis.
pub(crate) fn leader<const N: usize>(operands: &[Operand; N], axes: &[Axis<N>]) -> usize {
    let innermost: [_; N] = array::from_fn(|n| {
        let is_whole = axes.iter().all(|axis| axis.steps[n] != 0);
        (0..axes.len()).min_by_key(|&axis| axes[axis].steps[n].unsigned_abs()).filter(|_| is_whole)
    });
    let votes = |n: usize| innermost.iter().filter(|&&axis| axis == innermost[n]).count();
    let is_output = |n: usize| matches!(operands[n].role, Role::Write | Role::Update);
    (0..N).rev().max_by_key(|&n| (innermost[n].is_some(), votes(n), is_output(n))).unwrap_or(0)
}

fn access<const N: usize>(grid: &Grid<N>, split: usize, n: usize, operand: Operand) -> Access {
    let (mut dense, mut is_dense, mut is_repeated) = (Some(operand.size as isize), true, true);
    for axis in (split..grid.axes.len()).rev().filter(|&axis| grid.lens[axis] > 1) {
        let Axis { len, steps } = grid.axes[axis];
        is_dense &= Some(steps[n]) == dense;
        is_repeated &= steps[n] == 0;
        dense = steps[n].checked_mul(len as isize).filter(|_| !grid.is_cut(axis));
    }
    match operand.role {
        Role::Skip => Access::Direct,
        _ if is_dense => Access::Direct,
        role if is_repeated && !role.writes() => Access::Repeated,
        _ => Access::Staged,
    }
}
