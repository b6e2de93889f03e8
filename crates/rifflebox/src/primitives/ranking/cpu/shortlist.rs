//! The elements of a slice that may still be among its best `k`.
//!
//! Only keys that reach a threshold are listed. When the list is full it is cut to the best `k`,
//! and the threshold rises above the worst of those. That alone would list every element of a
//! rising slice. So at the start and after each cut, the next elements are *previewed*: they are
//! split into about `2k` groups, whose maxima are found. At least `k` elements reach the `k`-th
//! best of those maxima, so the threshold can rise to it at once.

use fearless_simd::{Level, Simd, dispatch};

use super::filter::{BATCH, Filter};
use crate::Result;
use crate::cpu::tuning::L2_BYTES;
use crate::cpu::{Workers, vec_with_capacity};
use crate::primitives::order::cpu::{Aligned, Key, Order, Rows};
use crate::primitives::sort::cpu::{Keyed, sort};

/// A preview covers this many bytes, so that they are still cached when they are filtered.
const PREVIEW_BYTES: usize = L2_BYTES / 6;
/// And this many elements for each of the `k`, so that cuts stay cheap beside it.
const PREVIEW_PER_PLACE: usize = 64;
/// With smaller groups, a preview costs more than it saves.
const LEAST_GROUP: usize = 2;

pub(super) type Item<K> = Keyed<<K as Key>::Rank>;

pub(super) struct Shortlist<K: Key> {
    k: usize,
    /// By rising position, until they are sorted.
    pub(super) items: Vec<Item<K>>,
    /// The least key that is listed. There is none once `k` items have the greatest.
    threshold: Option<K>,
    is_preview_due: bool,
    /// Where the last preview ended. Another of those elements would find no more.
    previewed_until: usize,
}

/// Room for keys that are put out of order, which the lists of a task share.
pub(super) type Spare<K> = Aligned<K>;

impl<K: Key> Shortlist<K> {
    /// For a slice, or a part of one, of `len` elements.
    pub(super) fn new(k: usize, len: usize) -> Result<Self> {
        let items = vec_with_capacity(len.min(Self::full(k) + BATCH))?;
        Ok(Self { k, items, threshold: Some(K::MIN), is_preview_due: true, previewed_until: 0 })
    }

    /// The lists of all the parts of a slice, in order, as one to be sorted.
    pub(super) fn joined(k: usize, parts: Vec<Self>) -> Result<Self> {
        let mut items = vec_with_capacity(parts.iter().map(|part| part.items.len()).sum())?;
        parts.into_iter().for_each(|part| items.extend_from_slice(&part.items));
        Ok(Self { k, items, threshold: None, is_preview_due: false, previewed_until: 0 })
    }

    /// The memory of a list that is full.
    pub(super) fn bytes(k: usize) -> usize {
        (Self::full(k) + BATCH) * size_of::<Item<K>>()
    }

    fn full(k: usize) -> usize {
        2 * k + BATCH / 2
    }

    pub(super) fn clear(&mut self) {
        self.items.clear();
        (self.threshold, self.is_preview_due, self.previewed_until) = (Some(K::MIN), true, 0);
    }

    /// Takes in one of the rows, which holds the slice's next elements from position `first` on.
    pub(super) fn offer(
        &mut self,
        (level, order): (Level, Order<K>),
        (rows, row): (Rows<'_, K>, usize),
        first: usize,
        spare: &mut Spare<K>,
    ) -> Result<()> {
        dispatch!(level, simd => self.filter(Filter { simd, order, rows }, rows.row(row), first, spare))
    }

    #[inline(always)]
    fn filter<S: Simd>(
        &mut self,
        filter: Filter<'_, K, S>,
        row: &[K],
        first: usize,
        spare: &mut Spare<K>,
    ) -> Result<()> {
        let (k, mut at) = (self.k, 0);
        let groups = (2 * k).next_multiple_of(Filter::<K, S>::LANES);
        while let Some(mut threshold) = self.threshold.filter(|_| at < row.len()) {
            let preview =
                (row.len() - at).min(PREVIEW_BYTES / size_of::<K>() + PREVIEW_PER_PLACE * k);
            if self.is_preview_due
                && first + at >= self.previewed_until
                && preview >= LEAST_GROUP * groups
            {
                let maxima = spare.room(groups)?;
                filter.group_maxima(&row[at..at + preview], maxima);
                threshold = threshold.max(kth_best(maxima, k).0);
                (self.threshold, self.is_preview_due) = (Some(threshold), false);
                self.previewed_until = first + at + preview;
            }
            while at < row.len() && self.items.len() < Self::full(k) {
                let mut passing = filter.passing(row, at, threshold);
                while passing != 0 {
                    let at = at + passing.trailing_zeros() as usize;
                    let key = filter.order.key(row[at]).rank();
                    self.items.push(Keyed { key, position: (first + at) as u32 });
                    passing &= passing - 1;
                }
                at += BATCH;
            }
            if self.items.len() >= Self::full(k) {
                self.cut(spare)?;
            }
        }
        Ok(())
    }

    /// Keeps the best `k` items, in their order.
    #[inline(never)]
    pub(super) fn cut(&mut self, spare: &mut Spare<K>) -> Result<()> {
        if self.items.len() <= self.k {
            return Ok(());
        }
        let keys = spare.room(self.items.len())?;
        keys.iter_mut().zip(&self.items).for_each(|(key, item)| *key = K::from_rank(item.key));
        let (worst, better) = kth_best(keys, self.k);
        let mut ties_left = 1 + better.iter().filter(|&&key| key == worst).count();
        let mut kept = 0;
        for index in 0..self.items.len() {
            let item = self.items[index];
            let key = K::from_rank(item.key);
            let is_kept_tie = (key == worst) & (ties_left > 0);
            self.items[kept] = item;
            kept += usize::from((key > worst) | is_kept_tie);
            ties_left -= usize::from(is_kept_tie);
        }
        self.items.truncate(kept);
        // A preview may have set the threshold higher still.
        let above = (worst < K::MAX).then(|| worst + K::from(true));
        self.threshold = self.threshold.zip(above).map(|(threshold, above)| threshold.max(above));
        self.is_preview_due = true;
        Ok(())
    }

    /// Puts the best `k` items first, in order.
    pub(super) fn sort(&mut self, spare: &mut Spare<K>, workers: Workers<'_>) -> Result<()> {
        // A few more items cost less to sort than to cut.
        if self.items.len() > self.k + self.k / 2 + 8 {
            self.cut(spare)?;
        }
        sort(&mut self.items, workers)
    }
}

/// The `k`-th best key, and the `k - 1` that are no worse.
#[inline(never)]
fn kth_best<K: Key>(keys: &mut [K], k: usize) -> (K, &[K]) {
    let (_, kth, better) = keys.select_nth_unstable(keys.len() - k);
    (*kth, better)
}
