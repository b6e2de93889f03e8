//! The best of many scores that keep changing.

use crate::Result;
use crate::cpu::filled_vec;

/// A box with its score, which is never NaN.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Standing {
    pub(super) score: f64,
    pub(super) row: u32,
    /// Where the box lies in the tree.
    pub(super) slot: u32,
}

impl Standing {
    /// Worse than any box, whose score must be above some threshold.
    pub(super) const NOBODY: Self =
        Self { score: f64::NEG_INFINITY, row: u32::MAX, slot: u32::MAX };

    #[inline(always)]
    pub(super) fn beats(&self, other: &Self) -> bool {
        (self.score > other.score) | (self.score == other.score) & (self.row < other.row)
    }

    #[inline(always)]
    fn better(self, other: Self) -> Self {
        std::hint::select_unpredictable(self.beats(&other), self, other)
    }
}

/// A binary tree in an array: node `i` holds the better of nodes `2i` and `2i + 1`.
pub(super) struct Tournament(Vec<Standing>);

impl Tournament {
    /// There must be at least one entry.
    pub(super) fn new(entries: impl ExactSizeIterator<Item = Standing>) -> Result<Self> {
        let count = entries.len();
        let mut nodes = filled_vec(Standing::NOBODY, 2 * count)?;
        nodes[count..].iter_mut().zip(entries).for_each(|(node, entry)| *node = entry);
        for node in (1..count).rev() {
            nodes[node] = nodes[2 * node].better(nodes[2 * node + 1]);
        }
        Ok(Self(nodes))
    }

    pub(super) fn winner(&self) -> Option<Standing> {
        Some(self.0[1]).filter(|&winner| winner != Standing::NOBODY)
    }

    #[inline(always)]
    pub(super) fn entry(&self, entry: usize) -> Standing {
        self.0[self.0.len() / 2 + entry]
    }

    #[inline(always)]
    pub(super) fn set(&mut self, entry: usize, mut standing: Standing) {
        let mut node = self.0.len() / 2 + entry;
        while node > 0 && self.0[node] != standing {
            self.0[node] = standing;
            standing = standing.better(self.0[node ^ 1]);
            node /= 2;
        }
    }
}
