//! Where the channels of each anchor are in memory.

use smallvec::SmallVec;

use super::extents::{Extents, Grid};
use super::{DetectOptions, Head, HeadLayout};
use crate::{DType, View};

/// A level that has cells.
pub(super) struct Level {
    pub(super) boxes: Planes,
    /// The same, unless the scores are apart.
    pub(super) scores: Planes,
    pub(super) first_anchor: usize,
    pub(super) cells: usize,
    pub(super) width: usize,
    pub(super) stride: f64,
}

/// A level's part of one array. Strides are in elements.
#[derive(Clone, Copy)]
pub(super) struct Planes {
    pub(super) data: *const u8,
    pub(super) dtype: DType,
    /// In bytes.
    pub(super) image_step: isize,
    pub(super) channel_stride: isize,
    pub(super) row_stride: isize,
    pub(super) column_stride: isize,
    pub(super) scale: f64,
    pub(super) zero_point: f64,
}

// SAFETY: planes only name addresses, and following them is `unsafe`.
unsafe impl Sync for Planes {}

pub(super) type Levels = SmallVec<[Level; 1]>;

pub(super) fn levels(head: Head<'_>, extents: &Extents, options: &DetectOptions) -> Levels {
    let planes = |view, grid, place: usize| {
        let pair = options.quantization.as_ref().map(|pairs| pairs[place % pairs.len()]);
        Planes::new(view, grid, extents.layout, pair.unwrap_or([1.0, 0.0]))
    };
    let (mut levels, mut first_anchor) = (Levels::with_capacity(extents.grids.len()), 0);
    for grid @ &Grid { array, cells, width, stride, .. } in &extents.grids {
        if cells > 0 {
            let boxes = planes(&head.levels[array], grid, array);
            let apart = head.scores.map(|all| planes(&all[array], grid, all.len() + array));
            let scores = apart.unwrap_or(boxes);
            levels.push(Level { boxes, scores, first_anchor, cells, width, stride });
            first_anchor += cells;
        }
    }
    levels
}

impl Planes {
    fn new(
        view: &View<'_>,
        grid: &Grid,
        layout: HeadLayout,
        [scale, zero_point]: [f64; 2],
    ) -> Self {
        let (dtype, last) = (view.dtype(), view.shape().len() - 1);
        let stride = |axis| view.step(axis) / dtype.size() as isize;
        let (channels, columns) = match layout {
            HeadLayout::ChannelsFirst => (1, last),
            HeadLayout::ChannelsLast => (last, last - 1),
        };
        // Wherever it can, a row seems to follow on from the one before.
        let has_rows = last == 3 && grid.cells > grid.width;
        let column_stride = stride(if has_rows && grid.width == 1 { columns - 1 } else { columns });
        let following = column_stride.wrapping_mul(grid.width as isize);
        Self {
            data: view.data().wrapping_offset(grid.first_cell as isize * view.step(columns)),
            dtype,
            image_step: view.step(0),
            channel_stride: stride(channels),
            row_stride: if has_rows { stride(columns - 1) } else { following },
            column_stride,
            scale,
            zero_point,
        }
    }
}
