//! Boxes: how they are written, and how much two of them overlap.
//!
//! Each `.rs` file of a shape has a `.cuh` twin that performs the same operations in the same
//! order, which is what gives both devices the same bits. Change them together.

mod columns;
mod cuboid;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod exp;
mod format;
mod frame;
mod gaussian;
mod joining;
mod quad;
#[cfg(test)]
pub(crate) mod reference;
mod rotated;
pub(crate) mod screen;
mod shape;
mod slopes;
#[cfg(test)]
mod tests;
mod trig;
mod upright;
mod writer;

pub(crate) use columns::with_corners_in_a_row;
pub(crate) use cuboid::Cuboid;
pub use format::{Angle, BoxFormat, Overlap};
pub(crate) use frame::{Frame, sample};
pub(crate) use joining::Joinable;
pub(crate) use quad::Quad;
pub(crate) use rotated::Rotated;
pub(crate) use shape::{Real, Rows, Shape, larger, read_shapes, smaller, with_shape};
pub(crate) use slopes::Differentiable;
pub(crate) use trig::sin_cos;
pub(crate) use upright::{Upright, overlapping_lanes, overlaps_of_lanes};
pub(crate) use writer::BoxWriter;

use super::BoxOptions;
use crate::tensor::{Expect, Length, Shaped};
use crate::{DType, Error, Result};

/// Positions among boxes fit 31 bits.
pub(crate) const MAX_BOXES: usize = (1 << 31) - 1;

/// How to read and compare the boxes of one call, checked against the array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Geometry {
    pub(crate) format: BoxFormat,
    /// Meaningless for upright boxes.
    pub(crate) angle: Angle,
    pub(crate) overlap: Overlap,
    pub(crate) plus_one: bool,
    /// `F32` or `F64`: what overlaps and thresholds are rounded to.
    pub(crate) working_type: DType,
    /// For `probiou`: how many standard deviations an outline reaches.
    pub(crate) deviations: f32,
    /// For `plus_one`: how much further an outline reaches, as a share of its position.
    pub(crate) drift: f32,
}

/// Which implementation of `Shape` a call runs on.
// `shape.cuh` numbers the kinds in this order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ShapeKind {
    UprightF32,
    UprightF64,
    Rotated,
    Quad,
    Cuboid,
}

impl Geometry {
    /// Checks the options against `boxes`, which errors call `name`, and which have `axes` before
    /// their columns.
    pub(crate) fn of(
        axes: &[&str],
        name: &str,
        boxes: &impl Shaped,
        options: &BoxOptions,
    ) -> Result<Self> {
        boxes.expect_numbers(name)?;
        let format = columns::format_of(axes, name, boxes.shape(), options.box_format)?;
        let count = boxes.shape()[axes.len() - 1];
        if count.known().is_some_and(|count| count > MAX_BOXES) {
            return Err(Error::value(format!(
                "{name} has {count} rows, but the limit is {MAX_BOXES}"
            )));
        }
        Self::new(format, boxes.dtype(), options)
    }

    /// [`Self::of`] for the arguments `a` and `b`, whose boxes are compared with each other.
    pub(crate) fn of_both<A: Shaped>(a: &A, b: &A, options: &BoxOptions) -> Result<Self> {
        let (shape_a, shape_b) = (a.shape(), b.shape());
        let columns = |shape: &[A::Length]| columns::count(shape.get(1..)?);
        if columns(shape_a).zip(columns(shape_b)).is_some_and(|(a, b)| a != b) {
            return Err(Error::value(format!(
                "a has shape {shape_a:?} and b has shape {shape_b:?}, but their columns must match"
            )));
        }
        let geometry = Self::of(&["N"], "a", a, options)?;
        Self::of(&["N"], "b", b, options)?;
        if a.dtype() != b.dtype() {
            let (a, b) = (a.dtype(), b.dtype());
            return Err(Error::dtype(format!(
                "a is {a} and b is {b}, but they must have one dtype"
            )));
        }
        Ok(geometry)
    }

    /// Checks the options against boxes that are known to have this format and type.
    pub(crate) fn new(format: BoxFormat, dtype: DType, options: &BoxOptions) -> Result<Self> {
        let &BoxOptions { angle, overlap, legacy_plus_one: plus_one, .. } = options;
        let angle = match (format, angle) {
            (BoxFormat::Cxcywha, None) => Err(Error::value(format!(
                "rotated boxes need angle, which has no default: pass {}",
                Angle::CHOICES
            ))),
            (BoxFormat::Cxcywha, Some(angle)) => Ok(angle),
            (BoxFormat::Cuboid, Some(angle)) => Err(Error::value(format!(
                "angle is \"{angle}\", but the yaw of 3-D boxes is always in radians from +x toward +y"
            ))),
            (_, Some(angle)) => Err(Error::value(format!(
                "angle is \"{angle}\", but boxes of format \"{format}\" have no angle"
            ))),
            (_, None) => Ok(Angle::CwRadians),
        }?;
        if plus_one && format.columns() > 4 {
            let these = match format {
                BoxFormat::Quad => "quads",
                BoxFormat::Cuboid => "3-D",
                _ => "rotated",
            };
            return Err(Error::value(format!(
                "legacy_plus_one is for upright boxes, but these are {these}"
            )));
        }
        if overlap == Overlap::ProbIou && format != BoxFormat::Cxcywha {
            return Err(Error::value(format!(
                "overlap \"{overlap}\" is for rotated boxes, but these have the format \"{format}\""
            )));
        }
        let (working_type, deviations) = (dtype.working_type(), gaussian::FARTHEST_DEVIATIONS);
        Ok(Self { format, angle, overlap, plus_one, working_type, deviations, drift: 0.0 })
    }

    /// For operators that compare the boxes of one array with each other.
    pub(crate) fn expect_symmetric(&self) -> Result<()> {
        if self.overlap != Overlap::Iof {
            return Ok(());
        }
        Err(Error::value(
            "overlap is \"iof\", which needs two arrays of boxes: \"ios\" divides by the smaller area",
        ))
    }

    /// With outlines that need only meet where an overlap is above `threshold`.
    pub(crate) fn for_overlaps_above(mut self, threshold: f64) -> Self {
        if self.overlap == Overlap::ProbIou {
            self.deviations = gaussian::deviations_for(threshold);
        }
        self
    }

    /// For reading `f32` boxes as `f64`, with outlines that meet wherever the corners would after
    /// rounding to `f32`. That keeps their order, but it can close a gap of more than one pixel.
    pub(crate) fn widened(self) -> Self {
        let drift = if self.plus_one { 2.0 * f32::EPSILON } else { 0.0 };
        Self { working_type: DType::F64, drift, ..self }
    }

    /// Whether a box has a width and a height, which can be negative.
    pub(crate) fn has_sizes(&self) -> bool {
        self.format != BoxFormat::Quad
    }

    /// Whether corners are worked out from sizes, and in `f32`.
    pub(crate) fn rounds_corners_to_f32(&self) -> bool {
        self.working_type == DType::F32
            && matches!(self.format, BoxFormat::Xywh | BoxFormat::Cxcywh)
    }

    pub(crate) fn shape_kind(&self) -> ShapeKind {
        match (self.format, self.working_type) {
            (BoxFormat::Cxcywha, _) => ShapeKind::Rotated,
            (BoxFormat::Quad, _) => ShapeKind::Quad,
            (BoxFormat::Cuboid, _) => ShapeKind::Cuboid,
            (_, DType::F32) => ShapeKind::UprightF32,
            _ => ShapeKind::UprightF64,
        }
    }

    /// Rounds to the working type.
    #[inline(always)]
    pub(crate) fn round(&self, value: f64) -> f64 {
        if self.working_type == DType::F32 { f64::from(value as f32) } else { value }
    }

    /// The error for a row of the argument `name` that holds a bad box.
    pub(crate) fn bad_box(&self, name: &str, row: usize) -> Error {
        let crossing = if self.format == BoxFormat::Quad { "crosses itself, or " } else { "" };
        Error::value(format!(
            "{name}[{row}] {crossing}has a coordinate or an area that is NaN or infinite"
        ))
        .at(row)
    }
}
