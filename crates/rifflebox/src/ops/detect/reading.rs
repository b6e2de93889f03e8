//! How the axes and channels of a head are read: the shape rule of `detect`.

use super::{BOX_CHANNELS, DetectOptions, HeadLayout};
use crate::boxes::geometry::{Geometry, MAX_BOXES};
use crate::boxes::{BoxOptions, expect_share, rounded_score_threshold};
use crate::tensor::{Expect, Length, Shaped};
use crate::{BoxFormat, DType, Error, Result, TensorSpec};

pub(super) struct Reading<L> {
    pub(super) layout: HeadLayout,
    /// Of a box's channels, which are cxcywh or cxcywha.
    pub(super) geometry: Geometry,
    /// Rounded to the working type.
    pub(super) score_threshold: f64,
    pub(super) images: L,
    pub(super) anchors: L,
    pub(super) channels: L,
    /// Zero while the channels are a tracer's symbol.
    pub(super) classes: usize,
}

impl<L: Length> Reading<L> {
    pub(super) fn checked(head: &impl Shaped<Length = L>, options: &DetectOptions) -> Result<Self> {
        let (dtype, shape, layout) =
            (head.dtype(), head.shape(), options.layout.unwrap_or_default());
        head.expect_numbers("head")?;
        let (images, channels, anchors) = match (layout, shape) {
            (HeadLayout::ChannelsFirst, &[images, channels, anchors])
            | (HeadLayout::ChannelsLast, &[images, anchors, channels]) => {
                (images, channels, anchors)
            }
            _ => {
                let axes = match layout {
                    HeadLayout::ChannelsFirst => "channels, anchors",
                    HeadLayout::ChannelsLast => "anchors, channels",
                };
                return Err(Error::value(format!(
                    "head has shape {shape:?}, but layout \"{layout}\" needs [B, {axes}]"
                )));
            }
        };
        let count = |channels| count_classes(shape, channels, options);
        let classes = channels.known().map(count).transpose()?.unwrap_or(0);
        if let (None, Some(channels), Some(anchors)) =
            (options.layout, channels.known(), anchors.known())
            && channels > anchors
            && count(anchors).is_ok()
        {
            return Err(Error::value(format!(
                "head has shape {shape:?}, so more channels than anchors: pass \
                 layout=\"channels_last\" if it is [B, anchors, channels], or else \
                 layout=\"channels_first\"{}",
                final_boxes_hint(anchors)
            )));
        }
        Error::expect_within("the number of anchors", anchors, MAX_BOXES)?;
        Error::expect_within("the number of channels", channels, MAX_BOXES)?;
        let scores = anchors.known().unwrap_or(0).saturating_mul(classes);
        Error::expect_within("anchors times classes", scores, MAX_BOXES)?;
        expect_share("iou_threshold", options.iou_threshold)?;
        let score_threshold = rounded_score_threshold(options.score_threshold, dtype)?;
        let format = if options.angle.is_some() { BoxFormat::Cxcywha } else { BoxFormat::Cxcywh };
        let geometry = BoxOptions { angle: options.angle, ..BoxOptions::default() };
        let geometry = Geometry::new(format, dtype, &geometry)?;
        Ok(Self { layout, geometry, score_threshold, images, anchors, channels, classes })
    }

    /// In the order of the fields of `Detections`.
    pub(super) fn specs(&self, max_output: L) -> [TensorSpec<L>; 5] {
        let Geometry { format, working_type, .. } = self.geometry;
        let shape = [self.images, max_output, format.columns().into()];
        [(working_type, 3), (working_type, 2), (DType::I64, 2), (DType::I64, 2), (DType::I64, 1)]
            .map(|(dtype, rank)| TensorSpec::new(dtype, &shape[..rank]))
    }
}

/// A sentence to end an error about a head whose last axis has this length.
pub(super) fn final_boxes_hint(last_axis: usize) -> &'static str {
    match last_axis {
        6 => {
            ". An output of shape [B, N, 6] may be final boxes already (x1, y1, x2, y2, score, \
             class), as from YOLOv10 or an export with NMS: those need no detect"
        }
        _ => "",
    }
}

fn count_classes(shape: &[impl Length], channels: usize, options: &DetectOptions) -> Result<usize> {
    let (has_objectness, has_angle) = (options.objectness, options.angle.is_some());
    let others = BOX_CHANNELS + usize::from(has_objectness) + usize::from(has_angle);
    let room = channels.saturating_sub(others);
    let classes = options.num_classes.unwrap_or(room.max(1));
    if classes == 0 {
        return Err(Error::value("num_classes is 0, but must be at least 1"));
    }
    if classes > room {
        return Err(Error::value(format!(
            "head has shape {shape:?}, so {channels} channels in layout \"{}\", which is too few \
             for a box{}{} and {classes} class{}",
            options.layout.unwrap_or_default(),
            if has_objectness { ", an objectness" } else { "" },
            if has_angle { ", an angle" } else { "" },
            if classes == 1 { "" } else { "es" },
        )));
    }
    Ok(classes)
}
