//! Quads as sums of two signed triangles, which are convex and so can be clipped.

use super::{Point, Row, clipped, edges, signed_area};
use crate::Overlap;

type Quad = [Point; 4];

fn points(row: Row) -> Quad {
    std::array::from_fn(|corner| [row[2 * corner], row[2 * corner + 1]])
}

pub(super) fn bounds(row: Row) -> [f64; 4] {
    let along = |axis: usize| points(row).map(|point| point[axis]).into_iter();
    let (least, greatest) =
        (|axis| along(axis).fold(f64::MAX, f64::min), |axis| along(axis).fold(f64::MIN, f64::max));
    [least(0), least(1), greatest(0), greatest(1)]
}

fn sides(row: Row) -> [f64; 2] {
    let [left, top, right, bottom] = bounds(row);
    [right - left, bottom - top]
}

/// The corners of `row` in the measure where the bounds of `frame` are the unit square.
fn seen_from(frame: Row, row: Row) -> Quad {
    let (origin, sides) = (bounds(frame), sides(frame));
    points(row).map(|point| [0, 1].map(|axis| (point[axis] - origin[axis]) / sides[axis]))
}

/// The share of its bounds that a quad covers.
fn fullness(row: Row) -> f64 {
    if sides(row).contains(&0.0) { 0.0 } else { signed_area(&seen_from(row, row)).abs() }
}

pub(super) fn area(row: Row) -> f64 {
    fullness(row) * sides(row)[0] * sides(row)[1]
}

/// Positive where `point` is on the inner side of an edge of a polygon of positive area.
fn depth((from, to): (Point, Point), point: Point) -> f64 {
    (to[0] - from[0]) * (point[1] - from[1]) - (to[1] - from[1]) * (point[0] - from[0])
}

pub(super) fn clearly_crosses_itself(row: Row) -> bool {
    let edges: Vec<_> = edges(&seen_from(row, row)).collect();
    let straddles = |edge, (from, to)| depth(edge, from) * depth(edge, to) < -0.1;
    (0..2).any(|i| straddles(edges[i], edges[i + 2]) && straddles(edges[i + 2], edges[i]))
}

/// Each with a positive area, and the sign that it counts with.
fn triangles(quad: Quad) -> [([Point; 3], f64); 2] {
    let [a, b, c, d] = quad;
    [[a, b, c], [a, c, d]].map(|[a, b, c]| match depth((a, b), c) {
        ..0.0 => ([a, c, b], -signed_area(&quad).signum()),
        0.0 => ([a, b, c], 0.0),
        _ => ([a, b, c], signed_area(&quad).signum()),
    })
}

pub(super) fn overlap(a: Row, b: Row, overlap: Overlap) -> f64 {
    if fullness(a) == 0.0 || fullness(b) == 0.0 || are_clearly_disjoint(a, b) {
        return 0.0;
    }
    let growth = |a: Row, b: Row| (sides(b)[0] / sides(a)[0]) * (sides(b)[1] / sides(a)[1]);
    let (small, large) = if growth(a, b) >= 1.0 { (a, b) } else { (b, a) };
    let mut inter = 0.0;
    for (subject, subject_sign) in triangles(seen_from(small, small)) {
        for (window, window_sign) in triangles(seen_from(small, large)) {
            let clip = |polygon: Vec<Point>, edge| clipped(&polygon, |point| depth(edge, point));
            let part = edges(&window).fold(subject.to_vec(), clip);
            inter += subject_sign * window_sign * signed_area(&part);
        }
    }
    let (first, second) = (fullness(small), fullness(large) * growth(small, large));
    let inter = inter.clamp(0.0, first.min(second));
    match overlap {
        Overlap::Ios => inter / first.min(second),
        Overlap::Iof => inter / if small == a { first } else { second },
        _ => inter / (first + second - inter),
    }
}

/// Whether their bounds, or the line through an edge of either, keep two quads well apart.
pub(super) fn are_clearly_disjoint(a: Row, b: Row) -> bool {
    let is_beside = |a: Row, b: Row| (0..2).any(|axis| bounds(a)[axis + 2] <= bounds(b)[axis]);
    let is_fenced_off = |a: Row, b: Row| {
        let (own, other) = (seen_from(a, a), seen_from(a, b));
        edges(&own).any(|edge| {
            [1.0, -1.0].into_iter().any(|side| {
                own.iter().all(|&point| side * depth(edge, point) >= 0.0)
                    && other.iter().all(|&point| side * depth(edge, point) < -1e-9)
            })
        })
    };
    fullness(a) == 0.0
        || fullness(b) == 0.0
        || [(a, b), (b, a)].into_iter().any(|(a, b)| is_beside(a, b) || is_fenced_off(a, b))
}
