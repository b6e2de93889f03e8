//! Tables separated by commas, semicolons or tabs.
//!
//! The file stays bytes throughout, so labels may be in any encoding that extends ASCII.

mod header;
mod numbers;
mod records;
mod revising;
mod totals;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rifflebox::BoxFormat;

pub(super) use numbers::parse as parse_number;

use super::copies::points;
use super::edits::Edits;
use super::table::{ColumnArguments, Schema};
use super::{
    Doubts, FEWEST_NUMBERS_IN_A_BOX, Kept, ResultFile, expect_whole_box, extensions, names,
};
use crate::collector::{Collector, Request};
use crate::messages::show;
use crate::progress::Progress;
use crate::text::{byte_order_mark, line_at};
use header::Header;
use numbers::NumberReader;
use records::{Record, Records};
use totals::Totals;

const RUNAWAY_QUOTE: &str = "a quote opens here and is not closed";
/// How many rows decide which way y points.
const ROWS_SAMPLED: usize = 1000;

/// A file whose header is understood. Rows are found again for writing, which saves memory.
pub(super) struct Table<'a> {
    bytes: &'a [u8],
    header: Header,
    schema: Schema,
    y_points_up: bool,
    decimal_mark: u8,
}

impl<'a> Table<'a> {
    pub(super) fn open(bytes: &'a [u8], request: Request, named: &ColumnArguments) -> Result<Self> {
        let header = Header::find(bytes, named)?;
        ensure!(
            !header.has_runaway_quote,
            "line {}: {RUNAWAY_QUOTE}",
            line_at(bytes, header.span.start)
        );
        let schema = Schema::new(&header.names, request, named)
            .map_err(|cause| header.explain(bytes, &cause))?;
        let mut table = Self { bytes, header, schema, y_points_up: false, decimal_mark: b'.' };
        table.expect_no_row_above_header()?;
        table.y_points_up = table.has_tops_above_bottoms();
        if table.y_points_up {
            table.schema.columns.coordinates.swap(1, 3);
        }
        Ok(table)
    }

    /// On a map, `top` is the greater. Under other names, such numbers may as well be a height.
    fn has_tops_above_bottoms(&self) -> bool {
        let (BoxFormat::Xyxy, &[_, top, _, bottom]) =
            (self.box_format(), &self.schema.columns.coordinates[..])
        else {
            return false;
        };
        let is_called = |column: usize, name| names::simplify(&self.header.names[column]) == name;
        if !(is_called(top, "top") && is_called(bottom, "bottom")) {
            return false;
        }
        let mut records = self.records_from(self.header.span.end);
        let mut majority = 0;
        for _ in 0..ROWS_SAMPLED {
            let Some(record) = records.next() else { break };
            let number = |column| record.fields().nth(column).and_then(numbers::parse);
            if let (Some(top), Some(bottom)) = (number(top), number(bottom)) {
                majority += i32::from(top > bottom) - i32::from(top < bottom);
            }
        }
        majority > 0
    }

    /// The numbers of a box that is a list in one field, as they are spelled.
    fn unpack<'r>(&self, record: &'r Record, column: usize) -> Result<Vec<points::Number<'r>>> {
        let (field, box_format) = (record.field(column), self.box_format());
        if field.is_empty() {
            return Ok(vec![(field, f64::NAN); box_format.columns()]);
        }
        let numbers = points::lists(field).unwrap_or_default().concat();
        expect_whole_box(numbers.len(), &self.header.names[column], field, box_format)?;
        Ok(numbers)
    }

    fn records_from(&self, offset: usize) -> Records<'a> {
        Records::new(self.bytes, offset, self.header.separator)
    }

    fn expect_well_formed(&self, record: &Record) -> Result<()> {
        ensure!(!record.has_runaway_quote, RUNAWAY_QUOTE);
        let (found, expected) = (record.field_count(), self.header.names.len());
        let model = if self.header.span.is_empty() { "first row" } else { "header" };
        ensure!(
            found == expected,
            "the {model} has {expected} fields, but this row has {found}: {}",
            show(self.bytes[record.span.clone()].trim_ascii())
        );
        Ok(())
    }

    /// Lines above the header are left out as titles, which must not happen to a detection.
    fn expect_no_row_above_header(&self) -> Result<()> {
        let above = &self.bytes[..self.header.span.start];
        let mut records = Records::new(above, 0, self.header.separator);
        while let Some(record) = records.next() {
            ensure!(
                !record.has_runaway_quote,
                "line {}: {RUNAWAY_QUOTE}",
                line_at(self.bytes, record.span.start)
            );
            // It may be from another table, with other columns.
            let number_count = record.fields().filter_map(numbers::parse).count();
            let is_like_a_row = number_count > 0 && record.field_count() == self.header.names.len();
            ensure!(
                !(is_like_a_row && self.header.span.is_empty()),
                "line {} has too few numbers for a box: complete or remove it",
                line_at(self.bytes, record.span.start)
            );
            ensure!(
                number_count < FEWEST_NUMBERS_IN_A_BOX,
                "line {} may hold a box, but lies above the header on line {}: \
                 keep one table in the file, with its header first",
                line_at(self.bytes, record.span.start),
                line_at(self.bytes, self.header.span.start)
            );
        }
        Ok(())
    }
}

impl ResultFile for Table<'_> {
    fn box_format(&self) -> BoxFormat {
        self.schema.columns.box_format
    }

    fn read(&mut self, collector: &mut Collector, progress: &mut Progress) -> Result<Doubts> {
        let columns = &self.schema.columns;
        let number_columns: Vec<_> = columns.numbers().collect();
        let (mut numbers, mut warning) = (vec![], None);
        let mut number_reader = NumberReader::new(self.bytes, self.header.separator);
        let box_columns = &columns.coordinates;
        let mut totals = Totals::suspect(self.bytes, self.header.separator, box_columns.len());
        let mut grouper = self.schema.grouper("");
        let mut records = self.records_from(self.header.span.end);
        while let Some(record) = records.next() {
            let start = record.span.start;
            let line = || format!("line {}", line_at(self.bytes, start));
            self.expect_well_formed(record).with_context(line)?;
            if totals.as_ref().is_some_and(|totals| totals.are_in(record, box_columns)) {
                warning = Some(format!("{} holds totals, and is left out", line()));
                continue;
            }
            numbers.clear();
            if let Some(column) = columns.packed() {
                numbers
                    .extend(self.unpack(record, column).with_context(line)?.iter().map(|it| it.1));
            }
            for &column in &number_columns {
                let place = || format!("{}, column {}", line(), show(&self.header.names[column]));
                let number = number_reader.read(record.field(column), start);
                numbers.push(number.map_err(|cause| cause.context(place()))?);
            }
            if let Some(totals) = &mut totals {
                totals.add(&numbers);
            }
            grouper
                .push(&mut numbers, |column| record.field(column), collector)
                .with_context(line)?;
            progress.advance(record.span.len());
        }
        self.decimal_mark = number_reader.finish()?;
        Ok(Doubts { unused_labels: grouper.into_unused_labels(), warning })
    }

    fn has_copies(&self) -> bool {
        self.schema.has_copies()
    }

    fn expect_to_suit(&self, output: &Path) -> Result<()> {
        match self.header.separator {
            b'\t' => Ok(()),
            _ => extensions::expect_no_promise_of_tabs(output),
        }
    }

    fn place(&self, row: usize) -> String {
        let mut records = self.records_from(self.header.span.end);
        let record = records.nth(row).expect("the row was read before");
        format!("line {}", line_at(self.bytes, record.span.start))
    }

    fn write(&self, rows: &mut dyn Iterator<Item = Kept>, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(byte_order_mark(self.bytes))?;
        out.write_all(&self.bytes[self.header.span.clone()])?;
        let mut records = self.records_from(self.header.span.end);
        let mut edits = Edits::default();
        let mut next_row = 0;
        for Kept { row, revision } in rows {
            let record = records.nth(row - next_row).expect("the row was read before");
            next_row = row + 1;
            if let Some(revision) = revision {
                let revised = self.revise(record, &revision, &mut edits);
                revised.with_context(|| self.place(row)).map_err(io::Error::other)?;
            }
            edits.write(&self.bytes[record.span.clone()], out)?;
        }
        Ok(())
    }

    fn describe(&self) -> String {
        let direction = if self.y_points_up { "; y points up" } else { "" };
        let header = if self.header.span.is_empty() { "; no header" } else { "" };
        format!("{}{direction}{header}", self.schema.describe())
    }
}
