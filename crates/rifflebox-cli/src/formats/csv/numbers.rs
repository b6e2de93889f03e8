//! Numbers with a decimal point or a decimal comma.
//!
//! Where one is the decimal mark, the other separates thousands. So a file must keep to one mark,
//! and the one that is unusual with its separator needs a number that cannot be thousands.

use anyhow::{Result, bail, ensure};

use super::records::line_at;

/// How much of a field a message shows.
const BYTES_SHOWN: usize = 60;

pub(super) fn parse(field: &[u8]) -> Option<f64> {
    let text = str::from_utf8(field).ok()?;
    text.parse().or_else(|_| text.replacen(',', ".", 1).parse()).ok()
}

/// Reads the numbers of one file, and checks that they agree on the decimal mark.
pub(super) struct NumberReader<'a> {
    bytes: &'a [u8],
    usual_mark: u8,
    first_marked: Option<Marked>,
    mark_is_decimal: bool,
}

/// A number that has a point or a comma in it.
struct Marked {
    mark: u8,
    shown: String,
    offset: usize,
}

impl<'a> NumberReader<'a> {
    pub(super) fn new(bytes: &'a [u8], separator: u8) -> Self {
        let usual_mark = if separator == b';' { b',' } else { b'.' };
        Self { bytes, usual_mark, first_marked: None, mark_is_decimal: false }
    }

    /// Reads a field of the record at `offset`. An empty one is NaN, as pandas writes it.
    pub(super) fn read(&mut self, field: &[u8], offset: usize) -> Result<f64> {
        if field.is_empty() {
            return Ok(f64::NAN);
        }
        let Some(number) = parse(field) else { bail!("{} is not a number", show(field)) };
        if let Some(&mark) = field.iter().find(|byte| matches!(byte, b'.' | b',')) {
            let first = self.first_marked.get_or_insert_with(|| Marked {
                mark,
                shown: show(field),
                offset,
            });
            ensure!(
                mark == first.mark,
                "{} and {} on line {} differ in their decimal mark: \
                 use one mark, and no thousands separators",
                show(field),
                first.shown,
                line_at(self.bytes, first.offset)
            );
            self.mark_is_decimal =
                self.mark_is_decimal || mark == self.usual_mark || !could_be_thousands(field);
        }
        Ok(number)
    }

    pub(super) fn finish(self) -> Result<()> {
        match self.first_marked {
            Some(Marked { shown, offset, .. }) if !self.mark_is_decimal => bail!(
                "line {}: {shown} could have a decimal mark or a thousands separator: \
                 write decimals with {:?}, and no thousands separators",
                line_at(self.bytes, offset),
                char::from(self.usual_mark)
            ),
            _ => Ok(()),
        }
    }
}

/// Whether a valid number with a mark has the shape of 1,234 or 123.456.
fn could_be_thousands(number: &[u8]) -> bool {
    match number.strip_prefix(b"-").unwrap_or(number) {
        [b'1'..=b'9', rest @ .., b'.' | b',', _, b'0'..=b'9', _] => rest.len() <= 2,
        _ => false,
    }
}

fn show(field: &[u8]) -> String {
    let ellipsis = if field.len() > BYTES_SHOWN { "..." } else { "" };
    format!("{:?}{ellipsis}", String::from_utf8_lossy(&field[..field.len().min(BYTES_SHOWN)]))
}
