//! Where the records of a JSON file lie: in a list, in a list under a key, or one after another.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};

use super::values::{self, Member};
use crate::formats::{Kept, extensions};
use crate::input::Input;
use crate::text::{byte_order_mark, line_at, offset_in, without_byte_order_mark};

/// Where COCO and GeoJSON keep their records.
const LIST_KEYS: [&str; 2] = ["annotations", "features"];

pub(super) struct Document<'a> {
    bytes: &'a [u8],
    pub(super) records: Vec<&'a str>,
    /// The members of the object that holds the list, if one does.
    pub(super) wrapper: Vec<Member<'a>>,
    /// Whether it is JSON Lines.
    pub(super) is_sequence: bool,
}

impl<'a> Document<'a> {
    pub(super) fn open(input: &'a Input) -> Result<Self> {
        let bytes = &input.bytes[..];
        let text = str::from_utf8(without_byte_order_mark(bytes)).context("it is not UTF-8")?;
        let invalid = "it is not valid JSON";
        let mut document = Self { bytes, records: vec![], wrapper: vec![], is_sequence: false };
        if text.trim_start().starts_with('[') {
            document.records = values::list(text).context(invalid)?;
            return Ok(document);
        }
        document.records = values::sequence(text).context(invalid)?;
        let may_be_empty = !extensions::promises_one_value(&input.path);
        ensure!(may_be_empty || !document.records.is_empty(), "it is empty");
        if let [only] = document.records[..] {
            let members = values::members(only)?;
            let is_record =
                values::get(&members, "bbox").is_some() && values::get(&members, "type").is_none();
            let mut lists =
                members.iter().filter(|(key, _)| !is_record && LIST_KEYS.contains(&&**key));
            if let Some((key, list)) = lists.next() {
                ensure!(lists.next().is_none(), "it has more than one list of records");
                let records = values::list(list).ok();
                document.records = records.with_context(|| format!("{key:?} is not a list"))?;
                document.wrapper = members;
                return Ok(document);
            }
        }
        document.is_sequence = true;
        Ok(document)
    }

    fn start(&self, row: usize) -> usize {
        offset_in(self.bytes, self.records[row].as_bytes())
    }

    pub(super) fn end(&self, row: usize) -> usize {
        self.start(row) + self.records[row].len()
    }

    pub(super) fn place(&self, row: usize) -> String {
        format!("record {} (line {})", row + 1, line_at(self.bytes, self.start(row)))
    }

    /// Writes all that lies around the records, and leaves each of `rows` to `write_record`.
    pub(super) fn write(
        &self,
        rows: &mut dyn Iterator<Item = Kept>,
        out: &mut dyn Write,
        mut write_record: impl FnMut(Kept, &mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut rows = rows.peekable();
        if self.is_sequence && rows.peek().is_none() {
            // An empty line is not valid in JSON Lines.
            return out.write_all(byte_order_mark(self.bytes));
        }
        let Some(last) = self.records.len().checked_sub(1) else {
            return out.write_all(self.bytes);
        };
        out.write_all(&self.bytes[..self.start(0)])?;
        for (written, kept) in rows.enumerate() {
            if written > 0 {
                // The comma or the line end, with the spacing that the file has around it.
                out.write_all(&self.bytes[self.end(kept.row - 1)..self.start(kept.row)])?;
            }
            write_record(kept, out)?;
        }
        out.write_all(&self.bytes[self.end(last)..])
    }
}
