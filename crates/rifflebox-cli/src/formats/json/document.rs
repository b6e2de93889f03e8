//! Where the records of a JSON file lie: in a list, in a list under a key, or one after another.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};

use super::values::{self, Member};
use crate::formats::{FEWEST_NUMBERS_IN_A_BOX, Kept, extensions};
use crate::input::Input;
use crate::text::{byte_order_mark, line_at, offset_in, without_byte_order_mark};

/// Where COCO and GeoJSON keep their records.
const LIST_KEYS: [&str; 2] = ["annotations", "features"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    List,
    /// JSON Lines.
    Lines,
    /// One record, in a file whose name says that it is not JSON Lines.
    Lone,
}

pub(super) struct Document<'a> {
    bytes: &'a [u8],
    pub(super) records: Vec<&'a str>,
    /// The members of the object that holds the list, if one does.
    pub(super) wrapper: Vec<Member<'a>>,
    pub(super) layout: Layout,
}

impl<'a> Document<'a> {
    pub(super) fn open(input: &'a Input) -> Result<Self> {
        let bytes = &input.bytes[..];
        let text = str::from_utf8(without_byte_order_mark(bytes)).context("it is not UTF-8")?;
        let invalid = "it is not valid JSON";
        let mut document = Self { bytes, records: vec![], wrapper: vec![], layout: Layout::List };
        if text.trim_start().starts_with('[') {
            document.records = values::list(text).context(invalid)?;
            return Ok(document);
        }
        document.records = values::sequence(text).context(invalid)?;
        let is_one_value = extensions::promises_one_value(&input.path);
        ensure!(!is_one_value || !document.records.is_empty(), "it is empty");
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
            let holds_columns = members.len() >= FEWEST_NUMBERS_IN_A_BOX
                && members.iter().all(|(_, value)| value.starts_with(['[', '{']));
            ensure!(
                !holds_columns,
                "it holds columns or lists, not a record for each box: \
                 save such records, as pandas' to_json(orient=\"records\") does"
            );
        }
        let is_lone = is_one_value && document.records.len() == 1;
        document.layout = if is_lone { Layout::Lone } else { Layout::Lines };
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
    /// `no_records` takes the place of a lone record that is dropped.
    pub(super) fn write(
        &self,
        rows: &mut dyn Iterator<Item = Kept>,
        no_records: &str,
        out: &mut dyn Write,
        mut write_record: impl FnMut(Kept, &mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut rows = rows.peekable();
        if self.layout == Layout::Lines && rows.peek().is_none() {
            // An empty line is not valid in JSON Lines.
            return out.write_all(byte_order_mark(self.bytes));
        }
        let Some(last) = self.records.len().checked_sub(1) else {
            return out.write_all(self.bytes);
        };
        out.write_all(&self.bytes[..self.start(0)])?;
        if self.layout == Layout::Lone && rows.peek().is_none() {
            out.write_all(no_records.as_bytes())?;
        }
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
