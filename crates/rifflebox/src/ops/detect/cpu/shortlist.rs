//! The best candidates of an image so far, in bounded memory.

use std::cmp::Ordering;

use crate::boxes::geometry::Real;
use crate::cpu::collected;
use crate::{Error, Result};

/// A list may always grow this long before it is pruned.
const SHORT: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct Candidate<R> {
    pub(super) score: R,
    pub(super) anchor: u32,
    pub(super) class: u32,
}

impl<R: Real> Candidate<R> {
    /// The better is the lesser. No score is NaN.
    fn order(&self, other: &Self) -> Ordering {
        let by_score = other.score.partial_cmp(&self.score).unwrap_or(Ordering::Equal);
        by_score.then((self.anchor, self.class).cmp(&(other.anchor, other.class)))
    }
}

/// Candidates in the order of anchor and class, which is the order that they must be offered in.
pub(super) struct Shortlist<R> {
    candidates: Vec<Candidate<R>>,
    limit: usize,
    /// A later candidate needs a score above this to be among the best.
    pub(super) bar: R,
}

impl<R: Real> Shortlist<R> {
    pub(super) fn new(limit: usize, threshold: R) -> Self {
        Self {
            candidates: Vec::new(),
            limit,
            bar: if limit == 0 { R::INFINITY } else { threshold },
        }
    }

    #[inline(always)]
    pub(super) fn offer(&mut self, score: R, anchor: usize, class: usize) -> Result<()> {
        if score > self.bar {
            if self.candidates.len() == self.candidates.capacity() {
                self.make_room()?;
            }
            self.candidates.push(Candidate { score, anchor: anchor as u32, class: class as u32 });
        }
        Ok(())
    }

    /// The best `limit` of those offered, still in their order.
    pub(super) fn finish(mut self) -> Result<Vec<Candidate<R>>> {
        self.prune()?;
        Ok(self.candidates)
    }

    fn make_room(&mut self) -> Result<()> {
        if self.candidates.len() / 2 >= self.limit {
            return self.prune();
        }
        let more = self.candidates.len().max(SHORT);
        let refused = |_| Error::out_of_memory(2 * more * size_of::<Candidate<R>>(), "the host");
        self.candidates.try_reserve_exact(more).map_err(refused)
    }

    fn prune(&mut self) -> Result<()> {
        if self.candidates.len() > self.limit {
            let mut copy = collected(self.candidates.iter().copied())?;
            let last = *copy.select_nth_unstable_by(self.limit - 1, Candidate::order).1;
            self.candidates.retain(|candidate| candidate.order(&last).is_le());
            self.bar = last.score;
        }
        Ok(())
    }
}
