//! Bringing the boxes of each group together.

use super::Candidate;
use crate::cpu::{Workers, collected, read_vector, vec_with_capacity};
use crate::primitives::sort::cpu::{Keyed, sort};
use crate::{Result, View};

/// How many candidates each group has, in the order that they lie in.
pub(crate) struct Groups(Vec<u32>);

impl Groups {
    pub(crate) fn of_lens(lens: Vec<u32>) -> Self {
        Self(lens)
    }

    /// Sorts `candidates` by group, and keeps the order within each.
    pub(crate) fn sort(
        candidates: &mut [Candidate],
        groups: Option<&View<'_>>,
        workers: Workers<'_>,
    ) -> Result<Self> {
        let Some(groups) = groups else {
            return Ok(Self(Vec::from_iter(Some(candidates.len() as u32).filter(|&len| len > 0))));
        };
        let groups = read_vector::<i64>(groups)?;
        let mut by_group =
            collected(candidates.iter().enumerate().map(|(position, candidate)| Keyed {
                key: groups[candidate.position as usize] as u64,
                position: position as u32,
            }))?;
        sort(&mut by_group, workers)?;
        let sorted = collected(by_group.iter().map(|item| candidates[item.position as usize]))?;
        candidates.copy_from_slice(&sorted);

        let runs = || by_group.chunk_by(|a, b| a.key == b.key);
        let mut lens = vec_with_capacity(runs().count())?;
        lens.extend(runs().map(|run| run.len() as u32));
        Ok(Self(lens))
    }

    /// Gives `work` each group's part of `items`, where that starts, and the threads for it.
    pub(crate) fn try_for_each<T: Send>(
        &self,
        mut items: &mut [T],
        workers: Workers<'_>,
        work: impl Fn(usize, &mut [T], Workers<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let total = items.len();
        let runs = self.0.iter().map(move |&len| {
            (total - items.len(), items.split_off_mut(..len as usize).expect("the runs fit"))
        });
        workers.try_for_each(runs, |(start, run)| {
            // Only a group that holds most of the boxes leaves other threads idle.
            let workers = if run.len() > total / 2 { workers } else { Workers::SERIAL };
            work(start, run, workers)
        })
    }
}
