//! Writes a record with some fields replaced, and every other byte as it was.

use std::io::{self, Write};

use super::spelling::spell;
use crate::text::offset_in;

#[derive(Default)]
pub(super) struct Edits<'a> {
    replacements: Vec<(&'a [u8], Vec<u8>)>,
}

impl<'a> Edits<'a> {
    /// `field` is a slice of the record that is written next.
    pub(super) fn replace(&mut self, field: &'a [u8], text: impl Into<Vec<u8>>) {
        self.replacements.push((field, text.into()));
    }

    /// Gives each field its number. One that has kept its value keeps its spelling.
    pub(super) fn renumber(
        &mut self,
        fields: impl IntoIterator<Item = &'a [u8]>,
        numbers: impl IntoIterator<Item = f64>,
    ) {
        for (field, new) in fields.into_iter().zip(numbers) {
            if fast_float2::parse(field).ok() != Some(new) {
                self.replace(field, spell(new));
            }
        }
    }

    pub(super) fn applied_to(mut self, record: &[u8]) -> Vec<u8> {
        let mut edited = vec![];
        self.write(record, &mut edited).expect("memory takes any bytes");
        edited
    }

    /// Applies the replacements, and forgets them.
    pub(super) fn write(&mut self, record: &[u8], out: &mut dyn Write) -> io::Result<()> {
        self.replacements.sort_by_key(|(field, _)| field.as_ptr());
        // Flags may name one column for two purposes.
        self.replacements.dedup_by_key(|(field, _)| field.as_ptr());
        let mut written = 0;
        for (field, text) in self.replacements.drain(..) {
            let start = offset_in(record, field);
            out.write_all(&record[written..start])?;
            out.write_all(&text)?;
            written = start + field.len();
        }
        out.write_all(&record[written..])
    }
}
