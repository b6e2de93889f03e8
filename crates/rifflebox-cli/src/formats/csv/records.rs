//! Cuts a file into records and fields, and knows where each record lies.
//!
//! This drives `csv_core` itself because the `csv` crate's reader takes a quote after a space as
//! text, and places a record before the line ends that precede it.

use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

/// Longest first. Python's `csv` module writes the first on Windows unless told otherwise.
const LINE_ENDS: [&[u8]; 4] = [b"\r\r\n", b"\r\n", b"\n", b"\r"];

/// The UTF-8 byte-order mark that a file starts with, or nothing.
pub(super) fn byte_order_mark(bytes: &[u8]) -> &'static [u8] {
    let mark = "\u{feff}".as_bytes();
    if bytes.starts_with(mark) { mark } else { &[] }
}

/// The line, from 1, that `offset` is on. It counts from the start, so it is for messages only.
pub(super) fn line_at(bytes: &[u8], offset: usize) -> usize {
    let (mut line, mut position) = (1, 0);
    while position < offset {
        let length = line_end_length(&bytes[position..]);
        line += usize::from(length > 0);
        position += length.max(1);
    }
    line
}

fn line_end_length(rest: &[u8]) -> usize {
    LINE_ENDS.iter().find(|end| rest.starts_with(end)).map_or(0, |end| end.len())
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// Whether a field, which is `raw` in the file and `text` once read, spans lines without being
/// properly quoted. The parser takes a later row's opening quote for the closing one.
fn runs_away(raw: &[u8], text: &[u8]) -> bool {
    let quotes = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'"').count();
    text.iter().any(is_line_break)
        && !(raw.trim_ascii_end().ends_with(b"\"") && quotes(raw) == 2 + 2 * quotes(text))
}

#[derive(Default)]
pub(super) struct Record {
    /// Its bytes in the file, with its line end.
    pub(super) span: Range<usize>,
    /// Whether a quote without a partner has swallowed a line end, and so perhaps other rows.
    pub(super) has_runaway_quote: bool,
    /// The fields without their quotes, then spare room.
    text: Vec<u8>,
    fields: Vec<Range<usize>>,
}

impl Record {
    pub(super) fn field_count(&self) -> usize {
        self.fields.len()
    }

    /// A field, without the spaces around it.
    pub(super) fn field(&self, column: usize) -> &[u8] {
        self.text[self.fields[column].clone()].trim_ascii()
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.field_count()).map(|column| self.field(column))
    }

    fn text_len(&self) -> usize {
        self.fields.last().map_or(0, |field| field.end)
    }
}

pub(super) struct Records<'a> {
    bytes: &'a [u8],
    position: usize,
    parser: Reader,
    record: Record,
}

impl<'a> Records<'a> {
    pub(super) fn new(bytes: &'a [u8], offset: usize, separator: u8) -> Self {
        Self {
            bytes,
            position: offset.max(byte_order_mark(bytes).len()),
            parser: ReaderBuilder::new().delimiter(separator).build(),
            record: Record::default(),
        }
    }

    /// Moves forward to where a record is known to start.
    pub(super) fn skip_to(&mut self, offset: usize) {
        self.position = offset;
    }

    /// The next record that has anything in its fields.
    pub(super) fn next(&mut self) -> Option<&Record> {
        loop {
            self.skip_blank_lines()?;
            self.read_record();
            if self.record.fields().any(|field| !field.is_empty()) {
                return Some(&self.record);
            }
        }
    }

    /// Returns `None` if nothing else is left.
    fn skip_blank_lines(&mut self) -> Option<()> {
        let rest = &self.bytes[self.position..];
        let blank = rest.iter().position(|byte| *byte != b' ' && !is_line_break(byte))?;
        self.position += rest[..blank].iter().rposition(is_line_break).map_or(0, |last| last + 1);
        Some(())
    }

    fn read_record(&mut self) {
        let start = self.position;
        self.record.fields.clear();
        self.record.has_runaway_quote = false;
        while self.read_field() {}
        // The parser stops after the first byte of a line end.
        self.position += line_end_length(&self.bytes[self.position - 1..]).saturating_sub(1);
        self.record.span = start..self.position;
    }

    /// Returns whether the record has another field.
    fn read_field(&mut self) -> bool {
        let Self { bytes, position, parser, record } = self;
        *position += bytes[*position..].iter().take_while(|&&byte| byte == b' ').count();
        let (raw_start, start) = (*position, record.text_len());
        let mut end = start;
        let has_more = loop {
            let (outcome, read, written) =
                parser.read_field(&bytes[*position..], &mut record.text[end..]);
            *position += read;
            end += written;
            match outcome {
                // The next round's empty input tells the parser that the file has ended.
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => record.text.resize(2 * end + 256, 0),
                ReadFieldResult::Field { record_end } => break !record_end,
                ReadFieldResult::End => break false,
            }
        };
        let without_separator = &bytes[raw_start..*position - usize::from(has_more)];
        record.has_runaway_quote |= runs_away(without_separator, &record.text[start..end]);
        record.fields.push(start..end);
        has_more
    }
}
