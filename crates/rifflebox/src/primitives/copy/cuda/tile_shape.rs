//! Choosing a tile that lies in long runs in both the source and the target.
//!
//! Each array has a *chain*: the axes along which its bytes are contiguous, innermost first. A
//! run covers whole axes of the chain and then part of one. Starting from a single unit, the
//! tile grows along whichever chain has the shorter run, until it is full.

use super::staging::{FREE_GAP, LINE, SECTOR, alignment_up_to};
use crate::primitives::copy::{SOURCE, TARGET};
use crate::tensor::{Axis, PerAxis};

/// Before any overlap. Below twice this, a `SmallDivisor` can split a unit's number into indices.
pub(super) const MAX_UNITS: usize = 1 << 15;

/// The last tile along an axis repeats at most this share of the axis.
const MOST_REPEATED: usize = 24;

/// An overlap lengthens a tile by at most this share.
const MOST_OVERLAP: usize = 2;

/// The source's runs grow somewhat longer than the target's, which is up to 2% faster on an H100.
const RUN_WEIGHTS: [usize; 2] = [7, 10];

/// An axis of the copy, and how much of it a tile covers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Side {
    pub(super) len: usize,
    pub(super) steps: [isize; 2],
    pub(super) extent: usize,
    /// How much of the extent the next tile covers too.
    pub(super) overlap: usize,
}

impl Side {
    pub(super) fn distance(&self, array: usize) -> usize {
        self.steps[array].unsigned_abs()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.extent == self.len
    }

    /// The indices from one tile to the next.
    pub(super) fn advance(&self) -> usize {
        self.extent - self.overlap
    }

    pub(super) fn tiles(&self) -> usize {
        (self.len - self.extent).div_ceil(self.advance()) + 1
    }

    /// The next larger extent that divides the axis well, and keeps the runs of both arrays
    /// aligned to `bytes` as far as its length does.
    fn next_extent(&self, bytes: usize) -> usize {
        let finest = alignment_up_to(bytes, self.steps.map(isize::cast_unsigned));
        let granule = alignment_up_to(bytes / finest, [self.len]);
        let mut extent = (self.extent + 1 + self.extent / 8).next_multiple_of(granule);
        while extent < self.len
            && self.len.next_multiple_of(extent) - self.len > self.len / MOST_REPEATED
        {
            extent = self.len.div_ceil(self.len / extent).next_multiple_of(granule);
        }
        extent.min(self.len)
    }
}

pub(super) struct TileShape {
    /// In the order of the target, innermost first.
    pub(super) sides: PerAxis<Side>,
    pub(super) unit: usize,
    /// Places in `sides`, for the source and for the target.
    chains: [PerAxis<usize>; 2],
}

impl TileShape {
    /// A tile of about `bytes`, for axes in the target's order, innermost first.
    pub(super) fn new(axes: impl Iterator<Item = Axis<2>>, unit: usize, bytes: usize) -> Self {
        let sides: PerAxis<_> =
            axes.map(|Axis { len, steps }| Side { len, steps, extent: 1, overlap: 0 }).collect();
        let chains = [chain(&sides, SOURCE, unit, FREE_GAP), chain(&sides, TARGET, unit, 0)];
        let mut shape = Self { sides, unit, chains };
        let mut may_grow = [true; 2];
        loop {
            let growing = [TARGET, SOURCE].into_iter().filter(|&array| may_grow[array]);
            let Some(array) =
                growing.min_by_key(|&array| shape.run_units(array) * RUN_WEIGHTS[array])
            else {
                return shape;
            };
            may_grow[array] = shape.grow(array, bytes / unit).is_some();
        }
    }

    /// Lengthens the runs of `array`, if that brings the tile's units nearer to `wanted` by ratio.
    fn grow(&mut self, array: usize, wanted: usize) -> Option<()> {
        let (place, units) = (self.frontier(array)?, self.units());
        let side = self.sides[place];
        let most = (wanted * wanted / units).min(2 * wanted).min(MAX_UNITS);
        // Alignment gives way where it would leave the runs short or the tile small.
        let is_cramped = self.run_units(array) * self.unit < LINE || 2 * units < wanted;
        let finest = if is_cramped { 1 } else { LINE };
        let alignments = (finest.ilog2()..=LINE.ilog2()).rev().map(|power| 1 << power);
        let mut extents = alignments.map(|bytes| side.next_extent(bytes));
        self.sides[place].extent = extents.find(|extent| units / side.extent * extent <= most)?;
        Some(())
    }

    /// Where neighbouring tiles would each write a part of a sector, lets them overlap so far that
    /// one has all of it.
    pub(super) fn overlap_at_sectors(&mut self) {
        let Some(place) = self.frontier(TARGET) else { return };
        let side = &mut self.sides[place];
        let overlap = (SECTOR - self.unit).div_ceil(side.distance(TARGET));
        if overlap <= side.extent / MOST_OVERLAP {
            (side.extent, side.overlap) = (side.len.min(side.extent + overlap), overlap);
        }
    }

    pub(super) fn units(&self) -> usize {
        self.sides.iter().map(|side| side.extent).product()
    }

    /// The places of the sides that a run of `array` covers, wholly or in part.
    pub(super) fn run(&self, array: usize) -> &[usize] {
        let chain = &self.chains[array];
        let whole = chain.iter().take_while(|&&place| self.sides[place].is_whole()).count();
        &chain[..chain.len().min(whole + 1)]
    }

    pub(super) fn run_units(&self, array: usize) -> usize {
        self.run(array).iter().map(|&place| self.sides[place].extent).product()
    }

    /// The alignment, up to a sector, that the runs of all tiles share in `array`. They lie along
    /// the sides at `along_run`, and the first is at the address `start`.
    pub(super) fn run_alignment(&self, array: usize, along_run: &[usize], start: usize) -> usize {
        let jumps = self.sides.iter().enumerate().map(|(place, side)| {
            let indices = match along_run.contains(&place) {
                true if side.is_whole() => 0,
                true => side.advance() | (side.len - side.extent),
                false => 1,
            };
            indices.wrapping_mul(side.distance(array))
        });
        alignment_up_to(SECTOR, jumps.chain([start]))
    }

    /// Whether some run of the target, which starts at `target`, has a part of a sector.
    pub(super) fn splits_sectors(&self, target: *const u8) -> bool {
        self.run_alignment(TARGET, self.run(TARGET), target.addr()) < SECTOR
            || !(self.run_units(TARGET) * self.unit).is_multiple_of(SECTOR)
    }

    /// The side along which the runs of `array` can grow.
    fn frontier(&self, array: usize) -> Option<usize> {
        self.run(array).last().copied().filter(|&place| !self.sides[place].is_whole())
    }
}

fn chain(sides: &[Side], array: usize, unit: usize, gap: usize) -> PerAxis<usize> {
    let mut places: PerAxis<_> =
        (0..sides.len()).filter(|&place| sides[place].steps[array] != 0).collect();
    places.sort_by_key(|&place| sides[place].distance(array));
    let mut span = unit;
    let joins = |&place: &usize| {
        let (side, reach) = (&sides[place], span + gap);
        span += (side.len - 1) * side.distance(array);
        side.distance(array) <= reach
    };
    places.into_iter().take_while(joins).collect()
}
