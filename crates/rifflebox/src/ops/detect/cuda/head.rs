//! A head as `head.cuh` has it, which describes the fields.

use crate::boxes::geometry::cuda::GeometryArgument;
use crate::cuda::{ArrayArgument, DevicePointer};
use crate::ops::detect::extents::MAX_LEVELS;
use crate::ops::detect::{Problem, levels};

kernel_struct! {
    #[derive(Clone, Copy, Default)]
    struct Planes {
        array: ArrayArgument,
        image_step: i64,
        channel_stride: i64,
        scale: f64,
        zero_point: f64,
    }
}

kernel_struct! {
    #[derive(Clone, Copy, Default)]
    struct Level {
        boxes: Planes,
        scores: Planes,
        stride: f64,
        first_anchor: u32,
        width: u32,
    }
}

kernel_struct! {
    pub(super) struct Head {
        levels: [Level; MAX_LEVELS],
        cell_offset: f64,
        highest_key: f64,
        screen: f64,
        lowest: f64,
        by_class: DevicePointer,
        geometry: GeometryArgument,
        encoding: u32,
        level_count: u32,
        anchors: u32,
        first_class: u32,
        classes: u32,
        bins: u32,
        angle_channel: u32,
        has_objectness: bool,
        logits: bool,
        admits_all: bool,
        multi_label: bool,
    }
}

impl From<&levels::Planes> for Planes {
    fn from(planes: &levels::Planes) -> Self {
        let strides = [planes.row_stride, planes.column_stride];
        Self {
            array: ArrayArgument::from_raw_parts(planes.data, planes.dtype, strides),
            image_step: planes.image_step as i64,
            channel_stride: planes.channel_stride as i64,
            scale: planes.scale,
            zero_point: planes.zero_point,
        }
    }
}

impl Head {
    /// `by_class` is where the thresholds will be, if there is one for each class.
    pub(super) fn new(problem: &Problem<'_>, by_class: DevicePointer) -> Self {
        let (options, thresholds) = (problem.options, &problem.thresholds);
        let mut levels = [Level::default(); MAX_LEVELS];
        for (twin, level) in levels.iter_mut().zip(&problem.levels) {
            *twin = Level {
                boxes: (&level.boxes).into(),
                scores: (&level.scores).into(),
                stride: level.stride,
                first_anchor: level.first_anchor as u32,
                width: level.width as u32,
            };
        }
        Self {
            levels,
            cell_offset: options.cell_offset,
            highest_key: problem.highest_logit(),
            screen: if options.logits { thresholds.lowest_logit } else { thresholds.lowest },
            lowest: thresholds.lowest,
            by_class,
            geometry: (&problem.geometry).into(),
            encoding: options.encoding as u32,
            level_count: problem.levels.len() as u32,
            anchors: problem.anchors as u32,
            first_class: problem.first_class() as u32,
            classes: problem.classes as u32,
            bins: options.bins as u32,
            angle_channel: problem.channels as u32 - 1,
            has_objectness: options.objectness,
            logits: options.logits,
            admits_all: options.logits && thresholds.lowest_logit == f64::NEG_INFINITY,
            multi_label: options.multi_label,
        }
    }
}
