//! Which sum each term is added to, and how the sums of a row's runs are then combined.
//!
//! Every run has a slot. A row's first run has the slot of the row's own number, and a row that
//! fills a run takes the next free slot. So terms can be added as they come, in order of position.

use std::mem::MaybeUninit;

use super::super::RUN;
use crate::Result;
use crate::cpu::tuning::L1_BYTES;
use crate::cpu::{collected, vec_with_capacity};
use crate::primitives::indices::cpu::Bucket;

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

/// One for each row, and one for indices that are out of range, whose sum nothing reads.
pub(super) fn first_slots(bucket: &Bucket<'_>) -> usize {
    bucket.rows.len() + 1
}

/// The most that a bucket's terms can need.
pub(super) fn most_slots(bucket: &Bucket<'_>) -> usize {
    first_slots(bucket) + bucket.positions / RUN
}

/// The terms and the folds of [`assign`].
pub(super) fn all_terms(bucket: &Bucket<'_>) -> Result<(Vec<Term>, Vec<Fold>)> {
    let mut terms = vec_with_capacity(bucket.positions)?;
    let folds = assign(bucket, &mut |batch| terms.extend_from_slice(batch))?;
    Ok((terms, folds))
}

/// Calls `visit` with the terms, in batches and in order. Returns the folds that then leave each
/// row's sum in the slot of its number, if they are made in order.
///
/// The bucket has at most 2^24 rows, so that a slot and a count within its run fit in 32 bits.
pub(super) fn assign(bucket: &Bucket<'_>, visit: &mut dyn FnMut(&[Term])) -> Result<Vec<Fold>> {
    const RUN_LEN: u32 = RUN as u32;
    let rows = first_slots(bucket);
    // A row's slot times the length of a run, plus the terms that the slot has.
    let mut cursors = collected((0..rows as u32).map(|row| row * RUN_LEN))?;
    let mut later_runs = vec_with_capacity(bucket.positions / RUN)?;
    let cursors = cursors.as_mut_slice();
    Batch::filled_by(visit, |batch| {
        bucket.for_each_in(0..bucket.pieces, |position, row| {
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

/// Orders the folds of each row's later runs into its first as [`for_each_fold`] does. They must
/// come by row, and within a row by position.
pub(super) fn in_runs_of_runs(later_runs: &[Fold]) -> Result<Vec<Fold>> {
    let mut folds = vec_with_capacity(later_runs.len())?;
    for later in later_runs.chunk_by(|a, b| a.into == b.into) {
        let slot = |run: usize| if run == 0 { later[0].into } else { later[run - 1].from };
        for_each_fold(later.len() + 1, |into, from| {
            folds.push(Fold { from: slot(from), into: slot(into) });
        });
    }
    Ok(folds)
}

/// Calls `add(into, from)` so that the sums of a row's `runs` are added to the first, as a tree
/// with `RUN` branches. A run is only added to an earlier one.
///
/// No sum that starts from +0 is -0. So adding to a run's first sum is as starting from +0 again,
/// and a last run without terms changes nothing.
pub(super) fn for_each_fold(runs: usize, mut add: impl FnMut(usize, usize)) {
    let mut step = 1;
    while step < runs {
        let span = step * RUN;
        let later = (step..runs).step_by(step).filter(|run| run & (span - 1) != 0);
        later.for_each(|run| add(run & !(span - 1), run));
        step = span;
    }
}
