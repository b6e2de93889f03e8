//! The choice of tiles for the slices of a call.
//!
//! A kernel reads a tile in one of two ways. *Lengthwise*, a vector holds elements of one slice.
//! *Side by side*, each lane has a slice of its own, which suits short and strided ones.

use super::{INDICES, MOST_LANES, Tiling, X};
use crate::tensor::{Axes, Axis};

/// A tile with fewer bytes costs more to start than to gather with its neighbours.
const SMALL_TILE_BYTES: usize = 4 << 10;

/// The slices of a call, before they are cut into tiles.
pub(crate) struct Layout<'a> {
    pub(crate) x: *const u8,
    /// From slice to slice, in the memory order of `x`.
    pub(crate) axes: &'a [Axis<3>],
    /// Of one slice.
    pub(crate) len: usize,
    /// Within a slice of `x`, in bytes.
    pub(crate) step: isize,
    /// Of an element.
    pub(crate) size: usize,
}

impl Layout<'_> {
    /// The axes along which slices lie between two elements of one, innermost first.
    pub(crate) fn inner_axes(&self) -> impl Iterator<Item = &Axis<3>> {
        let is_inside =
            |axis: &&Axis<3>| (1..self.step.unsigned_abs()).contains(&axis.steps[X].unsigned_abs());
        self.axes.iter().rev().take_while(is_inside)
    }

    /// How many such slices there are along the innermost axis.
    pub(crate) fn interleaved(&self) -> usize {
        self.inner_axes().next().map_or(1, |axis| axis.len)
    }

    /// Tiles of up to `width` slices, to be read lengthwise.
    pub(crate) fn lengthwise(&self, width: usize) -> Tiling {
        let tiling = self.cut(self.axes, self.axes.len().checked_sub(1), 1, width);
        Tiling { is_lengthwise: true, ..tiling }
    }

    /// Tiles to be read side by side, of about as many slices as `width` gives when told whether
    /// they are read in place.
    pub(crate) fn side_by_side(&self, lanes: usize, width: impl Fn(bool) -> usize) -> Tiling {
        let dense = self.dense();
        let (axes, group) = match self.axes {
            [outer @ .., inner] if !outer.is_empty() && is_dense(inner, dense) => {
                let is_small = inner.len * self.len * self.size < SMALL_TILE_BYTES;
                if inner.len < lanes || is_small { (outer, inner.len) } else { (self.axes, 1) }
            }
            axes => (axes, 1),
        };
        let is_wide = |axis: &Axis<3>| axis.len * group >= lanes;
        let longest = || (0..axes.len()).max_by_key(|&position| axes[position].len);
        let across = axes.iter().rposition(is_wide).or_else(longest);
        let is_in_place = across.is_some_and(|position| axes[position].steps[X].abs() == dense[X]);
        let groups = width(is_in_place && group == 1).div_ceil(group);
        self.cut(axes, across, group, groups)
    }

    fn dense(&self) -> [isize; 3] {
        [self.size, self.size, size_of::<i64>()].map(|size| size as isize)
    }

    fn cut(&self, axes: &[Axis<3>], across: Option<usize>, group: usize, most: usize) -> Tiling {
        let mut walk = Axes::from_slice(axes);
        let position = across.unwrap_or_else(|| {
            walk.push(Axis::SINGLE);
            0
        });
        let mut origin = [0; 3];
        let Axis { len, steps } = walk[position];
        if steps[X] < 0 {
            // Results are cheaper to write backwards than elements are to gather so.
            origin = steps.map(|step| step * (len as isize - 1));
            walk[position].steps = steps.map(|step| -step);
        }
        let across = walk[position];
        // Tiles are even, and whole vectors where that adds little.
        let even = across.len.div_ceil(across.len.div_ceil(most.max(1)));
        let groups = even.next_multiple_of(MOST_LANES).min(most.max(1)).min(across.len);
        walk[position].len = across.len.div_ceil(groups);
        Tiling {
            x: self.x,
            origin,
            walk,
            position,
            across,
            groups,
            group,
            dense: self.dense(),
            len: self.len,
            step: self.step,
            is_lengthwise: false,
        }
    }
}

/// Whether an axis is dense in each array that there is.
fn is_dense(axis: &Axis<3>, dense: [isize; 3]) -> bool {
    axis.steps == dense || axis.steps == [dense[X], 0, dense[INDICES]]
}
