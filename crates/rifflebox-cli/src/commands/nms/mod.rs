//! `rifflebox nms`: non-maximum suppression of a file or a folder of detections.

mod files;
mod pooling;
mod selection;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use rifflebox::{BoxFormat, Device};

use crate::collector::{Collector, Request};
use crate::detections::Detections;
use crate::device::DeviceArguments;
use crate::flags::parse_box_format;
use crate::formats::{ColumnArguments, FileFormat, extensions, shows_images_first};
use crate::input::Input;
use crate::messages::{report, shortened, warn};
use crate::output::{self, NewFolder, Output};
use crate::paths::unpacked_name;
use crate::plot::{Picture, PlotArguments};
use crate::refusals::reworded;
use crate::tiles::TileArguments;
use files::Files;
use selection::SelectionArguments;

#[derive(Args)]
pub(crate) struct Arguments {
    /// CSV, COCO, GeoJSON, JSON Lines, DOTA results, YOLO or mAP text, any of them gzipped; a folder
    /// of the last three; or - for standard input
    ///
    /// A CSV header names the box (x1,y1,x2,y2 or x,y,w,h or cx,cy,w,h or cx,cy,w,h,angle or
    /// x1,y1,...,x4,y4), the score, and if present the image and the class. Only boxes of one image
    /// and class drop each other. The kept rows are written in the input's format and order.
    file: PathBuf,

    /// Write to this file or folder, replacing files only once complete [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    plot: PlotArguments,

    /// How to read FILE [default: as its name or its start shows]
    #[arg(long, value_name = "FORMAT")]
    file_format: Option<FileFormat>,

    /// One of xyxy, xywh, cxcywh, cxcywha and quad [default: as the file says]
    #[arg(long, value_name = "FORMAT", value_parser = parse_box_format, help_heading = "Boxes")]
    box_format: Option<BoxFormat>,

    #[command(flatten)]
    selection: SelectionArguments,

    #[command(flatten)]
    tiles: TileArguments,

    #[command(flatten)]
    columns: ColumnArguments,

    #[command(flatten)]
    device: DeviceArguments,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { file, output, plot, selection, .. } = arguments;
    selection.expect_to_go_together()?;
    let device = arguments.device.open()?;
    let is_folder = file != "-" && file.is_dir();
    let (file_format, inputs) =
        if is_folder { arguments.load_folder() } else { arguments.load_file() }?;
    // Made first, since the plot may go in it, and so dropped after any drafts in it.
    let _new_folder = match Output::at(output.as_deref()) {
        Output::Path(folder) if is_folder => NewFolder::unless_present(folder)?,
        single => single.expect_a_place().map(|()| None)?,
    };
    plot.expect_a_place(file, output.as_deref())?;
    output.as_deref().map_or(Ok(()), extensions::expect_plain_text)?;
    let in_input = || Input::name_of(file);

    let request = arguments.request();
    let mut files = Files::open(&inputs, file_format, request, &arguments.columns)?;
    selection.expect_to_suit(files.box_format()).with_context(in_input)?;
    let is_renamed =
        |output: &&PathBuf| unpacked_name(output).extension() != unpacked_name(file).extension();
    if let Some(output) = output.as_ref().filter(is_renamed) {
        files.expect_to_suit(output)?;
    }
    let tiles = arguments.tiles;
    let mut collector = Collector::new(request, files.box_format(), tiles);
    files.read(&mut collector)?;
    collector.warning().into_iter().for_each(warn);
    let (mut detections, captions, unmoved) = collector.finish().with_context(in_input)?;
    detections.expect_angles_to_suit(selection.angle).with_context(in_input)?;

    let kept = arguments.select(&mut detections, &device, &files)?;
    let revised = (tiles.untile || selection.changes_numbers()).then_some(&detections);
    let outcome = files::Outcome { kept: &kept, revised, tiles };
    if tiles.untile || selection.merge {
        files.expect_copies_to_follow(&outcome)?;
    }

    let angle = selection.angle;
    let picture = Picture { detections: &detections, captions: &captions, angle, kept: &kept };
    let plot = plot.draft(&picture)?;
    let results = match output {
        Some(folder) if is_folder => files.draft_in_folder(folder, &outcome)?,
        _ => vec![files.draft_only_file(Output::at(output.as_deref()), &outcome)?],
    };
    output::publish(results.into_iter().chain(plot))?;

    let kept_count = kept.iter().filter(|&&is_kept| is_kept).count();
    let reading = files.describe();
    report(format_args!("kept {kept_count} of {} boxes ({reading}){unmoved}", kept.len()));
    Ok(())
}

impl Arguments {
    /// Says which rows are kept, or why that cannot be told.
    fn select(
        &self,
        detections: &mut Detections,
        device: &Device,
        files: &Files,
    ) -> Result<Vec<bool>> {
        let name = Input::name_of(&self.file);
        let is_bad_weight = |score| self.selection.is_bad_weight(score);
        let choose = |detections: &Detections| {
            self.selection.choose(detections, device).map_err(|error| match error.position() {
                Some(row) if detections.score(row).is_some_and(is_bad_weight) => anyhow!(
                    "{}: the score is negative or infinite, but --merge-method mean weighs by it",
                    files.place(row)
                ),
                Some(row) => anyhow!(
                    "{}: {} (--drop-bad-boxes drops such rows)",
                    files.place(row),
                    detections.fault(row)
                ),
                None => reworded(&error, &name),
            })
        };
        self.selection.expect_plausible_boxes(detections).map_err(|it| reworded(&it, &name))?;
        let picks = choose(detections)?;

        let differs = |regrouped: &Detections| choose(regrouped).map(|others| others != picks);
        let names = pooling::labels_that_matter(&files.unused_labels, detections, differs)?;
        ensure!(
            names.is_empty(),
            "{name}: {} may tell images or classes apart, which would change the result: {}",
            shortened(names),
            files.format.advice_on_labels()
        );

        if self.may_mean_map_text(files, detections) {
            ensure!(
                !self.plot.is_wanted() && !differs(&self.read_as_map_text(files.inputs)?)?,
                "{name}: each line may start with an image or with a class, which would change the \
                 result: pass --file-format dota if a file holds a class, or --file-format map if \
                 it holds an image"
            );
        }

        let kept = picks.apply(detections);
        if self.selection.changes_numbers()
            && let Some(row) = (0..kept.len()).find(|&row| kept[row] && !detections.is_finite(row))
        {
            bail!("{}: the merged box's size overflows", files.place(row));
        }
        Ok(kept)
    }

    /// Whether lines that were taken for DOTA's task 2 may have a class first, and that may matter.
    fn may_mean_map_text(&self, files: &Files, detections: &Detections) -> bool {
        let Request { classes, images, captions, .. } = self.request();
        self.file_format.is_none()
            && files.format == FileFormat::Dota
            && detections.box_format == BoxFormat::Xyxy
            && detections.count() > 0
            && (!classes || images || captions)
            && !files.inputs.iter().any(shows_images_first)
    }

    fn read_as_map_text(&self, inputs: &[Input]) -> Result<Detections> {
        let mut collector = Collector::new(self.request(), BoxFormat::Xyxy, self.tiles);
        Files::open(inputs, FileFormat::Map, self.request(), &self.columns)?
            .read(&mut collector)?;
        Ok(collector.finish()?.0)
    }

    fn request(&self) -> Request {
        Request {
            box_format: self.box_format,
            angle: self.selection.angle,
            untile: self.tiles.untile,
            scores: !self.selection.presorted,
            classes: !self.selection.class_agnostic,
            images: self.selection.max_per_image.is_some(),
            captions: self.plot.is_wanted(),
        }
    }

    fn load_folder(&self) -> Result<(FileFormat, Vec<Input>)> {
        let name = self.file.display();
        ensure!(
            !matches!(self.file_format, Some(FileFormat::Csv | FileFormat::Json)),
            "{name} is a folder, which can only hold DOTA results, YOLO text or mAP text"
        );
        ensure!(
            matches!(Output::at(self.output.as_deref()), Output::Path(_)),
            "{name} is a folder, so --output must name a folder for the results"
        );
        let mut inputs = Input::read_text_files(&self.file)?;
        let format = self.file_format.map_or_else(|| FileFormat::of_folder(&inputs), Ok)?;
        if format == FileFormat::Yolo && inputs.len() > 1 {
            // Labelling tools keep the names of the classes beside the images' files.
            inputs.retain(|input| !unpacked_name(&input.path).ends_with("classes.txt"));
        }
        Ok((format, inputs))
    }

    fn load_file(&self) -> Result<(FileFormat, Vec<Input>)> {
        let input = Input::read(&self.file)?;
        let format = self.file_format.unwrap_or_else(|| FileFormat::of(&input, &self.columns));
        if let Some(output) = self.output.as_deref().filter(|_| self.file_format.is_none()) {
            format.expect_to_suit(output).context("nms keeps the input's format")?;
        }
        Ok((format, vec![input]))
    }
}
