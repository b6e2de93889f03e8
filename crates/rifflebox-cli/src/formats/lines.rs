//! Text with a detection on each line and spaces between the fields, as DOTA and YOLO have it.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};

use super::edits::Edits;
use super::{Kept, Revision};
use crate::messages::show;
use crate::text::{self, byte_order_mark, line_at, offset_in, without_byte_order_mark};

/// How many lines decide which format a file has.
pub(super) const LINES_SAMPLED: usize = 100;
/// A box may stick out of its image, but not by a whole side.
const LARGEST_FRACTION: f64 = 2.0;

pub(super) struct Lines<'a> {
    bytes: &'a [u8],
    pub(super) rows: Vec<&'a [u8]>,
}

impl<'a> Lines<'a> {
    pub(super) fn of(bytes: &'a [u8]) -> Result<Self> {
        ensure!(!bytes.contains(&0), "it is not text: save it in UTF-8");
        Ok(Self { bytes, rows: filled_lines(bytes).collect() })
    }

    pub(super) fn place(&self, row: usize) -> String {
        format!("line {}", line_at(self.bytes, offset_in(self.bytes, self.rows[row])))
    }

    pub(super) fn write(
        &self,
        rows: &mut dyn Iterator<Item = Kept>,
        out: &mut dyn Write,
        revise: impl Fn(&'a [u8], &Revision, &mut Edits<'a>),
    ) -> io::Result<()> {
        out.write_all(byte_order_mark(self.bytes))?;
        let mut edits = Edits::default();
        for Kept { row, revision } in rows {
            if let Some(revision) = revision {
                revise(self.rows[row], &revision, &mut edits);
            }
            edits.write(self.rows[row], out)?;
        }
        Ok(())
    }
}

pub(super) fn filled_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    text::lines(without_byte_order_mark(bytes)).filter(|line| !line.trim_ascii().is_empty())
}

pub(super) fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
}

/// Reads a field of a line that should follow `pattern`.
pub(super) fn number(field: &[u8], pattern: &str) -> Result<f64> {
    let number = fast_float2::parse(field).ok();
    number.with_context(|| format!("{} is not a number, in {pattern}", show(field)))
}

pub(super) fn is_pixel(coordinate: f64) -> bool {
    coordinate.is_finite() && coordinate.abs() > LARGEST_FRACTION
}

pub(super) fn is_probability(score: f64) -> bool {
    (0.0..=1.0).contains(&score)
}

pub(super) fn expect_field_count(found: usize, of_first_line: usize) -> Result<()> {
    ensure!(
        found == of_first_line,
        "it has {found} fields, but the first line has {of_first_line}"
    );
    Ok(())
}
