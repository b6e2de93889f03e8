//! What a kernel is given: whole blocks of each operand.

use std::array;

use fearless_simd::Level;

use super::Operand;
use crate::cpu::{LINE, prefetch_near};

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
    pub(super) unsafe fn repeating(element: *const u8, size: usize) -> Self {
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

/// A block is as many elements as fill a cache line in the narrowest operand.
pub(crate) struct Blocks<const N: usize> {
    pub(super) starts: [*mut u8; N],
    /// The bytes in a block, or zero where one block is repeated.
    pub(super) steps: [usize; N],
    /// From each block to a line that is worth prefetching.
    pub(super) ahead: [isize; N],
    pub(super) count: usize,
}

impl<const N: usize> Blocks<N> {
    /// Calls `visit` with the start of each block in each operand.
    #[inline(always)]
    pub(crate) fn for_each(&self, mut visit: impl FnMut([*mut u8; N])) {
        let Self { mut starts, steps, ahead, count } = *self;
        for _ in 0..count {
            for operand in 0..N {
                prefetch_near(starts[operand].wrapping_offset(ahead[operand]));
            }
            visit(starts);
            for operand in 0..N {
                starts[operand] = starts[operand].wrapping_add(steps[operand]);
            }
        }
    }

    /// Sets each element of the operand `out` to what `value` makes of its place in every operand.
    ///
    /// # Safety
    ///
    /// Every operand must hold `T`, and `out` must be writable.
    #[inline(always)]
    pub(crate) unsafe fn map_into<T>(&self, out: usize, value: impl Fn([*const T; N]) -> T) {
        self.for_each(
            #[inline(always)]
            |starts| {
                // A block is read whole before it is written, so that the compiler may vectorise
                // it although the output could be an input.
                let mut room = Room::ZEROS;
                let values = room.data().cast::<T>();
                // SAFETY: a block is a line of `T`, which the room holds.
                unsafe {
                    for lane in 0..LINE / size_of::<T>() {
                        let places = starts.map(|start| start.cast::<T>().add(lane).cast_const());
                        values.add(lane).write(value(places));
                    }
                    starts[out].copy_from_nonoverlapping(values.cast(), LINE);
                }
            },
        );
    }

    /// Runs `kernel` on `len` elements after the last block, padded to a block of their own.
    ///
    /// # Safety
    ///
    /// Those elements must allow the roles of the operands, and be fewer than a block.
    pub(super) unsafe fn run_rest(
        &self,
        len: usize,
        operands: &[Operand; N],
        kernel: impl FnOnce(&Self),
    ) {
        let mut rooms = [Room::ZEROS; N];
        let rest: [_; N] =
            array::from_fn(|n| self.starts[n].wrapping_add(self.count * self.steps[n]));
        let starts = rooms.each_mut().map(Room::data);
        // SAFETY: the caller vouches for the elements, and a room holds a block.
        unsafe {
            for (n, operand) in operands.iter().enumerate() {
                if operand.role.reads() {
                    starts[n].copy_from_nonoverlapping(rest[n], len * operand.size);
                }
            }
            kernel(&Self { starts, steps: self.steps, ahead: [0; N], count: 1 });
            for (n, operand) in operands.iter().enumerate() {
                if operand.role.writes() {
                    rest[n].copy_from_nonoverlapping(starts[n], len * operand.size);
                }
            }
        }
    }
}
