//! Rows of one element, summed in one pass over the indices.
//!
//! Sorting such terms costs more than the cache misses that it saves. So each is added where it
//! belongs, beside a count. The sum of a full run is set aside, and a row's runs are summed last.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::{Simd, dispatch};

use super::super::RUN;
use super::plan::Plan;
use super::row::widen_into;
use super::runs::for_each_fold;
use super::slots::Panel;
use crate::Result;
use crate::cpu::{Float, Wide, Workers, blocks, prefetch_line, prefetch_near, vec_with_capacity};
use crate::primitives::indices::cpu::{BATCH, RowReader};

/// Rows are prefetched ahead by this many terms.
const AHEAD: usize = 32;

/// A line holds at least this many terms or indices, if they are dense.
const GROUP: usize = 8;

/// A row's last run. Without padding, more of them stay in the cache.
#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
struct OpenRun<S> {
    sum: S,
    terms: u8,
}

struct FullRun<S> {
    row: u32,
    /// How many runs were full before it.
    number: u32,
    sum: S,
}

/// What a [`Scalars`] holds in open runs and in full ones, if a sum has `sum_size` bytes.
pub(super) fn scratch_bytes(rows: usize, positions: usize, sum_size: usize) -> (usize, usize) {
    let (open, full) = (size_of::<OpenRun<()>>(), size_of::<FullRun<()>>());
    (rows * (open + sum_size), positions / RUN * (full + sum_size))
}

/// Writes every row, and tells if any index is out of range.
///
/// # Safety
///
/// As for [`Scalars::sum`] of each panel.
pub(super) unsafe fn sum<T: Float>(
    plan: &Plan<'_>,
    reader: &RowReader<'_>,
    workers: Workers<'_>,
) -> Result<bool> {
    let (count, has_bad) = (plan.panel_count(), AtomicBool::new(false));
    let (open_bytes, full_bytes) =
        scratch_bytes(reader.size, reader.view.len(), size_of::<T::Sum>());
    let workers = workers.within_scratch(plan.grad_bytes(), open_bytes + full_bytes);
    let share = count.div_ceil(workers.count());
    // A lack of memory must show before any thread has started.
    let task = |panels| Ok((panels, Scalars::<T>::new(reader)?));
    let tasks = blocks(0..count, share).map(task).collect::<Result<Vec<_>>>()?;
    workers.for_each(tasks.into_iter(), |(panels, mut scalars)| {
        plan.for_each_panel(panels, |panel| {
            // SAFETY: the caller vouches for every panel, and these are this task's alone.
            has_bad.fetch_or(unsafe { scalars.sum(panel, reader) }, Relaxed);
        });
    });
    Ok(has_bad.into_inner())
}

struct Scalars<T: Float> {
    /// One for each row, and one for indices that are out of range.
    open: Vec<OpenRun<T::Sum>>,
    full: Vec<FullRun<T::Sum>>,
}

impl<T: Float> Scalars<T> {
    /// Only reserves the memory, which the thread that sums is then the first to touch.
    fn new(reader: &RowReader<'_>) -> Result<Self> {
        let open = vec_with_capacity(reader.size + 1)?;
        Ok(Self { open, full: vec_with_capacity(reader.view.len() / RUN)? })
    }

    /// Writes the panel's rows, and tells if any index is out of range.
    ///
    /// # Safety
    ///
    /// The panel must have one column, and evenly spaced terms of `T` for the reader's positions.
    /// Its rows must be writable. The reader must be the one given to `new`.
    unsafe fn sum(&mut self, panel: &Panel<'_>, reader: &RowReader<'_>) -> bool {
        let (indices, step, mut terms) =
            (reader.view, panel.row_steps[0], [T::Sum::default(); BATCH]);
        let index_step = if indices.shape().len() == 1 { indices.step(0) } else { 0 };
        let read_ahead = |position: usize| {
            for (data, step) in [(panel.grad, step), (indices.data(), index_step)] {
                prefetch_line(data.wrapping_offset(step.wrapping_mul(position as isize)));
            }
        };
        self.full.clear();
        self.open.clear();
        self.open.resize(reader.size + 1, OpenRun::default());
        let has_bad = reader.for_each_batch(0..indices.len(), &mut |first, rows| {
            let grad = panel.grad.wrapping_offset(first as isize * step).cast::<T>();
            let (terms, level) = (&mut terms[..rows.len()], panel.mode.level);
            // SAFETY: the caller vouches for the terms of these positions.
            dispatch!(level, simd => unsafe { widen_into(simd.level(), grad, step, terms) });
            self.add(rows, terms, |place| read_ahead(first + BATCH + place));
        });
        self.close();
        // SAFETY: the caller vouches for the rows.
        unsafe { self.write(panel) };
        has_bad
    }

    /// Calls `read_ahead` with some places among the rows, so that the next batch arrives meanwhile.
    fn add(&mut self, rows: &[usize], terms: &[T::Sum], read_ahead: impl Fn(usize)) {
        let (open, full) = (self.open.as_mut_slice(), &mut self.full);
        let first = open.as_ptr();
        let fetch = |&row: &usize| prefetch_near(first.wrapping_add(row).cast());
        let mut add = |row: usize, term: T::Sum| {
            let run = &mut open[row];
            *run = OpenRun { sum: run.sum + term, terms: run.terms + 1 };
            if usize::from(run.terms) == RUN {
                set_aside(run, row, full);
            }
        };
        let (early, later) = rows.split_at(AHEAD.min(rows.len()));
        early.iter().for_each(fetch);
        let groups = rows.as_chunks::<GROUP>().0.iter().zip(terms.as_chunks::<GROUP>().0);
        let mut done = 0;
        for ((rows, terms), next) in groups.zip(later.as_chunks::<GROUP>().0) {
            read_ahead(done);
            for lane in 0..GROUP {
                fetch(&next[lane]);
                add(rows[lane], terms[lane]);
            }
            done += GROUP;
        }
        for place in done..rows.len() {
            add(rows[place], terms[place]);
        }
    }

    /// Leaves each row's whole sum in its open run.
    fn close(&mut self) {
        self.full.sort_unstable_by_key(|run| u64::from(run.row) << 32 | u64::from(run.number));
        for runs in self.full.chunk_by_mut(|a, b| a.row == b.row) {
            let open = &mut self.open[runs[0].row as usize];
            for_each_fold(runs.len() + 1, |into, from| {
                let sum = runs.get(from).map_or(open.sum, |run| run.sum);
                runs[into].sum += sum;
            });
            open.sum = runs[0].sum;
        }
    }

    /// # Safety
    ///
    /// The panel's rows must be writable.
    unsafe fn write(&self, panel: &Panel<'_>) {
        let (out, step, rows) = (panel.out.cast::<T>(), panel.row_steps[1], self.open.len() - 1);
        for (row, run) in self.open[..rows].iter().enumerate() {
            // SAFETY: the caller vouches for the row.
            unsafe { out.byte_offset(row as isize * step).write(T::narrow(run.sum)) };
        }
    }
}

#[cold]
fn set_aside<S: Wide>(run: &mut OpenRun<S>, row: usize, full: &mut Vec<FullRun<S>>) {
    let sum = std::mem::take(run).sum;
    full.push(FullRun { row: row as u32, number: full.len() as u32, sum });
}
