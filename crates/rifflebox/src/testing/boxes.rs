//! Boxes written out in each of the ways that the operators read.

use std::fmt;

use super::Array;
use crate::{
    Angle, BoxFormat, BoxIouOptions, DType, MergeOptions, NmsOptions, Overlap, PairOptions,
};

pub(crate) const ANGLES: [Angle; 4] =
    [Angle::CcwDegrees, Angle::CwDegrees, Angle::CwRadians, Angle::CcwRadians];

/// A box by its centre, size and counter-clockwise angle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rect {
    pub(crate) x: f64,
    pub(crate) y: f64,
    pub(crate) width: f64,
    pub(crate) height: f64,
    pub(crate) degrees: f64,
}

impl Rect {
    pub(crate) const fn new(x: f64, y: f64, width: f64, height: f64, degrees: f64) -> Self {
        Self { x, y, width, height, degrees }
    }

    pub(crate) fn scaled(self, by: f64) -> Self {
        Self::new(self.x * by, self.y * by, self.width * by, self.height * by, self.degrees)
    }

    pub(crate) fn moved(self, x: f64, y: f64) -> Self {
        Self { x: self.x + x, y: self.y + y, ..self }
    }

    /// Moves along the box's own axes, by multiples of its width and height.
    pub(crate) fn slid(self, widths: f64, heights: f64) -> Self {
        let (sin, cos) = self.degrees.to_radians().sin_cos();
        let (along, across) = (widths * self.width, heights * self.height);
        self.moved(along * cos + across * sin, across * cos - along * sin)
    }

    pub(crate) fn corners(self) -> [[f64; 2]; 4] {
        [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]].map(|[widths, heights]| {
            let corner = self.slid(widths, heights);
            [corner.x, corner.y]
        })
    }

    pub(crate) fn resized(self, widths: f64, heights: f64) -> Self {
        Self { width: self.width * widths, height: self.height * heights, ..self }
    }

    pub(crate) fn turned(self, degrees: f64) -> Self {
        Self { degrees: self.degrees + degrees, ..self }
    }
}

/// How boxes are written and compared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Style {
    pub(crate) dtype: DType,
    pub(crate) format: BoxFormat,
    pub(crate) angle: Option<Angle>,
    pub(crate) overlap: Overlap,
    pub(crate) plus_one: bool,
}

impl Style {
    pub(crate) const F32: Self = Self {
        dtype: DType::F32,
        format: BoxFormat::Xyxy,
        angle: None,
        overlap: Overlap::Iou,
        plus_one: false,
    };
    pub(crate) const F64: Self = Self::F32.of(DType::F64);
    pub(crate) const ROTATED: Self = Self::F32.rotated(Angle::CcwDegrees);
    pub(crate) const QUAD: Self = Self { format: BoxFormat::Quad, ..Self::F32 };
    pub(crate) const CUBOID: Self = Self { format: BoxFormat::Cuboid, ..Self::F32 };
    /// One style for each family of kernels.
    pub(crate) const KERNELS: [Self; 4] = [Self::F32, Self::F64, Self::ROTATED, Self::QUAD];

    pub(crate) const fn of(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    pub(crate) const fn rotated(self, angle: Angle) -> Self {
        Self { format: BoxFormat::Cxcywha, angle: Some(angle), ..self }
    }

    pub(crate) const fn ios(self) -> Self {
        Self { overlap: Overlap::Ios, ..self }
    }

    pub(crate) const fn iof(self) -> Self {
        Self { overlap: Overlap::Iof, ..self }
    }

    pub(crate) const fn probiou(self) -> Self {
        Self { overlap: Overlap::ProbIou, ..self }
    }

    pub(crate) const fn plus_one(self) -> Self {
        Self { plus_one: true, ..self }
    }

    /// Every upright format, with and without `legacy_plus_one`, every angle convention, and quads.
    pub(crate) fn every_format(dtype: DType) -> impl Iterator<Item = Self> {
        let plain = Self::F32.of(dtype);
        let upright = [BoxFormat::Xyxy, BoxFormat::Xywh, BoxFormat::Cxcywh]
            .map(|format| Self { format, ..plain });
        let rotated = ANGLES.map(|angle| plain.rotated(angle));
        upright
            .into_iter()
            .chain(upright.map(Self::plus_one))
            .chain(rotated)
            .chain([Self::QUAD.of(dtype)])
    }

    pub(crate) fn is_quad(self) -> bool {
        self.format == BoxFormat::Quad
    }

    pub(crate) fn is_cuboid(self) -> bool {
        self.format == BoxFormat::Cuboid
    }

    /// Whether boxes can lie at any angle, as quads and 3-D boxes do too.
    pub(crate) fn is_rotated(self) -> bool {
        self.angle.is_some() || self.is_quad() || self.is_cuboid()
    }

    pub(crate) fn columns(self) -> usize {
        self.format.columns()
    }

    pub(crate) fn working_type(self) -> DType {
        match self.dtype {
            DType::F16 | DType::BF16 | DType::F32 => DType::F32,
            _ => DType::F64,
        }
    }

    /// Rounds to the working type.
    pub(crate) fn round(self, value: f64) -> f64 {
        if self.working_type() == DType::F32 { f64::from(value as f32) } else { value }
    }

    /// Upright formats ignore the angles. 3-D boxes get heights that seem random, but are equal for
    /// equal rectangles.
    pub(crate) fn write(self, rects: &[Rect]) -> Boxes {
        let row = |rect: &Rect| {
            let Rect { x, y, width, height, degrees } = *rect;
            let (left, top) = (x - width / 2.0, y - height / 2.0);
            let angle = match self.angle {
                Some(Angle::CwDegrees) => -degrees,
                Some(Angle::CwRadians) => -f64::to_radians(degrees),
                Some(Angle::CcwRadians) => f64::to_radians(degrees),
                _ => degrees,
            };
            match self.format {
                BoxFormat::Xyxy => vec![left, top, x + width / 2.0, y + height / 2.0],
                BoxFormat::Xywh => vec![left, top, width, height],
                BoxFormat::Cxcywh => vec![x, y, width, height],
                BoxFormat::Cxcywha => vec![x, y, width, height, angle],
                BoxFormat::Quad => rect.corners().into_iter().flatten().collect(),
                BoxFormat::Cuboid => {
                    let (z, depth) = ((x + 2.0 * y).sin(), 2.0 + (width - degrees).sin());
                    vec![x, y, z, width, height, depth, -degrees.to_radians()]
                }
            }
        };
        self.boxes(&rects.iter().flat_map(row).collect::<Vec<_>>())
    }

    /// Takes rows that are in this style's format already.
    pub(crate) fn boxes(self, values: &[f64]) -> Boxes {
        let shape = [values.len() / self.columns(), self.columns()];
        Boxes { style: self, array: Array::cast(self.dtype, values, &shape) }
    }
}

macro_rules! options_of_style {
    ($($method:ident: $options:ty),*) => {
        impl Style {$(
            pub(crate) fn $method(self, options: $options) -> $options {
                let options = options.box_format(self.format).overlap(self.overlap);
                let options = options.legacy_plus_one(self.plus_one);
                match self.angle {
                    Some(angle) => options.angle(angle),
                    None => options,
                }
            }
        )*}
    };
}
options_of_style!(box_iou_options: BoxIouOptions, nms_options: NmsOptions<'_>, merge_options: MergeOptions<'_>, pair_options: PairOptions<'_>);

impl fmt::Display for Style {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} {}", self.dtype, self.format, self.overlap)?;
        if let Some(angle) = self.angle {
            write!(formatter, " {angle}")?;
        }
        formatter.write_str(if self.plus_one { " plus_one" } else { "" })
    }
}

/// An array of boxes, and how to read it.
#[derive(Clone)]
pub(crate) struct Boxes {
    pub(crate) style: Style,
    pub(crate) array: Array,
}

impl Boxes {
    pub(crate) fn count(&self) -> usize {
        self.array.shape()[0]
    }

    /// The stored numbers of each box. Zeros fill up the shorter formats.
    pub(crate) fn rows(&self) -> Vec<[f64; 8]> {
        let padded = |row: &[f64]| std::array::from_fn(|i| row.get(i).copied().unwrap_or(0.0));
        self.array.values().chunks(self.style.columns()).map(padded).collect()
    }

    /// Overwrites the numbers of `row` from `column` on.
    pub(crate) fn with(&self, row: usize, column: usize, numbers: &[f64]) -> Self {
        let mut values = self.array.values();
        values[row * self.style.columns() + column..][..numbers.len()].copy_from_slice(numbers);
        self.style.boxes(&values)
    }

    /// One copy for each way in which `row` can be a bad box.
    pub(crate) fn spoiled_at(&self, row: usize) -> Vec<Self> {
        let not_finite = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
        let mut spoiled: Vec<_> = (0..self.style.columns())
            .flat_map(|column| not_finite.map(|value| self.with(row, column, &[value])))
            .collect();
        if self.style.is_quad() {
            spoiled.push(self.with(row, 0, &[0.0, 0.0, 9.0, 9.0, 9.0, 0.0, 0.0, 7.0]));
        }
        match self.style.dtype {
            DType::F64 if self.style.is_quad() => {
                spoiled.push(self.with(row, 0, &[0.0, 0.0, 1e155, 0.0, 1e155, 1e155, 0.0, 1e155]));
            }
            DType::F64 => spoiled.push(self.with(row, 0, &[0.0, 0.0, 1e155, 1e155])),
            // A rotated box's area is judged in `f64`.
            DType::F32 | DType::BF16 if !self.style.is_rotated() => {
                spoiled.push(self.with(row, 0, &[0.0, 0.0, 1e20, 1e20]));
            }
            _ => {}
        }
        spoiled
    }
}
