//! Pairwise sums of rows that arrive a few at a time.
//!
//! Neighbouring rows are added to give half as many on the next level. A level's last row waits
//! for its partner, so the rows that wait are the set bits of the number seen:
//!
//! ```text
//! level 0    a b c | d e        c waits for d, and then e waits
//! level 1    ab    | cd         ab waits for cd
//! level 2          | abcd       the total is abcd + e
//! ```

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::Result;
use crate::cpu::{LANES, Wide, filled_vec};

/// Makes `buffer` hold at least `len` values and the vector that kernels may touch after them.
pub(super) fn reserve<W: Wide>(buffer: &mut Vec<W>, len: usize) -> Result<()> {
    if buffer.len() < len + LANES {
        *buffer = filled_vec(W::default(), len + LANES)?;
    }
    Ok(())
}

/// Several sums of rows, which all have the same width and the same number of rows.
pub(super) struct Trees<W> {
    level: Level,
    count: usize,
    width: usize,
    /// The rows that each tree has had.
    seen: usize,
    /// For each level, a row of each tree.
    waiting: Vec<W>,
    /// The levels above the first take turns in these.
    spare: [Vec<W>; 2],
}

impl<W: Wide> Trees<W> {
    pub(super) fn new(level: Level) -> Self {
        Self { level, count: 0, width: 0, seen: 0, waiting: Vec::new(), spare: Default::default() }
    }

    /// Starts `count` sums of at most `rows` rows each.
    pub(super) fn start(&mut self, count: usize, width: usize, rows: usize) -> Result<()> {
        (self.count, self.width, self.seen) = (count, width, 0);
        reserve(&mut self.waiting, (rows.ilog2() as usize + 1) * count * width)
    }

    /// Gives each tree its next `rows`. They come tree after tree, in a buffer from [`reserve`].
    pub(super) fn add(&mut self, terms: &[W], rows: usize) -> Result<()> {
        let &mut Self { level, count, width, seen, .. } = self;
        let (waiting, [one, other]) = (&mut self.waiting, &mut self.spare);
        reserve(one, rows.div_ceil(2) * width)?;
        reserve(other, rows.div_ceil(4) * width)?;
        dispatch!(level, simd => for tree in 0..count {
            let (terms, waiting) = (&terms[tree * rows * width..], &mut waiting[tree * width..]);
            let mut left = climb(simd, terms, rows, width, waiting, seen % 2 == 1, one);
            let (mut from, mut to, mut height) = (&mut *one, &mut *other, 1);
            while left > 0 {
                let waiting = &mut waiting[height * count * width..];
                left = climb(simd, from, left, width, waiting, (seen >> height) % 2 == 1, to);
                (from, to, height) = (to, from, height + 1);
            }
        });
        self.seen += rows;
        Ok(())
    }

    /// The total of each tree, side by side. They must have had a row.
    pub(super) fn finish(&mut self) -> &[W] {
        let (len, lowest) = (self.count * self.width, self.seen.trailing_zeros() as usize);
        let (totals, above) = self.waiting[lowest * len..].split_at_mut(len);
        let heights = lowest + 1..=self.seen.ilog2() as usize;
        for (height, earlier) in heights.zip(above.chunks(len)) {
            if (self.seen >> height) % 2 == 1 {
                totals
                    .iter_mut()
                    .zip(earlier)
                    .for_each(|(total, &earlier)| *total = earlier + *total);
            }
        }
        totals
    }
}

/// Adds the next `rows` of one level in pairs, and returns how many that gives the level `above`.
#[inline(always)]
fn climb<W: Wide, S: Simd>(
    simd: S,
    mut terms: &[W],
    mut rows: usize,
    width: usize,
    waiting: &mut [W],
    is_waiting: bool,
    mut above: &mut [W],
) -> usize {
    if is_waiting {
        add_rows(simd, [waiting, terms], above, width, 1);
        (terms, rows, above) = (&terms[width..], rows - 1, &mut above[width..]);
    }
    let pairs = rows / 2;
    if width == 1 {
        let (twos, _) = terms[..2 * pairs].as_chunks();
        above.iter_mut().zip(twos).for_each(|(sum, &[left, right])| *sum = left + right);
    } else if pairs > 0 {
        add_rows(simd, [terms, &terms[width..]], above, width, pairs);
    }
    if rows % 2 == 1 {
        waiting[..width].copy_from_slice(&terms[2 * pairs * width..][..width]);
    }
    usize::from(is_waiting) + pairs
}

/// Adds every other row of `left` to the same row of `right`, `pairs` times. Whole vectors spill
/// past the end of a sum, where the next one overwrites them.
#[inline(always)]
fn add_rows<W: Wide, S: Simd>(
    simd: S,
    [left, right]: [&[W]; 2],
    sums: &mut [W],
    width: usize,
    pairs: usize,
) {
    let (last, padded) = ((pairs - 1) * width, width.next_multiple_of(LANES));
    assert!(left.len().min(right.len()) >= 2 * last + padded && sums.len() >= last + padded);
    let mut add = |from: usize, to: usize| {
        // SAFETY: the assertion covers the last vector of the last pair.
        unsafe {
            let left = left.as_ptr().add(from).cast::<[W; LANES]>().read();
            let right = right.as_ptr().add(from).cast::<[W; LANES]>().read();
            let sum = W::Vector::load_array(simd, left) + W::Vector::load_array(simd, right);
            sums.as_mut_ptr().add(to).cast::<[W; LANES]>().write(sum.to_array());
        }
    };
    for first in (0..pairs).map(|pair| pair * width) {
        add(2 * first, first);
        for column in (1..padded / LANES).map(|vector| vector * LANES) {
            add(2 * first + column, first + column);
        }
    }
}
