//! Copying one tile of a gather.
//!
//! The processor cannot foresee which row comes next, but the indices tell: while one row is copied,
//! a later one is prefetched. Runs move in blocks of a size known at compile time, of which the last
//! may overlap the one before. Long runs that fill a cached target are left to the C library.

use super::super::Gather;
use crate::cpu::{LINE, Writer, prefetch_bytes, prefetch_target};

/// Prefetches run ahead by this many lines, which covers the latency of memory.
pub(super) const LINES_AHEAD: usize = 128;

/// Rows that span no more than this are soon all in the cache.
const CACHED_BYTES: usize = 256 << 10;

/// The processor's own prefetches keep up with a run of this size.
const LONG_RUN: usize = 32 << 10;

/// From this size, the C library fills a cached target up to a third faster on a Xeon.
const LIBRARY_RUN: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// Each slice's rows in turn.
    AlongRows,
    /// The same, for rows that are dense in a target too large for the cache.
    Streamed,
    /// Each row's slices in turn.
    AlongSlices,
}

/// For each row and slice, `run` bytes. Steps are in the source and in the target.
#[derive(Clone, Copy)]
pub(super) struct Tile<'a> {
    pub(super) source: *const u8,
    pub(super) target: *mut u8,
    /// A row of `size` reads zeros.
    pub(super) rows: &'a [usize],
    /// What to prefetch during each row, for as long as it lasts.
    pub(super) upcoming: &'a [usize],
    pub(super) size: usize,
    pub(super) row_steps: [isize; 2],
    pub(super) slices: usize,
    pub(super) slice_steps: [isize; 2],
    pub(super) run: usize,
    /// Whether the runs are some lines long, and follow each other in a target that is not streamed.
    pub(super) has_dense_target: bool,
}

impl Tile<'_> {
    /// How many rows prefetches run ahead by, or zero for none.
    pub(super) fn ahead(gather: &Gather<'_>) -> usize {
        let is_wanted = gather.span() > CACHED_BYTES && gather.run < LONG_RUN;
        if is_wanted { LINES_AHEAD.div_ceil(gather.run.div_ceil(LINE)) } else { 0 }
    }

    /// # Safety
    ///
    /// The source's rows below `size` must be readable, and the target writable until the writer is
    /// dropped.
    pub(super) unsafe fn copy(self, order: Order, writer: &mut Writer) {
        let copy = match self.run {
            1 => Self::copy_in::<1, true>,
            2 => Self::copy_in::<2, true>,
            3 => Self::copy_in::<2, false>,
            4 => Self::copy_in::<4, true>,
            5..8 => Self::copy_in::<4, false>,
            8 => Self::copy_in::<8, true>,
            9..16 => Self::copy_in::<8, false>,
            16 => Self::copy_in::<16, true>,
            17..=32 => Self::copy_in::<16, false>,
            33..=64 => Self::copy_in::<32, false>,
            _ => Self::copy_in::<LINE, false>,
        };
        // SAFETY: the caller vouches for the memory, and the blocks suit the run.
        unsafe { copy(self, order, writer) }
    }

    /// # Safety
    ///
    /// As for [`Self::copy`], and for [`copy_run`] about the length of a run.
    unsafe fn copy_in<const BLOCK: usize, const IS_ONE: bool>(
        self,
        order: Order,
        writer: &mut Writer,
    ) {
        let tile = Self { run: if IS_ONE { BLOCK } else { self.run }, ..self };
        // SAFETY: these cover the tile, which the caller vouches for.
        unsafe {
            match order {
                Order::AlongRows => tile.copy_along_rows::<BLOCK>(),
                Order::AlongSlices => tile.copy_along_slices::<BLOCK>(),
                Order::Streamed => tile.stream::<BLOCK>(writer),
            }
        }
    }

    #[inline(always)]
    pub(super) fn starting_at(self, slice: usize) -> Self {
        Self {
            source: self.source.wrapping_offset(slice as isize * self.slice_steps[0]),
            target: self.target.wrapping_offset(slice as isize * self.slice_steps[1]),
            ..self
        }
    }

    #[inline(always)]
    pub(super) fn in_source(&self, row: usize) -> *const u8 {
        self.source.wrapping_offset((row as isize).wrapping_mul(self.row_steps[0]))
    }

    #[inline(always)]
    pub(super) fn in_target(&self, place: usize) -> *mut u8 {
        self.target.wrapping_offset(place as isize * self.row_steps[1])
    }

    /// # Safety
    ///
    /// As for [`Self::copy_in`], and `place` must be among the tile's rows.
    #[inline(always)]
    unsafe fn copy_row<const BLOCK: usize>(&self, place: usize, row: usize, next: Option<usize>) {
        let (target, next) = (self.in_target(place), next.map(|next| self.in_source(next)));
        // SAFETY: the caller vouches for the target, and for the source of a row that is in range.
        unsafe {
            match row < self.size {
                true => copy_run::<BLOCK>(
                    self.in_source(row),
                    target,
                    self.run,
                    next,
                    self.has_dense_target,
                ),
                false => zero(target, self.run),
            }
        }
    }

    /// Copies the first slice.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy_in`].
    #[inline(always)]
    pub(super) unsafe fn copy_rows<const BLOCK: usize>(self) {
        let early = self.rows.len().min(self.upcoming.len());
        // SAFETY: each place is among the rows.
        unsafe {
            for place in 0..early {
                self.copy_row::<BLOCK>(place, self.rows[place], Some(self.upcoming[place]));
            }
            for place in early..self.rows.len() {
                self.copy_row::<BLOCK>(place, self.rows[place], None);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::copy_in`].
    #[inline(always)]
    unsafe fn copy_along_slices<const BLOCK: usize>(self) {
        for (place, &row) in self.rows.iter().enumerate() {
            if let Some(&next) = self.upcoming.get(place) {
                prefetch_bytes(self.in_source(next), 1);
            }
            for slice in 0..self.slices {
                // SAFETY: the slice and the place are the tile's.
                unsafe { self.starting_at(slice).copy_row::<BLOCK>(place, row, None) };
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::copy_in`].
    #[inline(always)]
    unsafe fn copy_along_rows<const BLOCK: usize>(self) {
        for slice in 0..self.slices {
            // SAFETY: the slice is the tile's.
            unsafe { self.starting_at(slice).copy_rows::<BLOCK>() };
        }
    }
}

/// Copies `len` bytes. If it does so in blocks, it prefetches as many from `next`.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`]. `len` must be at least one block, and at most two of
/// those that are shorter than a line.
#[inline(always)]
unsafe fn copy_run<const BLOCK: usize>(
    source: *const u8,
    target: *mut u8,
    len: usize,
    next: Option<*const u8>,
    has_dense_target: bool,
) {
    if BLOCK == LINE && has_dense_target && len >= LIBRARY_RUN {
        // SAFETY: the caller vouches for the run.
        return unsafe { target.copy_from_nonoverlapping(source, len) };
    }
    let copy_block = |at: usize, fetched: usize| {
        if BLOCK == LINE && has_dense_target {
            prefetch_target(target.wrapping_add(at));
        }
        next.inspect(|next| prefetch_bytes(next.wrapping_add(fetched), 1));
        // SAFETY: each block below is inside the run.
        unsafe { target.add(at).copy_from_nonoverlapping(source.add(at), BLOCK) };
    };
    if BLOCK == LINE {
        (0..len - BLOCK).step_by(BLOCK).for_each(|at| copy_block(at, at));
        next.inspect(|next| prefetch_bytes(next.wrapping_add(len - BLOCK), 1));
    } else if len > BLOCK {
        copy_block(0, 0);
    }
    copy_block(len - BLOCK, len - 1);
}

/// # Safety
///
/// The bytes must be writable.
#[cold]
unsafe fn zero(target: *mut u8, len: usize) {
    // SAFETY: the caller vouches for the bytes.
    unsafe { target.write_bytes(0, len) }
}
