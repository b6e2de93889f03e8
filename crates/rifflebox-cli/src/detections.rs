//! Detections as the library takes them, whatever format they were read from.

use anyhow::{Result, ensure};
use rifflebox::{Angle, BoxFormat};

use crate::flags::is_in_degrees;

/// A full turn in radians, rounded up. Radians seldom go beyond it, and degrees mostly do.
const FULL_TURN: f64 = 7.0;

/// One entry for each detection, in the file's order. A missing number is NaN.
pub(crate) struct Detections {
    pub(crate) box_format: BoxFormat,
    /// Row after row.
    pub(crate) boxes: Vec<f64>,
    pub(crate) scores: Option<Vec<f64>>,
    pub(crate) groups: Option<Vec<u32>>,
    /// Numbered from 0, where each image has a limit.
    pub(crate) images: Option<Vec<u32>>,
}

impl Detections {
    pub(crate) fn count(&self) -> usize {
        self.boxes.len() / self.box_format.columns()
    }

    pub(crate) fn coordinates(&self, row: usize) -> &[f64] {
        let width = self.box_format.columns();
        &self.boxes[row * width..][..width]
    }

    pub(crate) fn is_finite(&self, row: usize) -> bool {
        self.coordinates(row).iter().all(|number| number.is_finite())
    }

    pub(crate) fn score(&self, row: usize) -> Option<f64> {
        self.scores.as_ref().map(|scores| scores[row])
    }

    pub(crate) fn subset(&self, rows: &[usize]) -> Self {
        Self {
            box_format: self.box_format,
            boxes: rows.iter().flat_map(|&row| self.coordinates(row)).copied().collect(),
            scores: self.scores.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect()),
            groups: self.groups.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect()),
            images: self.images.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect()),
        }
    }

    /// Refuses degrees that are passed as radians. `convention` is given for rotated boxes only.
    pub(crate) fn expect_angles_to_suit(&self, convention: Option<Angle>) -> Result<()> {
        let Some(convention) = convention.filter(|&angle| !is_in_degrees(angle)) else {
            return Ok(());
        };
        let sizes = || (0..self.count()).map(|row| self.coordinates(row)[4].abs());
        let turned = sizes().filter(|&size| size > 0.0).count();
        let beyond = sizes().filter(|&size| size.is_finite() && size > FULL_TURN).count();
        ensure!(
            2 * beyond <= turned,
            "--angle is {convention}, but {beyond} of the angles are over a full turn, as degrees \
             would be: pass cw_degrees or ccw_degrees, or bring radians within a turn"
        );
        Ok(())
    }

    /// What is wrong with a row that the library has refused.
    pub(crate) fn fault(&self, row: usize) -> &'static str {
        if self.score(row).is_some_and(f64::is_nan) {
            "the score is empty or NaN"
        } else if !self.is_finite(row) {
            "a coordinate is empty, NaN or infinite"
        } else if self.box_format == BoxFormat::Quad {
            "the quadrilateral's sides cross, or its area overflows"
        } else {
            "the box's area overflows"
        }
    }
}
