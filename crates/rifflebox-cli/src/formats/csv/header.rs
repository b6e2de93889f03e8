//! Finds the header, and with it the separator, or numbers the columns of a table that has none.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Error, Result, anyhow};

use super::numbers;
use super::records::Records;
use crate::formats::table::ColumnArguments;
use crate::formats::{FEWEST_NUMBERS_IN_A_BOX, names};
use crate::text::{line_at, without_byte_order_mark};

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// How far down titles and export details may push the header.
const RECORDS_SEARCHED: usize = 100;

pub(super) struct Header {
    /// Its bytes in the file, with its line end. Without a header, it is empty at the first row.
    pub(super) span: Range<usize>,
    pub(super) separator: u8,
    pub(super) names: Vec<String>,
    pub(super) has_runaway_quote: bool,
}

impl Header {
    pub(super) fn find(bytes: &[u8], named: &ColumnArguments) -> Result<Self> {
        // Without a header, a table of no rows is an empty file, which has any columns.
        if named.are_numbers() && without_byte_order_mark(bytes).trim_ascii().is_empty() {
            let names = named.names().cloned().collect::<BTreeSet<_>>().into_iter().collect();
            return Ok(Self { span: 0..0, separator: b',', names, has_runaway_quote: false });
        }
        match named.are_numbers().then(|| Self::absent(bytes, Some(named))).flatten() {
            Some(absent) => Ok(absent),
            None => Self::best(bytes, named),
        }
    }

    /// Columns numbered from 1, if nothing above the first row of numbers could be a header.
    /// Nor may that row be one itself, with the numbers in `named` for names, as pandas writes.
    fn absent(bytes: &[u8], named: Option<&ColumnArguments>) -> Option<Self> {
        let first_row = |separator| {
            let mut records = Records::new(bytes, 0, separator);
            let mut has_header = false;
            for _ in 0..RECORDS_SEARCHED {
                let record = records.next()?;
                let filled: Vec<_> = record.fields().filter(|field| !field.is_empty()).collect();
                let count = filled.iter().filter_map(|field| numbers::parse(field)).count();
                if count < FEWEST_NUMBERS_IN_A_BOX {
                    has_header |= filled.len() - count >= FEWEST_NUMBERS_IN_A_BOX;
                    continue;
                }
                let has = |name: &String| filled.contains(&name.as_bytes());
                let may_be_names = count < filled.len() || filled[0] == b"0";
                has_header |= may_be_names && named.is_some_and(|named| named.names().all(has));
                let names = (1..=record.field_count()).map(|at| at.to_string()).collect();
                let span = record.span.start..record.span.start;
                let numbered = Self { span, separator, names, has_runaway_quote: false };
                return Some((count, (!has_header).then_some(numbered)));
            }
            None
        };
        // The last of equals is taken, and spaces may also stand around another separator.
        let separators = [b' '].into_iter().chain(SEPARATORS);
        separators.filter_map(first_row).max_by_key(|(count, _)| *count)?.1
    }

    /// Takes the record and the separator that give the most known names, the first among equals.
    fn best(bytes: &[u8], named: &ColumnArguments) -> Result<Self> {
        let mut best: Option<(usize, Self)> = None;
        for separator in SEPARATORS {
            let mut records = Records::new(bytes, 0, separator);
            for _ in 0..RECORDS_SEARCHED {
                let Some(record) = records.next() else { break };
                let names = || record.fields().map(String::from_utf8_lossy);
                // A row of boxes may hold one of the numbers in `named` by chance, but seldom all.
                let has_all = named.names().all(|wanted| names().any(|name| name == **wanted));
                let may_be_name = |name: &str| has_all || numbers::parse(name.as_bytes()).is_none();
                let is_known =
                    |name: &str| names::is_known(name) || named.mentions(name) && may_be_name(name);
                let known = names().filter(|name| is_known(name)).count();
                if best.as_ref().is_none_or(|(most, _)| known > *most) {
                    let names = names().map(String::from).collect();
                    let (span, has_runaway_quote) = (record.span.clone(), record.has_runaway_quote);
                    best = Some((known, Self { span, separator, names, has_runaway_quote }));
                }
            }
        }
        let (_, header) =
            best.context("it is empty, but needs a header such as x1,y1,x2,y2,score")?;
        Ok(header)
    }

    /// Adds the header, as it was understood, to an error about its columns.
    pub(super) fn explain(&self, bytes: &[u8], cause: &Error) -> Error {
        if bytes[self.span.clone()].contains(&0) {
            return anyhow!("it is not text: save it as CSV in UTF-8");
        }
        if self.span.is_empty() {
            return anyhow!("{cause}\nit has no header, and columns 1 to {}", self.names.len());
        }
        let known = self.names.iter().filter(|name| names::is_known(name)).count();
        if known < FEWEST_NUMBERS_IN_A_BOX && Self::absent(bytes, None).is_some() {
            return anyhow!(
                "it has no header that names the box: add one, or give columns by number. For \
                 MOT's, pass --box-columns 3,4,5,6 --box-format xywh --score-column 7 \
                 --image-column 1"
            );
        }
        let shown = names::list(&self.names);
        anyhow!("{cause}\nthe header, on line {}, is {shown}", line_at(bytes, self.span.start))
    }
}
