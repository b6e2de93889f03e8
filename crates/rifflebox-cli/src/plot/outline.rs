//! The corners of a box of any format.

use rifflebox::{Angle, BoxFormat};

use crate::flags::is_in_degrees;

pub(super) type Point = [f64; 2];

/// `None` for a box that cannot be drawn, which `--drop-bad-boxes` lets through.
pub(super) fn corners(
    box_format: BoxFormat,
    angle: Option<Angle>,
    coordinates: &[f64],
) -> Option<[Point; 4]> {
    let upright = |x1, y1, x2, y2| [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
    let centred = |w: f64, h: f64| upright(-w / 2.0, -h / 2.0, w / 2.0, h / 2.0);
    let corners = match (box_format, coordinates) {
        (BoxFormat::Xyxy, &[x1, y1, x2, y2]) => upright(x1, y1, x2, y2),
        (BoxFormat::Xywh, &[x, y, w, h]) => upright(x, y, x + w, y + h),
        (BoxFormat::Cxcywh, &[cx, cy, w, h]) => centred(w, h).map(|[x, y]| [cx + x, cy + y]),
        (BoxFormat::Cxcywha, &[cx, cy, w, h, turn]) => {
            let (sin, cos) = clockwise_radians(turn, angle?).sin_cos();
            centred(w, h).map(|[x, y]| [cx + x * cos - y * sin, cy + x * sin + y * cos])
        }
        _ => coordinates.as_chunks().0.try_into().ok()?,
    };
    corners.as_flattened().iter().all(|number| number.is_finite()).then_some(corners)
}

fn clockwise_radians(turn: f64, convention: Angle) -> f64 {
    let radians = if is_in_degrees(convention) { turn.to_radians() } else { turn };
    if matches!(convention, Angle::CwDegrees | Angle::CwRadians) { radians } else { -radians }
}
