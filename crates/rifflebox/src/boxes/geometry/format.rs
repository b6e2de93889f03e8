//! The public names for ways of writing boxes and of measuring their overlap.

use crate::choice::names;

/// What the columns of an array of boxes mean.
// `geometry.cuh` numbers the formats in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BoxFormat {
    /// `"xyxy"`: left, top, right, bottom. The default for four columns.
    Xyxy,
    /// `"xywh"`: left, top, width, height.
    Xywh,
    /// `"cxcywh"`: centre, width, height.
    Cxcywh,
    /// `"cxcywha"`: centre, width, height and an [`Angle`]. The default for five columns.
    Cxcywha,
    /// `"quad"`: x and y of four corners, in either direction. The default for eight columns. A quad
    /// may be concave, but one that crosses itself is a bad box.
    Quad,
    /// `"3d"`: x, y and z of the centre, the sizes along the box's own x, y and z, and a yaw in
    /// radians from +x toward +y. The default for seven columns. Overlaps are of volumes.
    Cuboid,
}

/// The direction and unit of a rotated box's angle, as seen on screen with y pointing down.
///
/// There is no default, because a wrong guess gives plausible wrong results. Where y points up, as
/// in lidar data and on maps, go by the axes: `Cw` turns from +x toward +y, and `Ccw` toward -y.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Angle {
    /// `"ccw_degrees"`, as in Caffe2, detectron2 and torchvision.
    CcwDegrees,
    /// `"cw_degrees"`, as in OpenCV and powerboxes.
    CwDegrees,
    /// `"cw_radians"`, as in mmcv, mmrotate and Ultralytics. It is also a yaw or a mathematical
    /// angle where y points up.
    CwRadians,
    /// `"ccw_radians"`, as in mmcv with `clockwise=False`.
    CcwRadians,
}

/// How overlap is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overlap {
    /// `"iou"`: the area of the intersection over that of the union.
    #[default]
    Iou,
    /// `"ios"`: the same over that of the smaller box.
    Ios,
    /// `"probiou"`, for rotated boxes: one minus the Hellinger distance of the Gaussians that have
    /// the boxes' means and covariances (Llerena et al., 2021).
    ProbIou,
    /// `"iof"`: the area of the intersection over that of the box of `a`. Operators that have only
    /// one array of boxes refuse it.
    Iof,
}

impl BoxFormat {
    /// How many numbers make one box.
    pub fn columns(self) -> usize {
        match self {
            Self::Xyxy | Self::Xywh | Self::Cxcywh => 4,
            Self::Cxcywha => 5,
            Self::Cuboid => 7,
            Self::Quad => 8,
        }
    }
}

impl Angle {
    pub(super) const CHOICES: &str = "\"ccw_degrees\" (Caffe2, detectron2, torchvision), \
        \"cw_degrees\" (OpenCV, powerboxes), \"cw_radians\" (mmcv, mmrotate, Ultralytics) or \
        \"ccw_radians\" (mmcv with clockwise=False). These are directions on screen, with y down. \
        Where y points up, as in lidar data and on maps, \"cw_\" turns from +x toward +y and so \
        looks counter-clockwise: a yaw is \"cw_radians\"";

    pub(super) fn is_clockwise(self) -> bool {
        matches!(self, Self::CwDegrees | Self::CwRadians)
    }

    pub(super) fn is_in_degrees(self) -> bool {
        matches!(self, Self::CwDegrees | Self::CcwDegrees)
    }
}

names! {
    BoxFormat, "box_format", r#""xyxy", "xywh", "cxcywh", "cxcywha", "quad" or "3d""#,
    Xyxy "xyxy", Xywh "xywh", Cxcywh "cxcywh", Cxcywha "cxcywha", Quad "quad", Cuboid "3d"
}
names! {
    Angle, "angle", Angle::CHOICES,
    CcwDegrees "ccw_degrees", CwDegrees "cw_degrees", CwRadians "cw_radians",
    CcwRadians "ccw_radians"
}
names! {
    Overlap, "overlap", r#""iou", "ios", "iof" or "probiou""#,
    Iou "iou", Ios "ios", Iof "iof", ProbIou "probiou"
}
