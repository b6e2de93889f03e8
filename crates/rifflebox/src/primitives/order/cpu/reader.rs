//! Blocks of a strided array as dense rows, which is all that the kernels read.
//!
//! Rows that are dense already are read in place. Others are gathered into a buffer that stays in
//! the cache, by the shuffles of the strided copy.

use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::{Aligned, Key, Tile, Tiling, X, lanes};
use crate::Result;
use crate::cpu::tuning::SOURCE_AHEAD_BYTES;
use crate::cpu::{Runs, prefetch_line};
use crate::primitives::copy::cpu::{gather_planes, gather_runs};

/// `count` rows of `width` elements. A whole vector can be read from the start of each.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, K> {
    first: *const K,
    /// From row to row, in bytes.
    pub(crate) step: isize,
    pub(crate) count: usize,
    pub(crate) width: usize,
    /// From an element to one that is needed later, in bytes.
    ahead: isize,
    elements: PhantomData<&'a [K]>,
}

impl<'a, K> Rows<'a, K> {
    #[inline(always)]
    pub(crate) fn start(&self, row: usize) -> *const K {
        self.first.wrapping_byte_offset(row as isize * self.step)
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &'a [K] {
        assert!(row < self.count);
        // SAFETY: the caller of `Reader::read` has vouched for the rows.
        unsafe { std::slice::from_raw_parts(self.start(row), self.width) }
    }

    /// Kernels call this with what they read, so that memory is busy while they compute.
    #[inline(always)]
    pub(crate) fn read_ahead(&self, element: *const K) {
        prefetch_line(element.wrapping_byte_offset(self.ahead).cast());
    }
}

pub(crate) struct Reader<'a, K> {
    level: Level,
    lanes: usize,
    tiling: &'a Tiling,
    row_step: isize,
    /// Between the groups of a row, each of which is dense.
    group_step: isize,
    /// How far ahead slices are prefetched, if they are read lengthwise and in place.
    ahead: Option<isize>,
    buffer: Aligned<K>,
}

impl<'a, K: Key> Reader<'a, K> {
    pub(crate) fn new(level: Level, tiling: &'a Tiling) -> Self {
        let &Tiling { len, step, is_lengthwise, .. } = tiling;
        let (across, size) = (tiling.across.steps[X], size_of::<K>());
        let (row_step, group_step) = if is_lengthwise { (across, step) } else { (step, across) };
        let ahead = (is_lengthwise && step == size as isize).then(|| {
            match SOURCE_AHEAD_BYTES / size / len {
                0 => SOURCE_AHEAD_BYTES as isize,
                slices => across.wrapping_mul(slices as isize),
            }
        });
        let (lanes, buffer) = (lanes::<K>(level), Aligned::default());
        Self { level, lanes, tiling, row_step, group_step, ahead, buffer }
    }

    /// Reads these `positions` of a tile's slices. The rows prefetch what comes next, for a thread
    /// that reads the tile up to position `end`.
    ///
    /// # Safety
    ///
    /// Those elements must be readable, and in one allocation, while the rows live.
    pub(crate) unsafe fn read(
        &mut self,
        tile: &Tile,
        positions: &Range<usize>,
        end: usize,
    ) -> Result<Rows<'_, K>> {
        let Self { tiling: &Tiling { group, is_lengthwise, .. }, row_step, group_step, .. } = *self;
        let at = |position: usize| tile.x.wrapping_offset(position as isize * self.tiling.step);
        let (start, len) = (at(positions.start), positions.len());
        let next = match self.ahead {
            Some(ahead) => start.wrapping_offset(ahead),
            None if positions.end < end => at(positions.end),
            None => tile.next,
        };
        let (count, width) = if is_lengthwise { (tile.width, len) } else { (len, tile.width) };
        let (mut first, mut step) = (start.cast::<K>(), row_step);
        if group_step != (group * size_of::<K>()) as isize || width < self.lanes {
            let pitch = width.max(self.lanes);
            self.buffer.room(count * pitch)?;
            step = (pitch * size_of::<K>()) as isize;
            // SAFETY: the caller vouches for the block, and the buffer has room for it.
            unsafe { self.gather(start, count, width, step) };
            first = self.buffer.as_ptr();
        }
        // Prefetches rise through memory, so for a falling row they start from its end.
        let next = next.wrapping_offset(group_step.min(0).wrapping_mul(width as isize));
        let ahead = next.addr().wrapping_sub(first.addr()) as isize;
        Ok(Rows { first, step, count, width, ahead, elements: PhantomData })
    }

    /// # Safety
    ///
    /// As for [`Self::read`], and the buffer must hold `count` rows that are `pitch` bytes apart.
    unsafe fn gather(&mut self, source: *const u8, count: usize, width: usize, pitch: isize) {
        let Self { tiling: &Tiling { group, .. }, row_step, group_step, .. } = *self;
        let len = group * size_of::<K>();
        let groups = Runs {
            source,
            source_step: group_step,
            target: self.buffer.as_mut_ptr().cast(),
            target_step: len as isize,
            count: width / group,
            len,
        };
        // SAFETY: each way reads the elements of the block, and writes them to their rows.
        unsafe {
            if row_step == len as isize {
                return gather_planes(self.level, groups, count, pitch);
            } else if row_step == -(len as isize) {
                let last = count as isize - 1;
                let source = source.offset(last * row_step);
                let target = groups.target.offset(last * pitch);
                return gather_planes(self.level, Runs { source, target, ..groups }, count, -pitch);
            }
            for row in 0..count as isize {
                let (source, target) =
                    (source.offset(row * row_step), groups.target.offset(row * pitch));
                if group == 1 && group_step == -(len as isize) {
                    reverse::<K>(self.level, source.cast(), target.cast(), width);
                } else {
                    gather_runs(self.level, Runs { source, target, ..groups });
                }
            }
        }
    }
}

/// # Safety
///
/// `len` elements that end with `last` must be readable, and as many writable at `target`.
unsafe fn reverse<K: Key>(level: Level, last: *const K, target: *mut K, len: usize) {
    // SAFETY: the caller vouches for both sides.
    let (source, target) = unsafe {
        let source = std::slice::from_raw_parts(last.sub(len - 1), len);
        (source, std::slice::from_raw_parts_mut(target, len))
    };
    dispatch!(level, _simd => {
        for (target, source) in target.iter_mut().zip(source.iter().rev()) {
            *target = *source;
        }
    });
}
