//! Axes that several arrays are walked along together.

use std::array::from_fn;
use std::cmp::Reverse;
use std::ops::Range;

use super::PerAxis;
use crate::{Error, Result};

/// One axis of `N` arrays, with its step in each of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis<const N: usize> {
    pub(crate) len: usize,
    pub(crate) steps: [isize; N],
}

impl<const N: usize> Axis<N> {
    /// What stands in where there is no axis.
    pub(crate) const SINGLE: Self = Self { len: 1, steps: [0; N] };

    /// With the steps of these arrays alone, in this order.
    pub(crate) fn of<const M: usize>(&self, arrays: [usize; M]) -> Axis<M> {
        Axis { len: self.len, steps: arrays.map(|array| self.steps[array]) }
    }

    /// With its step in the array number `array`, and that of `other` as the second.
    pub(crate) fn beside(&self, other: &Self, array: usize) -> Axis<2> {
        Axis { len: self.len, steps: [self.steps[array], other.steps[array]] }
    }

    /// The starts of its stretches of `count`, of which the last may be short.
    #[cfg(feature = "cuda")]
    pub(crate) fn by(self, count: usize) -> Self {
        let steps = self.steps.map(|step| step.wrapping_mul(count as isize));
        Self { len: self.len.div_ceil(count), steps }
    }
}

/// Axes in row-major order: the last one varies fastest.
pub(crate) type Axes<const N: usize> = PerAxis<Axis<N>>;

/// The position among `rank` axes that `axis` names. A negative one counts from the end.
pub(crate) fn resolve_axis(axis: isize, rank: usize, array: &str) -> Result<usize> {
    let resolved = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
    resolved
        .filter(|&resolved| resolved < rank)
        .ok_or_else(|| Error::value(format!("axis is {axis}, but {array} has rank {rank}")))
}

/// The number of places along the axes.
pub(crate) fn volume<const N: usize>(axes: &[Axis<N>]) -> usize {
    axes.iter().map(|axis| axis.len).product()
}

/// The same walk with fewer axes: none of length one, and no two that one could stand for.
/// The product of the lengths must fit in `isize`.
pub(crate) fn merged<const N: usize>(axes: impl IntoIterator<Item = Axis<N>>) -> Axes<N> {
    let mut merged = Axes::new();
    for inner in axes.into_iter().filter(|axis| axis.len != 1) {
        let spans = inner.steps.map(|step| step.checked_mul(inner.len as isize));
        match merged.last_mut() {
            Some(outer) if outer.steps.map(Some) == spans => {
                *outer = Axis { len: outer.len * inner.len, steps: inner.steps };
            }
            _ => merged.push(inner),
        }
    }
    merged
}

/// The axes [`merged`], by falling size of their steps in the array number `array`. Those along
/// which it repeats come first.
pub(crate) fn in_memory_order<const N: usize>(
    axes: impl IntoIterator<Item = Axis<N>>,
    array: usize,
) -> Axes<N> {
    let mut axes: Axes<N> = axes.into_iter().collect();
    axes.sort_by_key(|axis| Reverse(axis.steps[array].unsigned_abs().wrapping_sub(1)));
    merged(axes)
}

/// The size of the array number `array`, if the axes walk its elements of `size` bytes in order and
/// with no gaps.
pub(crate) fn dense_bytes<const N: usize>(
    axes: &[Axis<N>],
    array: usize,
    size: usize,
) -> Option<usize> {
    axes.iter().rev().try_fold(size, |bytes, axis| {
        (axis.len == 1 || axis.steps[array] == bytes as isize).then(|| bytes * axis.len)
    })
}

/// Removes the last axis if its steps are `dense`, and returns how many elements it held.
pub(crate) fn take_run<const N: usize>(axes: &mut Axes<N>, dense: [isize; N]) -> usize {
    match axes.last() {
        Some(&last) if last.steps == dense => {
            axes.pop();
            last.len
        }
        _ => 1,
    }
}

/// Calls `visit` with the offsets of the items that are at `places` in row-major order.
#[inline(always)]
pub(crate) fn for_each_offset<const N: usize>(
    axes: &[Axis<N>],
    places: Range<usize>,
    mut visit: impl FnMut([isize; N]),
) {
    if places.is_empty() {
        return;
    }
    let advance = |offsets: &mut [isize; N], axis: &Axis<N>, count: isize| {
        offsets.iter_mut().zip(axis.steps).for_each(|(offset, step)| *offset += count * step);
    };
    let (mut indices, mut offsets) = (PerAxis::from_elem(0, axes.len()), [0; N]);
    let mut rest = places.start;
    for (index, axis) in indices.iter_mut().zip(axes).rev() {
        if rest > 0 {
            (*index, rest) = (rest % axis.len, rest / axis.len);
            advance(&mut offsets, axis, *index as isize);
        }
    }
    let indices = indices.as_mut_slice();
    for _ in places {
        visit(offsets);
        for (index, axis) in indices.iter_mut().zip(axes).rev() {
            if *index + 1 < axis.len {
                *index += 1;
                advance(&mut offsets, axis, 1);
                break;
            }
            advance(&mut offsets, axis, -(std::mem::take(index) as isize));
        }
    }
}

/// Cuts `places`, which count in row-major order, where `inner` starts again. Visits each stretch
/// with the offsets of its first place.
#[inline(always)]
pub(crate) fn for_each_stretch<const N: usize>(
    outer: &[Axis<N>],
    inner: Axis<N>,
    places: Range<usize>,
    mut visit: impl FnMut(Range<usize>, [isize; N]),
) {
    if places.is_empty() {
        return;
    }
    if outer.is_empty() {
        return visit(places.clone(), inner.steps.map(|step| places.start as isize * step));
    }
    let (mut start, mut skipped) = (places.start, places.start % inner.len);
    for_each_offset(outer, start / inner.len..places.end.div_ceil(inner.len), |offsets| {
        let end = places.end.min(start + inner.len - skipped);
        visit(start..end, from_fn(|array| offsets[array] + skipped as isize * inner.steps[array]));
        (start, skipped) = (end, 0);
    });
}
