//! Boxes whose sides follow the axes.

use std::ops::Range;

use super::screen::Outline;
use super::shape::{larger, ratio, smaller};
use super::{BoxFormat, Geometry, Real, Shape};
use crate::View;
use crate::cpu::for_each_row;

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
    #[inline(always)]
    fn new([a, b, c, d]: [R; 4], geometry: &Geometry) -> Option<Self> {
        let shape = match geometry.format {
            BoxFormat::Xywh => Self { x1: a, y1: b, x2: a + c, y2: b + d },
            BoxFormat::Cxcywh => {
                let (half_width, half_height) = (c * R::HALF, d * R::HALF);
                Self {
                    x1: a - half_width,
                    y1: b - half_height,
                    x2: a + half_width,
                    y2: b + half_height,
                }
            }
            _ => Self { x1: a, y1: b, x2: c, y2: d },
        };
        let (width, height) = shape.size(geometry);
        let has_area = width > R::ZERO && height > R::ZERO;
        // A coordinate that is not finite spoils the area too.
        (width * height).is_finite().then_some(if has_area { shape } else { Self::EMPTY })
    }

    #[inline(always)]
    fn size(&self, geometry: &Geometry) -> (R, R) {
        let extra = if geometry.plus_one { R::ONE } else { R::ZERO };
        (self.x2 - self.x1 + extra, self.y2 - self.y1 + extra)
    }

    #[inline(always)]
    fn area(&self, geometry: &Geometry) -> R {
        let (width, height) = self.size(geometry);
        width * height
    }

    /// [`Shape::overlap`] in the working type. It has no branch on the boxes, so loops vectorise.
    #[inline(always)]
    pub(crate) fn overlap_as_real(&self, other: &Self, geometry: &Geometry) -> R {
        let common = Self {
            x1: larger(self.x1, other.x1),
            y1: larger(self.y1, other.y1),
            x2: smaller(self.x2, other.x2),
            y2: smaller(self.y2, other.y2),
        };
        let (width, height) = common.size(geometry);
        let inter = larger(width, R::ZERO) * larger(height, R::ZERO);
        ratio(inter, self.area(geometry), other.area(geometry), geometry.overlap)
    }
}

impl<R: Real> Shape for Upright<R> {
    const EMPTY: Self =
        Self { x1: R::INFINITY, y1: R::INFINITY, x2: R::NEG_INFINITY, y2: R::NEG_INFINITY };

    const OVERLAP_NANOS: usize = 5;

    #[inline(always)]
    fn read<E>(
        boxes: &View<'_>,
        geometry: &Geometry,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, Option<Self>) -> Result<(), E>,
    ) -> Result<(), E> {
        for_each_row(boxes, rows, |row, values| visit(row, Self::new(values, geometry)))
    }

    #[inline(always)]
    fn outline(&self, geometry: &Geometry) -> Outline {
        if self.x1 == R::INFINITY {
            return Outline::EMPTY;
        }
        let [x1, y1, x2, y2]: [f64; 4] = [self.x1, self.y1, self.x2, self.y2].map(Into::into);
        let area = self.area(geometry).into();
        if geometry.plus_one {
            Outline::around([x1, y1, x2 + PLUS_ONE_REACH, y2 + PLUS_ONE_REACH], area)
        } else if size_of::<R>() == size_of::<f32>() {
            Outline::exactly([x1 as f32, y1 as f32, x2 as f32, y2 as f32], area)
        } else {
            Outline::around([x1, y1, x2, y2], area)
        }
    }

    #[inline(always)]
    fn overlap(&self, other: &Self, geometry: &Geometry) -> f64 {
        self.overlap_as_real(other, geometry).into()
    }
}
