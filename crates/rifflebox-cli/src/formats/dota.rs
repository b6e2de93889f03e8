//! DOTA results: a file for each class, with lines of an image, a score and a box's corners.
//!
//! Task 1 has four corners, and task 2 has two, as the results of Pascal VOC do. The tools that
//! measure mAP have lines of the same shape, but with a class first, in a file for each image.

use std::io::{self, Write};
use std::iter;

use anyhow::{Context, Result, bail, ensure};
use rifflebox::BoxFormat::{self, Quad, Xyxy};

use super::leftovers::{Leftovers, is_picture_name};
use super::lines::{self, LINES_SAMPLED, Lines, fields, filled_lines, is_pixel, is_probability};
use super::{Doubts, Kept, ResultFile};
use crate::collector::{Collector, Request};
use crate::input::Input;
use crate::messages::show;
use crate::paths::unpacked_name;
use crate::progress::Progress;
use crate::tiles::is_tile_name;
use Layout::{PerImage, Task1, Task2};

const TASK_1: &str = "Task1_";
const TASK_2: &str = "Task2_";
/// After these, MOT has -1 for each of three coordinates in the world.
const MOT_KNOWN_FIELDS: usize = 7;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Task1,
    Task2,
    PerImage,
}

impl Layout {
    fn pattern(self) -> &'static str {
        match self {
            Task1 => "IMAGE SCORE X1 Y1 X2 Y2 X3 Y3 X4 Y4",
            Task2 => "IMAGE SCORE XMIN YMIN XMAX YMAX",
            PerImage => "CLASS SCORE XMIN YMIN XMAX YMAX",
        }
    }

    fn box_format(self) -> BoxFormat {
        if self == Task1 { Quad } else { Xyxy }
    }

    /// How many fields the pattern has.
    fn known_fields(self) -> usize {
        2 + self.box_format().columns()
    }
}

pub(super) fn is_named_so(input: &Input) -> bool {
    stem(input).starts_with(TASK_1)
}

pub(super) fn recognises(input: &Input) -> bool {
    evident_layout(input).is_some()
}

/// Whether anything shows that a file of task 2 is no image's file of `CLASS SCORE ...`.
pub(crate) fn shows_images_first(input: &Input) -> bool {
    let stem = stem(input);
    let is_named_as_in_voc = stem.starts_with("comp") && stem.contains("_det_");
    let shows_it = |line| {
        Line::split(line, Task2).is_ok_and(|Line { label, first_extra, .. }| {
            first_extra.is_some() || is_tile_name(label) || is_picture_name(label)
        })
    };
    stem.starts_with(TASK_2) || is_named_as_in_voc || filled_lines(&input.bytes).any(shows_it)
}

fn evident_layout(input: &Input) -> Option<Layout> {
    let bytes = &input.bytes;
    if starts_with(bytes, Task1) {
        // MOT's lines have ten numbers too.
        let is_mot = |line| fields(line).skip(MOT_KNOWN_FIELDS).eq([b"-1"; 3]);
        return (!filled_lines(bytes).all(is_mot)).then_some(Task1);
    }
    let is_named_upright = stem(input).starts_with(TASK_2) && starts_with(bytes, Task2);
    (is_named_upright || looks_upright(bytes)).then_some(Task2)
}

fn starts_with(bytes: &[u8], layout: Layout) -> bool {
    filled_lines(bytes).next().is_some_and(|line| Line::numbers_of(line, layout).is_some())
}

/// Many tools write a word and five numbers, so most lines must fit, and be in pixels.
pub(super) fn looks_upright(bytes: &[u8]) -> bool {
    let fits = |line: &&[u8]| {
        Line::numbers_of(line, Task2).is_some_and(|[x1, y1, x2, y2, score, ..]| {
            is_probability(score) && x1 <= x2 && y1 <= y2 && (is_pixel(x2) || is_pixel(y2))
        })
    };
    let sample = || filled_lines(bytes).take(LINES_SAMPLED);
    starts_with(bytes, Task2) && 2 * sample().filter(fits).count() > sample().count()
}

fn stem(input: &Input) -> String {
    let name = unpacked_name(&input.path);
    name.file_stem().filter(|&stem| stem != "-").unwrap_or_default().to_string_lossy().into()
}

pub(super) struct Results<'a> {
    /// What the file's name gives all its lines: the class, or else the image.
    label: String,
    request: Request,
    layout: Layout,
    lines: Lines<'a>,
}

impl<'a> Results<'a> {
    pub(super) fn of_class(input: &'a Input, request: Request) -> Result<Self> {
        let stem = stem(input);
        let named = if stem.starts_with(TASK_2) { Task2 } else { Task1 };
        let layout = match request.box_format {
            None => evident_layout(input).unwrap_or(named),
            Some(Quad) => Task1,
            Some(Xyxy) => Task2,
            Some(other) => bail!("DOTA results hold quad or xyxy boxes, not {other}"),
        };
        let class = [TASK_1, TASK_2].iter().find_map(|prefix| stem.strip_prefix(prefix));
        let (label, lines) = (class.unwrap_or(&stem).to_owned(), Lines::of(&input.bytes)?);
        Ok(Self { label, request, layout, lines })
    }

    pub(super) fn of_image(input: &'a Input, request: Request) -> Result<Self> {
        let box_format = request.box_format.unwrap_or(Xyxy);
        ensure!(box_format == Xyxy, "mAP text holds xyxy boxes, not {box_format}");
        ensure!(
            !request.untile,
            "--untile cannot join the files of mAP text: save the boxes as CSV, COCO or DOTA results"
        );
        let (label, lines) = (stem(input), Lines::of(&input.bytes)?);
        Ok(Self { label, request, layout: PerImage, lines })
    }

    fn read_line(
        &self,
        line: &[u8],
        field_count: usize,
        collector: &mut Collector,
        leftovers: &mut Leftovers,
    ) -> Result<()> {
        let line = Line::split(line, self.layout)?;
        let mut numbers = line.numbers()?;
        lines::expect_field_count(line.field_count, field_count)?;
        let wanted = self.layout.box_format().columns() + usize::from(self.request.scores);
        leftovers.push(iter::once(line.label), |_| line.first_extra.unwrap_or_default());
        let labels = (line.label, self.label.as_bytes());
        let (image, class) = if self.layout == PerImage { (labels.1, labels.0) } else { labels };
        collector.push(&mut numbers[..wanted], [image], [class])
    }

    fn warning(&self) -> Option<String> {
        let (lines, known) = (&self.lines.rows, self.layout.known_fields());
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
}

impl ResultFile for Results<'_> {
    fn box_format(&self) -> BoxFormat {
        self.layout.box_format()
    }

    fn is_blank(&self) -> bool {
        self.lines.rows.is_empty()
    }

    fn read(&mut self, collector: &mut Collector, progress: &mut Progress) -> Result<Doubts> {
        let field_count = self.lines.rows.first().map_or(0, |line| fields(line).count());
        let mut leftovers = Leftovers::new(true);
        let known = self.layout.known_fields();
        if self.request.classes && field_count > known {
            leftovers.watch(known, "class", "the word after the corners".into());
        }
        for (row, line) in self.lines.rows.iter().enumerate() {
            self.read_line(line, field_count, collector, &mut leftovers)
                .with_context(|| self.place(row))?;
            progress.advance(line.len());
        }
        Ok(Doubts { unused_labels: leftovers.into_labels(), warning: self.warning() })
    }

    fn place(&self, row: usize) -> String {
        self.lines.place(row)
    }

    fn write(&self, rows: &mut dyn Iterator<Item = Kept>, out: &mut dyn Write) -> io::Result<()> {
        self.lines.write(rows, out, |line, revision, edits| {
            let line = Line::split(line, self.layout).expect("the line was read before");
            edits.renumber(line.number_fields(), revision.numbers());
            if let Some(image) = revision.tiles.image(line.label) {
                edits.replace(line.label, image);
            }
        })
    }

    fn describe(&self) -> String {
        let (name, image, class) = match self.layout {
            PerImage => ("mAP text", "file", " and class"),
            _ => ("DOTA", "image", " and file"),
        };
        let class = if self.request.classes { class } else { "" };
        format!("{name} {}, grouped by {image}{class}", self.box_format())
    }
}

/// The numbers of a line of task 1.
const MOST_NUMBERS: usize = 9;

struct Line<'a> {
    layout: Layout,
    /// The image, or else the class.
    label: &'a [u8],
    /// The corners, then the score, then spare room.
    fields: [&'a [u8]; MOST_NUMBERS + 1],
    first_extra: Option<&'a [u8]>,
    field_count: usize,
}

impl<'a> Line<'a> {
    fn split(line: &'a [u8], layout: Layout) -> Result<Self> {
        let (mut first, mut field_count) = ([&line[..0]; MOST_NUMBERS + 2], 0);
        for field in fields(line) {
            if let Some(slot) = first.get_mut(field_count) {
                *slot = field;
            }
            field_count += 1;
        }
        let known = layout.known_fields();
        let fits = field_count == known || field_count > known && layout != PerImage;
        ensure!(fits, "{} is not {}", show(line.trim_ascii()), layout.pattern());
        let first_extra = (field_count > known).then_some(first[known]);
        let [label, mut fields @ ..] = first;
        fields[..known - 1].rotate_left(1);
        Ok(Self { layout, label, fields, first_extra, field_count })
    }

    fn number_fields(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.fields.into_iter().take(self.layout.box_format().columns() + 1)
    }

    /// The corners, then the score, then zeros.
    fn numbers(&self) -> Result<[f64; MOST_NUMBERS]> {
        let pattern = self.layout.pattern();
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
    fn numbers_of(line: &'a [u8], layout: Layout) -> Option<[f64; MOST_NUMBERS]> {
        let mut line = Self::split(line, layout).ok()?;
        line.first_extra.take_if(|_| layout == Task1);
        line.numbers().ok()
    }
}
