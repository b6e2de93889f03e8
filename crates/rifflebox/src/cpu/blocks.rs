//! Cutting a range into blocks of one length.

use std::ops::Range;

/// The positions in blocks of `len`, and a shorter last one.
pub(crate) fn blocks(positions: Range<usize>, len: usize) -> Blocks {
    Blocks { rest: positions, len }
}

/// Unlike `step_by`, it divides only when asked for its length, so it suits inner loops too.
#[derive(Clone)]
pub(crate) struct Blocks {
    rest: Range<usize>,
    len: usize,
}

impl Iterator for Blocks {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        let block = self.rest.start..self.rest.end.min(self.rest.start + self.len);
        self.rest.start = block.end;
        (!block.is_empty()).then_some(block)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = self.rest.len().div_ceil(self.len);
        (count, Some(count))
    }
}

impl ExactSizeIterator for Blocks {}
