//! Short runs of any width, moved one at a time.
//!
//! A call of `memcpy` costs more than such a run. So each loop is compiled for a few widths of
//! move, and a run between two of them takes moves that overlap: 7 bytes are 0..4 and 3..7.

use super::Block;
use crate::cpu::Runs;

/// Evaluates `$body` for runs of `$len` bytes, with the constants `$size` of a move and `$is_one`,
/// which tells whether one move is enough. Runs longer than a cache line get `$longer` instead.
macro_rules! with_move_size {
    ($len:expr, $size:ident, $is_one:ident => $body:expr, _ => $longer:expr) => {
        with_move_size!($len, $size, $is_one, $body, $longer;
            1 => 1 true, 2 => 2 true, 3 => 2 false, 4 => 4 true, 5..8 => 4 false, 8 => 8 true,
            9..16 => 8 false, 16 => 16 true, 17..=32 => 16 false, 33..=64 => 32 false)
    };
    ($len:expr, $size:ident, $is_one:ident, $body:expr, $longer:expr;
        $($lens:pat => $bytes:literal $one:literal),*) => {
        match $len {
            $($lens => {
                const $size: usize = $bytes;
                const $is_one: bool = $one;
                $body
            })*
            _ => $longer,
        }
    };
}
pub(crate) use with_move_size;

/// Evaluates `$body` with `$move_one` as the function that suits runs of `$len` bytes.
macro_rules! with_mover {
    ($len:expr, $move_one:ident => $body:expr) => {
        with_move_size!($len, N, IS_ONE => { let $move_one = ends::<N, IS_ONE>; $body }, _ => {
            match $len {
                ..=128 => { let $move_one = ends::<64, false>; $body }
                129..=256 => { let $move_one = ends::<128, false>; $body }
                _ => { let $move_one = std::ptr::copy_nonoverlapping::<u8>; $body }
            }
        })
    };
}

/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`] of each run.
pub(super) unsafe fn move_runs(runs: Runs) {
    with_mover!(runs.len, move_one => for index in 0..runs.count {
        let (source, target) = runs.at(index);
        // SAFETY: the caller vouches for the run.
        unsafe { move_one(source, target, runs.len) };
    });
}

/// Moves a block row by row.
///
/// # Safety
///
/// As for [`gather`](super::gather()).
pub(super) unsafe fn move_rows(block: Block<'_>) {
    with_mover!(block.run, move_one => for row in 0..block.rows as isize {
        let offset = block.offset + row * block.row_step;
        let mut target = block.target.wrapping_offset(row * block.pitch);
        for column in block.columns {
            // SAFETY: the run is in the block.
            unsafe { move_one(column.wrapping_offset(offset), target, block.run) };
            target = target.wrapping_offset(block.column_step);
        }
    });
}

/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`], and `len` must be `N`, or without `IS_ONE` up to
/// twice that.
#[inline(always)]
unsafe fn ends<const N: usize, const IS_ONE: bool>(source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: both moves are within the caller's bytes.
    unsafe {
        target.copy_from_nonoverlapping(source, N);
        if !IS_ONE {
            target.add(len - N).copy_from_nonoverlapping(source.add(len - N), N);
        }
    }
}
