//! Copies between a whole array and the pieces that it is cut into along one axis.
//!
//! In the usual layouts the whole is a stack of dense rows, and each piece is a *strip*: the same
//! stretch of bytes in every row. Strips are copied together, so that narrow ones fill whole rows
//! and many small ones share a launch. Any other piece is a strided copy of its own.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use std::cmp::Reverse;

use super::copy::CopyPlan;
use crate::cpu::vec_with_capacity;
use crate::tensor::{Axes, Axis, PerAxis, merged};
use crate::{Device, Result, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// From the pieces to the whole.
    Join,
    /// From the whole to the pieces.
    Cut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Strip {
    /// The piece's first row.
    data: *mut u8,
    /// The bytes from one row of the piece to the next. It may be zero or negative.
    row_step: isize,
    /// The strip's first byte in a row of the whole.
    start: usize,
    /// In bytes; at least one.
    width: usize,
}

#[derive(Debug, PartialEq, Eq)]
struct Strips {
    direction: Direction,
    /// The first row of the whole.
    whole: *mut u8,
    rows: usize,
    row_step: isize,
    /// Two or more, by rising start. The bytes between two that don't touch are not theirs.
    strips: Vec<Strip>,
}

// SAFETY: strips only name addresses, and following them is `unsafe`.
unsafe impl Sync for Strips {}

/// Copies between `whole` and each piece, which comes with its first index along `axis`.
///
/// # Safety
///
/// The pieces must rise without overlap along `axis`, lie within `whole` and otherwise match its
/// shape, dtype and device. Whichever side is written must be writable, and overlap nothing.
pub(crate) unsafe fn copy_pieces<'a>(
    direction: Direction,
    whole: &View<'_>,
    axis: usize,
    pieces: impl Iterator<Item = (usize, &'a View<'a>)>,
) -> Result<()> {
    if whole.len() == 0 || whole.dtype().size() == 0 {
        return Ok(());
    }
    let rows = Rows::of(whole, axis);
    let count = pieces.size_hint().1.unwrap_or(0);
    let (mut strips, mut others) = (vec_with_capacity(count)?, Vec::new());
    for (first, piece) in pieces.filter(|(_, piece)| piece.len() > 0) {
        match rows.as_ref().and_then(|rows| rows.strip(first, piece)) {
            Some(strip) => strips.push(strip),
            None => {
                if others.is_empty() {
                    others = vec_with_capacity(count.saturating_sub(strips.len()))?;
                }
                others.extend(plan_piece(direction, whole, axis, first, piece));
            }
        }
    }
    let mut strips = rows.map(|Rows { stack, .. }| Strips {
        direction,
        whole: whole.data().cast_mut(),
        rows: stack.len,
        row_step: stack.steps[0],
        strips,
    });
    if let Some(few) = strips.take_if(|strips| strips.strips.len() < 2) {
        others.extend(few.strips.iter().map(|strip| few.plan(strip)));
    }
    // SAFETY: the plans cover the caller's pieces and no more.
    unsafe {
        match whole.device() {
            Device::Cpu => cpu::copy(strips.as_ref(), &others),
            #[cfg(feature = "cuda")]
            Device::Cuda(stream) => cuda::copy(strips.as_ref(), &others, &stream.queue()?),
        }
    }
}

/// An array that is not empty, as a stack of dense rows.
struct Rows<'a> {
    whole: &'a View<'a>,
    axis: usize,
    /// The axes that tell rows apart, by falling step.
    outer: PerAxis<usize>,
    /// The axes that step within one index of `axis`.
    inner: PerAxis<usize>,
    stack: Axis<1>,
}

impl<'a> Rows<'a> {
    fn of(whole: &'a View<'a>, axis: usize) -> Option<Self> {
        let shape = whole.shape();
        let mut order: PerAxis<_> = (0..shape.len()).filter(|&other| shape[other] > 1).collect();
        order.sort_by_key(|&other| Reverse(whole.step(other).unsigned_abs()));
        let (outer, row) = order.split_at(order.iter().position(|&other| other == axis)?);
        if one_axis(whole, row)?.steps != [whole.dtype().size() as isize] {
            return None;
        }
        let stack = one_axis(whole, outer)?;
        Some(Self { whole, axis, outer: outer.into(), inner: row[1..].into(), stack })
    }

    fn strip(&self, first: usize, piece: &View<'_>) -> Option<Strip> {
        let is_alike = |&axis: &usize| piece.step(axis) == self.whole.step(axis);
        let len = piece.shape()[self.axis];
        if !(self.inner.iter().all(is_alike) && (len == 1 || is_alike(&self.axis))) {
            return None;
        }
        let [row_step] = match self.outer[..] {
            [] => [0],
            [axis] => [piece.step(axis)],
            _ => one_axis(piece, &self.outer)?.steps,
        };
        let step = self.whole.step(self.axis) as usize;
        let data = piece.data().cast_mut();
        Some(Strip { data, row_step, start: first * step, width: len * step })
    }
}

/// The one axis that these axes of `view` merge into, if they do.
fn one_axis(view: &View<'_>, axes: &[usize]) -> Option<Axis<1>> {
    let axes = axes.iter().map(|&axis| Axis { len: view.shape()[axis], steps: [view.step(axis)] });
    match merged(axes)[..] {
        [] => Some(Axis::SINGLE),
        [axis] => Some(axis),
        _ => None,
    }
}

impl Direction {
    /// The source and the target.
    fn order<T>(self, piece: T, whole: T) -> [T; 2] {
        match self {
            Self::Join => [piece, whole],
            Self::Cut => [whole, piece],
        }
    }
}

impl Strips {
    /// One strip as a strided copy.
    fn plan(&self, strip: &Strip) -> CopyPlan {
        let [source, target] =
            self.direction.order(strip.data, self.whole.wrapping_add(strip.start));
        if self.rows == 1 {
            return CopyPlan { source, target, axes: Axes::new(), run: strip.width };
        }
        let steps = self.direction.order(strip.row_step, self.row_step);
        CopyPlan::new(source, target, strip.width, [Axis { len: self.rows, steps }])
            .expect("a strip is not empty")
    }
}

fn plan_piece(
    direction: Direction,
    whole: &View<'_>,
    axis: usize,
    first: usize,
    piece: &View<'_>,
) -> Option<CopyPlan> {
    let part = whole.data().wrapping_offset(first as isize * whole.step(axis));
    let [source, target] = direction.order(piece.data(), part);
    let axes = piece.shape().iter().enumerate().map(|(axis, &len)| Axis {
        len,
        steps: direction.order(piece.step(axis), whole.step(axis)),
    });
    CopyPlan::new(source, target.cast_mut(), whole.dtype().size(), axes)
}
