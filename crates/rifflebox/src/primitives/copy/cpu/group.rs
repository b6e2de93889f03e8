//! Several axes that count as one.

use std::ops::Range;

use crate::tensor::{Axes, Axis, for_each_stretch};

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
        self.axes.last().copied().unwrap_or(Axis::SINGLE)
    }

    /// As [`for_each_stretch`].
    #[inline(always)]
    pub(super) fn for_each_stretch(
        &self,
        places: Range<usize>,
        visit: impl FnMut(Range<usize>, [isize; 2]),
    ) {
        let outer = &self.axes[..self.axes.len().saturating_sub(1)];
        for_each_stretch(outer, self.inner(), places, visit);
    }
}
