//! What an operator needs from a box, whatever its shape.

use std::ops::{Add, Div, Mul, Range, Sub};

use super::screen::Outline;
use super::{Geometry, Overlap};
use crate::cpu::Number;
use crate::{Element, View};

/// A box, ready to be compared.
pub(crate) trait Shape: Copy + Send + Sync {
    /// A box that overlaps nothing.
    const EMPTY: Self;

    /// About how long `overlap` takes on a CPU.
    const OVERLAP_NANOS: usize;

    /// Calls `visit` with each of `rows` and its box, or `None` for a bad one, until it fails.
    /// A box with no positive width or height comes as `EMPTY`.
    fn read<E>(
        boxes: &View<'_>,
        geometry: &Geometry,
        rows: Range<usize>,
        visit: impl FnMut(usize, Option<Self>) -> Result<(), E>,
    ) -> Result<(), E>;

    fn outline(&self, geometry: &Geometry) -> Outline;

    /// The overlap in [0, 1], already rounded to the working type.
    fn overlap(&self, other: &Self, geometry: &Geometry) -> f64;
}

/// A working type: `f32` or `f64`.
pub(crate) trait Real:
    Number
    + Element
    + Into<f64>
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    const HALF: Self;
    const INFINITY: Self;
    const NEG_INFINITY: Self;

    fn is_finite(self) -> bool;
}

macro_rules! reals {
    ($($real:ty),*) => {$(
        impl Real for $real {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const HALF: Self = 0.5;
            const INFINITY: Self = <$real>::INFINITY;
            const NEG_INFINITY: Self = <$real>::NEG_INFINITY;

            #[inline(always)]
            fn is_finite(self) -> bool {
                <$real>::is_finite(self)
            }
        }
    )*};
}
reals!(f32, f64);

/// Unlike `f32::min`, this is one instruction, and treats NaN and zeros alike on every device.
#[inline(always)]
pub(crate) fn smaller<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

#[inline(always)]
pub(crate) fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// The overlap of two boxes from the areas of their intersection and of each.
#[inline(always)]
pub(super) fn ratio<R: Real>(inter: R, area_a: R, area_b: R, overlap: Overlap) -> R {
    let whole = match overlap {
        Overlap::Iou => area_a + area_b - inter,
        Overlap::Ios => smaller(area_a, area_b),
    };
    if inter > R::ZERO { inter / whole } else { R::ZERO }
}
