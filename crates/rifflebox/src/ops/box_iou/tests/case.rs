//! One call of `box_iou`, as data.

use std::fmt;

use crate::boxes::geometry::reference::{self, Row};
use crate::testing::scenes::Scene;
use crate::testing::{Array, Boxes, Report, Style, Verdict, same_elements};
use crate::{BoxFormat, BoxIouOptions, DType, Device, Result, View, box_iou};

/// How far a rotated overlap may be from the exact one.
pub(super) const TOLERANCE: f64 = 1e-6;

#[derive(Clone)]
pub(super) struct Case {
    pub(super) name: String,
    pub(super) a: Boxes,
    pub(super) b: Boxes,
    pub(super) aligned: bool,
}

impl Case {
    pub(super) fn matrix(name: impl Into<String>, a: Boxes, b: Boxes) -> Self {
        Self { name: name.into(), a, b, aligned: false }
    }

    pub(super) fn pairs(name: impl Into<String>, a: Boxes, b: Boxes) -> Self {
        Self { aligned: true, ..Self::matrix(name, a, b) }
    }

    /// The first `rows` boxes of a scene against its last `columns`, in reverse.
    pub(super) fn new(scene: Scene, [rows, columns]: [usize; 2], style: Style) -> Self {
        let mut rects = scene.rects(rows.max(columns), style);
        let a = style.write(&rects[..rows]);
        rects.reverse();
        Self::matrix(scene.name, a, style.write(&rects[..columns]))
    }

    pub(super) fn aligned(self) -> Self {
        Self { aligned: true, ..self }
    }

    pub(super) fn swapped(&self) -> Self {
        Self { a: self.b.clone(), b: self.a.clone(), ..self.clone() }
    }

    pub(super) fn shape(&self) -> Vec<usize> {
        if self.aligned { vec![self.a.count()] } else { vec![self.a.count(), self.b.count()] }
    }

    /// Hands the arguments, as they are on `device`, to a form of `box_iou`.
    pub(super) fn call<R>(
        &self,
        device: &Device,
        form: impl FnOnce(&View<'_>, &View<'_>, &BoxIouOptions) -> R,
    ) -> R {
        let options = self.a.style.box_iou_options(BoxIouOptions::new().aligned(self.aligned));
        form(&self.a.array.to(device).view(), &self.b.array.to(device).view(), &options)
    }

    pub(super) fn run(&self, device: &Device) -> Result<Vec<f64>> {
        let overlaps = self.call(device, box_iou)?;
        let expected = (device, self.a.style.working_type(), &self.shape()[..]);
        assert_eq!((overlaps.device(), overlaps.dtype(), overlaps.shape()), expected);
        Ok(Array::from(overlaps).stored_values())
    }

    /// Upright overlaps must have the reference's bits. Rotated ones must be near the reference,
    /// and have the same bits everywhere.
    pub(super) fn check(&self, report: &mut Report) {
        let style = self.a.style;
        let (a, b) = (self.a.rows(), self.b.rows());
        let count = self.shape().iter().product();
        let pairs = (0..count).map(|index| self.rows_at(index)).map(|[i, j]| (a[i], b[j]));
        let (expected, accuracy): (Vec<f64>, Verdict) = if style.is_rotated() {
            let found = self.run(&Device::Cpu).unwrap_or_else(|error| panic!("{self}: {error}"));
            let accuracy =
                pairs.zip(&found).enumerate().try_for_each(|(index, ((a, b), &found))| {
                    judge_rotated(a, b, style, found)
                        .map_err(|fault| format!("{} {fault}", self.describe(index)))
                });
            (found, accuracy)
        } else {
            (pairs.map(|(a, b)| upright_overlap(a, b, style)).collect(), Ok(()))
        };
        report.check(self, |device| {
            same_elements(&self.run(device)?, &expected, |index| self.describe(index))?;
            accuracy.clone()
        });
    }

    /// The rows of `a` and `b` that an element of the result compares.
    pub(super) fn rows_at(&self, index: usize) -> [usize; 2] {
        if self.aligned { [index; 2] } else { [index / self.b.count(), index % self.b.count()] }
    }

    pub(super) fn describe(&self, index: usize) -> String {
        let ([i, j], columns) = (self.rows_at(index), self.a.style.columns());
        let (a, b) = (self.a.rows()[i], self.b.rows()[j]);
        format!("the overlap of a[{i}] {:?} and b[{j}] {:?}", &a[..columns], &b[..columns])
    }
}

/// A pair with a box that is under 16 steps of `f32` in size is worked in `f64`.
fn upright_overlap(a: Row, b: Row, style: Style) -> f64 {
    let is_fine = |row: Row, axis: usize| {
        let (position, size) =
            (row[axis].abs() as f32, row[axis + 2] as f32 + f32::from(style.plus_one));
        size > 0.0 && position.is_normal() && size < 16.0 * (position.next_up() - position)
    };
    let is_widened = style.working_type() == DType::F32
        && style.format != BoxFormat::Xyxy
        && [a, b].into_iter().any(|row| is_fine(row, 0) || is_fine(row, 1));
    style.round(reference::upright_overlap(
        a,
        b,
        if is_widened { style.of(DType::F64) } else { style },
    ))
}

fn judge_rotated(a: Row, b: Row, style: Style, found: f64) -> Verdict {
    let (expected, tolerance) = if reference::are_clearly_disjoint(a, b, style) {
        (0.0, 0.0)
    } else if a == b {
        (1.0, 0.0)
    } else {
        (reference::rotated_overlap(a, b, style), TOLERANCE)
    };
    if (found - expected).abs() <= tolerance && found.is_sign_positive() && found <= 1.0 {
        return Ok(());
    }
    Err(format!("is {found:?}, expected {expected:?} within {tolerance:?} and in [0, 1]"))
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {:?}, {}", self.name, self.shape(), self.a.style)
    }
}
