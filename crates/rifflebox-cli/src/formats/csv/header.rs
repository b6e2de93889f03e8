//! Finds the header, and with it the separator.

use std::ops::Range;

use anyhow::{Context, Error, Result, anyhow};

use super::records::Records;
use crate::formats::names;
use crate::text::line_at;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// How far down titles and export details may push the header.
const RECORDS_SEARCHED: usize = 100;

pub(super) struct Header {
    /// Its bytes in the file, with its line end.
    pub(super) span: Range<usize>,
    pub(super) separator: u8,
    pub(super) names: Vec<String>,
    pub(super) has_runaway_quote: bool,
}

impl Header {
    /// Takes the record and the separator that give the most known names, the first among equals.
    pub(super) fn find(bytes: &[u8], is_known: impl Fn(&str) -> bool) -> Result<Self> {
        let mut best: Option<(usize, Self)> = None;
        for separator in SEPARATORS {
            let mut records = Records::new(bytes, 0, separator);
            for _ in 0..RECORDS_SEARCHED {
                let Some(record) = records.next() else { break };
                let names = || record.fields().map(String::from_utf8_lossy);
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
            return anyhow!("it is UTF-16 or not text at all: save it as CSV in UTF-8");
        }
        let shown = names::list(&self.names);
        anyhow!("{cause}\nthe header, on line {}, is {shown}", line_at(bytes, self.span.start))
    }
}
