//! `invert_permutation` on the CPU.
//!
//! The result is zeroed, and each position is written at its value. Only position 0 writes a zero,
//! so a second zero is a *hole*: a place that no value names. There is one unless `p` is a
//! permutation, and the search for the fault runs only then.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use fearless_simd::{Level, dispatch};

use crate::cpu::tuning::CHEAP_SCATTER_BYTES;
use crate::cpu::{self, Workers, filled_vec, with_workers};
use crate::primitives::indices::cpu::RowReader;
use crate::{Result, View, ViewMut};

const POSITION_NANOS: usize = 2;

/// Tells if the result has holes.
pub(super) fn invert(p: &View<'_>, out: &mut ViewMut<'_>) -> bool {
    let reader = RowReader::without_negatives(p, p.len());
    match p.dtype().size() {
        1 => Inverse::<u8>::new(out).fill(&reader),
        2 => Inverse::<u16>::new(out).fill(&reader),
        4 => Inverse::<u32>::new(out).fill(&reader),
        _ => Inverse::<u64>::new(out).fill(&reader),
    }
}

/// The position and the value of the first element that is out of range or repeats an earlier one.
pub(super) fn first_fault(p: &View<'_>) -> Result<Option<(usize, i128)>> {
    let mut seen = filled_vec(0u64, p.len() / 64 + 1)?;
    let mut mark = |value: usize| {
        let (word, bit) = (&mut seen[value / 64], 1 << (value % 64));
        std::mem::replace(word, *word | bit) & bit != 0
    };
    // Values that are out of range read as the length.
    mark(p.len());
    Ok(RowReader::without_negatives(p, p.len()).find(mark))
}

/// The result, as unsigned words of its width.
struct Inverse<W> {
    data: *mut W,
    stride: isize,
    level: Level,
}

// SAFETY: threads keep to their own places, or store atomically.
unsafe impl<W> Sync for Inverse<W> {}

impl<W: Word> Inverse<W> {
    fn new(out: &mut ViewMut<'_>) -> Self {
        let stride = out.layout().step(0) / size_of::<W>() as isize;
        Self { data: out.data().cast(), stride, level: cpu::level() }
    }

    /// Writes every element, and tells if any is a hole. `reader` has the same length.
    fn fill(&self, reader: &RowReader<'_>) -> bool {
        let len = reader.size;
        // Threads would take the lines of a cached result away from each other.
        let zeros = match len * size_of::<W>() <= CHEAP_SCATTER_BYTES {
            true => self.scatter(reader, Workers::SERIAL),
            false => with_workers(len.saturating_mul(POSITION_NANOS), |workers| {
                self.scatter(reader, workers)
            }),
        };
        let mut first = len;
        reader.for_each_batch(0..1, &mut |_, values| first = values[0]);
        // SAFETY: the place is in the result, which is written and no longer changes.
        zeros > unsafe { self.zeros(first..len.min(first + 1)) }
    }

    /// Returns the number of zeros.
    fn scatter(&self, reader: &RowReader<'_>, workers: Workers<'_>) -> usize {
        let (len, zeros) = (reader.size, AtomicUsize::new(0));
        // SAFETY: the pieces are in the result, and apart.
        workers.for_each_piece(len, |places| unsafe { self.zero(places) });
        workers.for_each_piece(len, |positions| {
            reader.for_each_batch(positions, &mut |first, values| {
                let inverse = Self { ..*self };
                for (position, &value) in (first..).zip(values).filter(|(_, value)| **value < len) {
                    // SAFETY: the place is in the result, which is only stored to atomically now.
                    unsafe { W::truncate(position).store_shared(inverse.at(value)) };
                }
            });
        });
        workers.for_each_piece(len, |places| {
            // SAFETY: the places are in the result, which is written and no longer changes.
            zeros.fetch_add(unsafe { self.zeros(places) }, Relaxed);
        });
        zeros.into_inner()
    }

    #[inline(always)]
    fn at(&self, place: usize) -> *mut W {
        self.data.wrapping_offset(place as isize * self.stride)
    }

    /// # Safety
    ///
    /// The places must be in the result, and used by no other thread.
    unsafe fn zero(&self, places: Range<usize>) {
        // SAFETY: the caller vouches for the places.
        unsafe {
            match self.stride {
                1 => self.at(places.start).write_bytes(0, places.len()),
                _ => places.for_each(|place| self.at(place).write(W::truncate(0))),
            }
        }
    }

    /// # Safety
    ///
    /// The places must be in the result and written, and no other thread may change them.
    unsafe fn zeros(&self, places: Range<usize>) -> usize {
        // SAFETY: the caller vouches for the places.
        let is_zero = |word: *mut W| usize::from(unsafe { word.read() } == W::truncate(0));
        match self.stride {
            1 => {
                dispatch!(self.level, _ => places.map(|place| is_zero(self.data.wrapping_add(place))).sum())
            }
            _ => places.map(|place| is_zero(self.at(place))).sum(),
        }
    }
}

trait Word: Copy + Eq {
    fn truncate(position: usize) -> Self;

    /// # Safety
    ///
    /// `place` must be writable and aligned, and other threads may only do the same to it.
    unsafe fn store_shared(self, place: *mut Self);
}

macro_rules! words {
    ($($word:ty, $atomic:ty);*) => {$(
        impl Word for $word {
            #[inline(always)]
            fn truncate(position: usize) -> Self {
                position as Self
            }

            #[inline(always)]
            unsafe fn store_shared(self, place: *mut Self) {
                // SAFETY: the caller vouches for the place.
                unsafe { <$atomic>::from_ptr(place) }.store(self, Relaxed);
            }
        }
    )*};
}
words!(u8, AtomicU8; u16, AtomicU16; u32, AtomicU32; u64, AtomicU64);
