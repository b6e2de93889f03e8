//! One file or a folder of them, with the rows numbered straight through.

use std::io;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rifflebox::BoxFormat;

use crate::collector::{Collector, Request};
use crate::detections::Detections;
use crate::formats::{ColumnArguments, FileFormat, Kept, ResultFile, Revision, UnusedLabel};
use crate::input::Input;
use crate::messages::warn;
use crate::output::{Draft, Output};
use crate::progress::Progress;
use crate::tiles::TileArguments;

/// At least one file, all of one format.
pub(super) struct Files<'a> {
    pub(super) inputs: &'a [Input],
    pub(super) format: FileFormat,
    /// What looked like a label in reading, but was not used as one.
    pub(super) unused_labels: Vec<UnusedLabel>,
    files: Vec<File<'a>>,
}

struct File<'a> {
    input: &'a Input,
    contents: Box<dyn ResultFile + 'a>,
    rows: Range<usize>,
}

/// What became of the rows.
pub(super) struct Outcome<'a> {
    pub(super) kept: &'a [bool],
    /// The numbers now, if any may differ from those that were read.
    pub(super) revised: Option<&'a Detections>,
    pub(super) tiles: TileArguments,
}

impl<'a> Files<'a> {
    pub(super) fn open(
        inputs: &'a [Input],
        format: FileFormat,
        request: Request,
        columns: &ColumnArguments,
    ) -> Result<Self> {
        let _progress = Progress::spinner("reading");
        let open = |input: &'a Input| {
            let contents = format.open(input, request, columns).with_context(|| input.name())?;
            Ok(File { input, contents, rows: 0..0 })
        };
        let files = inputs.iter().map(open).collect::<Result<_>>()?;
        let all = Self { inputs, format, unused_labels: vec![], files };
        let first = all.first_filled();
        let box_format = first.contents.box_format();
        let differs =
            |file: &&File| !file.contents.is_blank() && file.contents.box_format() != box_format;
        if let Some(other) = all.files.iter().find(differs) {
            bail!(
                "{} holds {box_format} boxes, but {} holds {}: keep them in separate folders",
                first.input.name(),
                other.input.name(),
                other.contents.box_format()
            );
        }
        Ok(all)
    }

    fn first_filled(&self) -> &File<'a> {
        self.files.iter().find(|file| !file.contents.is_blank()).unwrap_or(&self.files[0])
    }

    pub(super) fn box_format(&self) -> BoxFormat {
        self.first_filled().contents.box_format()
    }

    pub(super) fn expect_to_suit(&self, output: &Path) -> Result<()> {
        self.first_filled().contents.expect_to_suit(output)
    }

    /// Warns of what was passed over.
    pub(super) fn read(&mut self, collector: &mut Collector) -> Result<()> {
        let total = self.files.iter().map(|file| file.input.bytes.len()).sum();
        let mut progress = Progress::bar("reading", total);
        let (is_folder, mut warnings) = (self.files.len() > 1, vec![]);
        for File { input, contents, rows } in &mut self.files {
            let (file, first_row) = (input.name(), collector.count());
            let doubts = contents.read(collector, &mut progress).with_context(|| file.clone())?;
            *rows = first_row..collector.count();
            warnings.extend(doubts.warning.map(|warning| format!("{file}: {warning}")));
            for UnusedLabel { name, values, .. } in doubts.unused_labels {
                let name = if is_folder { format!("{name} in {file}") } else { name };
                self.unused_labels.push(UnusedLabel { name, values, first_row });
            }
        }
        drop(progress);
        warnings.into_iter().for_each(warn);
        Ok(())
    }

    pub(super) fn place(&self, row: usize) -> String {
        let file = &self.files[self.files.partition_point(|file| file.rows.end <= row)];
        format!("{}: {}", file.input.name(), file.contents.place(row - file.rows.start))
    }

    /// Writes to nowhere first, so that a refusal leaves no rows on standard output.
    pub(super) fn expect_copies_to_follow(&self, outcome: &Outcome) -> Result<()> {
        let _progress = Progress::spinner("checking");
        for file in self.files.iter().filter(|file| file.contents.has_copies()) {
            file.write(outcome, &mut io::sink()).with_context(|| file.input.name())?;
        }
        Ok(())
    }

    pub(super) fn draft_only_file(&self, output: Output, outcome: &Outcome) -> Result<Draft> {
        output.draft(|out| self.files[0].write(outcome, out))
    }

    /// Each file keeps its name.
    pub(super) fn draft_in_folder(&self, folder: &Path, outcome: &Outcome) -> Result<Vec<Draft>> {
        let draft = |file: &File| {
            let name = file.input.path.file_name().expect("it is an entry of a folder");
            Output::Path(&folder.join(name)).draft(|out| file.write(outcome, out))
        };
        self.files.iter().map(draft).collect()
    }

    pub(super) fn describe(&self) -> String {
        let first = self.first_filled().contents.describe();
        if self.files.len() > 1 { format!("{} files, {first}", self.files.len()) } else { first }
    }
}

impl File<'_> {
    fn write(&self, outcome: &Outcome, out: &mut dyn io::Write) -> io::Result<()> {
        let mut kept = self.rows.clone().filter(|&row| outcome.kept[row]).map(|row| Kept {
            row: row - self.rows.start,
            revision: outcome.revised.map(|detections| Revision {
                coordinates: detections.coordinates(row),
                score: detections.score(row),
                tiles: outcome.tiles,
            }),
        });
        self.contents.write(&mut kept, out)
    }
}
