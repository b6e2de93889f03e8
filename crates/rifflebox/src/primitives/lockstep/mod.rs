//! Running an elementwise kernel over arrays of any strides, on the CPU.
//!
//! A kernel sees only dense blocks, so it is written and compiled once for all layouts. The arrays
//! are cut into *tiles* that use whole cache lines of each, and a tile into *stretches*, which are
//! its last few axes. An array that is dense along a stretch is used where it is. One that repeats
//! a value becomes a single block, and any other is *staged*: its tile is copied through a buffer.

mod blocks;
mod grid;
mod stage;
mod tiling;
mod walker;

pub(crate) use blocks::{Blocks, Kernel};
pub(crate) use grid::{Grid, Tile};
use tiling::Tiling;
pub(crate) use tiling::leader;
pub(crate) use walker::Walker;

use crate::Result;
use crate::cpu::with_workers;
use crate::primitives::copy::cpu::Mode;
use crate::tensor::{Axis, volume};

/// What a kernel does with an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Read,
    /// As `Read`, of a buffer that may change between walks.
    Reread,
    /// Writes it without reading it.
    Write,
    /// As `Write`, to lines that are in the cache anyway.
    Rewrite,
    /// Reads it and writes it.
    Update,
    /// Never touches it. Its steps are zero.
    Skip,
}

impl Role {
    fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Reread | Self::Update)
    }

    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Rewrite | Self::Update)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Operand {
    pub(crate) data: *mut u8,
    /// Of an element: 1, 2, 4 or 8 bytes, and at most twice that of any other operand's.
    pub(crate) size: usize,
    pub(crate) role: Role,
}

// SAFETY: an operand only names an address, and following it is `unsafe`.
unsafe impl Sync for Operand {}

/// Roughly how long one thread takes over `len` elements of each of `arrays`.
pub(crate) fn nanos(len: usize, size: usize, arrays: usize) -> usize {
    (len / 16).saturating_mul(size * arrays)
}

/// Runs `kernel` on every place along `axes`, whose steps are in bytes. No axis may be empty.
///
/// # Safety
///
/// The elements of each operand must allow its role, and the kernel must keep to the roles. One
/// that is written may not overlap itself, and must be apart from each other one or be exactly it.
pub(crate) unsafe fn run<const N: usize>(
    operands: [Operand; N],
    axes: &[Axis<N>],
    kernel: Kernel<'_, N>,
) -> Result<()> {
    let (len, size) = (volume(axes), operands[0].size);
    let distinct =
        |n: usize| axes.iter().filter(move |axis| axis.steps[n] != 0).map(|axis| axis.len);
    let touched = (0..N).map(|n| distinct(n).fold(operands[n].size, usize::saturating_mul));
    let written = len.saturating_mul(size);
    let read = touched.fold(0, usize::saturating_add).saturating_sub(written);
    let mode = Mode::for_footprint(written, read);
    let tiling = Tiling::new(operands, axes);
    with_workers(nanos(len, size, N), |workers| {
        // SAFETY: the caller vouches for the operands, and each tile is in one piece.
        workers.try_for_each_piece(tiling.grid.count(), |tiles| unsafe {
            Walker::new(kernel, mode).walk_tiles(&tiling, tiles, [0; N], [0; N])
        })
    })
}
