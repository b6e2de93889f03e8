//! The CPU's radix sort.
//!
//! Items that fit the cache are sorted digit by digit from the lowest. More are first split by
//! their highest digit, into buckets that fit and that threads can take on their own.

use crate::Result;
use crate::cpu::tuning::CHEAP_SCATTER_BYTES;
use crate::cpu::{Workers, filled_vec};

/// Below this, counting digits costs more than comparing.
const FEW: usize = 96;

/// The same, for keys in which more than 32 bits vary. On Zen 3, that made a `topk` of 74 `i64` 1.3
/// times as fast.
const FEW_WIDE: usize = 512;

/// Up to this many items and their spare copy are sorted without buckets.
pub(crate) const CACHED: usize = CHEAP_SCATTER_BYTES / 32;

const MAX_DIGIT_BITS: u32 = 11;

/// A key and the position that it came from. Packing saves a quarter with 64-bit keys.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub(crate) struct Keyed<K> {
    pub(crate) key: K,
    pub(crate) position: u32,
}

/// Keys are compared as `u64`.
pub(crate) trait Key: Copy + Default + Into<u64> + Send + Sync {}
impl<K: Copy + Default + Into<u64> + Send + Sync> Key for K {}

/// Sorts by rising key, and keeps equal keys in their order. There are fewer than 2^32 items.
pub(crate) fn sort<K: Key>(items: &mut [Keyed<K>], workers: Workers<'_>) -> Result<()> {
    if items.len() < FEW {
        items.sort_by_key(|item| item.key.into());
    } else {
        sort_with_spare(items, &mut filled_vec(Keyed::default(), items.len())?, workers);
    }
    Ok(())
}

fn sort_with_spare<K: Key>(items: &mut [Keyed<K>], spare: &mut [Keyed<K>], workers: Workers<'_>) {
    let first: u64 = items.first().map_or(0, |item| item.key.into());
    let varying = items.iter().fold(0, |bits, item| bits | (item.key.into() ^ first));
    if items.len() < if varying.count_ones() > u32::BITS { FEW_WIDE } else { FEW } {
        return items.sort_by_key(|item| item.key.into());
    }
    // Twice as many narrow items fit, but threads are better off with buckets.
    let is_narrow_and_serial = size_of::<Keyed<K>>() <= 8 && workers.count() == 1;
    let cached = if is_narrow_and_serial { 2 * CACHED } else { CACHED };
    if items.len() <= cached || varying.count_ones() <= MAX_DIGIT_BITS {
        return sort_from_lowest_digit(items, spare, varying);
    }

    // Eight bits keep the streams of writes few enough for the cache and the TLB.
    let highest = Digit { shift: varying.ilog2() - 7, bits: 8 };
    let mut ends = [0; 1 << 8];
    highest.scatter(items, spare, &mut ends);
    let (mut sorted, mut unsorted, mut start) = (items, spare, 0);
    let buckets = ends.iter().map(move |&end| {
        let len = (end - std::mem::replace(&mut start, end)) as usize;
        sorted.split_off_mut(..len).zip(unsorted.split_off_mut(..len)).expect("buckets fit")
    });
    workers.for_each(buckets, |(sorted, unsorted)| {
        sort_with_spare(unsorted, sorted, workers);
        sorted.copy_from_slice(unsorted);
    });
}

fn sort_from_lowest_digit<K: Key>(
    items: &mut [Keyed<K>],
    spare: &mut [Keyed<K>],
    mut varying: u64,
) {
    // Many more counters than items would cost more to sum than the pass that they save.
    let most = (items.len().ilog2() + 2).min(MAX_DIGIT_BITS);
    let span = (u64::BITS - varying.leading_zeros()).saturating_sub(varying.trailing_zeros());
    let bits = span.div_ceil(span.div_ceil(most).max(1));
    let mut counters = [0; 1 << MAX_DIGIT_BITS];
    let (mut from, mut to, mut is_in_spare) = (items, spare, false);
    while varying != 0 {
        let digit = Digit { shift: varying.trailing_zeros(), bits };
        digit.scatter(from, to, &mut counters[..1 << bits]);
        varying &= !(((1 << bits) - 1) << digit.shift);
        (from, to, is_in_spare) = (to, from, !is_in_spare);
    }
    if is_in_spare {
        to.copy_from_slice(from);
    }
}

#[derive(Clone, Copy)]
struct Digit {
    shift: u32,
    bits: u32,
}

impl Digit {
    /// Copies the items in the order of this digit, and leaves in `next`, which has a counter for
    /// each of its values, where that value's run ends.
    #[inline(always)]
    fn scatter<K: Key>(self, from: &[Keyed<K>], to: &mut [Keyed<K>], next: &mut [u32]) {
        let mask = (1 << self.bits) - 1;
        let next = &mut next[..=mask];
        next.fill(0);
        let value = |item: &Keyed<K>| (item.key.into() >> self.shift) as usize & mask;
        for item in from {
            next[value(item)] += 1;
        }
        let mut start = 0;
        for slot in &mut *next {
            start += std::mem::replace(slot, start);
        }
        for item in from {
            let slot = &mut next[value(item)];
            to[*slot as usize] = *item;
            *slot += 1;
        }
    }
}
