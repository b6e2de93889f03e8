//! DOTA results: a file for each class, with lines of an image, a score and a box's corners.
//!
//! Task 1 has four corners, and task 2 has two, as the results of Pascal VOC do.

use std::fmt;
use std::io::{self, Write};
use std::{iter, mem};

use anyhow::{Context, Result, ensure};
use rifflebox::BoxFormat::{self, Quad, Xyxy};

use super::leftovers::Leftovers;
use super::lines::{self, LINES_SAMPLED, Lines, fields, filled_lines, is_pixel, is_probability};
use super::{Kept, ResultFile, UnusedLabel};
use crate::collector::{Collector, Request};
use crate::input::Input;
use crate::messages::show;
use crate::paths::unpacked_name;
use crate::progress::Progress;

const TASK_1: &str = "Task1_";
const TASK_2: &str = "Task2_";
/// After these, MOT has -1 for each of three coordinates in the world.
const MOT_KNOWN_FIELDS: usize = 7;

fn pattern(box_format: BoxFormat) -> &'static str {
    match box_format {
        Quad => "IMAGE SCORE X1 Y1 X2 Y2 X3 Y3 X4 Y4",
        _ => "IMAGE SCORE XMIN YMIN XMAX YMAX",
    }
}

/// How many fields the pattern has.
fn known_fields(box_format: BoxFormat) -> usize {
    2 + box_format.columns()
}

pub(super) fn is_named_so(input: &Input) -> bool {
    stem(input).starts_with(TASK_1)
}

pub(super) fn recognises(input: &Input) -> bool {
    evident_format(input).is_some()
}

fn evident_format(input: &Input) -> Option<BoxFormat> {
    let bytes = &input.bytes;
    if starts_with(bytes, Quad) {
        // MOT's lines have ten numbers too.
        let is_mot = |line| fields(line).skip(MOT_KNOWN_FIELDS).eq([b"-1"; 3]);
        return (!filled_lines(bytes).all(is_mot)).then_some(Quad);
    }
    let is_named_upright = stem(input).starts_with(TASK_2) && starts_with(bytes, Xyxy);
    (is_named_upright || looks_upright(bytes)).then_some(Xyxy)
}

fn starts_with(bytes: &[u8], box_format: BoxFormat) -> bool {
    filled_lines(bytes).next().is_some_and(|line| Line::numbers_of(line, box_format).is_some())
}

/// Many tools write a word and five numbers, so most lines must fit, and be in pixels.
pub(super) fn looks_upright(bytes: &[u8]) -> bool {
    let fits = |line: &&[u8]| {
        Line::numbers_of(line, Xyxy).is_some_and(|[x1, y1, x2, y2, score, ..]| {
            is_probability(score) && x1 <= x2 && y1 <= y2 && (is_pixel(x2) || is_pixel(y2))
        })
    };
    let sample = || filled_lines(bytes).take(LINES_SAMPLED);
    starts_with(bytes, Xyxy) && 2 * sample().filter(fits).count() > sample().count()
}

fn stem(input: &Input) -> String {
    let name = unpacked_name(&input.path);
    name.file_stem().filter(|&stem| stem != "-").unwrap_or_default().to_string_lossy().into()
}

pub(super) struct ClassFile<'a> {
    class: String,
    request: Request,
    box_format: BoxFormat,
    lines: Lines<'a>,
    unused_labels: Vec<UnusedLabel>,
}

impl<'a> ClassFile<'a> {
    pub(super) fn open(input: &'a Input, request: Request) -> Result<Self> {
        let (stem, bytes) = (stem(input), &input.bytes);
        let named = if stem.starts_with(TASK_2) { Xyxy } else { Quad };
        let box_format = request.box_format.or_else(|| evident_format(input)).unwrap_or(named);
        ensure!(
            matches!(box_format, Quad | Xyxy),
            "DOTA results hold quad or xyxy boxes, not {box_format}"
        );
        let class = [TASK_1, TASK_2].iter().find_map(|prefix| stem.strip_prefix(prefix));
        let class = class.unwrap_or(&stem).to_owned();
        Ok(Self { class, request, box_format, lines: Lines::of(bytes)?, unused_labels: vec![] })
    }

    fn read_line(
        &self,
        line: &[u8],
        field_count: usize,
        collector: &mut Collector,
        leftovers: &mut Leftovers,
    ) -> Result<()> {
        let line = Line::split(line, self.box_format)?;
        let mut numbers = line.numbers()?;
        lines::expect_field_count(line.field_count, field_count)?;
        let wanted = self.box_format.columns() + usize::from(self.request.scores);
        leftovers.push(iter::once(line.image), |_| line.first_extra.unwrap_or_default());
        collector.push(&mut numbers[..wanted], [line.image], [self.class.as_bytes()])
    }
}

impl ResultFile for ClassFile<'_> {
    fn box_format(&self) -> BoxFormat {
        self.box_format
    }

    fn is_blank(&self) -> bool {
        self.lines.rows.is_empty()
    }

    fn read(&mut self, collector: &mut Collector, progress: &mut Progress) -> Result<()> {
        let field_count = self.lines.rows.first().map_or(0, |line| fields(line).count());
        let mut leftovers = Leftovers::new(true);
        let known = known_fields(self.box_format);
        if self.request.classes && field_count > known {
            leftovers.watch(known, "class", "the word after the corners".into());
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
        let (lines, known) = (&self.lines.rows, known_fields(self.box_format));
        let extras = |row: usize| fields(lines[row]).skip(known);
        let first: Vec<_> = fields(lines.first()?).skip(known).collect();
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
            let line = Line::split(line, self.box_format).expect("the line was read before");
            edits.renumber(line.number_fields(), revision.numbers());
            if let Some(image) = revision.tiles.image(line.image) {
                edits.replace(line.image, image);
            }
        })
    }
}

impl fmt::Display for ClassFile<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = if self.request.classes { " and file" } else { "" };
        write!(formatter, "DOTA {}, grouped by image{class}", self.box_format)
    }
}

/// The numbers of a line of task 1.
const MOST_NUMBERS: usize = 9;

struct Line<'a> {
    box_format: BoxFormat,
    image: &'a [u8],
    /// The corners, then the score, then spare room.
    fields: [&'a [u8]; MOST_NUMBERS + 1],
    first_extra: Option<&'a [u8]>,
    field_count: usize,
}

impl<'a> Line<'a> {
    fn split(line: &'a [u8], box_format: BoxFormat) -> Result<Self> {
        let (mut first, mut field_count) = ([&line[..0]; MOST_NUMBERS + 2], 0);
        for field in fields(line) {
            if let Some(slot) = first.get_mut(field_count) {
                *slot = field;
            }
            field_count += 1;
        }
        let known = known_fields(box_format);
        ensure!(field_count >= known, "{} is not {}", show(line.trim_ascii()), pattern(box_format));
        let first_extra = (field_count > known).then_some(first[known]);
        let [image, mut fields @ ..] = first;
        fields[..known - 1].rotate_left(1);
        Ok(Self { box_format, image, fields, first_extra, field_count })
    }

    fn number_fields(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.fields.into_iter().take(self.box_format.columns() + 1)
    }

    /// The corners, then the score, then zeros.
    fn numbers(&self) -> Result<[f64; MOST_NUMBERS]> {
        let pattern = pattern(self.box_format);
        ensure!(
            self.first_extra.is_none_or(|field| fast_float2::parse::<f64, _>(field).is_err()),
            "it has more numbers than {pattern}, so either the image's name has a space or \
             a number follows the corners: remove the space or that number"
        );
        let mut numbers = [0.0; MOST_NUMBERS];
        for (slot, field) in numbers.iter_mut().zip(self.number_fields()) {
            *slot = lines::number(field, pattern)?;
        }
        Ok(numbers)
    }

    /// For recognising a file. A number too many leaves a quad's line DOTA's, to be refused as that.
    fn numbers_of(line: &'a [u8], box_format: BoxFormat) -> Option<[f64; MOST_NUMBERS]> {
        let mut line = Self::split(line, box_format).ok()?;
        line.first_extra.take_if(|_| box_format == Quad);
        line.numbers().ok()
    }
}
