//! Walking some of the places along axes, a stretch of the innermost at a time.

use std::array::from_fn;
use std::ops::Range;

use crate::tensor::{Axis, for_each_offset};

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
