//! COCO results: a JSON list of objects with `image_id`, `category_id`, `bbox` and `score`.
//!
//! Records stay text, so that other keys, their order and the indentation pass through.

mod json;

use std::fmt;
use std::io::{self, Write};

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use rifflebox::BoxFormat;

use super::copies::{Change, Kind, Update};
use super::edits::Edits;
use super::spelling::spell;
use super::{Kept, ResultFile, Revision};
use crate::collector::{Collector, Request};
use crate::messages::show;
use crate::progress::Progress;
use crate::text::{line_at, offset_in, without_byte_order_mark};
use json::{Record, label, number};

/// Whether a file starts as JSON with objects in it does, and a title in brackets does not.
pub(super) fn recognises(bytes: &[u8]) -> bool {
    let mut signs = without_byte_order_mark(bytes).iter().filter(|b| !b.is_ascii_whitespace());
    matches!(
        (signs.next(), signs.next()),
        (Some(b'['), Some(b'{' | b']')) | (Some(b'{'), Some(b'"'))
    )
}

/// Every record has much the same keys, and a name is slow to judge.
type KindsOfKeys = HashMap<String, Kind>;

pub(super) struct Results<'a> {
    bytes: &'a [u8],
    request: Request,
    ignored_keys: Vec<String>,
    records: Vec<&'a str>,
}

impl<'a> Results<'a> {
    pub(super) fn open(bytes: &'a [u8], request: Request, ignored_keys: &[String]) -> Result<Self> {
        let text = str::from_utf8(without_byte_order_mark(bytes)).context("it is not UTF-8")?;
        ensure!(
            text.trim_start().starts_with('['),
            "COCO results are one JSON list, but this starts with {}",
            show(text.trim_start())
        );
        let records = json::list(text).context("it is not valid JSON")?;
        Ok(Self { bytes, request, ignored_keys: ignored_keys.to_vec(), records })
    }

    fn start(&self, row: usize) -> usize {
        offset_in(self.bytes, self.records[row].as_bytes())
    }

    fn end(&self, row: usize) -> usize {
        self.start(row) + self.records[row].len()
    }

    /// The box's numbers, and then the score if that is wanted.
    fn number_fields(&self, record: &Record<&'a str>) -> Result<Vec<&'a str>> {
        let bbox = record.bbox.context("it has no \"bbox\"")?;
        let (box_format, columns) = (self.box_format(), self.box_format().columns());
        let mut fields = json::list(bbox).unwrap_or_default();
        ensure!(
            fields.len() == columns,
            "\"bbox\" is {}, but {box_format} boxes are lists of {columns} numbers",
            show(bbox)
        );
        if self.request.scores {
            fields.push(record.score.context(
                "it has no \"score\" (pass --presorted if the records are sorted best first)",
            )?);
        }
        Ok(fields)
    }

    fn read_record(&self, text: &'a str, collector: &mut Collector) -> Result<()> {
        let record = json::record(text)?;
        let numbers = self.number_fields(&record)?.into_iter().map(number);
        let mut numbers = numbers.collect::<Result<Vec<_>>>()?;
        let image = label(record.image_id.context("it has no \"image_id\"")?)?;
        let class = match record.category_id {
            Some(category) => label(category)?,
            None if self.request.classes => {
                bail!("it has no \"category_id\" (--class-agnostic needs none)")
            }
            None => "".into(),
        };
        collector.push(&mut numbers, [image.as_bytes()], [class.as_bytes()])
    }

    fn revise(
        &self,
        row: usize,
        revision: &Revision,
        kinds: &mut KindsOfKeys,
        edits: &mut Edits<'a>,
    ) -> Result<()> {
        let record = json::record(self.records[row])?;
        let fields = self.number_fields(&record)?;
        let old = fields.iter().copied().map(number).collect::<Result<Vec<_>>>()?;
        for ((field, &old), new) in fields.iter().zip(&old).zip(revision.numbers()) {
            if old != new {
                edits.replace(field.as_bytes(), spell(new));
            }
        }
        let image_field = record.image_id.expect("the record was read before");
        let image = label(image_field)?;
        if let Some(image) = revision.tiles.image(image.as_bytes()) {
            edits.replace(image_field.as_bytes(), serde_json::to_vec(str::from_utf8(&image)?)?);
        }
        let old_box = &old[..self.box_format().columns()];
        match Change::of(self.box_format(), old_box, image.as_bytes(), revision) {
            Some(change) => self.revise_copies(self.records[row], &change, kinds, edits),
            None => Ok(()),
        }
    }

    fn revise_copies(
        &self,
        record: &'a str,
        change: &Change,
        kinds: &mut KindsOfKeys,
        edits: &mut Edits<'a>,
    ) -> Result<()> {
        for (key, value) in json::members(record)? {
            if json::KEYS_READ.contains(&key.as_str()) || self.ignored_keys.contains(&key) {
                continue;
            }
            // Numbers, and outlines as text, may be in quotes.
            let value = value.trim_matches('"');
            let kind = *kinds.entry(key.clone()).or_insert_with_key(|key| Kind::of(key));
            match change.follow(&key, kind, value.as_bytes(), "--ignore-key")? {
                Update::Number(new) if number(value).ok() != Some(new) => {
                    edits.replace(value.as_bytes(), spell(new));
                }
                Update::Text(text) => edits.replace(value.as_bytes(), text),
                _ => {}
            }
        }
        Ok(())
    }
}

impl ResultFile for Results<'_> {
    fn box_format(&self) -> BoxFormat {
        self.request.box_format.unwrap_or(BoxFormat::Xywh)
    }

    fn read(&mut self, collector: &mut Collector, progress: &mut Progress) -> Result<()> {
        let mut done = 0;
        for (row, record) in self.records.iter().enumerate() {
            self.read_record(record, collector).with_context(|| self.place(row))?;
            progress.advance(self.end(row) - done);
            done = self.end(row);
        }
        Ok(())
    }

    fn has_copies(&self) -> bool {
        true
    }

    fn place(&self, row: usize) -> String {
        format!("record {} (line {})", row + 1, line_at(self.bytes, self.start(row)))
    }

    fn write(&self, rows: &mut dyn Iterator<Item = Kept>, out: &mut dyn Write) -> io::Result<()> {
        let Some(last) = self.records.len().checked_sub(1) else {
            return out.write_all(self.bytes);
        };
        out.write_all(&self.bytes[..self.start(0)])?;
        let (mut kinds, mut edits) = (KindsOfKeys::default(), Edits::default());
        for (written, Kept { row, revision }) in rows.enumerate() {
            if written > 0 {
                // The comma, with the spacing that the file has around it.
                out.write_all(&self.bytes[self.end(row - 1)..self.start(row)])?;
            }
            if let Some(revision) = revision {
                let revised = self.revise(row, &revision, &mut kinds, &mut edits);
                revised.with_context(|| self.place(row)).map_err(io::Error::other)?;
            }
            edits.write(self.records[row].as_bytes(), out)?;
        }
        out.write_all(&self.bytes[self.end(last)..])
    }
}

impl fmt::Display for Results<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = if self.request.classes { ", \"category_id\"" } else { "" };
        write!(formatter, "{}, grouped by \"image_id\"{class}", self.box_format())?;
        if self.box_format() == BoxFormat::Xywh {
            write!(formatter, "; x,y is taken for the top-left corner, not the centre")?;
        }
        Ok(())
    }
}
