//! The host's side of the geometry headers.

use super::{Geometry, Overlap, ShapeKind, with_shape};
use crate::DType;
use crate::cuda::{PRELUDE, Program, Source, source};

/// The headers of this folder.
pub(crate) const SHAPE_HEADERS: &[Source] = &[
    PRELUDE,
    source!("census.cuh"),
    source!("cuboid.cuh"),
    source!("exp.cuh"),
    source!("geometry.cuh"),
    source!("joining.cuh"),
    source!("quad.cuh"),
    source!("rotated.cuh"),
    source!("screen.cuh"),
    source!("shape.cuh"),
    source!("slopes.cuh"),
    source!("trig.cuh"),
    source!("upright.cuh"),
    source!("writer.cuh"),
];

/// One program for each `ShapeKind`.
pub(crate) type ShapePrograms = [Program; 5];

/// Makes [`ShapePrograms`] from a file, more headers, constants, and twins of the same names.
macro_rules! program_per_shape {
    ($main:expr, [$($headers:expr),*], [$($constant:ident),*], [$($twin:ty),*]) => {{
        const fn program(constants: &'static [(&'static str, u32)]) -> $crate::cuda::Program {
            let headers = &[$crate::boxes::geometry::cuda::SHAPE_HEADERS, $($headers),*];
            let twins = const { &[$($crate::cuda::twin::<$twin>(stringify!($twin))),*] };
            $crate::cuda::Program { main: $main, headers, constants, twins }
        }
        [
            program(&[("SHAPE_KIND", 0), $((stringify!($constant), $constant)),*]),
            program(&[("SHAPE_KIND", 1), $((stringify!($constant), $constant)),*]),
            program(&[("SHAPE_KIND", 2), $((stringify!($constant), $constant)),*]),
            program(&[("SHAPE_KIND", 3), $((stringify!($constant), $constant)),*]),
            program(&[("SHAPE_KIND", 4), $((stringify!($constant), $constant)),*]),
        ]
    }};
}
pub(crate) use program_per_shape;

impl Geometry {
    /// The size of `Shape`, which is the same on both devices.
    pub(crate) fn shape_bytes(&self) -> usize {
        with_shape!(self, B => size_of::<B>())
    }

    pub(crate) fn is_upright(&self) -> bool {
        matches!(self.shape_kind(), ShapeKind::UprightF32 | ShapeKind::UprightF64)
    }

    pub(crate) fn choose(&self, programs: &'static ShapePrograms) -> &'static Program {
        &programs[self.shape_kind() as usize]
    }
}

kernel_struct! {
    /// `Geometry` of `geometry.cuh`.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct GeometryArgument {
        format: u32,
        deviations: f32,
        drift: f32,
        is_gaussian: bool,
        is_clockwise: bool,
        is_in_degrees: bool,
        divides_by_smaller: bool,
        divides_by_first: bool,
        plus_one: bool,
        rounds_to_f32: bool,
    }
}

impl From<&Geometry> for GeometryArgument {
    fn from(geometry: &Geometry) -> Self {
        Self {
            format: geometry.format as u32,
            deviations: geometry.deviations,
            drift: geometry.drift,
            is_gaussian: geometry.overlap == Overlap::ProbIou,
            is_clockwise: geometry.angle.is_clockwise(),
            is_in_degrees: geometry.angle.is_in_degrees(),
            divides_by_smaller: geometry.overlap == Overlap::Ios,
            divides_by_first: geometry.overlap == Overlap::Iof,
            plus_one: geometry.plus_one,
            rounds_to_f32: geometry.working_type == DType::F32,
        }
    }
}
