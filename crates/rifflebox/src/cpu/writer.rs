//! Streaming a target that arrives in parts which begin and end anywhere in a cache line.
//!
//! A line that is only partly written has to be read from memory first. So the bytes after a
//! part's last whole line are held back, and go out with the start of the part that follows them.
//! Parts of several stretches of the target may take turns, each in a *lane* of its own.

use std::ptr;

use fearless_simd::{Level, Simd, dispatch};

use super::LINE;
use super::read_ahead::{Pacer, ReadAhead};
use super::stream::{Stores, stream_line};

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
    /// One of its lines is asked for with each line that is streamed.
    pub(crate) ahead: ReadAhead,
}

impl Writer {
    pub(crate) fn new(level: Level, stores: Stores, lanes: usize) -> Self {
        let lane = Lane { last: [0; LINE], held: 0, end: ptr::null_mut() };
        let lanes = if stores == Stores::Streaming { vec![lane; lanes] } else { Vec::new() };
        Self { level, stores, lanes, ahead: ReadAhead::default() }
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
                unsafe { target.copy_from_nonoverlapping(source, runs.len) };
            }
            return;
        }
        let (lanes, ahead) = (&mut self.lanes[first_lane..][..runs.count], &mut self.ahead);
        // SAFETY: the caller vouches for the runs, and `drop` has the fence.
        dispatch!(self.level, simd => unsafe { Sink { simd, pacer: ahead.pacer() }.write(lanes, runs) });
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.lanes.iter_mut().for_each(Lane::flush);
        self.stores.fence();
    }
}

/// Where whole lines go.
struct Sink<'a, S> {
    simd: S,
    pacer: Pacer<'a>,
}

impl<S: Simd> Sink<'_, S> {
    /// # Safety
    ///
    /// As for [`Lane::write`] of each run. There must be a lane for each.
    #[inline(always)]
    unsafe fn write(mut self, lanes: &mut [Lane], runs: Runs) {
        if (runs.target.addr() | runs.target_step as usize | runs.len).is_multiple_of(LINE) {
            for (source, target) in (0..runs.count).map(|index| runs.at(index)) {
                // SAFETY: the caller vouches for the run, which is whole lines.
                unsafe { self.put(source, target, runs.len / LINE) };
            }
        } else {
            for (index, lane) in lanes.iter_mut().enumerate() {
                let (source, target) = runs.at(index);
                // SAFETY: the caller vouches for the run.
                unsafe { lane.write(&mut self, source, target, runs.len) };
            }
        }
    }

    /// # Safety
    ///
    /// As for [`stream_line`] of each of `count` lines.
    #[inline(always)]
    unsafe fn put(&mut self, source: *const u8, target: *mut u8, count: usize) {
        for at in (0..count).map(|line| line * LINE) {
            self.pacer.fetch_one();
            // SAFETY: the caller vouches for the line.
            unsafe { stream_line(self.simd.level(), source.add(at), target.add(at)) };
        }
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
    /// As for [`Writer::write`], and the target must stay writable until the next `flush`.
    #[inline(always)]
    unsafe fn write(
        &mut self,
        sink: &mut Sink<'_, impl Simd>,
        source: *const u8,
        target: *mut u8,
        len: usize,
    ) {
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
                LINE => sink.put(from, to, 1),
                part => to.copy_from_nonoverlapping(from, part),
            }
            sink.put(source.add(head), target.add(head), (len - head) / LINE);
            self.held = (len - head) % LINE;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::supported_levels;

    #[repr(align(64))]
    #[derive(Debug, PartialEq)]
    struct Rows([[u8; 8 * LINE]; 3]);

    #[test]
    fn joins_parts_that_begin_anywhere_in_a_line() {
        let byte = |row: usize, at: usize| ((7 * row + at) % 251 + 1) as u8;
        let source = Rows(std::array::from_fn(|row| std::array::from_fn(|at| byte(row, at))));
        // Parts that are empty, short, whole lines, and apart from the one before.
        let parts = [0..0, 0..5, 5..64, 64..192, 192..263, 263..270, 280..400];
        let step = size_of_val(&source.0[0]) as isize;
        for (name, level) in supported_levels() {
            for start in 0..LINE {
                let [mut found, mut expected] = [(); 2].map(|()| Rows([[0; 8 * LINE]; 3]));
                let (from, to) =
                    (source.0.as_ptr().cast::<u8>(), found.0.as_mut_ptr().cast::<u8>());
                let mut writer = Writer::new(level, Stores::Streaming, 3);
                for part in parts.clone() {
                    let at = start + part.start;
                    for (expected, source) in expected.0.iter_mut().zip(&source.0) {
                        expected[at..][..part.len()].copy_from_slice(&source[part.clone()]);
                    }
                    let first =
                        Runs::one(from.wrapping_add(part.start), to.wrapping_add(at), part.len());
                    let runs = Runs { source_step: step, target_step: step, count: 3, ..first };
                    // SAFETY: each run is within a row, and the writer is dropped before it is read.
                    unsafe { writer.write(0, runs) };
                }
                drop(writer);
                assert_eq!(found, expected, "{name} from {start}");
            }
        }
    }
}
