//! Several axes that count as one.

use std::ops::Range;

use super::{SOURCE, TARGET};
use crate::tensor::{Axes, Axis, for_each_offset};

/// Axes in row-major order that are evenly spaced on one side, when counted as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Group {
    pub(super) axes: Axes<2>,
    pub(super) len: usize,
    /// On the side where it is even.
    pub(super) step: isize,
}

impl Group {
    pub(super) fn new(step: isize) -> Self {
        Self { axes: Axes::new(), len: 1, step }
    }

    /// Takes the axis that continues the group on `side`, if there is one.
    pub(super) fn grow(&mut self, side: usize, rest: &mut Axes<2>) -> bool {
        let next = self.step.checked_mul(self.len as isize);
        let found = rest.iter().rposition(|axis| Some(axis.steps[side]) == next);
        found.map(|place| self.push(rest.remove(place))).is_some()
    }

    pub(super) fn push(&mut self, axis: Axis<2>) {
        self.len *= axis.len;
        self.axes.insert(0, axis);
    }

    /// The axis that varies fastest.
    pub(super) fn inner(&self) -> Axis<2> {
        self.axes.last().copied().unwrap_or(Axis { len: 1, steps: [0; 2] })
    }

    /// Cuts `places` where the inner axis starts again, and visits each stretch with the
    /// offsets of its first place.
    #[inline(always)]
    pub(super) fn for_each_stretch(
        &self,
        places: Range<usize>,
        mut visit: impl FnMut(Range<usize>, [isize; 2]),
    ) {
        if places.is_empty() {
            return;
        }
        let inner = self.inner();
        if self.axes.len() <= 1 {
            return visit(places.clone(), inner.steps.map(|step| places.start as isize * step));
        }
        let outer = &self.axes[..self.axes.len() - 1];
        let (mut start, mut skipped) = (places.start, places.start % inner.len);
        for_each_offset(
            outer,
            places.start / inner.len..places.end.div_ceil(inner.len),
            |offsets| {
                let end = places.end.min(start + inner.len - skipped);
                visit(
                    start..end,
                    [SOURCE, TARGET]
                        .map(|side| offsets[side] + skipped as isize * inner.steps[side]),
                );
                (start, skipped) = (end, 0);
            },
        );
    }
}
