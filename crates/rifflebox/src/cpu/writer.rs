//! Streaming a target that arrives in parts which begin and end anywhere in a cache line.
//!
//! A line that is only partly written has to be read from memory first. So the bytes after a
//! part's last whole line are held back, and go out with the start of the part that follows them.
//! Parts of several stretches of the target may take turns, each in a *lane* of its own.

use std::ptr;

use fearless_simd::{Level, Simd, dispatch};

use super::stream::{LINE, Stores, stream_line};

/// `count` runs of `len` bytes, evenly spaced on both sides.
#[derive(Clone, Copy)]
pub(crate) struct Runs {
    pub(crate) source: *const u8,
    pub(crate) source_step: isize,
    pub(crate) target: *mut u8,
    pub(crate) target_step: isize,
    pub(crate) count: usize,
    pub(crate) len: usize,
}

impl Runs {
    pub(crate) fn one(source: *const u8, target: *mut u8, len: usize) -> Self {
        Self { source, source_step: 0, target, target_step: 0, count: 1, len }
    }

    /// The source and the target of a run.
    #[inline(always)]
    pub(crate) fn at(&self, index: usize) -> (*const u8, *mut u8) {
        let source = self.source.wrapping_offset(index as isize * self.source_step);
        (source, self.target.wrapping_offset(index as isize * self.target_step))
    }
}

/// One task's way to its target, which is complete once this is dropped.
pub(crate) struct Writer {
    level: Level,
    stores: Stores,
    lanes: Vec<Lane>,
}

impl Writer {
    pub(crate) fn new(level: Level, stores: Stores, lanes: usize) -> Self {
        let lane = Lane { last: [0; LINE], held: 0, end: ptr::null_mut() };
        let lanes = if stores == Stores::Streaming { vec![lane; lanes] } else { Vec::new() };
        Self { level, stores, lanes }
    }

    /// Copies the runs, the first in `first_lane` and each other one in the next lane.
    ///
    /// # Safety
    ///
    /// As for [`ptr::copy_nonoverlapping`] of each run. Nothing else may touch its target until
    /// the writer is dropped.
    pub(crate) unsafe fn write(&mut self, first_lane: usize, runs: Runs) {
        if self.stores == Stores::Cached {
            for (source, target) in (0..runs.count).map(|index| runs.at(index)) {
                // SAFETY: the caller vouches for the run.
                unsafe { Stores::Cached.copy(source, target, runs.len) };
            }
            return;
        }
        let lanes = &mut self.lanes[first_lane..][..runs.count];
        dispatch!(self.level, simd => {
            for (index, lane) in lanes.iter_mut().enumerate() {
                let (source, target) = runs.at(index);
                // SAFETY: the caller vouches for the run, and `drop` has the fence.
                unsafe { lane.write(simd, source, target, runs.len) };
            }
        });
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.lanes.iter_mut().for_each(Lane::flush);
        self.stores.fence();
    }
}

#[derive(Clone)]
struct Lane {
    /// It ends with the `held` bytes that belong just before `end`, all in one line.
    last: [u8; LINE],
    held: usize,
    end: *mut u8,
}

impl Lane {
    /// # Safety
    ///
    /// As for [`Stores::copy`], and the target must stay writable until the next `flush`.
    #[inline(always)]
    unsafe fn write(&mut self, simd: impl Simd, source: *const u8, target: *mut u8, len: usize) {
        if target != self.end {
            self.flush();
        }
        self.end = target.wrapping_add(len);
        let head = target.addr().wrapping_neg() % LINE;
        // SAFETY: the reads are of the caller's bytes or within `joint`, as `held + head` is at
        // most a line. The writes are of the caller's bytes and of those held from before them.
        unsafe {
            let mut joint = [self.last, [0; LINE]];
            let seam = joint.as_mut_ptr().cast::<u8>().add(LINE);
            if len >= LINE {
                seam.copy_from_nonoverlapping(source, LINE);
                self.last = source.add(len - LINE).cast::<[u8; LINE]>().read();
            } else {
                seam.copy_from_nonoverlapping(source, len);
                self.last = seam.add(len).sub(LINE).cast::<[u8; LINE]>().read();
                if len < head {
                    self.held += len;
                    return;
                }
            }
            let (from, to) = (seam.sub(self.held), target.sub(self.held));
            match self.held + head {
                0 => {}
                LINE => stream_line(simd.level(), from, to),
                part => to.copy_from_nonoverlapping(from, part),
            }
            let mut at = head;
            while at + LINE <= len {
                stream_line(simd.level(), source.add(at), target.add(at));
                at += LINE;
            }
            self.held = len - at;
        }
    }

    #[inline(always)]
    fn flush(&mut self) {
        if self.held > 0 {
            let held = &self.last[LINE - std::mem::take(&mut self.held)..];
            // SAFETY: the callers of `write` have vouched for these bytes.
            unsafe { self.end.sub(held.len()).copy_from_nonoverlapping(held.as_ptr(), held.len()) };
        }
    }
}
