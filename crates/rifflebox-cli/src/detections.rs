//! Detections as the library takes them, whatever format they were read from.

use rifflebox::BoxFormat;

/// What a command wants read from a file.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// `None` leaves the format to the file.
    pub(crate) box_format: Option<BoxFormat>,
    /// Whether the user has given a convention for angles.
    pub(crate) rotated: bool,
    pub(crate) scores: bool,
    pub(crate) classes: bool,
}

/// One entry for each detection, in the file's order. A missing number is NaN.
pub(crate) struct Detections {
    pub(crate) box_format: BoxFormat,
    /// Row after row.
    pub(crate) boxes: Vec<f64>,
    pub(crate) scores: Option<Vec<f64>>,
    pub(crate) groups: Option<Vec<u32>>,
}

impl Detections {
    pub(crate) fn box_shape(&self) -> [usize; 2] {
        let width = self.box_format.columns();
        [self.boxes.len() / width, width]
    }

    /// What is wrong with a row that the library has refused.
    pub(crate) fn fault(&self, row: usize) -> &'static str {
        match &self.scores {
            Some(scores) if scores[row].is_nan() => "the score is empty or NaN",
            _ => "a coordinate is empty, NaN or infinite, or the box's area overflows",
        }
    }
}
