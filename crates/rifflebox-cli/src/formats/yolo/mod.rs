//! YOLO text: a file for each image, with lines of a class, a box, a score and a tracker's id.
//!
//! The box is in fractions of the image's sides. Stretching an axis changes no ratio of areas, so
//! the overlaps are those of the boxes in pixels.

mod recognition;

use std::io::{self, Write};

use anyhow::{Context, Result, bail, ensure};
use rifflebox::BoxFormat::{self, Cxcywh, Cxcywha, Quad};

pub(super) use recognition::recognises;

use super::csv::parse_number;
use super::lines::{self, Lines, fields, is_pixel, is_probability};
use super::{Doubts, FEWEST_NUMBERS_IN_A_BOX, Kept, ResultFile, names};
use crate::collector::{Collector, Request};
use crate::input::Input;
use crate::messages::show;
use crate::progress::Progress;

const UPRIGHT_PATTERN: &str = "CLASS CX CY W H SCORE";
const ORIENTED_PATTERN: &str = "CLASS X1 Y1 X2 Y2 X3 Y3 X4 Y4 SCORE";

fn is_header(line: &[u8]) -> bool {
    let words = line.split(|byte| byte.is_ascii_whitespace() || b",;\"".contains(byte));
    let words = words.filter(|word| !word.is_empty());
    let known = words.filter(|word| names::is_known(&String::from_utf8_lossy(word)));
    known.count() >= FEWEST_NUMBERS_IN_A_BOX
}

/// A header is none: it may give the fields another order.
fn is_title(line: &[u8]) -> bool {
    fields(line).next().and_then(parse_number).is_none()
        && fields(line).filter_map(parse_number).count() < FEWEST_NUMBERS_IN_A_BOX
        && !is_header(line)
}

pub(super) struct ImageFile<'a> {
    image: &'a [u8],
    request: Request,
    box_format: BoxFormat,
    /// That of the first line.
    field_count: usize,
    lines: Lines<'a>,
}

impl<'a> ImageFile<'a> {
    pub(super) fn open(input: &'a Input, request: Request) -> Result<Self> {
        let mut lines = Lines::of(&input.bytes)?;
        let title_count = lines.rows.iter().position(|line| !is_title(line)).unwrap_or(0);
        lines.rows.drain(..title_count);
        let field_count = lines.rows.first().map_or(0, |line| fields(line).count());
        let evident = if field_count > Quad.columns() { Quad } else { Cxcywh };
        let box_format = request.box_format.unwrap_or(evident);
        ensure!(box_format != Cxcywha, "YOLO text holds upright or quad boxes, not {box_format}");
        ensure!(
            !request.untile || lines.rows.is_empty(),
            "--untile needs pixels, but YOLO text has fractions of each tile: \
             save the boxes in pixels, as CSV, COCO or DOTA results"
        );
        let image = input.path.file_name().filter(|&name| name != "-").unwrap_or_default();
        Ok(Self { image: image.as_encoded_bytes(), request, box_format, field_count, lines })
    }

    fn read_line(&self, line: &[u8], collector: &mut Collector) -> Result<()> {
        let pattern = if self.box_format == Quad { ORIENTED_PATTERN } else { UPRIGHT_PATTERN };
        let (columns, number_count) = (self.box_format.columns(), fields(line).count() - 1);
        ensure!(
            (columns..=columns + 2).contains(&number_count),
            "{} is not {pattern} (of YOLO text, boxes are read, but not outlines or keypoints)",
            show(line.trim_ascii())
        );
        lines::expect_field_count(number_count + 1, self.field_count)?;
        let mut fields = fields(line);
        let class = fields.next().expect("the line is not blank");
        let mut numbers = [0.0; 10];
        for (slot, field) in numbers.iter_mut().zip(fields) {
            *slot = lines::number(field, pattern)?;
        }

        let (coordinates, rest) = numbers[..number_count].split_at(columns);
        // Other tools write pixels in the same shape of line, but mostly as two corners.
        if self.request.box_format.is_none()
            && self.box_format != Quad
            && let Some(pixel) = coordinates.iter().find(|&&number| is_pixel(number))
        {
            bail!(
                "{pixel:?} is not a fraction of the image, as in {pattern}: if a box in pixels \
                 follows the class, pass --box-format cxcywh, xywh or xyxy"
            );
        }
        match *rest {
            [_, id] if id.fract() != 0.0 => {
                bail!("{id:?} follows {pattern}, where only a tracker's whole number may")
            }
            _ if !self.request.scores => {}
            [] => bail!(
                "it has no score: save the results with save_conf, \
                 or pass --presorted if the lines are sorted best first"
            ),
            [score, ..] => ensure!(
                is_probability(score) || score.is_nan(),
                "{score:?} is not a score from 0 to 1, as in {pattern}: \
                 if it is a tracker's id and the lines are sorted best first, pass --presorted"
            ),
        }
        let wanted = columns + usize::from(self.request.scores);
        collector.push(&mut numbers[..wanted], [self.image], [class])
    }
}

impl ResultFile for ImageFile<'_> {
    fn box_format(&self) -> BoxFormat {
        self.box_format
    }

    fn is_blank(&self) -> bool {
        self.lines.rows.is_empty()
    }

    fn read(&mut self, collector: &mut Collector, progress: &mut Progress) -> Result<Doubts> {
        for (row, line) in self.lines.rows.iter().enumerate() {
            self.read_line(line, collector).with_context(|| self.place(row))?;
            progress.advance(line.len());
        }
        Ok(Doubts::default())
    }

    fn place(&self, row: usize) -> String {
        self.lines.place(row)
    }

    fn write(&self, rows: &mut dyn Iterator<Item = Kept>, out: &mut dyn Write) -> io::Result<()> {
        self.lines.write(rows, out, |line, revision, edits| {
            edits.renumber(fields(line).skip(1), revision.numbers());
        })
    }

    fn describe(&self) -> String {
        let class = if self.request.classes { " and class" } else { "" };
        format!("YOLO {}, grouped by file{class}", self.box_format)
    }
}
