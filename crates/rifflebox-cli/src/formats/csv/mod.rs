//! Tables with a header, separated by commas, semicolons or tabs.
//!
//! The file stays bytes throughout, so labels may be in any encoding that extends ASCII.

mod columns;
mod header;
mod names;
mod numbers;
mod records;

use std::fmt;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use rifflebox::BoxFormat;

pub(crate) use columns::ColumnArguments;

use crate::detections::{Detections, Request};
use crate::groups::GroupNumbers;
use columns::Columns;
use header::Header;
use numbers::NumberReader;
use records::{Record, Records, line_at};

const RUNAWAY_QUOTE: &str = "a quote opens here and is not closed";

/// A file whose header is understood.
pub(crate) struct Table<'a> {
    bytes: &'a [u8],
    header: Header,
    columns: Columns,
}

impl<'a> Table<'a> {
    pub(crate) fn open(bytes: &'a [u8], request: Request, named: &ColumnArguments) -> Result<Self> {
        let header = Header::find(bytes, |name| named.mentions(name) || names::is_known(name))?;
        ensure!(
            !header.has_runaway_quote,
            "line {}: {RUNAWAY_QUOTE}",
            line_at(bytes, header.span.start)
        );
        let columns = Columns::choose(&header.names, request, named)
            .map_err(|cause| header.explain(bytes, &cause))?;
        let table = Self { bytes, header, columns };
        table.expect_no_row_above_header()?;
        Ok(table)
    }

    pub(crate) fn box_format(&self) -> BoxFormat {
        self.columns.box_format
    }

    pub(crate) fn read(&self) -> Result<(Detections, Rows<'_>)> {
        let Columns { box_format, coordinates, score, labels, .. } = &self.columns;
        let (mut boxes, mut scores, mut groups, mut starts) = (vec![], vec![], vec![], vec![]);
        let mut numbers = NumberReader::new(self.bytes, self.header.separator);
        let mut group_numbers = GroupNumbers::default();

        let mut records = self.records_from(self.header.span.end);
        while let Some(record) = records.next() {
            let start = record.span.start;
            let line = || format!("line {}", line_at(self.bytes, start));
            self.expect_well_formed(record).with_context(line)?;
            let mut number = |column: usize| {
                let place = || format!("{}, column {:?}", line(), self.header.names[column]);
                numbers.read(record.field(column), start).with_context(place)
            };
            for &column in coordinates {
                boxes.push(number(column)?);
            }
            if let Some(column) = *score {
                scores.push(number(column)?);
            }
            if !labels.is_empty() {
                groups.push(group_numbers.number(labels.iter().map(|&at| record.field(at))));
            }
            starts.push(start);
        }
        numbers.finish()?;

        let detections = Detections {
            box_format: *box_format,
            boxes,
            scores: score.is_some().then_some(scores),
            groups: (!labels.is_empty()).then_some(groups),
        };
        Ok((detections, Rows { table: self, starts }))
    }

    fn records_from(&self, offset: usize) -> Records<'a> {
        Records::new(self.bytes, offset, self.header.separator)
    }

    fn expect_well_formed(&self, record: &Record) -> Result<()> {
        ensure!(!record.has_runaway_quote, RUNAWAY_QUOTE);
        let (found, expected) = (record.field_count(), self.header.names.len());
        ensure!(found == expected, "the header has {expected} fields, but this row has {found}");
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
            let is_number = |&column: &usize| numbers::parse(record.field(column)).is_some();
            ensure!(
                record.field_count() != self.header.names.len()
                    || !self.columns.coordinates.iter().all(is_number),
                "line {} holds a box, but lies above the header on line {}",
                line_at(self.bytes, record.span.start),
                line_at(self.bytes, self.header.span.start)
            );
        }
        Ok(())
    }
}

/// Says how the columns were understood, so that a wrong reading shows.
impl fmt::Display for Table<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Columns { box_format, labels, unused_angles, .. } = &self.columns;
        let list =
            |columns: &[usize]| names::list(columns.iter().map(|&at| &self.header.names[at]));
        match labels.as_slice() {
            [] => write!(formatter, "{box_format}, in one group")?,
            labels => write!(formatter, "{box_format}, grouped by {}", list(labels))?,
        }
        if !unused_angles.is_empty() {
            write!(formatter, "; the angles in {} are ignored", list(unused_angles))?;
        }
        Ok(())
    }
}

/// Where each detection of a table came from.
pub(crate) struct Rows<'a> {
    table: &'a Table<'a>,
    /// The ends are found again for the rows that are written, which saves 8 bytes a row.
    starts: Vec<usize>,
}

impl Rows<'_> {
    pub(crate) fn line(&self, row: usize) -> usize {
        line_at(self.table.bytes, self.starts[row])
    }

    /// Writes the byte-order mark if there is one, the header, and the kept rows, all unchanged.
    pub(crate) fn write(&self, kept: &[bool], out: &mut dyn Write) -> io::Result<()> {
        let Table { bytes, header, .. } = self.table;
        out.write_all(records::byte_order_mark(bytes))?;
        out.write_all(&bytes[header.span.clone()])?;
        let mut records = self.table.records_from(header.span.end);
        for (&start, _) in self.starts.iter().zip(kept).filter(|&(_, &is_kept)| is_kept) {
            records.skip_to(start);
            let record = records.next().expect("a record was read here before");
            out.write_all(&bytes[record.span.clone()])?;
        }
        Ok(())
    }
}
