//! JSON records: COCO's, GeoJSON's features, or rows of a table, also as JSON Lines.
//!
//! Records stay text, so that other keys, their order and the indentation pass through.

mod dialects;
mod document;
mod geojson;
mod keys;
mod values;

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, ensure};
use rifflebox::BoxFormat;

use super::copies::Update;
use super::edits::Edits;
use super::table::{ColumnArguments, Schema};
use super::{Doubts, Kept, ResultFile, Revision, expect_whole_box, extensions, names};
use crate::collector::{Collector, Request};
use crate::input::Input;
use crate::messages::show;
use crate::progress::Progress;
use crate::text::without_byte_order_mark;
use dialects::Dialect;
use document::{Document, Layout};
use keys::Keys;
use values::{Member, unquoted};

/// Beside the list of records, these describe the tiles, or show that coordinates are a map's.
const KEYS_TIED_TO_TILES: [&str; 3] = ["images", "bbox", "crs"];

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
    keys: Keys,
}

/// What a record has in one of the schema's columns.
#[derive(Clone, Default)]
struct Field<'a> {
    /// As the file has it. An absent key's is empty.
    value: &'a str,
    /// Without quotes, and a label without escapes.
    text: Cow<'a, str>,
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

        let mut keys = Keys::default();
        for (row, record) in document.records.iter().enumerate() {
            let added = dialect.fields(record).and_then(|fields| keys.add_nested(&fields, &named));
            added.with_context(|| document.place(row))?;
        }
        if document.records.is_empty() {
            named.names().try_for_each(|key| keys.add(key))?;
        }
        if dialect == Dialect::Coco {
            // A record that lacks one of these is refused by its place.
            named.score_column.iter().try_for_each(|key| keys.add(key))?;
            keys.add("image_id")?;
            if request.classes && named.class_column.is_empty() {
                keys.add("category_id")?;
            }
        }
        named.ignore_column.iter().try_for_each(|key| keys.add(key))?;
        if dialect == Dialect::GeoJson {
            keys.add("geometry")?;
        }
        let schema = Schema::new(&keys.names, request, &named)
            .map_err(|cause| explain(&cause, &document, &keys))?;
        Ok(Self { document, dialect, request, schema, keys })
    }

    fn row(&self, row: usize) -> Result<Vec<Field<'a>>> {
        let Schema { names, columns, .. } = &self.schema;
        let mut fields = vec![Field::default(); names.len()];
        let members = self.dialect.fields(self.document.records[row])?;
        self.keys.distribute(&members, &mut |column, value| {
            let is_new = fields[column].value.is_empty();
            ensure!(
                is_new || !columns.reads(column),
                "the key {} is repeated",
                show(&names[column])
            );
            let is_label = columns.labels.contains(column);
            let text = if is_label { values::label(value)? } else { unquoted(value).into() };
            fields[column] = Field { value, text };
            Ok(())
        })?;
        Ok(fields)
    }

    fn required(&self, row: &[Field<'a>], column: usize, advice: &str) -> Result<&'a str> {
        let value = row[column].value;
        ensure!(!value.is_empty(), "it has no {}{advice}", show(&self.schema.names[column]));
        Ok(value)
    }

    /// The box's numbers as they are spelled. A ring's first corner follows again.
    fn box_fields(&self, row: &[Field<'a>]) -> Result<Vec<&'a str>> {
        let (columns, box_format) = (&self.schema.columns, self.box_format());
        let Some(column) = columns.packed() else {
            let field = |&column: &usize| self.required(row, column, "").map(unquoted);
            return columns.coordinates.iter().map(field).collect();
        };
        let (key, value) = (&self.schema.names[column], self.required(row, column, "")?);
        if value == "null" {
            return Ok(vec![value; box_format.columns()]);
        }
        if self.dialect == Dialect::GeoJson && key == "geometry" {
            ensure!(box_format == BoxFormat::Quad, "polygons are quad boxes, not {box_format}");
            return geojson::ring(value);
        }
        let mut fields = values::list(value).unwrap_or_default();
        // OCR programs write each corner as a pair.
        let pair = |corner: &&'a str| values::list(corner).ok().filter(|axes| axes.len() == 2);
        if 2 * fields.len() == box_format.columns()
            && let Some(pairs) = fields.iter().map(pair).collect::<Option<Vec<_>>>()
        {
            fields = pairs.concat();
        }
        expect_whole_box(fields.len(), key, value.as_bytes(), box_format)?;
        Ok(fields.into_iter().map(unquoted).collect())
    }

    /// Replaces `numbers` by the box and then the score, as `Collector::push` takes them.
    fn read_numbers(&self, row: &[Field<'a>], numbers: &mut Vec<f64>) -> Result<()> {
        numbers.clear();
        for field in &self.box_fields(row)?[..self.box_format().columns()] {
            numbers.push(values::number(field)?);
        }
        if let Some(column) = self.schema.columns.score {
            let advice = " (name another key with --score-column, \
                or pass --presorted if the records are sorted best first)";
            numbers.push(values::number(unquoted(self.required(row, column, advice)?))?);
        }
        Ok(())
    }

    /// Any other label may be left out, as an empty cell may.
    fn expect_coco_labels(&self, row: &[Field<'a>]) -> Result<()> {
        let Schema { names, columns, .. } = &self.schema;
        for &column in columns.labels.image.iter().chain(&columns.labels.class) {
            let advice = match names[column].as_str() {
                "image_id" => "",
                "category_id" if self.request.classes => {
                    " (name another key with --class-column, or pass --class-agnostic)"
                }
                _ => continue,
            };
            self.required(row, column, advice)?;
        }
        Ok(())
    }

    fn revise(&self, row: usize, revision: &Revision, edits: &mut Edits<'a>) -> Result<()> {
        let row = self.row(row)?;
        let fields = self.box_fields(&row)?;
        let coordinates = revision.coordinates.iter().copied().cycle();
        edits.renumber(fields.iter().map(|field| field.as_bytes()), coordinates);
        let field = |column: usize| unquoted(row[column].value).as_bytes();
        edits.renumber(self.schema.columns.score.map(field), revision.score);
        let replace = |column, update| match update {
            Update::None => {}
            Update::Number(new) => edits.renumber([field(column)], [new]),
            Update::Text(name) if Some(column) == self.schema.image_column() => {
                let name = serde_json::Value::from(String::from_utf8_lossy(&name));
                edits.replace(row[column].value.as_bytes(), name.to_string());
            }
            Update::Text(text) => edits.replace(field(column), text),
        };
        let text = |column: usize| row[column].text.as_bytes();
        let mut old = vec![];
        self.read_numbers(&row, &mut old)?;
        old.truncate(self.box_format().columns());
        self.schema.revise(text, &old, revision, "--ignore-key", replace)
    }
}

/// Adds the keys, as they were understood, to an error about them.
fn explain(cause: &Error, document: &Document, keys: &Keys) -> Error {
    let first = document.records.first().and_then(|record| values::members(record).ok());
    let is_nested = |(_, value): &&Member| matches!(values::list_start(value), Some(b'[' | b'{'));
    let advice = first.iter().flatten().find(is_nested).map(|(key, _)| {
        format!("\na record is one box: if {} holds several, make a record of each", show(&**key))
    });
    let (keys, advice) = (names::list(&keys.names), advice.unwrap_or_default());
    anyhow!("{cause}\nthe records' keys are {keys}{advice}")
}

impl ResultFile for Records<'_> {
    fn box_format(&self) -> BoxFormat {
        self.schema.columns.box_format
    }

    fn expect_to_suit(&self, output: &Path) -> Result<()> {
        extensions::expect_json_to_suit(
            output,
            self.document.layout == Layout::Lines,
            self.dialect == Dialect::GeoJson,
        )
    }

    fn read(&mut self, collector: &mut Collector, progress: &mut Progress) -> Result<Doubts> {
        let mut grouper = self.schema.grouper(self.dialect.ordinary_keys());
        let mut numbers = vec![];
        let mut read_record = |row| {
            let row = self.row(row)?;
            self.read_numbers(&row, &mut numbers)?;
            if self.dialect == Dialect::Coco {
                self.expect_coco_labels(&row)?;
            }
            // Of lists and objects, only a list of words may be a label without being named as one.
            let field = |column: usize| {
                let Field { value, text } = &row[column];
                let is_hidden = value.starts_with(['[', '{'])
                    && values::list_start(value) != Some(b'"')
                    && !self.schema.columns.labels.contains(column);
                if is_hidden { &[] } else { text.as_bytes() }
            };
            grouper.push(&mut numbers, field, collector)
        };
        let mut done = 0;
        for row in 0..self.document.records.len() {
            read_record(row).with_context(|| self.place(row))?;
            progress.advance(self.document.end(row) - done);
            done = self.document.end(row);
        }
        Ok(Doubts { unused_labels: grouper.into_unused_labels(), warning: None })
    }

    fn has_copies(&self) -> bool {
        self.schema.has_copies()
    }

    fn place(&self, row: usize) -> String {
        self.document.place(row)
    }

    fn write(&self, rows: &mut dyn Iterator<Item = Kept>, out: &mut dyn Write) -> io::Result<()> {
        let mut edits = Edits::default();
        let no_records = match self.dialect {
            Dialect::GeoJson => r#"{"type": "FeatureCollection", "features": []}"#,
            _ => "[]",
        };
        self.document.write(rows, no_records, out, |Kept { row, revision }, out| {
            if let Some(revision) = revision {
                let revised = self.revise(row, &revision, &mut edits);
                revised.with_context(|| self.place(row)).map_err(io::Error::other)?;
            }
            edits.write(self.document.records[row].as_bytes(), out)
        })
    }

    fn describe(&self) -> String {
        let kind = if self.dialect == Dialect::GeoJson { "GeoJSON " } else { "" };
        format!("{kind}{}", self.schema.describe())
    }
}
