//! Which pixels a box holds, and which cells of the prototypes a pixel blends.
//!
//! `cuda/sampling.cuh` has the same operations in the same order: change both together.

use std::ops::Range;

/// The longest side of a picture or a prototype. A window then has at most 2^48 pixels.
pub(super) const MAX_SIDE: usize = 1 << 24;

/// Offsets stop growing here, so that they fit in their `i64`.
pub(super) const MAX_OFFSET: u64 = i64::MAX as u64;

kernel_struct! {
    /// How the pixels lie over the cells, along one axis.
    #[derive(Clone, Copy, Default)]
    pub(super) struct Sampling {
        /// Where the picture begins, counted from the centre of the first cell.
        origin: f64,
        /// The size of a pixel, in cells.
        pub(super) step: f64,
        pub(super) cells: u32,
        pub(super) pixels: u32,
    }
}

/// The two cells around a pixel's centre. Neither falls from one pixel to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Tap {
    pub(super) low: u32,
    pub(super) high: u32,
    /// The weight of the high cell.
    pub(super) share: f32,
}

impl Sampling {
    pub(super) fn new(region: Range<f64>, cells: usize, pixels: usize) -> Self {
        let step = (region.end - region.start) / pixels.max(1) as f64;
        Self { origin: region.start - 0.5, step, cells: cells as u32, pixels: pixels as u32 }
    }

    #[inline(always)]
    pub(super) fn tap(&self, pixel: u32) -> Tap {
        let last = self.cells - 1;
        let centre = self.origin + (f64::from(pixel) + 0.5) * self.step;
        let centre = centre.clamp(0.0, f64::from(last));
        let low = centre as u32;
        Tap { low, high: last.min(low + 1), share: (centre - f64::from(low)) as f32 }
    }

    /// The pixels with `low <= pixel < high`.
    fn pixels_between(&self, low: f64, high: f64) -> Range<u32> {
        let first_from = |edge: f64| edge.ceil().clamp(0.0, f64::from(self.pixels)) as u32;
        if low < high { first_from(low)..first_from(high) } else { 0..0 }
    }
}

#[inline(always)]
pub(super) fn blend(low: f32, high: f32, share: f32) -> f32 {
    low * (1.0 - share) + high * share
}

/// The pixels that a box holds. If there are none, both ranges are `0..0`.
#[derive(Clone, Default)]
pub(super) struct Window {
    pub(super) columns: Range<u32>,
    pub(super) rows: Range<u32>,
}

impl Window {
    pub(super) fn of([x1, y1, x2, y2]: [f64; 4], across: &Sampling, down: &Sampling) -> Self {
        let (columns, rows) = (across.pixels_between(x1, x2), down.pixels_between(y1, y2));
        if columns.is_empty() || rows.is_empty() { Self::default() } else { Self { columns, rows } }
    }

    pub(super) fn area(&self) -> u64 {
        self.columns.len() as u64 * self.rows.len() as u64
    }
}
