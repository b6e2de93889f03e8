//! A bucket's terms sorted by row, so that threads can share them however few rows they name.
//!
//! Each thread counts the rows in its stretch of positions, and so learns where to put them. Runs
//! are then independent, and none has more than `RUN` terms.

use std::ops::Range;

use super::super::RUN;
use super::runs::{Batch, Fold, Term, first_slots, in_runs_of_runs};
use crate::Result;
use crate::cpu::{HostBuffer, LINE, Workers, blocks, filled_vec, vec_with_capacity};
use crate::primitives::indices::cpu::Bucket;

pub(super) struct Sorted {
    /// A `u32` for each term.
    positions: HostBuffer,
    /// By row, and within a row by position.
    runs: Vec<Run>,
    /// As from [`assign`](super::runs::assign).
    pub(super) folds: Vec<Fold>,
}

struct Run {
    slot: u32,
    /// Among the sorted positions.
    places: Range<u32>,
}

impl Sorted {
    pub(super) fn new(bucket: &Bucket<'_>, workers: Workers<'_>) -> Result<Self> {
        let (rows, terms) = (first_slots(bucket), bucket.positions);
        // Each stretch has a cursor for each row, and a gap that keeps threads off each other's.
        let (pitch, pieces) = (rows + LINE / size_of::<u32>(), bucket.pieces);
        let stretch = pieces.div_ceil(terms.div_ceil(rows).clamp(1, workers.count())).max(1);
        let stretches = blocks(0..pieces, stretch);
        let mut cursors = filled_vec(0u32, stretches.len() * pitch)?;
        workers.for_each(stretches.clone().zip(cursors.chunks_mut(pitch)), |(pieces, counts)| {
            bucket.for_each_in(pieces, |_, row| counts[row] += 1);
        });

        let mut runs = vec_with_capacity(rows.min(terms) + terms / RUN)?;
        let (mut later_runs, mut end) = (vec_with_capacity(terms / RUN)?, 0);
        for row in 0..rows as u32 {
            let start = end;
            for cursor in cursors[row as usize..].iter_mut().step_by(pitch) {
                end += std::mem::replace(cursor, end);
            }
            for first in (start..end).step_by(RUN) {
                let mut slot = row;
                if first > start {
                    slot = (rows + later_runs.len()) as u32;
                    later_runs.push(Fold { from: slot, into: row });
                }
                runs.push(Run { slot, places: first..end.min(first + RUN as u32) });
            }
        }

        let positions = HostBuffer::new(terms * size_of::<u32>())?;
        workers.for_each(stretches.zip(cursors.chunks_mut(pitch)), |(pieces, cursors)| {
            let sorted = positions.data().cast::<u32>();
            bucket.for_each_in(pieces, |position, row| {
                // SAFETY: the counts have set this place aside for this row of this stretch.
                unsafe { sorted.add(cursors[row] as usize).write(position as u32) };
                cursors[row] += 1;
            });
        });
        Ok(Self { positions, runs, folds: in_runs_of_runs(&later_runs)? })
    }

    fn positions(&self) -> &[u32] {
        let len = self.runs.last().map_or(0, |run| run.places.end as usize);
        // SAFETY: the sort has written every place of every run.
        unsafe { std::slice::from_raw_parts(self.positions.data().cast(), len) }
    }

    /// Calls `visit` with the terms in batches. Those of one slot come in order, on one thread.
    pub(super) fn share(&self, workers: Workers<'_>, visit: &(dyn Fn(&[Term]) + Sync)) {
        // Runs differ in length, so the pieces are made smaller than usual.
        let piece = workers.piece_len(self.runs.len()).div_ceil(4);
        workers.for_each(self.runs.chunks(piece), |runs| {
            let positions = self.positions();
            Batch::filled_by(&mut |terms| visit(terms), |batch| {
                for &Run { slot, ref places } in runs {
                    for &position in &positions[places.start as usize..places.end as usize] {
                        batch.push(Term { position, slot });
                    }
                }
            });
        });
    }
}
