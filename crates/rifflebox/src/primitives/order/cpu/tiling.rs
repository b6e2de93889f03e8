//! Slices in *tiles*: neighbours along one axis, which one thread works on together.

use std::ops::Range;

use crate::cpu::Workers;
use crate::tensor::{Axes, Axis, volume};

/// Where the steps of each array are in an axis.
pub(crate) const X: usize = 0;
pub(crate) const VALUES: usize = 1;
pub(crate) const INDICES: usize = 2;

pub(crate) struct Tiling {
    pub(super) x: *const u8,
    /// The offsets of the first tile.
    pub(super) origin: [isize; 3],
    /// The axes of the slices, but the one at `position` counts tiles.
    pub(super) walk: Axes<3>,
    pub(super) position: usize,
    /// From one group of a tile to the next.
    pub(crate) across: Axis<3>,
    /// How many a full tile has.
    pub(super) groups: usize,
    /// How many slices make a group. They are dense in every array.
    pub(crate) group: usize,
    pub(super) dense: [isize; 3],
    /// Of one slice.
    pub(crate) len: usize,
    /// Within a slice of `x`.
    pub(super) step: isize,
    /// Whether a row that is read is a part of one slice. Otherwise it has an element of each.
    pub(super) is_lengthwise: bool,
}

// SAFETY: a tiling only names addresses, and following them is `unsafe`.
unsafe impl Sync for Tiling {}

#[derive(Clone, Copy)]
pub(crate) struct Tile {
    /// Where its first slice starts.
    pub(crate) x: *const u8,
    /// Of that slice in each array.
    pub(crate) offsets: [isize; 3],
    /// How many slices it has.
    pub(crate) width: usize,
    /// Where the next tile starts.
    pub(crate) next: *const u8,
}

impl Tiling {
    pub(crate) fn count(&self) -> usize {
        volume(&self.walk)
    }

    /// How many slices a full tile has.
    pub(crate) fn width(&self) -> usize {
        self.groups * self.group
    }

    /// From the first slice of a tile to another, in each array.
    #[inline]
    pub(crate) fn offsets_in_tile(&self, slice: usize) -> [isize; 3] {
        let (groups, rest) = match self.group {
            1 => (slice as isize, 0),
            group => ((slice / group) as isize, (slice % group) as isize),
        };
        std::array::from_fn(|array| groups * self.across.steps[array] + rest * self.dense[array])
    }

    /// The slices in enough parts for every thread to have tiles, or in one. None is much shorter
    /// than `least`.
    pub(crate) fn parts(&self, workers: Workers<'_>, least: usize) -> Parts {
        let tasks = if workers.count() > 1 { 3 * workers.count() } else { 1 };
        let count = if self.count() >= tasks { 1 } else { tasks / self.count() + 1 };
        Parts { len: self.len, each: self.len.div_ceil(count.min(self.len / least).max(1)) }
    }

    pub(crate) fn tile(&self, number: usize) -> Tile {
        let (mut rest, mut offsets, mut groups) = (number, self.origin, 0);
        for (position, axis) in self.walk.iter().enumerate().rev() {
            let mut index = rest;
            if position > 0 {
                (index, rest) = (rest % axis.len, rest / axis.len);
            }
            if position == self.position {
                index *= self.groups;
                groups = self.groups.min(self.across.len - index);
            }
            for (offset, step) in offsets.iter_mut().zip(axis.steps) {
                *offset += index as isize * step;
            }
        }
        let x = self.x.wrapping_offset(offsets[X]);
        Tile { x, offsets, width: groups * self.group, next: x }
    }

    pub(crate) fn tiles(&self, numbers: Range<usize>) -> impl Iterator<Item = Tile> {
        let mut tiles = numbers.map(|number| self.tile(number)).peekable();
        std::iter::from_fn(move || {
            let tile = tiles.next()?;
            Some(Tile { next: tiles.peek().map_or(tile.x, |next| next.x), ..tile })
        })
    }
}

/// The positions within a slice, cut into parts.
#[derive(Clone, Copy)]
pub(crate) struct Parts {
    len: usize,
    each: usize,
}

impl Parts {
    pub(crate) fn count(self) -> usize {
        self.len.div_ceil(self.each)
    }

    pub(crate) fn get(self, part: usize) -> Range<usize> {
        part * self.each..self.len.min((part + 1) * self.each)
    }
}
