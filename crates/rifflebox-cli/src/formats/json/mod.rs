//! JSON records: COCO's, GeoJSON's features, or rows of a table, also as JSON Lines.
//!
//! Records stay text, so that other keys, their order and the indentation pass through.

mod dialects;
mod document;
mod geojson;
mod values;

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;
use std::{fmt, mem};

use anyhow::{Context, Result, anyhow, ensure};
use foldhash::HashMap;
use rifflebox::BoxFormat;

use super::copies::Update;
use super::edits::Edits;
use super::table::{ColumnArguments, Schema};
use super::{Kept, ResultFile, Revision, UnusedLabel, expect_whole_box, extensions, names};
use crate::collector::{Collector, Request};
use crate::input::Input;
use crate::messages::show;
use crate::progress::Progress;
use crate::text::without_byte_order_mark;
use dialects::Dialect;
use document::Document;
use values::unquoted;

/// Every record is given room for every key.
const MOST_KEYS: usize = 1000;
/// Beside the list of records, these describe the tiles.
const KEYS_TIED_TO_TILES: [&str; 2] = ["images", "bbox"];

/// Whether a file starts as JSON with objects in it does, and a title in brackets does not.
pub(super) fn recognises(bytes: &[u8]) -> bool {
    let mut signs = without_byte_order_mark(bytes).iter().filter(|b| !b.is_ascii_whitespace());
    matches!(
        (signs.next(), signs.next()),
        (Some(b'['), Some(b'{' | b']')) | (Some(b'{'), Some(b'"'))
    )
}

pub(super) struct Records<'a> {
    document: Document<'a>,
    dialect: Dialect,
    request: Request,
    schema: Schema,
    column_of_key: HashMap<String, usize>,
    unused_labels: Vec<UnusedLabel>,
}

/// One record, by the schema's columns.
struct Row<'a> {
    /// As the file has them. An absent key's is empty.
    values: Vec<&'a str>,
    /// Without quotes, and labels without escapes.
    texts: Vec<Cow<'a, str>>,
}

impl<'a> Records<'a> {
    pub(super) fn open(
        input: &'a Input,
        mut request: Request,
        named: &ColumnArguments,
    ) -> Result<Self> {
        let (document, mut named) = (Document::open(input)?, named.clone());
        for key in KEYS_TIED_TO_TILES {
            ensure!(
                !request.untile
                    || named.mentions(key)
                    || values::get(&document.wrapper, key).is_none(),
                "--untile moves the boxes, but cannot bring {key:?} along: \
                 remove it, or pass --ignore-key {key:?} to leave it as it is"
            );
        }
        let dialect = Dialect::settle(&document, &mut request, &mut named)
            .with_context(|| document.place(0))?;

        let mut column_of_key = HashMap::default();
        let mut keys = vec![];
        let mut add = |key: &str| {
            if !column_of_key.contains_key(key) {
                ensure!(keys.len() < MOST_KEYS, "the records have over {MOST_KEYS} different keys");
                column_of_key.insert(key.to_owned(), keys.len());
                keys.push(key.to_owned());
            }
            Ok(())
        };
        // COCO's other keys matter only if they have to follow a box.
        if dialect != Dialect::Coco || request.moves_boxes {
            for (row, record) in document.records.iter().enumerate() {
                let fields = dialect.fields(record).with_context(|| document.place(row))?;
                fields.iter().try_for_each(|(key, _)| add(key))?;
            }
        }
        let needs_no_search = dialect == Dialect::Coco || document.records.is_empty();
        named.names().filter(|_| needs_no_search).try_for_each(|key| add(key))?;
        named.ignore_column.iter().try_for_each(|key| add(key))?;
        if dialect == Dialect::GeoJson {
            add("geometry")?;
        }
        let schema = Schema::new(&keys, request, &named)
            .map_err(|cause| anyhow!("{cause}\nthe records' keys are {}", names::list(&keys)))?;
        Ok(Self { document, dialect, request, schema, column_of_key, unused_labels: vec![] })
    }

    fn row(&self, row: usize) -> Result<Row<'a>> {
        let columns = &self.schema.columns;
        let mut values = vec![""; self.schema.names.len()];
        for (key, value) in self.dialect.fields(self.document.records[row])? {
            let Some(&column) = self.column_of_key.get(&*key) else { continue };
            let is_new = mem::replace(&mut values[column], value).is_empty();
            ensure!(is_new || !columns.reads(column), "the key {} is repeated", show(&*key));
        }
        let text = |(column, &value): (usize, &&'a str)| match columns.labels.contains(column) {
            true => values::label(value),
            false => Ok(unquoted(value).into()),
        };
        Ok(Row { texts: values.iter().enumerate().map(text).collect::<Result<_>>()?, values })
    }

    fn required(&self, row: &Row<'a>, column: usize, advice: &str) -> Result<&'a str> {
        let value = row.values[column];
        ensure!(!value.is_empty(), "it has no {}{advice}", show(&self.schema.names[column]));
        Ok(value)
    }

    /// The box's numbers as they are spelled. A ring's first corner follows again.
    fn box_fields(&self, row: &Row<'a>) -> Result<Vec<&'a str>> {
        let columns = &self.schema.columns;
        let Some(column) = columns.packed() else {
            return columns
                .coordinates
                .iter()
                .map(|&at| self.required(row, at, "").map(unquoted))
                .collect();
        };
        let (key, value) = (&self.schema.names[column], self.required(row, column, "")?);
        if self.dialect == Dialect::GeoJson && key == "geometry" {
            let box_format = columns.box_format;
            ensure!(box_format == BoxFormat::Quad, "polygons are quad boxes, not {box_format}");
            return geojson::ring(value);
        }
        let fields = values::list(value).unwrap_or_default();
        expect_whole_box(fields.len(), key, value.as_bytes(), columns.box_format)?;
        Ok(fields.into_iter().map(unquoted).collect())
    }

    fn parse_box(&self, fields: &[&str]) -> Result<Vec<f64>> {
        fields[..self.box_format().columns()].iter().copied().map(values::number).collect()
    }

    /// In the order of `Collector::push`.
    fn numbers(&self, row: &Row<'a>) -> Result<Vec<f64>> {
        let columns = &self.schema.columns;
        let mut numbers = self.parse_box(&self.box_fields(row)?)?;
        if let Some(column) = columns.score {
            let advice = " (name another key with --score-column, \
                or pass --presorted if the records are sorted best first)";
            numbers.push(values::number(unquoted(self.required(row, column, advice)?))?);
        }
        Ok(numbers)
    }

    /// Elsewhere a label may be left out, as an empty cell may.
    fn expect_coco_labels(&self, row: &Row<'a>) -> Result<()> {
        let labels = &self.schema.columns.labels;
        for &column in &labels.image {
            self.required(row, column, "")?;
        }
        for &column in labels.class.iter().filter(|_| self.request.classes) {
            self.required(row, column, " (--class-agnostic needs none)")?;
        }
        Ok(())
    }

    fn revise(&self, row: usize, revision: &Revision, edits: &mut Edits<'a>) -> Result<()> {
        let row = self.row(row)?;
        let fields = self.box_fields(&row)?;
        let coordinates = revision.coordinates.iter().copied().cycle();
        edits.renumber(fields.iter().map(|field| field.as_bytes()), coordinates);
        let field = |column: usize| unquoted(row.values[column]).as_bytes();
        edits.renumber(self.schema.columns.score.map(field), revision.score);
        let replace = |column, update| match update {
            Update::None => {}
            Update::Number(new) => edits.renumber([field(column)], [new]),
            Update::Text(name) if Some(column) == self.schema.image_column() => {
                let name = serde_json::Value::from(String::from_utf8_lossy(&name));
                edits.replace(row.values[column].as_bytes(), name.to_string());
            }
            Update::Text(text) => edits.replace(field(column), text),
        };
        let text = |column: usize| row.texts[column].as_bytes();
        self.schema.revise(text, &self.parse_box(&fields)?, revision, "--ignore-key", replace)
    }
}

impl ResultFile for Records<'_> {
    fn box_format(&self) -> BoxFormat {
        self.schema.columns.box_format
    }

    fn expect_to_suit(&self, output: &Path) -> Result<()> {
        extensions::expect_json_to_suit(
            output,
            self.document.is_sequence,
            self.dialect == Dialect::GeoJson,
        )
    }

    fn read(&mut self, collector: &mut Collector, progress: &mut Progress) -> Result<()> {
        // COCO says which keys are labels.
        let mut grouper = self.schema.grouper(self.dialect != Dialect::Coco);
        let mut read_record = |row| {
            let row = self.row(row)?;
            let mut numbers = self.numbers(&row)?;
            if self.dialect == Dialect::Coco {
                self.expect_coco_labels(&row)?;
            }
            // A list or an object is no label, unless it is said to be.
            let field = |column: usize| {
                let is_nested = row.values[column].starts_with(['[', '{']);
                let is_hidden = is_nested && !self.schema.columns.labels.contains(column);
                if is_hidden { &[] } else { row.texts[column].as_bytes() }
            };
            grouper.push(&mut numbers, field, collector)
        };
        let mut done = 0;
        for row in 0..self.document.records.len() {
            read_record(row).with_context(|| self.place(row))?;
            progress.advance(self.document.end(row) - done);
            done = self.document.end(row);
        }
        self.unused_labels = grouper.into_unused_labels();
        Ok(())
    }

    fn take_unused_labels(&mut self) -> Vec<UnusedLabel> {
        mem::take(&mut self.unused_labels)
    }

    fn has_copies(&self) -> bool {
        self.schema.has_copies()
    }

    fn place(&self, row: usize) -> String {
        self.document.place(row)
    }

    fn write(&self, rows: &mut dyn Iterator<Item = Kept>, out: &mut dyn Write) -> io::Result<()> {
        let mut edits = Edits::default();
        self.document.write(rows, out, |Kept { row, revision }, out| {
            if let Some(revision) = revision {
                let revised = self.revise(row, &revision, &mut edits);
                revised.with_context(|| self.place(row)).map_err(io::Error::other)?;
            }
            edits.write(self.document.records[row].as_bytes(), out)
        })
    }
}

impl fmt::Display for Records<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.dialect == Dialect::GeoJson { "GeoJSON " } else { "" };
        write!(formatter, "{kind}{}", self.schema)
    }
}
