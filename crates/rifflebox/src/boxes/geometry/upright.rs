//! Boxes whose sides follow the axes.

use std::convert::Infallible;

use fearless_simd::prelude::*;

use super::frame::{Direction, Extent, Frame};
use super::screen::{Block, Outline, lanes_where};
use super::shape::{Areas, Rows, larger, smaller};
use super::{BoxFormat, Geometry, Overlap, Real, Shape};
use crate::cpu::for_each_batch;

/// How far `legacy_plus_one` extends an outline: one, and room for the rounding of `high - low`.
const PLUS_ONE_REACH: f64 = 1.000001;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Upright<R> {
    pub(crate) x1: R,
    pub(crate) y1: R,
    pub(crate) x2: R,
    pub(crate) y2: R,
}

impl<R: Real> Upright<R> {
    /// Rewrites rows of another format as corners.
    #[inline(always)]
    pub(crate) fn to_corners(rows: &mut [[R; 4]], format: BoxFormat) {
        if format == BoxFormat::Xywh {
            for row in rows {
                let [x, y, width, height] = *row;
                *row = [x, y, x + width, y + height];
            }
        } else if format == BoxFormat::Cxcywh {
            for row in rows {
                let [x, y, width, height] = *row;
                let (half_width, half_height) = (width * R::HALF, height * R::HALF);
                *row = [x - half_width, y - half_height, x + half_width, y + half_height];
            }
        }
    }

    #[inline(always)]
    fn is_good_and_solid(&self, geometry: &Geometry) -> bool {
        let (width, height) = self.size(geometry);
        // `< INFINITY` compiles to an instruction that valgrind gets wrong for NaN.
        (smaller(width, height) > R::ZERO) & (width * height <= R::LARGEST)
    }

    #[inline(always)]
    pub(super) fn size(&self, geometry: &Geometry) -> (R, R) {
        let extra = if geometry.plus_one { R::ONE } else { R::ZERO };
        (self.x2 - self.x1 + extra, self.y2 - self.y1 + extra)
    }

    #[inline(always)]
    fn area(&self, geometry: &Geometry) -> R {
        let (width, height) = self.size(geometry);
        width * height
    }

    /// It is flipped if they don't meet.
    #[inline(always)]
    pub(super) fn common(&self, other: &Self) -> Self {
        Self {
            x1: larger(self.x1, other.x1),
            y1: larger(self.y1, other.y1),
            x2: smaller(self.x2, other.x2),
            y2: smaller(self.y2, other.y2),
        }
    }

    #[inline(always)]
    pub(super) fn areas(&self, other: &Self, geometry: &Geometry) -> Areas<R> {
        let (width, height) = self.common(other).size(geometry);
        let inter = larger(width, R::ZERO) * larger(height, R::ZERO);
        Areas { inter, a: self.area(geometry), b: other.area(geometry) }
    }

    /// [`Shape::overlap`] in the working type. It has no branch on the boxes, so loops vectorise.
    #[inline(always)]
    pub(crate) fn overlap_as_real(&self, other: &Self, geometry: &Geometry) -> R {
        self.areas(other, geometry).ratio(geometry.overlap)
    }
}

impl<R: Real> Shape for Upright<R> {
    const EMPTY: Self =
        Self { x1: R::INFINITY, y1: R::INFINITY, x2: R::NEG_INFINITY, y2: R::NEG_INFINITY };

    const OVERLAP_NANOS: usize = 5;

    #[inline(always)]
    fn read(Rows { boxes, geometry, first, room, on_bad }: Rows<'_, Self>) {
        let geometry = &{ *geometry };
        let Ok(()) = for_each_batch::<R, 4, Infallible>(
            boxes,
            first..first + room.len(),
            #[inline(always)]
            |start, batch| {
                Self::to_corners(batch, geometry.format);
                let corners = batch.iter().map(|&[x1, y1, x2, y2]| Self { x1, y1, x2, y2 });
                let shapes = &mut room[start - first..][..batch.len()];
                for (shape, corners) in shapes.iter_mut().zip(corners.clone()) {
                    shape.write(corners);
                }
                // Counting has no early exit, so it vectorises.
                if corners.clone().filter(|corners| corners.is_good_and_solid(geometry)).count()
                    == batch.len()
                {
                    return Ok(());
                }
                for ((row, shape), corners) in (start..).zip(shapes).zip(corners) {
                    if !corners.is_good_and_solid(geometry) {
                        shape.write(Self::EMPTY);
                    }
                    // A coordinate that is not finite spoils the area too.
                    if !corners.area(geometry).is_finite() {
                        on_bad(row);
                    }
                }
                Ok(())
            },
        );
    }

    #[inline(always)]
    fn is_its_outline(geometry: &Geometry) -> bool {
        size_of::<R>() == size_of::<f32>() && !geometry.plus_one
    }

    #[inline(always)]
    fn extent(&self, geometry: &Geometry, _: Direction) -> Option<Extent> {
        let far = |side: f64| match geometry.plus_one {
            true => side + (PLUS_ONE_REACH + side.abs() * f64::from(geometry.drift)),
            false => side,
        };
        (self.x1 != R::INFINITY).then_some(Extent {
            low: [self.x1.into(), self.y1.into()],
            high: [far(self.x2.into()), far(self.y2.into())],
            area: self.area(geometry).into(),
        })
    }

    #[inline(always)]
    fn outline(&self, geometry: &Geometry, frame: &Frame) -> Outline {
        if !Self::is_its_outline(geometry) {
            return frame.outline(self, geometry);
        }
        let narrow = |value: R| value.into() as f32;
        let corners = [narrow(self.x1), narrow(self.y1), narrow(self.x2), narrow(self.y2)];
        Outline::exactly(corners, narrow(self.area(geometry)))
    }

    #[inline(always)]
    fn overlap(&self, other: &Self, geometry: &Geometry) -> f64 {
        self.overlap_as_real(other, geometry).into()
    }

    #[inline(always)]
    fn overlap_in_f32(&self, other: &Self, geometry: &Geometry) -> f64 {
        let narrow = |&Self { x1, y1, x2, y2 }: &Self| {
            let rounded = |corner: R| corner.into() as f32;
            Upright { x1: rounded(x1), y1: rounded(y1), x2: rounded(x2), y2: rounded(y2) }
        };
        narrow(self).overlap(&narrow(other), geometry)
    }
}

/// For boxes that are their outlines: a bit for each lane whose overlap with `query` is above
/// `threshold`. It rounds as `overlap_as_real` does, and is negative or NaN where that is zero.
#[inline(always)]
pub(crate) fn overlapping_lanes<S: Simd>(
    simd: S,
    query: &Outline,
    block: &Block,
    overlap: Overlap,
    threshold: f32,
) -> u32 {
    lanes_where(
        simd,
        #[inline(always)]
        |first| overlaps_of_lanes(simd, query, block, first, overlap).simd_gt(threshold),
    )
}

/// The overlaps that [`overlapping_lanes`] compares, for the vector of lanes from `first` on.
#[inline(always)]
pub(crate) fn overlaps_of_lanes<S: Simd>(
    simd: S,
    query: &Outline,
    block: &Block,
    first: usize,
    overlap: Overlap,
) -> S::f32s {
    let [x1, y1, x2, y2, area] = block.vectors(simd, first);
    let width = x2.min(query.x2) - x1.max(query.x1);
    let height = y2.min(query.y2) - y1.max(query.y1);
    let inter = width.max(0.0) * height;
    let whole = match overlap {
        Overlap::Ios => area.min(query.area),
        Overlap::Iof => S::f32s::splat(simd, query.area),
        _ => area + query.area - inter,
    };
    inter / whole
}
