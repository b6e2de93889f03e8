//! DOTA task 1 results: a file for each class, with lines `IMAGE SCORE X1 Y1 X2 Y2 X3 Y3 X4 Y4`.

use std::fmt;
use std::io::{self, Write};
use std::{iter, mem};

use anyhow::{Context, Result, ensure};
use rifflebox::BoxFormat;

use super::leftovers::Leftovers;
use super::lines::{self, Lines, fields, filled_lines};
use super::{Kept, ResultFile, UnusedLabel};
use crate::collector::{Collector, Request};
use crate::input::Input;
use crate::messages::show;
use crate::progress::Progress;

const NAME_PREFIX: &str = "Task1_";
const LINE_PATTERN: &str = "IMAGE SCORE X1 Y1 X2 Y2 X3 Y3 X4 Y4";
const KNOWN_FIELDS: usize = 10;

pub(super) fn is_named_so(input: &Input) -> bool {
    stem(input).starts_with(NAME_PREFIX)
}

pub(super) fn recognises(bytes: &[u8]) -> bool {
    let holds_numbers = |line: Line| line.numbers.into_iter().all(|field| number(field).is_ok());
    filled_lines(bytes).next().is_some_and(|line| Line::split(line).is_ok_and(holds_numbers))
}

fn stem(input: &Input) -> String {
    input.path.file_stem().filter(|&stem| stem != "-").unwrap_or_default().to_string_lossy().into()
}

pub(super) struct ClassFile<'a> {
    class: String,
    request: Request,
    lines: Lines<'a>,
    unused_labels: Vec<UnusedLabel>,
}

impl<'a> ClassFile<'a> {
    pub(super) fn open(input: &'a Input, request: Request) -> Result<Self> {
        if let Some(other) = request.box_format {
            ensure!(other == BoxFormat::Quad, "DOTA results hold quad boxes, not {other}");
        }
        let stem = stem(input);
        let class = stem.strip_prefix(NAME_PREFIX).unwrap_or(&stem).to_owned();
        Ok(Self { class, request, lines: Lines::of(&input.bytes)?, unused_labels: vec![] })
    }

    fn read_line(
        &self,
        line: &[u8],
        field_count: usize,
        collector: &mut Collector,
        leftovers: &mut Leftovers,
    ) -> Result<()> {
        let line = Line::split(line)?;
        ensure!(
            line.first_extra.is_none_or(|field| number(field).is_err()),
            "it has more numbers than {LINE_PATTERN}, so either the image's name has a space or \
             a number follows the corners: remove the space or that number"
        );
        lines::expect_field_count(line.field_count, field_count)?;
        let mut numbers = [0.0; 9];
        for (slot, field) in numbers.iter_mut().zip(line.numbers) {
            *slot = number(field)?;
        }
        let wanted = BoxFormat::Quad.columns() + usize::from(self.request.scores);
        leftovers.push(iter::once(line.image), |_| line.first_extra.unwrap_or_default());
        collector.push(&mut numbers[..wanted], [line.image], [self.class.as_bytes()])
    }
}

impl ResultFile for ClassFile<'_> {
    fn box_format(&self) -> BoxFormat {
        BoxFormat::Quad
    }

    fn is_blank(&self) -> bool {
        self.lines.rows.is_empty()
    }

    fn read(&mut self, collector: &mut Collector, progress: &mut Progress) -> Result<()> {
        let field_count = self.lines.rows.first().map_or(0, |line| fields(line).count());
        let mut leftovers = Leftovers::new(true);
        if self.request.classes && field_count > KNOWN_FIELDS {
            leftovers.watch(KNOWN_FIELDS, "class", "the word after the corners".into());
        }
        for (row, line) in self.lines.rows.iter().enumerate() {
            self.read_line(line, field_count, collector, &mut leftovers)
                .with_context(|| self.place(row))?;
            progress.advance(line.len());
        }
        self.unused_labels = leftovers.into_labels();
        Ok(())
    }

    fn take_unused_labels(&mut self) -> Vec<UnusedLabel> {
        mem::take(&mut self.unused_labels)
    }

    fn warning(&self) -> Option<String> {
        let lines = &self.lines.rows;
        let extras = |row: usize| fields(lines[row]).skip(KNOWN_FIELDS);
        let first: Vec<_> = fields(lines.first()?).skip(KNOWN_FIELDS).collect();
        if !self.request.classes || first.is_empty() {
            return None;
        }
        let row = (1..lines.len()).find(|&row| !extras(row).eq(first.iter().copied()))?;
        Some(format!(
            "{} and {} differ after the corners, but that is not read as a class, so such lines \
             can drop each other: give each class a file of its own",
            self.place(0),
            self.place(row)
        ))
    }

    fn place(&self, row: usize) -> String {
        self.lines.place(row)
    }

    fn write(&self, rows: &mut dyn Iterator<Item = Kept>, out: &mut dyn Write) -> io::Result<()> {
        self.lines.write(rows, out, |line, revision, edits| {
            let line = Line::split(line).expect("the line was read before");
            lines::revise_numbers(line.numbers, revision, edits);
            if let Some(image) = revision.tiles.image(line.image) {
                edits.replace(line.image, image);
            }
        })
    }
}

impl fmt::Display for ClassFile<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = if self.request.classes { " and file" } else { "" };
        write!(formatter, "DOTA quad, grouped by image{class}")
    }
}

struct Line<'a> {
    image: &'a [u8],
    /// The corners, and then the score.
    numbers: [&'a [u8]; 9],
    first_extra: Option<&'a [u8]>,
    field_count: usize,
}

impl<'a> Line<'a> {
    fn split(line: &'a [u8]) -> Result<Self> {
        let (mut first, mut field_count) = ([&line[..0]; KNOWN_FIELDS + 1], 0);
        for field in fields(line) {
            if let Some(slot) = first.get_mut(field_count) {
                *slot = field;
            }
            field_count += 1;
        }
        ensure!(field_count >= KNOWN_FIELDS, "{} is not {LINE_PATTERN}", show(line.trim_ascii()));
        let [image, mut numbers @ .., extra] = first;
        numbers.rotate_left(1);
        let first_extra = (field_count > KNOWN_FIELDS).then_some(extra);
        Ok(Self { image, numbers, first_extra, field_count })
    }
}

fn number(field: &[u8]) -> Result<f64> {
    lines::number(field, LINE_PATTERN)
}
