//! Numbers with a decimal point or a decimal comma.
//!
//! Where one is the decimal mark, the other separates thousands. So a file must keep to one mark,
//! and the one that is unusual with its separator needs a number that cannot be thousands.

use anyhow::{Result, bail, ensure};

use crate::formats::spelling;
use crate::messages::show;
use crate::text::line_at;

pub(in crate::formats) fn parse(field: &[u8]) -> Option<f64> {
    parse_with(field, &mut vec![])
}

fn parse_with(field: &[u8], scratch: &mut Vec<u8>) -> Option<f64> {
    fast_float2::parse(field).ok().or_else(|| {
        scratch.clear();
        scratch.extend(field.iter().map(|&byte| if byte == b',' { b'.' } else { byte }));
        fast_float2::parse(scratch).ok()
    })
}

pub(super) fn spell_with_mark(number: f64, mark: u8) -> Vec<u8> {
    let mut text = spelling::spell(number).into_bytes();
    text.iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = mark);
    text
}

/// Reads the numbers of one file, and checks that they agree on the decimal mark.
pub(super) struct NumberReader<'a> {
    bytes: &'a [u8],
    usual_mark: u8,
    first_marked: Option<Marked>,
    mark_is_decimal: bool,
    scratch: Vec<u8>,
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
        Self { bytes, usual_mark, first_marked: None, mark_is_decimal: false, scratch: vec![] }
    }

    /// Reads a field of the record at `offset`. Pandas writes NaN as nothing, and R as `NA`.
    #[inline]
    pub(super) fn read(&mut self, field: &[u8], offset: usize) -> Result<f64> {
        // Once the mark is known to be a point, whatever parses with a point agrees with it.
        if self.mark_is_decimal
            && matches!(self.first_marked, Some(Marked { mark: b'.', .. }))
            && let Ok(number) = fast_float2::parse(field)
        {
            return Ok(number);
        }
        self.read_and_check_mark(field, offset)
    }

    fn read_and_check_mark(&mut self, field: &[u8], offset: usize) -> Result<f64> {
        if matches!(field, b"" | b"NA") {
            return Ok(f64::NAN);
        }
        let Some(number) = parse_with(field, &mut self.scratch) else {
            let hint = if looks_grouped(field) { ": leave out thousands separators" } else { "" };
            bail!("{} is not a number{hint}", show(field))
        };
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

    /// Returns the decimal mark of the file.
    pub(super) fn finish(self) -> Result<u8> {
        match self.first_marked {
            Some(Marked { shown, offset, .. }) if !self.mark_is_decimal => bail!(
                "line {}: {shown} could have a decimal mark or a thousands separator: \
                 write decimals with {:?}, and no thousands separators",
                line_at(self.bytes, offset),
                char::from(self.usual_mark)
            ),
            Some(Marked { mark, .. }) => Ok(mark),
            None => Ok(self.usual_mark),
        }
    }
}

/// Whether what is not a number has the shape of 1,234.5 or 1 234.
fn looks_grouped(field: &[u8]) -> bool {
    let is_mark = |sign: char| sign.is_whitespace() || ".,'".contains(sign);
    let text = String::from_utf8_lossy(field.strip_prefix(b"-").unwrap_or(field));
    text.split(is_mark).all(|digits| digits.parse::<u32>().is_ok())
}

/// Whether a valid number with a mark has the shape of 1,234 or 123.456.
fn could_be_thousands(number: &[u8]) -> bool {
    match number.strip_prefix(b"-").unwrap_or(number) {
        [b'1'..=b'9', rest @ .., b'.' | b',', _, b'0'..=b'9', _] => rest.len() <= 2,
        _ => false,
    }
}
