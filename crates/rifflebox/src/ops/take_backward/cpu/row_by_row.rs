//! Long dense rows with one run each, summed one at a time.
//!
//! A row's first term starts its sum, and its last is added as the row is written. So no slots are
//! cleared or copied, and reading the gradient overlaps with writing the result.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::slots::Panel;
use super::sorted::Sorted;
use crate::Result;
use crate::cpu::tuning::{SUMMED_LINES_AHEAD, rows_ahead};
use crate::cpu::{Float, HostBuffer, LANES, LINE, Runs, Writer, prefetch_line, prefetch_target};

/// The columns that are added at once: a line or more of any type.
const BLOCK: usize = 4 * LANES;
/// What is handed to the writer at once. On Ice Lake, a quarter of it is 15% slower.
const STAGE_BYTES: usize = 2 << 10;

/// One task's state. Its rows are complete once it is dropped.
pub(super) struct RowByRow<T> {
    /// Of the terms so far of one row.
    sums: HostBuffer,
    writer: Writer,
    grad: PhantomData<fn(T)>,
}

impl<T: Float> RowByRow<T> {
    /// For panels like this one, and no wider.
    pub(super) fn new(panel: &Panel<'_>) -> Result<Self> {
        let sums = HostBuffer::new(panel.width * size_of::<T::Sum>())?;
        Ok(Self { sums, writer: Writer::new(panel.level, panel.stores, 1), grad: PhantomData })
    }

    /// # Safety
    ///
    /// The panel must be dense in both arrays, and no wider than the one given to `new`. Its terms
    /// must be readable, and its `rows` writable by this task alone until it is dropped. The sorted
    /// terms must be those of these rows, without folds.
    pub(super) unsafe fn sum(&mut self, panel: &Panel<'_>, sorted: &Sorted, rows: Range<usize>) {
        debug_assert!(panel.column_steps == [size_of::<T>() as isize; 2]);
        debug_assert!(sorted.folds.is_empty());
        let (sums, width) = (self.sums.data().cast::<T::Sum>(), panel.width);
        let (terms, mut runs) = (sorted.positions(), sorted.runs.iter().peekable());
        let ahead = rows_ahead(SUMMED_LINES_AHEAD, width * size_of::<T>());
        let addend = |place: usize| {
            let (later, panels) = ((place + ahead) % terms.len(), (place + ahead) / terms.len());
            let onward = panel.to_next.wrapping_mul(panels as isize);
            let next = panel.term(terms[later]).wrapping_offset(onward).cast();
            Addend::<T> { term: panel.term(terms[place]).cast(), next }
        };
        // SAFETY: the caller vouches for the terms and the rows. No sum is read unwritten.
        dispatch!(panel.level, simd => unsafe {
            let level = simd.level();
            for (slot, row) in (0..).zip(rows) {
                let out = panel.out.offset(row as isize * panel.row_steps[1]).cast::<T>();
                let run = runs.next_if(|run| run.slot == slot);
                let places = run.map_or(0..0, |run| run.places.clone());
                let (first, end) = (places.start as usize, places.end as usize);
                match end - first {
                    0 => self.write(level, Zeros, out, width),
                    1 => self.write(level, (Zeros, addend(first)), out, width),
                    _ => {
                        store::<T::Sum>(level, (Zeros, addend(first)), 0..width, sums);
                        for place in first + 1..end - 1 {
                            store::<T::Sum>(level, (Kept(sums), addend(place)), 0..width, sums);
                        }
                        self.write(level, (Kept(sums), addend(end - 1)), out, width);
                    }
                }
            }
        });
    }

    /// # Safety
    ///
    /// The row must have `width` columns, and `out` room for as many.
    #[inline(always)]
    unsafe fn write(&mut self, level: Level, row: impl Row<T::Sum>, out: *mut T, width: usize) {
        // SAFETY: each chunk is within the row, `out` and the stage.
        unsafe {
            if !self.writer.streams() {
                return store(level, row, 0..width, out);
            }
            let mut stage = [MaybeUninit::<u64>::uninit(); STAGE_BYTES / size_of::<u64>()];
            let (stage, chunk) = (stage.as_mut_ptr().cast::<T>(), STAGE_BYTES / size_of::<T>());
            for first in (0..width).step_by(chunk) {
                let len = chunk.min(width - first);
                store(level, row, first..first + len, stage);
                let run = Runs::one(stage.cast(), out.add(first).cast(), len * size_of::<T>());
                self.writer.write(0, run);
            }
        }
    }
}

/// Rounds these columns of a row into as many at `target`.
///
/// # Safety
///
/// The row must have the columns, and the target be writable.
#[inline(always)]
unsafe fn store<T: Float>(
    level: Level,
    row: impl Row<T::Sum>,
    columns: Range<usize>,
    target: *mut T,
) {
    let (first, len, mut done) = (columns.start, columns.len(), 0);
    // SAFETY: the caller vouches for the columns below `len`.
    unsafe {
        macro_rules! store_lanes {
            () => {{
                let results = T::narrow_lanes(level, row.lanes(level, first + done));
                target.add(done).cast::<[T; LANES]>().write(results);
                done += LANES;
            }};
        }
        while done + BLOCK <= len {
            row.prefetch(first + done);
            for line in 0..BLOCK * size_of::<T>() / LINE {
                prefetch_target(target.add(done).cast::<u8>().add(line * LINE));
            }
            for _ in 0..BLOCK / LANES {
                store_lanes!();
            }
        }
        if done < len {
            row.prefetch(first + done);
        }
        while done + LANES <= len {
            store_lanes!();
        }
        (done..len).for_each(|at| target.add(at).write(T::narrow(row.one(first + at))));
    }
}

/// Sums that are made as they are read.
trait Row<S>: Copy {
    /// # Safety
    ///
    /// The row must have that many columns from this one.
    unsafe fn lanes(self, level: Level, column: usize) -> [S; LANES];

    /// # Safety
    ///
    /// The row must have the column.
    unsafe fn one(self, column: usize) -> S;

    /// Asks for a block of what will be added later.
    #[inline(always)]
    fn prefetch(self, _column: usize) {}
}

#[derive(Clone, Copy)]
struct Zeros;

impl<S: Float> Row<S> for Zeros {
    #[inline(always)]
    unsafe fn lanes(self, _: Level, _: usize) -> [S; LANES] {
        [S::default(); LANES]
    }

    #[inline(always)]
    unsafe fn one(self, _: usize) -> S {
        S::default()
    }
}

#[derive(Clone, Copy)]
struct Kept<S>(*mut S);

impl<S: Float> Row<S> for Kept<S> {
    #[inline(always)]
    unsafe fn lanes(self, _: Level, column: usize) -> [S; LANES] {
        // SAFETY: the caller vouches for the columns.
        unsafe { self.0.add(column).cast::<[S; LANES]>().read() }
    }

    #[inline(always)]
    unsafe fn one(self, column: usize) -> S {
        // SAFETY: the caller vouches for the column.
        unsafe { self.0.add(column).read() }
    }
}

/// A term, and a later one to prefetch.
#[derive(Clone, Copy)]
struct Addend<T> {
    term: *const T,
    next: *const T,
}

impl<T: Float, Before: Row<T::Sum>> Row<T::Sum> for (Before, Addend<T>) {
    #[inline(always)]
    unsafe fn lanes(self, level: Level, column: usize) -> [T::Sum; LANES] {
        // SAFETY: the caller vouches for the columns.
        let (mut sums, terms) = unsafe {
            (self.0.lanes(level, column), self.1.term.add(column).cast::<[T; LANES]>().read())
        };
        let terms = T::widen_lanes(level, terms);
        (0..LANES).for_each(|lane| sums[lane] += terms[lane]);
        sums
    }

    #[inline(always)]
    unsafe fn one(self, column: usize) -> T::Sum {
        // SAFETY: the caller vouches for the column.
        unsafe { self.0.one(column) + self.1.term.add(column).read().widen() }
    }

    #[inline(always)]
    fn prefetch(self, column: usize) {
        for place in (column..column + BLOCK).step_by(LINE / size_of::<T>()) {
            prefetch_line(self.1.next.wrapping_add(place).cast());
        }
    }
}
