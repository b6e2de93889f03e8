//! What a kernel is given: whole blocks of each operand.

use std::array;
use std::mem::MaybeUninit;

use fearless_simd::Level;

use super::Operand;
use crate::cpu::{LINE, prefetch_near};
use crate::tensor::Axis;

/// It may follow the pointers of the blocks as the roles of their operands allow.
pub(crate) type Kernel<'k, const N: usize> = &'k (dyn Fn(Level, &Blocks<N>) + Sync);

/// Room for a block of any operand.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Room([u64; 2 * LINE / 8]);

impl Room {
    pub(super) const ZEROS: Self = Self([0; _]);

    /// # Safety
    ///
    /// An element of `size` bytes must be readable.
    #[inline(always)]
    unsafe fn repeating(element: *const u8, size: usize) -> Self {
        // SAFETY: the caller vouches for the element.
        let word = unsafe {
            match size {
                1 => u64::from(element.read()) * 0x0101_0101_0101_0101,
                2 => u64::from(element.cast::<u16>().read()) * 0x0001_0001_0001_0001,
                4 => u64::from(element.cast::<u32>().read()) * 0x0000_0001_0000_0001,
                _ => element.cast::<u64>().read(),
            }
        };
        Self([word; _])
    }

    pub(super) fn data(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// Rows of blocks. A block is as many elements as fill a cache line in the narrowest operand.
pub(crate) struct Blocks<const N: usize> {
    pub(super) starts: [*mut u8; N],
    /// The bytes in a block, or zero where one block serves a whole row.
    pub(super) steps: [usize; N],
    /// Where that block is made by repeating the row's first element, the size of that. Else zero.
    pub(super) repeated: [usize; N],
    /// Where such blocks are made.
    pub(super) rooms: *mut [Room; N],
    /// From each block to a line that is worth prefetching.
    pub(super) ahead: [isize; N],
    /// The blocks in a row.
    pub(super) count: usize,
    /// If a row ends with one more block, the bytes that it shares with the one before.
    pub(super) overlap: Option<[usize; N]>,
    pub(super) rows: Axis<N>,
}

impl<const N: usize> Blocks<N> {
    /// Calls `visit` with the start of each block in each operand.
    #[inline(always)]
    pub(crate) fn for_each(&self, mut visit: impl FnMut([*mut u8; N])) {
        let Self { starts: mut row, steps, repeated, rooms, ahead, count, overlap, rows } = *self;
        for _ in 0..rows.len {
            let mut starts = row;
            for n in 0..N {
                if repeated[n] > 0 {
                    // SAFETY: the walker that made the blocks vouches for the element and the room.
                    starts[n] = unsafe {
                        let room = rooms.cast::<Room>().add(n);
                        room.write(Room::repeating(row[n], repeated[n]));
                        room.cast()
                    };
                }
                row[n] = row[n].wrapping_offset(rows.steps[n]);
            }
            for _ in 0..count {
                for n in 0..N {
                    prefetch_near(starts[n].wrapping_offset(ahead[n]));
                }
                visit(starts);
                for n in 0..N {
                    starts[n] = starts[n].wrapping_add(steps[n]);
                }
            }
            if let Some(overlap) = overlap {
                visit(array::from_fn(|n| starts[n].wrapping_sub(overlap[n])));
            }
        }
    }

    /// Sets each element of the operand `out` to what `value` makes of its place in the others.
    ///
    /// # Safety
    ///
    /// Every operand must hold `T`. `out` must be writable, and `value` may not read it.
    #[inline(always)]
    pub(crate) unsafe fn map_into<T>(&self, out: usize, value: impl Fn([*const T; N]) -> T) {
        self.for_each(
            #[inline(always)]
            |starts| {
                // Blocks are read whole before one is written, so that the compiler may vectorise
                // although the output could be an input.
                // SAFETY: a block is a line of `T`, whose bytes need not be initialised.
                unsafe {
                    let mut lines = [MaybeUninit::<[u64; LINE / 8]>::uninit(); N];
                    for n in (0..N).filter(|&n| n != out) {
                        lines[n]
                            .as_mut_ptr()
                            .cast::<u8>()
                            .copy_from_nonoverlapping(starts[n], LINE);
                    }
                    let lines = lines.each_mut().map(|line| line.as_mut_ptr().cast::<T>());
                    for lane in 0..LINE / size_of::<T>() {
                        lines[out]
                            .add(lane)
                            .write(value(lines.map(|line| line.add(lane).cast_const())));
                    }
                    starts[out].copy_from_nonoverlapping(lines[out].cast(), LINE);
                }
            },
        );
    }

    /// Runs `kernel` on `len` elements after the last block, padded to a block of their own.
    ///
    /// # Safety
    ///
    /// There must be one row. Those elements must allow the roles of the operands, and be fewer
    /// than a block.
    pub(super) unsafe fn run_rest(
        &self,
        len: usize,
        operands: &[Operand; N],
        kernel: impl FnOnce(&Self),
    ) {
        let mut rooms = [Room::ZEROS; N];
        let rest: [_; N] =
            array::from_fn(|n| self.starts[n].wrapping_add(self.count * self.steps[n]));
        let mut starts = rooms.each_mut().map(Room::data);
        // SAFETY: the caller vouches for the elements, and a room holds a block.
        unsafe {
            for (n, operand) in operands.iter().enumerate() {
                if self.repeated[n] > 0 {
                    starts[n] = rest[n];
                } else if operand.role.reads() {
                    starts[n].copy_from_nonoverlapping(rest[n], len * operand.size);
                }
            }
            kernel(&Self { starts, ahead: [0; N], count: 1, ..*self });
            for (n, operand) in operands.iter().enumerate() {
                if operand.role.writes() {
                    rest[n].copy_from_nonoverlapping(starts[n], len * operand.size);
                }
            }
        }
    }
}
