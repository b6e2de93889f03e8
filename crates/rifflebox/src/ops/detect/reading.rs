//! The checks on a head's types and options, and the shape rule of `detect`.

use super::extents::{Extents, MAX_LEVELS};
use super::options::CELL_CENTRE;
use super::{DetectOptions, Encoding, Head, HeadLayout};
use crate::boxes::geometry::Geometry;
use crate::boxes::{BoxOptions, expect_share};
use crate::tensor::{Expect, Length, Shaped};
use crate::{BoxFormat, DType, Error, Result, TensorSpec};

pub(super) struct Reading<L> {
    /// Of the boxes, once they are decoded.
    pub(super) geometry: Geometry,
    pub(super) images: L,
    /// `None` while one of them is a tracer's symbol.
    pub(super) extents: Option<Extents>,
}

impl<L: Length> Reading<L> {
    pub(super) fn checked<A: Shaped<Length = L>>(
        head: Head<'_, A>,
        options: &DetectOptions,
    ) -> Result<Self> {
        let images = count_images(head, options.layout.unwrap_or_default())?;
        let working_type = working_type(head, options)?;
        expect_decodable(options)?;
        let extents = (!head.has_symbols()).then(|| Extents::of(head, options)).transpose()?;
        expect_share("iou_threshold", options.iou_threshold)?;
        if options.score_threshold.is_nan()
            || options.class_thresholds.iter().flatten().any(|threshold| threshold.is_nan())
        {
            return Err(Error::value("score_threshold is NaN"));
        }
        let format = match options.encoding {
            _ if options.angle.is_some() => BoxFormat::Cxcywha,
            Encoding::Xyxy | Encoding::Ltrb => BoxFormat::Xyxy,
            Encoding::Cxcywh | Encoding::Yolox => BoxFormat::Cxcywh,
        };
        let &DetectOptions { angle, overlap, iou_threshold, .. } = options;
        let geometry = BoxOptions { angle, overlap, ..BoxOptions::default() };
        let geometry = Geometry::new(format, working_type, &geometry)?;
        geometry.expect_symmetric()?;
        Ok(Self { geometry: geometry.for_overlaps_above(iou_threshold), images, extents })
    }

    /// In the order of the fields of `Detections`.
    pub(super) fn specs(&self, max_output: L) -> [TensorSpec<L>; 5] {
        let Geometry { format, working_type, .. } = self.geometry;
        let shape = [self.images, max_output, format.columns().into()];
        [(working_type, 3), (working_type, 2), (DType::I64, 2), (DType::I64, 2), (DType::I64, 1)]
            .map(|(dtype, rank)| TensorSpec::new(dtype, &shape[..rank]))
    }
}

/// It also checks the number of arrays, and that they are numbers of the right rank.
fn count_images<A: Shaped>(head: Head<'_, A>, layout: HeadLayout) -> Result<A::Length> {
    let levels = head.levels.len();
    if !(1..=MAX_LEVELS).contains(&levels) {
        return Err(Error::value(format!(
            "head has {levels} levels, but must have 1 to {MAX_LEVELS}"
        )));
    }
    if let Some(count) = head.scores.map(<[A]>::len).filter(|&count| count != levels) {
        return Err(Error::value(format!("scores has {count} arrays, but head has {levels}")));
    }
    let mut first = None;
    for (name, array) in head.arrays() {
        array.expect_numbers(name)?;
        let shape = array.shape();
        if shape.len() != 3 && !(shape.len() == 4 && head.is_list) {
            let cells = if head.is_list { "H, W" } else { "anchors" };
            let axes = match layout {
                HeadLayout::ChannelsFirst => format!("channels, {cells}"),
                HeadLayout::ChannelsLast => format!("{cells}, channels"),
            };
            let hint = if shape.len() == 4 { ": pass levels in a list" } else { "" };
            return Err(Error::value(format!(
                "{name} has shape {shape:?}, but layout \"{layout}\" needs [B, {axes}]{hint}"
            )));
        }
        match *first.get_or_insert((name, shape[0])) {
            (_, images) if images.can_equal(shape[0]) => {}
            (other, images) => {
                let found = shape[0];
                return Err(Error::value(format!(
                    "{name} has {found} images, but {other} has {images}"
                )));
            }
        }
    }
    Ok(head.levels[0].shape()[0])
}

fn working_type<A: Shaped>(head: Head<'_, A>, options: &DetectOptions) -> Result<DType> {
    let mut dtypes = head.arrays().map(|(name, array)| (name, array.dtype()));
    let Some(pairs) = &options.quantization else {
        let scores = head.arrays().skip(head.scores.map_or(0, <[A]>::len));
        let mut scores = scores.map(|(name, array)| (name, array.dtype()));
        // As logits, any integers would give plausible scores.
        if let Some((name, dtype)) = scores.find(|(_, dtype)| options.logits && !dtype.is_float()) {
            return Err(Error::dtype(format!(
                "{name} is {dtype}, so its logits need quantization"
            )));
        }
        let is_narrow = dtypes.all(|(_, dtype)| dtype.is_narrow_float());
        return Ok(if is_narrow { DType::F32 } else { DType::F64 });
    };
    let arrays = head.arrays().count();
    if let Some((name, dtype)) = dtypes.find(|(_, dtype)| dtype.is_float() || dtype.size() > 2) {
        return Err(Error::dtype(format!(
            "{name} is {dtype}, but quantization is for integers of 8 or 16 bits"
        )));
    }
    if pairs.len() != 1 && pairs.len() != arrays {
        return Err(Error::value(format!(
            "quantization has {} pairs, but there are {arrays} arrays: pass one pair for all, or \
             one for each of head's and then of scores'",
            pairs.len()
        )));
    }
    for ((name, array), &[scale, zero_point]) in head.arrays().zip(pairs.iter().cycle()) {
        let dtype = array.dtype();
        let values = f64::from(1 << (8 * dtype.size()));
        let lowest = if matches!(dtype, DType::I8 | DType::I16) { -values / 2.0 } else { 0.0 };
        let is_swapped = scale.fract() == 0.0 && zero_point.fract() != 0.0;
        if !is_positive(scale) || is_swapped || !(lowest..lowest + values).contains(&zero_point) {
            return Err(Error::value(format!(
                "quantization has ({scale:?}, {zero_point:?}) for {name}, but must be a positive \
                 scale and then a zero point that {dtype} holds"
            )));
        }
    }
    Ok(DType::F32)
}

/// An option that the encoding would ignore is a sign that the encoding was forgotten.
fn expect_decodable(options: &DetectOptions) -> Result<()> {
    let &DetectOptions { encoding, bins, cell_offset, ref strides, image_size, .. } = options;
    let (is_by_cell, is_ltrb) = (encoding.is_by_cell(), encoding == Encoding::Ltrb);
    let (by_cell, ltrb) = (r#""ltrb" or "yolox""#, r#""ltrb""#);
    let uses = [
        ("strides", strides.is_some() && !is_by_cell, by_cell),
        ("image_size", image_size.is_some() && !is_by_cell, by_cell),
        ("bins", bins > 1 && !is_ltrb, ltrb),
        ("cell_offset", cell_offset != CELL_CENTRE && !is_ltrb, ltrb),
    ];
    let fault = if let Some((option, _, needed)) = uses.iter().find(|each| each.1) {
        format!("{option} is given, but encoding is \"{encoding}\": it is for {needed}")
    } else if is_by_cell && strides.is_none() {
        format!("encoding \"{encoding}\" needs strides, one for each level")
    } else if let Some(stride) = strides.iter().flatten().find(|&&stride| !is_positive(stride)) {
        format!("strides has {stride:?}, but each must be positive")
    } else if bins == 0 {
        "bins is 0, but must be at least 1".into()
    } else if !(cell_offset as f32).is_finite() {
        format!("cell_offset is {cell_offset:?}, but must be finite")
    } else {
        return Ok(());
    };
    Err(Error::value(fault))
}

/// Also in `f32`.
fn is_positive(number: f64) -> bool {
    number > 0.0 && (number as f32).is_normal()
}
