//! The flags that say what the numbers of a head mean.

use anyhow::{Context, Result};
use clap::{ArgAction, Args};
use rifflebox::{Angle, BoxFormat, DetectOptions, Encoding, HeadLayout};

use crate::flags::{ANGLE_CONVENTIONS, parse_number, parse_positive, with_given};

const ENCODINGS: &str = "  \
  cxcywh  the centre and the size (the default)
  xyxy    two corners
  ltrb    distances from a point in the cell to the four sides, in strides
  yolox   an offset from the cell and the logarithm of the size, in strides";

#[derive(Args)]
#[command(next_help_heading = "Head")]
pub(super) struct DecodingArguments {
    /// channels_first, or channels_last if they are the last axis [default: channels_first]
    #[arg(long)]
    pub(super) layout: Option<HeadLayout>,

    /// How many channels are classes, where extras follow them [default: all that are left]
    #[arg(long, value_name = "COUNT")]
    num_classes: Option<usize>,

    /// The channel after the box is objectness, which multiplies the class scores
    #[arg(long)]
    objectness: bool,

    #[arg(long, value_name = "CONVENTION")]
    #[arg(help = format!("The last channel is an angle, with y down:\n{ANGLE_CONVENTIONS}"))]
    pub(super) angle: Option<Angle>,

    #[arg(long, help = format!("What the box channels hold:\n{ENCODINGS}"))]
    encoding: Option<Encoding>,

    /// For ltrb and yolox, the pixels across a cell of each level, such as 8,16,32
    #[arg(long, value_name = "PIXELS,...", value_parser = parse_positive)]
    #[arg(action = ArgAction::Set, value_delimiter = ',', allow_hyphen_values = true)]
    strides: Option<Vec<f64>>,

    /// The size of the model's input, which a flat head needs with --strides; one number if square
    #[arg(long, value_name = "HEIGHT,WIDTH", value_parser = parse_image_size)]
    image_size: Option<[usize; 2]>,

    /// For ltrb, the channels of each side, whose softmax gives its distance: 16 in YOLOv8
    /// [default: 1]
    #[arg(long, value_name = "COUNT")]
    bins: Option<usize>,

    /// Where in its cell ltrb measures from [default: 0.5]
    #[arg(long, value_name = "OFFSET", value_parser = parse_number, allow_hyphen_values = true)]
    cell_offset: Option<f64>,

    /// Apply a sigmoid to objectness and class scores; thresholds stay probabilities
    #[arg(long)]
    logits: bool,

    /// Read 8- or 16-bit integers as (q - ZERO_POINT) * SCALE: once for all files, or once for
    /// each HEAD.npy and then for each of --scores
    #[arg(long, value_name = "SCALE,ZERO_POINT")]
    #[arg(value_parser = parse_quantization, allow_hyphen_values = true)]
    quantization: Option<Vec<[f64; 2]>>,

    /// Take the head as it is, even if its scores are above 1 or its boxes look undecoded
    #[arg(long)]
    pub(super) no_check: bool,
}

fn parse_image_size(text: &str) -> Result<[usize; 2]> {
    let (height, width) = text.split_once(',').unwrap_or((text, text));
    let pixels = |side: &str| {
        let pixels = side.parse().ok().filter(|&pixels| pixels > 0);
        pixels.context("it must be whole numbers above 0, such as 480,640, or 640 for a square")
    };
    Ok([pixels(height)?, pixels(width)?])
}

fn parse_quantization(text: &str) -> Result<[f64; 2]> {
    let pair = text.split_once(',');
    let pair = pair.and_then(|(scale, zero)| Some([scale.parse().ok()?, zero.parse().ok()?]));
    pair.context("it must be a scale and a zero point, such as 0.004,-128")
}

impl DecodingArguments {
    pub(super) fn options(&self) -> DetectOptions {
        let options = with_given!(
            DetectOptions::new().check(!self.no_check).objectness(self.objectness).logits(self.logits),
            layout: self.layout,
            num_classes: self.num_classes,
            angle: self.angle,
            encoding: self.encoding,
            strides: &self.strides,
            bins: self.bins,
            cell_offset: self.cell_offset,
            quantization: &self.quantization,
        );
        match self.image_size {
            Some([height, width]) => options.image_size(height, width),
            None => options,
        }
    }

    /// Of the boxes that are found.
    pub(super) fn box_format(&self) -> BoxFormat {
        if self.angle.is_some() { BoxFormat::Cxcywha } else { BoxFormat::Xyxy }
    }
}
