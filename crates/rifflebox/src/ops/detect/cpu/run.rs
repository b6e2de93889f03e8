//! Anchors that lie evenly spaced in memory, and the values of their channels.

use crate::boxes::geometry::Real;
use crate::cpu::Matrix;
use crate::ops::detect::Problem;
use crate::ops::detect::levels::{Level, Planes};

/// The anchors from some one to the end of its level, or of its row if the rows have gaps.
pub(super) struct Run<'a, R> {
    pub(super) level: &'a Level,
    pub(super) first_anchor: usize,
    pub(super) len: usize,
    pub(super) boxes: Channels<'a, R>,
    pub(super) scores: Channels<'a, R>,
}

#[derive(Clone, Copy)]
pub(super) struct Channels<'a, R> {
    /// It has a row for each channel, and a column for each anchor.
    pub(super) stored: Matrix<'a>,
    scale: R,
    zero_point: R,
}

impl<'a, R: Real> Run<'a, R> {
    #[inline(always)]
    pub(super) fn from(problem: &'a Problem<'a>, image: usize, anchor: usize) -> Self {
        assert!(image < problem.images && anchor < problem.anchors);
        let level = problem.level_of(anchor);
        let (cell, width) = (anchor - level.first_anchor, level.width);
        let is_even = |of: &Planes| of.row_stride == of.column_stride.wrapping_mul(width as isize);
        let (row, column, len) = match is_even(&level.boxes) && is_even(&level.scores) {
            true => (0, cell, level.cells - cell),
            false => (cell / width, cell % width, width - cell % width),
        };
        let channels = |of: &Planes, count: usize| {
            let offset = row as isize * of.row_stride + column as isize * of.column_stride;
            let bytes = image as isize * of.image_step + offset * of.dtype.size() as isize;
            let strides = [of.channel_stride, of.column_stride];
            // SAFETY: the checks have found these channels and cells in an array that the problem
            // borrows, and only a problem on the CPU comes here.
            let stored = unsafe {
                Matrix::from_raw_parts(of.data.offset(bytes), of.dtype, [count, len], strides)
            };
            Channels {
                stored,
                scale: R::from_f64(of.scale),
                zero_point: R::from_f64(of.zero_point),
            }
        };
        let boxes = channels(&level.boxes, problem.channels);
        let scores = channels(&level.scores, problem.first_class() + problem.classes);
        Self { level, first_anchor: anchor, len, boxes, scores }
    }
}

impl<R: Real> Channels<'_, R> {
    /// Without quantisation, it changes no bit.
    #[inline(always)]
    pub(super) fn value_of(&self, stored: R) -> R {
        (stored - self.zero_point) * self.scale
    }

    #[inline(always)]
    pub(super) fn values<const N: usize>(&self, column: usize, first_channel: usize) -> [R; N] {
        let mut values = [R::ZERO; N];
        for (channel, value) in (first_channel..).zip(&mut values) {
            *value = self.value_of(self.stored.get(channel, column));
        }
        values
    }
}
