//! Short runs of any width, moved one at a time.
//!
//! A call of `memcpy` costs more than such a run. So each loop is compiled for a few widths of
//! move, and a run between two of them takes moves that overlap: 7 bytes are 0..4 and 3..7.

use super::Block;
use crate::cpu::Runs;

/// Evaluates `$body` with `$move_one` as the function that suits runs of `$len` bytes.
macro_rules! with_mover {
    ($len:expr, $move_one:ident => $body:expr) => {
        with_mover!($len, $move_one, $body;
            1 => whole::<1>, 2 => whole::<2>, 3 => ends::<2>, 4 => whole::<4>, 5..8 => ends::<4>,
            8 => whole::<8>, 9..16 => ends::<8>, 16 => whole::<16>, 17..=32 => ends::<16>,
            33..=64 => ends::<32>, 65..=128 => ends::<64>, 129..=256 => ends::<128>,
            _ => std::ptr::copy_nonoverlapping::<u8>)
    };
    ($len:expr, $move_one:ident, $body:expr; $($lens:pat => $mover:expr),*) => {
        match $len {
            $($lens => {
                let $move_one = $mover;
                $body
            })*
        }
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
/// As for [`std::ptr::copy_nonoverlapping`] of `N` bytes.
#[inline(always)]
unsafe fn whole<const N: usize>(source: *const u8, target: *mut u8, _len: usize) {
    // SAFETY: the caller vouches for the bytes.
    unsafe { target.copy_from_nonoverlapping(source, N) }
}

/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`], and `len` must be from `N` to twice that.
#[inline(always)]
unsafe fn ends<const N: usize>(source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: both moves are within the caller's bytes.
    unsafe {
        target.copy_from_nonoverlapping(source, N);
        target.add(len - N).copy_from_nonoverlapping(source.add(len - N), N);
    }
}
