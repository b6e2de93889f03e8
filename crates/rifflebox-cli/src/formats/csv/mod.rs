//! Tables with a header, separated by commas, semicolons or tabs.
//!
//! The file stays bytes throughout, so labels may be in any encoding that extends ASCII.

mod arguments;
mod columns;
mod header;
mod labels;
mod layouts;
mod numbers;
mod records;
mod revising;
mod totals;

use std::fmt;
use std::io::{self, Write};
use std::mem;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rifflebox::BoxFormat;

pub(crate) use arguments::ColumnArguments;
pub(super) use numbers::parse as parse_number;

use super::copies::Kind;
use super::edits::Edits;
use super::leftovers::Leftovers;
use super::names::{self, Role};
use super::{FEWEST_NUMBERS_IN_A_BOX, Kept, ResultFile, UnusedLabel, extensions};
use crate::collector::{Collector, Request};
use crate::messages::show;
use crate::progress::Progress;
use crate::text::{byte_order_mark, line_at};
use columns::Columns;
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
    columns: Columns,
    /// Whether classes tell groups apart.
    by_class: bool,
    y_points_up: bool,
    /// What each of the leftover columns may be to the box.
    copies: Vec<(usize, Kind)>,
    unused_labels: Vec<UnusedLabel>,
    decimal_mark: u8,
    /// Where a row of totals starts.
    totals: Option<usize>,
}

impl<'a> Table<'a> {
    pub(super) fn open(bytes: &'a [u8], request: Request, named: &ColumnArguments) -> Result<Self> {
        let header = Header::find(bytes, |name| named.mentions(name) || names::is_known(name))?;
        ensure!(
            !header.has_runaway_quote,
            "line {}: {RUNAWAY_QUOTE}",
            line_at(bytes, header.span.start)
        );
        let columns = Columns::choose(&header.names, request, named)
            .map_err(|cause| header.explain(bytes, &cause))?;
        let kind = |&column: &usize| (column, Kind::of(&header.names[column]));
        let mut table = Self {
            bytes,
            copies: columns.leftovers.iter().map(kind).collect(),
            header,
            columns,
            by_class: request.classes,
            y_points_up: false,
            unused_labels: vec![],
            decimal_mark: b'.',
            totals: None,
        };
        table.expect_no_row_above_header()?;
        table.y_points_up = table.has_tops_above_bottoms();
        if table.y_points_up {
            table.columns.coordinates.swap(1, 3);
        }
        Ok(table)
    }

    /// On a map, `top` is the greater. Under other names, such numbers may as well be a height.
    fn has_tops_above_bottoms(&self) -> bool {
        let (BoxFormat::Xyxy, &[_, top, _, bottom]) =
            (self.columns.box_format, &self.columns.coordinates[..])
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

    fn watch_leftovers(&self) -> Leftovers {
        let names_images = |&at: &usize| Role::of(&self.header.names[at]) != Some(Role::Video);
        let mut leftovers = Leftovers::new(self.columns.labels.image.iter().any(names_images));
        for &column in &self.columns.leftovers {
            let name = &self.header.names[column];
            if !Role::of(name).is_some_and(Role::is_coordinate) {
                let place = name.is_empty().then(|| format!(" (column {})", column + 1));
                leftovers.watch(column, name, show(name) + &place.unwrap_or_default());
            }
        }
        leftovers
    }

    fn records_from(&self, offset: usize) -> Records<'a> {
        Records::new(self.bytes, offset, self.header.separator)
    }

    fn expect_well_formed(&self, record: &Record) -> Result<()> {
        ensure!(!record.has_runaway_quote, RUNAWAY_QUOTE);
        let (found, expected) = (record.field_count(), self.header.names.len());
        ensure!(
            found == expected,
            "the header has {expected} fields, but this row has {found}: {}",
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
        self.columns.box_format
    }

    fn read(&mut self, collector: &mut Collector, progress: &mut Progress) -> Result<()> {
        let number_columns: Vec<_> = self.columns.numbers().collect();
        let mut numbers = vec![0.0; number_columns.len()];
        let mut number_reader = NumberReader::new(self.bytes, self.header.separator);
        let box_columns = &self.columns.coordinates;
        let mut totals = Totals::suspect(self.bytes, self.header.separator, box_columns.len());
        let labels = &self.columns.labels;
        let mut twins = labels.twin_check(&self.header.names);
        let mut leftovers = self.watch_leftovers();
        let mut records = self.records_from(self.header.span.end);
        while let Some(record) = records.next() {
            let start = record.span.start;
            let line = || format!("line {}", line_at(self.bytes, start));
            self.expect_well_formed(record).with_context(line)?;
            if totals.as_ref().is_some_and(|totals| totals.are_in(record, box_columns)) {
                self.totals = Some(start);
                continue;
            }
            for (number, &column) in numbers.iter_mut().zip(&number_columns) {
                let place = || format!("{}, column {}", line(), show(&self.header.names[column]));
                *number = number_reader
                    .read(record.field(column), start)
                    .map_err(|cause| cause.context(place()))?;
            }
            if let Some(totals) = &mut totals {
                totals.add(&numbers);
            }
            twins.expect_agreement(record).with_context(line)?;
            let field = |&column: &usize| record.field(column);
            let (image, class) = (labels.image.iter().map(field), labels.class.iter().map(field));
            leftovers.push(image.clone(), |column| record.field(column));
            collector.push(&mut numbers, image, class).with_context(line)?;
            progress.advance(record.span.len());
        }
        self.decimal_mark = number_reader.finish()?;
        self.unused_labels = leftovers.into_labels();
        Ok(())
    }

    fn take_unused_labels(&mut self) -> Vec<UnusedLabel> {
        mem::take(&mut self.unused_labels)
    }

    fn has_copies(&self) -> bool {
        !self.copies.is_empty()
    }

    fn expect_to_suit(&self, output: &Path) -> Result<()> {
        match self.header.separator {
            b'\t' => Ok(()),
            _ => extensions::expect_no_promise_of_tabs(output),
        }
    }

    fn warning(&self) -> Option<String> {
        Some(format!("line {} holds totals, and is left out", line_at(self.bytes, self.totals?)))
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
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Columns { box_format, coordinates, labels, unused_angles, .. } = &self.columns;
        let class = if self.by_class { &labels.class[..] } else { &[] };
        let grouping = [&labels.image, class].concat();
        let list =
            |columns: &[usize]| names::list(columns.iter().map(|&at| &self.header.names[at]));
        match grouping.as_slice() {
            [] => write!(formatter, "{box_format}, in one group")?,
            labels => write!(formatter, "{box_format}, grouped by {}", list(labels))?,
        }
        if Role::of(&self.header.names[coordinates[0]]) == Some(Role::X) {
            let point = match box_format {
                BoxFormat::Cxcywh | BoxFormat::Cxcywha => "the centre",
                _ => "the top-left corner, not the centre",
            };
            write!(formatter, "; x,y is taken for {point}")?;
        }
        if self.y_points_up {
            write!(formatter, "; y points up")?;
        }
        if !unused_angles.is_empty() {
            write!(formatter, "; the angles in {} are ignored", list(unused_angles))?;
        }
        Ok(())
    }
}
