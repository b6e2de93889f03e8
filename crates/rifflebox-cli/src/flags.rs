//! What the flags of several commands have in common.

use anyhow::{Context, Result, ensure};
use rifflebox::{Angle, BoxFormat, Overlap};

pub(crate) const ANGLE_CONVENTIONS: &str = "  \
  ccw_degrees  Caffe2, detectron2, torchvision
  cw_degrees   OpenCV, powerboxes
  cw_radians   mmcv, mmrotate, Ultralytics
  ccw_radians  mmcv with clockwise=False";

pub(crate) const FAST_NMS: &str = "Let any better box drop a box, even one that is dropped itself";

pub(crate) fn is_in_degrees(convention: Angle) -> bool {
    matches!(convention, Angle::CwDegrees | Angle::CcwDegrees)
}

/// The library also has 3-D boxes, which no file format here holds.
pub(crate) fn parse_box_format(text: &str) -> Result<BoxFormat> {
    let format = text.parse().ok().filter(|&format| format != BoxFormat::Cuboid);
    format.context("it must be xyxy, xywh, cxcywh, cxcywha or quad")
}

/// The library also has `iof`, which needs two sets of boxes.
pub(crate) fn parse_overlap(text: &str) -> Result<Overlap> {
    let overlap = text.parse().ok().filter(|&overlap| overlap != Overlap::Iof);
    overlap.context("it must be iou, ios or probiou")
}

pub(crate) fn parse_number(text: &str) -> Result<f64> {
    text.parse().ok().filter(|number: &f64| !number.is_nan()).context("it must be a number")
}

pub(crate) fn parse_fraction(text: &str) -> Result<f64> {
    let number = parse_number(text)?;
    ensure!((0.0..=1.0).contains(&number), "it must be from 0 to 1");
    Ok(number)
}

pub(crate) fn parse_positive(text: &str) -> Result<f64> {
    let number = parse_number(text)?;
    ensure!(number > 0.0 && number.is_finite(), "it must be finite and above 0");
    Ok(number)
}

/// Calls an option's builder for each flag that is given, which leaves the library's defaults.
macro_rules! with_given {
    ($options:expr, $($builder:ident: $value:expr),* $(,)?) => {{
        let mut options = $options;
        $(if let Some(value) = $value {
            options = options.$builder(value);
        })*
        options
    }};
}
pub(crate) use with_given;
