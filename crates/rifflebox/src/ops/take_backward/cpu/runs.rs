//! Which sum each term is added to, and how the sums of a row's runs are then combined.
//!
//! Every run has a slot. A row's first run has the slot of the row's own number, and a row that
//! fills a run takes the next free slot. So terms can be added as they come, in order of position.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::super::RUN;
use crate::Result;
use crate::cpu::tuning::L1_BYTES;
use crate::cpu::vec_with_capacity;
use crate::primitives::indices::cpu::Buckets;

/// This many terms leave half of the first-level cache to the kernel.
const BATCH: usize = L1_BYTES / 2 / size_of::<Term>();

#[derive(Clone, Copy)]
pub(super) struct Term {
    pub(super) position: u32,
    pub(super) slot: u32,
}

/// Adds the sum in one slot to that in another.
#[derive(Clone, Copy)]
pub(super) struct Fold {
    pub(super) from: u32,
    pub(super) into: u32,
}

/// Collects terms, so that whatever adds them can prefetch those to come.
pub(super) struct Batch<'a> {
    terms: &'a mut [MaybeUninit<Term>; BATCH],
    len: usize,
    visit: &'a mut dyn FnMut(&[Term]),
}

impl Batch<'_> {
    /// Calls `visit` with the terms that `fill` pushes, in order.
    #[inline(always)]
    pub(super) fn filled_by(visit: &mut dyn FnMut(&[Term]), fill: impl FnOnce(&mut Batch<'_>)) {
        let mut batch = Batch { terms: &mut [MaybeUninit::uninit(); BATCH], len: 0, visit };
        fill(&mut batch);
        batch.flush();
    }

    #[inline(always)]
    pub(super) fn push(&mut self, term: Term) {
        if self.len >= BATCH {
            self.flush();
        }
        self.terms[self.len].write(term);
        self.len += 1;
    }

    #[inline(always)]
    fn flush(&mut self) {
        // SAFETY: these have been pushed.
        (self.visit)(unsafe { self.terms[..self.len].assume_init_ref() });
        self.len = 0;
    }
}

/// The runs of the rows of one bucket.
pub(super) struct Bucket<'a> {
    buckets: &'a Buckets,
    number: usize,
    pub(super) terms: usize,
}

impl<'a> Bucket<'a> {
    /// A bucket has at most 2^24 rows, so that a slot and a count within its run fit in 32 bits.
    pub(super) fn new(buckets: &'a Buckets, number: usize) -> Self {
        Self { buckets, number, terms: buckets.load(number) }
    }

    pub(super) fn rows(&self) -> Range<usize> {
        self.buckets.rows(self.number)
    }

    /// One for each row, and one for indices that are out of range, whose sum nothing reads.
    pub(super) fn first_slots(&self) -> usize {
        self.rows().len() + 1
    }

    /// The most that the terms can need.
    pub(super) fn slots(&self) -> usize {
        self.first_slots() + self.terms / RUN
    }

    pub(super) fn pieces(&self) -> usize {
        self.buckets.pieces()
    }

    /// As [`Buckets::for_each_in`].
    #[inline(always)]
    pub(super) fn for_each_in(&self, pieces: Range<usize>, visit: impl FnMut(usize, usize)) {
        self.buckets.for_each_in(pieces, self.number, visit);
    }

    /// The terms and the folds of [`Self::assign`].
    pub(super) fn all_terms(&self) -> Result<(Vec<Term>, Vec<Fold>)> {
        let mut terms = vec_with_capacity(self.terms)?;
        let folds = self.assign(&mut |batch| terms.extend_from_slice(batch))?;
        Ok((terms, folds))
    }

    /// Calls `visit` with the terms, in batches and in order. Returns the folds that then leave each
    /// row's sum in the slot of its number, if they are made in order.
    pub(super) fn assign(&self, visit: &mut dyn FnMut(&[Term])) -> Result<Vec<Fold>> {
        const RUN_LEN: u32 = RUN as u32;
        let rows = self.first_slots();
        // A row's slot times the length of a run, plus the terms that the slot has.
        let mut cursors = vec_with_capacity(rows)?;
        cursors.extend((0..rows as u32).map(|row| row * RUN_LEN));
        let mut later_runs = vec_with_capacity(self.terms / RUN)?;
        let cursors = cursors.as_mut_slice();
        Batch::filled_by(visit, |batch| {
            self.for_each_in(0..self.pieces(), |position, row| {
                let (slot, mut next) = (cursors[row] / RUN_LEN, cursors[row] + 1);
                if next.is_multiple_of(RUN_LEN) {
                    let from = (rows + later_runs.len()) as u32;
                    later_runs.push(Fold { from, into: row as u32 });
                    next = from * RUN_LEN;
                }
                cursors[row] = next;
                batch.push(Term { position: position as u32, slot });
            });
        });
        later_runs.sort_unstable_by_key(|run| u64::from(run.into) << 32 | u64::from(run.from));
        in_runs_of_runs(&later_runs)
    }
}

/// Orders the folds of each row's later runs into its first as a tree with `RUN` branches. They
/// must come by row, and within a row by position.
///
/// No sum that starts from +0 is -0. So adding to a run's first sum is as starting from +0 again,
/// and a last run without terms changes nothing.
pub(super) fn in_runs_of_runs(later_runs: &[Fold]) -> Result<Vec<Fold>> {
    let mut folds = vec_with_capacity(later_runs.len())?;
    for later in later_runs.chunk_by(|a, b| a.into == b.into) {
        let slot = |run: usize| if run == 0 { later[0].into } else { later[run - 1].from };
        let mut step = 1;
        while step <= later.len() {
            let span = step * RUN;
            let runs = (step..=later.len()).step_by(step).filter(|run| run & (span - 1) != 0);
            folds.extend(runs.map(|run| Fold { from: slot(run), into: slot(run & !(span - 1)) }));
            step = span;
        }
    }
    Ok(folds)
}
