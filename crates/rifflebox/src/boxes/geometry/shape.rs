//! What an operator needs from a box, whatever its shape.

use std::convert::Infallible;
use std::mem::MaybeUninit;
use std::ops::{Add, Div, Mul, Range, Sub};

use super::frame::{Direction, Extent, Frame, LongSide};
use super::screen::{Block, LANES, Outline};
use super::{Geometry, Overlap};
use crate::cpu::{Number, for_each_batch, vec_with_capacity};
use crate::{Element, Result, View};

/// A box, ready to be compared.
pub(crate) trait Shape: Copy + Send + Sync {
    /// A box that overlaps nothing.
    const EMPTY: Self;

    /// About how long `overlap` takes on a CPU.
    const OVERLAP_NANOS: usize;

    /// Writes all shapes of `rows`. Bad boxes, and those with no positive width or height, become
    /// `EMPTY`.
    fn read(rows: Rows<'_, Self>);

    /// Whether an outline is the box itself, so that `overlapping_lanes` applies.
    fn is_its_outline(_: &Geometry) -> bool {
        false
    }

    /// `None` if it overlaps nothing. Shapes that never have a long side are only asked upright.
    fn extent(&self, geometry: &Geometry, direction: Direction) -> Option<Extent>;

    #[inline(always)]
    fn long_side(&self) -> Option<LongSide> {
        None
    }

    #[inline(always)]
    fn outline(&self, geometry: &Geometry, frame: &Frame) -> Outline {
        frame.outline(self, geometry)
    }

    #[inline(always)]
    fn outlines(shapes: &[Self; LANES], geometry: &Geometry, frame: &Frame) -> Block {
        if !Self::is_its_outline(geometry) {
            return frame.outlines(shapes, geometry);
        }
        let mut block = Block::EMPTY;
        for (lane, shape) in shapes.iter().enumerate() {
            block.set(lane, &shape.outline(geometry, frame));
        }
        block
    }

    /// The overlap in [0, 1], already rounded to the working type.
    fn overlap(&self, other: &Self, geometry: &Geometry) -> f64;

    /// The same, for upright boxes of `f32` that were read as `f64`, as if they had not been.
    fn overlap_in_f32(&self, other: &Self, geometry: &Geometry) -> f64 {
        self.overlap(other, geometry)
    }
}

/// Evaluates `$body` with `$B` naming the [`Shape`] of `$geometry`.
macro_rules! with_shape {
    ($geometry:expr, $B:ident => $body:expr) => {{
        use $crate::boxes::geometry::{Cuboid, Quad, Rotated, Upright};
        with_shape!($geometry, $B => $body;
            UprightF32 Upright<f32>, UprightF64 Upright<f64>, Rotated Rotated, Quad Quad,
            Cuboid Cuboid)
    }};
    ($geometry:expr, $B:ident => $body:expr; $($kind:ident $shape:ty),*) => {
        match $geometry.shape_kind() {
            $($crate::boxes::geometry::ShapeKind::$kind => { type $B = $shape; $body })*
        }
    };
}
pub(crate) use with_shape;

/// The shapes of some rows of the argument `name`. A bad one is an error.
pub(crate) fn read_shapes<B: Shape>(
    name: &str,
    boxes: &View<'_>,
    geometry: &Geometry,
    rows: Range<usize>,
) -> Result<Vec<B>> {
    let mut shapes = vec_with_capacity(rows.len())?;
    let (room, mut bad) = (&mut shapes.spare_capacity_mut()[..rows.len()], None);
    let on_bad = &mut |row| _ = bad.get_or_insert(row);
    B::read(Rows { boxes, geometry, first: rows.start, room, on_bad });
    // SAFETY: `read` has written every shape.
    unsafe { shapes.set_len(rows.len()) };
    bad.map_or(Ok(shapes), |row| Err(geometry.bad_box(name, row)))
}

/// Rows of boxes from `first` on, with room for their shapes.
pub(crate) struct Rows<'a, B> {
    pub(crate) boxes: &'a View<'a>,
    pub(crate) geometry: &'a Geometry,
    pub(crate) first: usize,
    pub(crate) room: &'a mut [MaybeUninit<B>],
    /// It is told each bad row, in rising order.
    pub(crate) on_bad: &'a mut dyn FnMut(usize),
}

impl<B: Shape> Rows<'_, B> {
    /// [`Shape::read`] for shapes that `new` makes one by one, or refuses as bad.
    #[inline(always)]
    pub(super) fn read_each<const N: usize>(self, new: impl Fn([f64; N], &Geometry) -> Option<B>) {
        let Self { boxes, geometry, first, room, on_bad } = self;
        let Ok(()) = for_each_batch(boxes, first..first + room.len(), |start, batch| {
            for (row, &values) in (start..).zip(&*batch) {
                let shape = new(values, geometry);
                room[row - first].write(shape.unwrap_or(B::EMPTY));
                if shape.is_none() {
                    on_bad(row);
                }
            }
            Ok::<(), Infallible>(())
        });
    }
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
    const LARGEST: Self;
    const INFINITY: Self;
    const NEG_INFINITY: Self;
    const NAN: Self;

    fn is_finite(self) -> bool;

    fn is_nan(self) -> bool;

    /// It has the same bits on every device.
    fn shared_exp(self) -> Self;
}

macro_rules! reals {
    ($($real:ty: $exp:path),*) => {$(
        impl Real for $real {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const HALF: Self = 0.5;
            const LARGEST: Self = <$real>::MAX;
            const INFINITY: Self = <$real>::INFINITY;
            const NEG_INFINITY: Self = <$real>::NEG_INFINITY;
            const NAN: Self = <$real>::NAN;

            #[inline(always)]
            fn is_finite(self) -> bool {
                <$real>::is_finite(self)
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                <$real>::is_nan(self)
            }

            #[inline(always)]
            fn shared_exp(self) -> Self {
                $exp(self)
            }
        }
    )*};
}
reals!(f32: super::exp::exp_f32, f64: super::exp::exp_f64);

/// Unlike `f32::min`, this is one instruction, and treats NaN and zeros alike on every device.
#[inline(always)]
pub(crate) fn smaller<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

#[inline(always)]
pub(crate) fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// The areas, or volumes, of two boxes and of their intersection, in any one unit.
#[derive(Clone, Copy)]
pub(super) struct Areas<R = f64> {
    pub(super) inter: R,
    pub(super) a: R,
    pub(super) b: R,
}

impl<R: Real> Areas<R> {
    pub(super) const DISJOINT: Self = Self { inter: R::ZERO, a: R::ONE, b: R::ONE };

    /// What the intersection is divided by.
    #[inline(always)]
    pub(super) fn whole(self, overlap: Overlap) -> R {
        match overlap {
            Overlap::Ios => smaller(self.a, self.b),
            Overlap::Iof => self.a,
            _ => self.a + self.b - self.inter,
        }
    }

    #[inline(always)]
    pub(super) fn ratio(self, overlap: Overlap) -> R {
        let whole = self.whole(overlap);
        if self.inter > R::ZERO { self.inter / whole } else { R::ZERO }
    }
}
