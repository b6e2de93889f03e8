//! One module for each file format, and what those that hold results have in common.

mod copies;
mod csv;
mod dota;
mod edits;
pub(crate) mod extensions;
pub(crate) mod foreign;
mod json;
mod leftovers;
mod lines;
mod names;
pub(crate) mod npy;
pub(crate) mod spelling;
mod table;
mod yolo;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use rifflebox::BoxFormat;

pub(crate) use dota::shows_images_first;
pub(crate) use leftovers::UnusedLabel;
pub(crate) use table::ColumnArguments;

use crate::collector::{Collector, Request};
use crate::input::Input;
use crate::messages::show;
use crate::paths::has_unpacked_extension;
use crate::progress::Progress;
use crate::tiles::TileArguments;

const FEWEST_NUMBERS_IN_A_BOX: usize = 4;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum FileFormat {
    /// A table, separated by commas, semicolons or tabs
    Csv,
    /// COCO, GeoJSON or other records, in a list or as JSON Lines
    #[value(aliases = ["coco", "geojson", "jsonl"])]
    Json,
    /// DOTA results: lines of IMAGE SCORE and four corners (task 1) or two (task 2)
    Dota,
    /// YOLO text: lines of CLASS CX CY W H SCORE, or CLASS X1 Y1 X2 Y2 X3 Y3 X4 Y4 SCORE
    Yolo,
    /// mAP text: a file for each image, with lines of CLASS SCORE XMIN YMIN XMAX YMAX
    Map,
}

impl FileFormat {
    pub(crate) fn of(input: &Input, columns: &ColumnArguments) -> Self {
        match extensions::format_of(&input.path) {
            Some(format) => format,
            None if json::recognises(&input.bytes) => Self::Json,
            None if columns.are_numbers() => Self::Csv,
            None => match Self::of_lines(input) {
                Some(format) => format,
                // An image without detections.
                None if has_unpacked_extension(&input.path, "txt") && is_blank(input) => Self::Yolo,
                None => Self::Csv,
            },
        }
    }

    /// The format that a folder's files have in common.
    pub(crate) fn of_folder(inputs: &[Input]) -> Result<Self> {
        let mut known = inputs.iter().filter_map(|input| Some((input, Self::of_lines(input)?)));
        let Some((first, format)) = known.next() else {
            return Ok(if inputs.iter().all(is_blank) { Self::Yolo } else { Self::Dota });
        };
        if let Some((other, other_format)) = known.find(|&(_, other)| other != format) {
            bail!(
                "{} looks like {}, but {} like {}: keep them in separate folders, \
                 or pass --file-format",
                first.name(),
                format.name(),
                other.name(),
                other_format.name()
            );
        }
        Ok(format)
    }

    fn of_lines(input: &Input) -> Option<Self> {
        if dota::is_named_so(input) {
            Some(Self::Dota)
        } else if yolo::recognises(&input.bytes) {
            Some(Self::Yolo)
        } else {
            dota::recognises(input).then_some(Self::Dota)
        }
    }

    /// Refuses a name for the output that promises another format.
    pub(crate) fn expect_to_suit(self, output: &Path) -> Result<()> {
        ensure!(
            extensions::format_of(output).is_none_or(|named| named == self),
            "the output is {}, so it cannot be called {}",
            self.name(),
            output.display()
        );
        Ok(())
    }

    fn name(self) -> &'static str {
        match self {
            Self::Csv => "CSV",
            Self::Json => "JSON",
            Self::Dota => "DOTA results",
            Self::Yolo => "YOLO text",
            Self::Map => "mAP text",
        }
    }

    /// The ways out when an unused label would change the result.
    pub(crate) fn advice_on_labels(self) -> &'static str {
        match self {
            Self::Dota => "give each class a file of its own, or pass --class-agnostic",
            _ => {
                "name each with --image-column or --class-column to keep its boxes apart, or with \
                 --ignore-column to let them drop each other (all three may be repeated)"
            }
        }
    }

    pub(crate) fn open<'a>(
        self,
        input: &'a Input,
        request: Request,
        columns: &ColumnArguments,
    ) -> Result<Box<dyn ResultFile + 'a>> {
        ensure!(
            matches!(self, Self::Csv | Self::Json) || columns.names().next().is_none(),
            "flags that name columns are for CSV and JSON, but this is read as {}",
            self.name()
        );
        Ok(match self {
            Self::Csv => Box::new(csv::Table::open(&input.bytes, request, columns)?),
            Self::Json => Box::new(json::Records::open(input, request, columns)?),
            Self::Dota => Box::new(dota::Results::of_class(input, request)?),
            Self::Map => Box::new(dota::Results::of_image(input, request)?),
            Self::Yolo => Box::new(yolo::ImageFile::open(input, request)?),
        })
    }
}

/// Refuses a `list` of `count` numbers, in the column or key `name`, that is not one box.
fn expect_whole_box(count: usize, name: &str, list: &[u8], box_format: BoxFormat) -> Result<()> {
    let columns = box_format.columns();
    ensure!(
        count == columns,
        "{} is {}, but {box_format} boxes are lists of {columns} numbers",
        show(name),
        show(list)
    );
    Ok(())
}

fn is_blank(input: &Input) -> bool {
    lines::filled_lines(&input.bytes).next().is_none()
}

/// A file of detections that can be written back with fewer of them. Its rows count from 0.
pub(crate) trait ResultFile {
    fn box_format(&self) -> BoxFormat;

    /// Whether it has no line to show its box format, and so goes with any in a folder.
    fn is_blank(&self) -> bool {
        false
    }

    /// Refuses a name for the output that suits the format, but not this file.
    fn expect_to_suit(&self, _output: &Path) -> Result<()> {
        Ok(())
    }

    /// Hands over every row. Progress is counted in bytes.
    fn read(&mut self, collector: &mut Collector, progress: &mut Progress) -> Result<Doubts>;

    /// Whether rows may hold other copies of their geometry, for which `write` can refuse a change.
    fn has_copies(&self) -> bool {
        false
    }

    /// Where a person finds a row, such as "line 7".
    fn place(&self, row: usize) -> String;

    /// Writes these rows, which are in the file's order, changing only what is revised.
    fn write(&self, rows: &mut dyn Iterator<Item = Kept>, out: &mut dyn Write) -> io::Result<()>;

    /// How it was understood, so that a wrong reading shows.
    fn describe(&self) -> String;
}

/// What was passed over in reading, though it may matter.
#[derive(Default)]
pub(crate) struct Doubts {
    pub(crate) unused_labels: Vec<UnusedLabel>,
    pub(crate) warning: Option<String>,
}

pub(crate) struct Kept<'a> {
    pub(crate) row: usize,
    /// `None` where the row is known to be unchanged.
    pub(crate) revision: Option<Revision<'a>>,
}

/// What a row holds now. A number that has kept its value keeps its spelling.
pub(crate) struct Revision<'a> {
    pub(crate) coordinates: &'a [f64],
    pub(crate) score: Option<f64>,
    pub(crate) tiles: TileArguments,
}

impl Revision<'_> {
    /// In the order of `Collector::push`.
    fn numbers(&self) -> impl Iterator<Item = f64> {
        self.coordinates.iter().copied().chain(self.score)
    }
}
