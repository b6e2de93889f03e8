//! `rifflebox nms`: non-maximum suppression of a file of detections.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use rifflebox::{Angle, BoxFormat, Device, NmsOptions, Overlap};

use crate::detections::{Detections, Request};
use crate::device::{DeviceArguments, Operand};
use crate::formats::csv::{self, ColumnArguments};
use crate::input::Input;
use crate::output::{self, Output};

const ANGLE_CONVENTIONS: &str = "  \
  ccw_degrees  Caffe2, detectron2, torchvision
  cw_degrees   OpenCV, powerboxes
  cw_radians   mmcv, mmrotate, Ultralytics
  ccw_radians  mmcv with clockwise=False";

#[derive(Args)]
pub(crate) struct Arguments {
    /// A CSV file, or - for standard input
    ///
    /// Its header names the box (x1,y1,x2,y2 or x,y,w,h or cx,cy,w,h or cx,cy,w,h,angle), the
    /// score, and if present the image and the class. Only boxes of one image and class drop each
    /// other. The header and the kept rows are written unchanged, in the file's order.
    file: PathBuf,

    /// Write to this file, which is replaced only once complete [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Drop a box whose overlap with a better kept one is above this, from 0 to 1
    #[arg(long, value_name = "THRESHOLD", default_value_t = 0.5)]
    #[arg(value_parser = parse_fraction, allow_hyphen_values = true)]
    iou: f64,

    /// Divide intersections by the union (iou) or by the smaller box (ios)
    #[arg(long, value_name = "MEASURE", default_value_t)]
    overlap: Overlap,

    /// Leave out boxes whose score is not above this
    #[arg(long, value_name = "SCORE", value_parser = parse_number, allow_hyphen_values = true)]
    score_threshold: Option<f64>,

    /// Keep only this many of the best boxes, counted over the whole file
    #[arg(long, value_name = "COUNT")]
    max_output: Option<usize>,

    /// Let boxes of different classes drop each other
    #[arg(long, conflicts_with = "class_column")]
    class_agnostic: bool,

    /// Take the rows as sorted best first, and read no scores
    #[arg(long, conflicts_with_all = ["score_threshold", "score_column"])]
    presorted: bool,

    /// Drop rows with an empty or NaN number, or an infinite box, instead of stopping
    #[arg(long)]
    drop_bad_boxes: bool,

    /// One of xyxy, xywh, cxcywh and cxcywha [default: as the header says]
    #[arg(long, value_name = "FORMAT", help_heading = "Boxes")]
    box_format: Option<BoxFormat>,

    #[arg(long, value_name = "CONVENTION", help_heading = "Boxes")]
    #[arg(help = format!("The direction and unit of angles, with y down:\n{ANGLE_CONVENTIONS}"))]
    angle: Option<Angle>,

    /// Add 1 to every width and height of upright boxes, as Caffe2 and Detectron do
    #[arg(long, conflicts_with = "angle", help_heading = "Boxes")]
    legacy_plus_one: bool,

    #[command(flatten)]
    columns: ColumnArguments,

    #[command(flatten)]
    device: DeviceArguments,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let device = arguments.device.open()?;
    let input = Input::read(&arguments.file)?;
    let in_input = || input.name.clone();

    let table = csv::Table::open(&input.bytes, arguments.request(), &arguments.columns)
        .with_context(in_input)?;
    arguments.expect_angle_for(table.box_format()).with_context(in_input)?;
    let (detections, rows) = table.read().with_context(in_input)?;

    let kept =
        suppress(&detections, arguments, &device).map_err(|error| match error.position() {
            Some(row) => anyhow!(
                "{}: line {}: {} (--drop-bad-boxes drops such rows)",
                input.name,
                rows.line(row),
                detections.fault(row)
            ),
            None => error.into(),
        })?;

    Output::at(arguments.output.as_deref()).write(|out| rows.write(&kept, out))?;
    let kept_count = kept.iter().filter(|&&is_kept| is_kept).count();
    output::report(format_args!("kept {kept_count} of {} boxes ({table})", kept.len()));
    Ok(())
}

impl Arguments {
    fn request(&self) -> Request {
        Request {
            box_format: self.box_format,
            rotated: self.angle.is_some(),
            scores: !self.presorted,
            classes: !self.class_agnostic,
        }
    }

    /// The library checks this too, but only after the rows are read, and without naming the flag.
    fn expect_angle_for(&self, box_format: BoxFormat) -> Result<()> {
        match (box_format, self.angle) {
            (BoxFormat::Cxcywha, Some(_)) => Ok(()),
            (BoxFormat::Cxcywha, None) => bail!(
                "the boxes are rotated, so --angle must give their convention:\n{ANGLE_CONVENTIONS}"
            ),
            (_, Some(_)) => bail!("--angle is given, but {box_format} boxes have no angle"),
            (_, None) => Ok(()),
        }
    }

    fn options<'a>(&self) -> NmsOptions<'a> {
        let mut options = NmsOptions::new(self.iou)
            .overlap(self.overlap)
            .legacy_plus_one(self.legacy_plus_one)
            .check(!self.drop_bad_boxes);
        if let Some(angle) = self.angle {
            options = options.angle(angle);
        }
        if let Some(score_threshold) = self.score_threshold {
            options = options.score_threshold(score_threshold);
        }
        if let Some(max_output) = self.max_output {
            options = options.max_output(max_output);
        }
        options
    }
}

/// Says for each detection whether it is kept.
fn suppress(
    detections: &Detections,
    arguments: &Arguments,
    device: &Device,
) -> rifflebox::Result<Vec<bool>> {
    let Detections { box_format, boxes, scores, groups } = detections;
    let shape @ [count, _] = detections.box_shape();
    let boxes = Operand::new(boxes, &shape, device)?;
    let scores = scores.as_ref().map(|all| Operand::new(all, &[count], device)).transpose()?;
    let groups = groups.as_ref().map(|all| Operand::new(all, &[count], device)).transpose()?;

    let mut options = arguments.options().box_format(*box_format);
    if let Some(groups) = &groups {
        options = options.groups(&groups.view());
    }
    let best_first =
        rifflebox::nms(&boxes.view(), scores.as_ref().map(Operand::view).as_ref(), &options)?;

    let mut kept = vec![false; count];
    for row in best_first.to_vec::<i64>()? {
        kept[row as usize] = true;
    }
    Ok(kept)
}

fn parse_number(text: &str) -> Result<f64> {
    text.parse().ok().filter(|number: &f64| !number.is_nan()).context("it must be a number")
}

fn parse_fraction(text: &str) -> Result<f64> {
    let number = parse_number(text)?;
    ensure!((0.0..=1.0).contains(&number), "it must be from 0 to 1");
    Ok(number)
}
