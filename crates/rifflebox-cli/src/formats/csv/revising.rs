//! Puts what `--merge`, `--soft` and `--untile` have changed into a row's fields.

use anyhow::Result;

use super::records::{self, Record};
use super::{Table, numbers};
use crate::formats::copies::{Change, Update};
use crate::formats::edits::Edits;
use crate::formats::{ResultFile, Revision};

impl<'a> Table<'a> {
    pub(super) fn revise(
        &self,
        record: &Record<'a>,
        revision: &Revision,
        edits: &mut Edits<'a>,
    ) -> Result<()> {
        let mut replace = |column: usize, text: Vec<u8>| {
            let field = record.raw_field(column);
            let needs_quotes = field.starts_with(b"\"") || text.contains(&self.header.separator);
            edits.replace(field, if needs_quotes { records::quote(&text) } else { text });
        };
        let respelled = |column: usize, new: f64| {
            let differs = numbers::parse(record.field(column)) != Some(new);
            differs.then(|| numbers::spell_with_mark(new, self.decimal_mark))
        };
        for (column, new) in self.columns.numbers().zip(revision.numbers()) {
            respelled(column, new).into_iter().for_each(|text| replace(column, text));
        }
        let image_column = self.columns.labels.image.first().copied();
        let image = image_column.map_or(&[][..], |column| record.field(column));
        if let Some((column, whole_image)) = image_column.zip(revision.tiles.image(image)) {
            replace(column, whole_image);
        }
        if self.copies.is_empty() {
            return Ok(());
        }

        let old = |&column: &usize| numbers::parse(record.field(column)).unwrap_or(f64::NAN);
        let old: Vec<_> = self.columns.coordinates.iter().map(old).collect();
        let Some(change) = Change::of(self.box_format(), &old, image, revision) else {
            return Ok(());
        };
        for &(column, kind) in &self.copies {
            let name = &self.header.names[column];
            let text = match change.follow(name, kind, record.field(column), "--ignore-column")? {
                Update::None => None,
                Update::Number(new) => respelled(column, new),
                Update::Text(text) => Some(text),
            };
            text.into_iter().for_each(|text| replace(column, text));
        }
        Ok(())
    }
}
