//! Copying one tile of a gather.
//!
//! The processor cannot foresee which row comes next, but the indices tell: while one row is copied,
//! a later one is prefetched. Runs move in blocks of a size known at compile time, of which the last
//! may overlap the one before.

use fearless_simd::Level;

use super::super::Gather;
use super::Route;
use crate::cpu::tuning::{COPIED_LINES_AHEAD, L2_BYTES, rows_ahead};
use crate::cpu::{LINE, Writer, prefetch_bytes};
use crate::primitives::copy::cpu::with_move_size;

/// The processor's own prefetches keep up with a run of this size.
const UNPREFETCHED_RUN_BYTES: usize = 32 << 10;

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
}

impl Tile<'_> {
    /// How many rows prefetches run ahead by, or zero for none.
    pub(super) fn ahead(gather: &Gather<'_>) -> usize {
        let is_wanted = gather.span() > L2_BYTES && gather.run < UNPREFETCHED_RUN_BYTES;
        if is_wanted { rows_ahead(COPIED_LINES_AHEAD, gather.run) } else { 0 }
    }

    /// # Safety
    ///
    /// The source's rows below `size` must be readable, and the target writable until the writer is
    /// dropped. The route must be the one chosen for the tiling.
    pub(super) unsafe fn copy(self, route: Route, level: Level, writer: &mut Writer) {
        let copy = with_move_size!(self.run, BLOCK, IS_ONE => Self::copy_in::<BLOCK, IS_ONE>,
            _ => Self::copy_in::<LINE, false>);
        // SAFETY: the caller vouches for the memory and the route, and the blocks suit the run.
        unsafe {
            copy(if route == Route::Shuffled { self.shuffle(level) } else { self }, route, writer)
        }
    }

    /// # Safety
    ///
    /// As for [`Self::copy`], and for [`copy_run`] about the length of a run.
    unsafe fn copy_in<const BLOCK: usize, const IS_ONE: bool>(
        self,
        route: Route,
        writer: &mut Writer,
    ) {
        let tile = Self { run: if IS_ONE { BLOCK } else { self.run }, ..self };
        // SAFETY: these cover the tile, which the caller vouches for.
        unsafe {
            match route {
                Route::AlongRows | Route::Shuffled => tile.copy_along_rows::<BLOCK>(),
                Route::AlongSlices => tile.copy_along_slices::<BLOCK>(),
                Route::Streamed => tile.stream::<BLOCK>(writer),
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
                true => copy_run::<BLOCK>(self.in_source(row), target, self.run, next),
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

/// Copies `len` bytes, and prefetches as many from `next`.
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
) {
    let copy_block = |at: usize, fetched: usize| {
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
