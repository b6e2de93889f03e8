//! How strips are cut into parts and bands.

use std::ops::Range;

use smallvec::SmallVec;

use super::super::{Strip, Strips};
use crate::cpu::tuning::{CHUNK_BYTES, LEAST_STREAMED_BYTES, LONG_RUN_BYTES};
use crate::cpu::{LINE, blocks};
use crate::primitives::copy::cpu::nanos;
use crate::{Error, Result};

/// Threads share a wider strip than this.
pub(super) const SEGMENT_BYTES: usize = 256 << 10;
/// With the most rows that a band of such a part has, this fits in the second-level cache.
const NARROW_PART_BYTES: usize = 2 << 10;

pub(super) struct Part {
    pub(super) strips: Range<usize>,
    /// In a row of the whole.
    pub(super) bytes: Range<usize>,
    pub(super) route: Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// A segment of one wide strip.
    Wide,
    /// Narrow strips of one width and one row step, which make a matrix to transpose. On Zen 3,
    /// that joins three planes of bytes four times as fast.
    Alike,
    /// Any other narrow strips.
    Mixed,
}

impl Part {
    /// Whether `strip` may be added. Two wide strips gain nothing from being gathered.
    fn has_room_for(&self, strip: &Strip, first: &Strip) -> bool {
        self.bytes.end == strip.start
            && strip.start + strip.width - first.start <= NARROW_PART_BYTES
            && (self.route != Route::Wide || strip.width < LONG_RUN_BYTES)
    }
}

pub(super) struct Cutting<'a> {
    pub(super) all: &'a Strips,
    pub(super) parts: SmallVec<[Part; 4]>,
    /// The bytes of all strips in one row.
    width: usize,
    /// Those of one strip, on average.
    pub(super) mean: usize,
    /// The rows in a band.
    pub(super) band: usize,
}

impl<'a> Cutting<'a> {
    pub(super) fn new(all: &'a Strips) -> Result<Self> {
        let width: usize = all.strips.iter().map(|strip| strip.width).sum();
        let mean = width / all.strips.len();
        // However many strips there are, each should get a few cache lines at a time.
        let band = match mean >= LONG_RUN_BYTES {
            true => 1,
            false => (CHUNK_BYTES / width).max((LEAST_STREAMED_BYTES / mean).clamp(4, LINE)),
        };
        // Whole tiles.
        let band = if band > 16 { band / 16 * 16 } else { band };
        Ok(Self { all, parts: parts(&all.strips)?, width, mean, band: band.min(all.rows) })
    }

    /// Whether one part fills every row of the whole, and the rows touch.
    pub(super) fn is_one_dense_part(&self) -> bool {
        self.parts.len() == 1 && self.all.row_step == self.width as isize
    }

    pub(super) fn bytes(&self) -> usize {
        self.all.rows * self.width
    }

    pub(super) fn nanos(&self) -> usize {
        nanos(self.all.rows * self.all.strips.len(), self.bytes())
    }
}

fn parts(strips: &[Strip]) -> Result<SmallVec<[Part; 4]>> {
    let mut parts = SmallVec::<[Part; 4]>::new();
    for (index, strip) in strips.iter().enumerate() {
        let end = strip.start + strip.width;
        if let Some(part) = parts.last_mut()
            && let first = &strips[part.strips.start]
            && part.has_room_for(strip, first)
        {
            (part.strips.end, part.bytes.end) = (index + 1, end);
            if (strip.width, strip.row_step) != (first.width, first.row_step) {
                part.route = Route::Mixed;
            }
            continue;
        }
        let more = strip.width.div_ceil(SEGMENT_BYTES);
        let bytes = (parts.len() + more) * size_of::<Part>();
        parts.try_reserve(more).map_err(|_| Error::out_of_memory(bytes, "the host"))?;
        parts.extend(blocks(strip.start..end, SEGMENT_BYTES).map(|bytes| Part {
            strips: index..index + 1,
            bytes,
            route: if strip.width < LONG_RUN_BYTES { Route::Alike } else { Route::Wide },
        }));
    }
    Ok(parts)
}
