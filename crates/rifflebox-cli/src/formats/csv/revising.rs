//! Puts what `--merge`, `--soft` and `--untile` have changed into a row's fields.

use anyhow::Result;

use super::records::{self, Record};
use super::{Table, numbers};
use crate::formats::Revision;
use crate::formats::copies::Update;
use crate::formats::edits::Edits;

impl<'a> Table<'a> {
    pub(super) fn revise(
        &self,
        record: &Record<'a>,
        revision: &Revision,
        edits: &mut Edits<'a>,
    ) -> Result<()> {
        let mut replace = |column: usize, update: Update| {
            let text = match update {
                Update::Number(new) if numbers::parse(record.field(column)) != Some(new) => {
                    numbers::spell_with_mark(new, self.decimal_mark)
                }
                Update::Text(text) if text != record.field(column) => text,
                _ => return,
            };
            let field = record.raw_field(column);
            let needs_quotes = field.starts_with(b"\"") || text.contains(&self.header.separator);
            edits.replace(field, if needs_quotes { records::quote(&text) } else { text });
        };
        let columns = &self.schema.columns;
        let (mut old, mut new) = (vec![], revision.numbers());
        if let Some(column) = columns.packed() {
            let (mut within, fields) = (Edits::default(), self.unpack(record, column)?);
            within.renumber(fields.iter().map(|&(field, _)| field), new.by_ref());
            replace(column, Update::Text(within.applied_to(record.field(column))));
            old.extend(fields.iter().map(|&(_, number)| number));
        } else if self.schema.has_copies() {
            let number = |&column: &usize| numbers::parse(record.field(column)).unwrap_or(f64::NAN);
            old.extend(columns.coordinates.iter().map(number));
        }
        columns.numbers().zip(new).for_each(|(column, new)| replace(column, Update::Number(new)));
        self.schema.revise(
            |column| record.field(column),
            &old,
            revision,
            "--ignore-column",
            replace,
        )
    }
}
