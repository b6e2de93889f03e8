//! The overlap of two boxes, written for plainness and sharing no code with the kernels.
//!
//! Arithmetic in `f32` is done in `f64` and then rounded. That gives the same bits, as `f64` has
//! more than twice the digits.

mod quad;

use crate::testing::Style;
use crate::{Angle, BoxFormat, Overlap};

/// The stored numbers of a box.
pub(crate) type Row = [f64; 8];

type Point = [f64; 2];

pub(crate) fn is_bad(row: Row, style: Style) -> bool {
    let area = match style.is_rotated() {
        true if style.is_quad() && quad::clearly_crosses_itself(row) => f64::NAN,
        true if style.is_quad() => quad::area(row),
        true if style.is_cuboid() => row[3] * row[4] * row[5],
        true => row[2] * row[3],
        false => area(corners(row, style), style),
    };
    !area.is_finite() || row.iter().any(|number| !number.is_finite())
}

/// Left, top, right and bottom of a region. Two boxes whose regions don't meet don't overlap.
pub(crate) fn generous_bounds(row: Row, style: Style) -> [f64; 4] {
    if style.is_quad() {
        return quad::bounds(row);
    }
    if style.is_rotated() {
        let [x, y, width, height, ..] = if style.is_cuboid() { ground(row) } else { row };
        let radius = 0.51 * width.hypot(height);
        return [x - radius, y - radius, x + radius, y + radius];
    }
    let [left, top, right, bottom] = corners(row, style);
    let margin = if style.plus_one { 2.0 } else { 0.0 };
    [left, top, right + margin, bottom + margin]
}

pub(crate) fn corners([x, y, third, fourth, ..]: Row, style: Style) -> [f64; 4] {
    let [half_width, half_height] = [third, fourth].map(|size| style.round(size / 2.0));
    let corners = match style.format {
        BoxFormat::Xyxy => [x, y, third, fourth],
        BoxFormat::Xywh => [x, y, x + third, y + fourth],
        _ => [x - half_width, y - half_height, x + half_width, y + half_height],
    };
    corners.map(|corner| style.round(corner))
}

fn sides([left, top, right, bottom]: [f64; 4], style: Style) -> [f64; 2] {
    let lengths = [right - left, bottom - top].map(|length| style.round(length));
    if style.plus_one { lengths.map(|length| style.round(length + 1.0)) } else { lengths }
}

fn area(corners: [f64; 4], style: Style) -> f64 {
    let [width, height] = sides(corners, style);
    style.round(width * height)
}

/// The exact bits of the overlap of two upright boxes.
pub(crate) fn upright_overlap(a: Row, b: Row, style: Style) -> f64 {
    let (a, b) = (corners(a, style), corners(b, style));
    let common = [a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])];
    let ([width, height], intersection) = (sides(common, style), area(common, style));
    if !(width > 0.0 && height > 0.0 && intersection > 0.0) {
        return 0.0;
    }
    let (area_a, area_b) = (area(a, style), area(b, style));
    let whole = match style.overlap {
        Overlap::Ios => area_a.min(area_b),
        Overlap::Iof => area_a,
        _ => style.round(style.round(area_a + area_b) - intersection),
    };
    style.round(intersection / whole)
}

/// The overlap of two rotated boxes, to about 1e-16 times the ratio of a box's sides.
pub(crate) fn rotated_overlap(a: Row, b: Row, style: Style) -> f64 {
    if style.is_quad() {
        return quad::overlap(a, b, style.overlap);
    }
    if style.is_cuboid() {
        return cuboid_overlap(a, b, style);
    }
    if !has_area(a) || !has_area(b) {
        return 0.0;
    }
    let area_ratio = |a: Row, b: Row| (a[2] / b[2]) * (a[3] / b[3]);
    let (small, large) = if area_ratio(a, b) <= 1.0 { (a, b) } else { (b, a) };
    let covered = signed_area(&covered_part(small, large, style)).abs();
    match style.overlap {
        Overlap::Iou => covered / (1.0 + area_ratio(large, small) - covered),
        Overlap::Ios => covered,
        Overlap::Iof => covered * area_ratio(small, a),
        Overlap::ProbIou => gaussian_overlap(a, b, style),
    }
}

/// A 3-D box from above, in `cw_radians`.
fn ground([x, y, _, length, width, _, yaw, _]: Row) -> Row {
    [x, y, length, width, yaw, 0.0, 0.0, 0.0]
}

fn cuboid_overlap(a: Row, b: Row, style: Style) -> f64 {
    let ends = |row: Row| [row[2] - row[5] / 2.0, row[2] + row[5] / 2.0];
    let height = (ends(a)[1].min(ends(b)[1]) - ends(a)[0].max(ends(b)[0])).max(0.0);
    // Volumes are measured in that of `a`.
    let flat = style.rotated(Angle::CwRadians).iof();
    let inter = rotated_overlap(ground(a), ground(b), flat) * (height / a[5]);
    let other: f64 = (3..6).map(|column| b[column] / a[column]).product();
    match style.overlap {
        _ if inter == 0.0 || height == 0.0 => 0.0,
        Overlap::Ios => inter / other.min(1.0),
        Overlap::Iof => inter,
        _ => inter / (1.0 + other - inter),
    }
}

/// By the textbook's formula for the Bhattacharyya distance, which loses digits for thin boxes.
fn gaussian_overlap(a: Row, b: Row, style: Style) -> f64 {
    let covariance = |[_, _, width, height, angle, ..]: Row| {
        let convention = style.angle.expect("the boxes are rotated");
        let radians = if convention.is_in_degrees() { angle.to_radians() } else { angle };
        let (sin, cos) = (if convention.is_clockwise() { radians } else { -radians }).sin_cos();
        let (along, across) = (width * width / 12.0, height * height / 12.0);
        let (xx, yy) =
            (along * cos * cos + across * sin * sin, along * sin * sin + across * cos * cos);
        [xx, yy, (along - across) * sin * cos]
    };
    let determinant = |[xx, yy, xy]: [f64; 3]| xx * yy - xy * xy;
    let (of_a, of_b, dx, dy) = (covariance(a), covariance(b), a[0] - b[0], a[1] - b[1]);
    let mean @ [xx, yy, xy] = [0, 1, 2].map(|place| (of_a[place] + of_b[place]) / 2.0);
    let distance = (yy * dx * dx - 2.0 * xy * dx * dy + xx * dy * dy) / determinant(mean) / 8.0
        + (determinant(mean) / (determinant(of_a) * determinant(of_b)).sqrt()).ln() / 2.0;
    1.0 - (1.0 - (-distance).exp()).max(0.0).sqrt()
}

/// Whether two rotated boxes would not overlap even if they were slightly larger.
pub(crate) fn are_clearly_disjoint(a: Row, b: Row, style: Style) -> bool {
    if style.is_quad() {
        return quad::are_clearly_disjoint(a, b);
    }
    if style.is_cuboid() {
        return are_clearly_disjoint(ground(a), ground(b), style.rotated(Angle::CwRadians));
    }
    let margin = 1e-9 * a[2].max(a[3]).max(b[2]).max(b[3]);
    let grown = |[x, y, w, h, angle, ..]: Row| [x, y, w + margin, h + margin, angle, 0.0, 0.0, 0.0];
    !has_area(a) || !has_area(b) || covered_part(grown(a), grown(b), style).is_empty()
}

pub(crate) fn has_area([_, _, width, height, ..]: Row) -> bool {
    width > 0.0 && height > 0.0
}

/// The part of `subject` inside `window`, by Sutherland and Hodgman's clipping.
///
/// Points are kept in the subject's own measure, where it is the unit square at any scale.
fn covered_part(subject: Row, window: Row, style: Style) -> Vec<Point> {
    let dot = |a: Point, b: Point| a[0] * b[0] + a[1] * b[1];
    let [along, across] = axes(subject, style);
    let offset = [subject[0] - window[0], subject[1] - window[1]];
    let mut polygon = vec![[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]];
    for (axis, size) in axes(window, style).into_iter().zip([window[2], window[3]]) {
        let slope = [subject[2] * dot(along, axis), subject[3] * dot(across, axis)];
        for side in [1.0, -1.0] {
            let depth = |point| size / 2.0 - side * (dot(offset, axis) + dot(point, slope));
            polygon = clipped(&polygon, depth);
        }
    }
    polygon
}

/// The directions of a box's width and height on screen, where y points down.
fn axes([_, _, _, _, angle, ..]: Row, style: Style) -> [Point; 2] {
    let clockwise_radians = match style.angle.unwrap() {
        Angle::CcwDegrees => -(angle % 360.0).to_radians(),
        Angle::CwDegrees => (angle % 360.0).to_radians(),
        Angle::CwRadians => angle,
        Angle::CcwRadians => -angle,
    };
    let (sin, cos) = clockwise_radians.sin_cos();
    [[cos, sin], [-sin, cos]]
}

/// The part of a convex polygon where `depth` is not negative.
fn clipped(polygon: &[Point], depth: impl Fn(Point) -> f64) -> Vec<Point> {
    let mut inside = Vec::new();
    for (from, to) in edges(polygon) {
        let (start, end) = (depth(from), depth(to));
        if start >= 0.0 {
            inside.push(from);
        }
        if (start >= 0.0) != (end >= 0.0) {
            inside.push([0, 1].map(|i| from[i] + (to[i] - from[i]) * (start / (start - end))));
        }
    }
    inside
}

fn signed_area(polygon: &[Point]) -> f64 {
    edges(polygon).map(|(from, to)| from[0] * to[1] - from[1] * to[0]).sum::<f64>() / 2.0
}

fn edges(polygon: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    (0..polygon.len()).map(|i| (polygon[i], polygon[(i + 1) % polygon.len()]))
}
