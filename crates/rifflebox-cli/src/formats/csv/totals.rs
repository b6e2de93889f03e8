//! Recognises the row of sums that a spreadsheet puts under a table.
//!
//! Its label alone does not prove it, since "total" is also a class, in pictures of receipts.

use memchr::memrchr2;

use super::numbers;
use super::records::{Record, Records, is_content};
use crate::formats::names::simplify;

const LABELS: [&str; 4] = ["total", "totals", "grandtotal", "sum"];
/// How far a sum may be off, as a share of it. Spreadsheets save it as rounded as they show it.
const TOLERANCE: f64 = 1e-3;

/// A last row that is labelled as totals, and the sums of the boxes above it.
pub(super) struct Totals {
    start: usize,
    sums: Vec<f64>,
    rows_above: usize,
}

impl Totals {
    pub(super) fn suspect(bytes: &[u8], separator: u8, box_columns: usize) -> Option<Self> {
        let end = bytes.iter().rposition(is_content(separator))?;
        let start = memrchr2(b'\n', b'\r', &bytes[..end])? + 1;
        let is_labelled = Records::new(bytes, start, separator).next()?.fields().any(is_label);
        is_labelled.then(|| Self { start, sums: vec![0.0; box_columns], rows_above: 0 })
    }

    pub(super) fn add(&mut self, coordinates: &[f64]) {
        // A spreadsheet's sum passes over empty cells.
        let filled = self.sums.iter_mut().zip(coordinates).filter(|(_, number)| !number.is_nan());
        filled.for_each(|(sum, number)| *sum += number);
        self.rows_above += 1;
    }

    /// Whether this is that row, and whatever numbers it has in the box's columns are the sums.
    pub(super) fn are_in(&self, record: &Record, box_columns: &[usize]) -> bool {
        let agrees = |(&column, sum): (&usize, &f64)| match record.field(column) {
            field if field.is_empty() || is_label(field) => true,
            field => numbers::parse(field).is_some_and(|number| {
                sum.is_finite() && (number - sum).abs() <= TOLERANCE * sum.abs()
            }),
        };
        // The sum of one box is just its duplicate.
        record.span.start == self.start
            && self.rows_above > 1
            && box_columns.iter().zip(&self.sums).all(agrees)
    }
}

fn is_label(field: &[u8]) -> bool {
    LABELS.contains(&simplify(&String::from_utf8_lossy(field)).trim_end_matches(':'))
}
