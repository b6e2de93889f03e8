//! The options of `minimum_backward` and `maximum_backward`.

use crate::Ties;

/// The options of [`minimum_backward`](crate::minimum_backward) and
/// [`maximum_backward`](crate::maximum_backward). The default splits ties.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PairwiseBackwardOptions {
    pub(super) ties: Ties,
    pub(super) accumulate: bool,
}

impl PairwiseBackwardOptions {
    /// Settles ties by this rule.
    pub fn new(ties: Ties) -> Self {
        Self { ties, accumulate: false }
    }

    /// With `true`, the `_into` forms add to their outputs, and the allocating forms are an error.
    pub fn accumulate(mut self, accumulate: bool) -> Self {
        self.accumulate = accumulate;
        self
    }
}
