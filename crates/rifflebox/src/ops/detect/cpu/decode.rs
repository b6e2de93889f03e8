//! From an anchor's channels to its box. `head.cuh` performs the same operations in the same order.

use super::run::Run;
use crate::boxes::geometry::{Real, larger, sin_cos};
use crate::ops::detect::{BOX_NUMBERS, Encoding, Problem};

/// How many anchors are decoded side by side.
pub(super) const LANES: usize = 8;

#[inline(always)]
pub(super) fn sigmoid<R: Real>(logit: R) -> R {
    R::ONE / (R::ONE + (R::ZERO - logit).shared_exp())
}

/// Fills `boxes` for up to [`LANES`] anchors, in the problem's format. `sides` is room for each box
/// channel of each, and `room` for those of one.
#[inline(always)]
pub(super) fn decode<R: Real, const COLUMNS: usize>(
    problem: &Problem<'_>,
    (image, anchors): (usize, &[u32]),
    boxes: &mut [[R; COLUMNS]],
    (sides, room): (&mut [[R; LANES]], &mut [R]),
) {
    let mut angles = [R::ZERO; LANES];
    for (lane, &anchor) in (0..LANES).zip(anchors) {
        let channels = Run::<R>::from(problem, image, anchor as usize).boxes;
        let by_anchor = channels.stored.transposed();
        for (lanes, &stored) in sides.iter_mut().zip(by_anchor.read(0, 0, room)) {
            lanes[lane] = channels.value_of(stored);
        }
        if COLUMNS > BOX_NUMBERS {
            [angles[lane]] = channels.values(0, problem.channels - 1);
        }
    }
    let mut numbers = [[R::ZERO; LANES]; BOX_NUMBERS];
    for (number, bins) in numbers.iter_mut().zip(sides.chunks_exact_mut(problem.options.bins)) {
        *number = if let [only] = bins { *only } else { mean_bin(bins) };
    }
    for (lane, (decoded, &anchor)) in (0..LANES).zip(boxes.iter_mut().zip(anchors)) {
        let own = [numbers[0][lane], numbers[1][lane], numbers[2][lane], numbers[3][lane]];
        *decoded = placed(problem, anchor as usize, own, angles[lane]);
    }
}

#[inline(always)]
fn placed<R: Real, const COLUMNS: usize>(
    problem: &Problem<'_>,
    anchor: usize,
    [a, b, c, d]: [R; BOX_NUMBERS],
    angle: R,
) -> [R; COLUMNS] {
    let (options, level, is_rotated) =
        (problem.options, problem.level_of(anchor), COLUMNS > BOX_NUMBERS);
    let (cell, stride) = (anchor - level.first_anchor, R::from_f64(level.stride));
    let place = |offset: f64| {
        [cell % level.width, cell / level.width]
            .map(|n| R::from_u64(n as u64) + R::from_f64(offset))
    };
    let upright = match options.encoding {
        Encoding::Xyxy if is_rotated => [(a + c) * R::HALF, (b + d) * R::HALF, c - a, d - b],
        Encoding::Cxcywh | Encoding::Xyxy => [a, b, c, d],
        Encoding::Yolox => {
            let [x, y] = place(0.0);
            [a + x, b + y, c.shared_exp(), d.shared_exp()].map(|number| number * stride)
        }
        Encoding::Ltrb if is_rotated => {
            let ([x, y], dx, dy) =
                (place(options.cell_offset), (c - a) * R::HALF, (d - b) * R::HALF);
            // The box is bad anyway if the angle is not finite.
            let finite = if angle.is_finite() { angle.into() } else { 0.0 };
            let (sin, cos) = sin_cos(finite, problem.geometry.angle);
            let (sin, cos) = (R::from_f64(sin), R::from_f64(cos));
            [x + (dx * cos - dy * sin), y + (dx * sin + dy * cos), a + c, b + d]
                .map(|number| number * stride)
        }
        Encoding::Ltrb => {
            let [x, y] = place(options.cell_offset);
            [x - a, y - b, x + c, y + d].map(|number| number * stride)
        }
    };
    std::array::from_fn(|column| *upright.get(column).unwrap_or(&angle))
}

/// Under a softmax. It overwrites the bins.
#[inline(always)]
fn mean_bin<R: Real>(bins: &mut [[R; LANES]]) -> [R; LANES] {
    let mut highest = [R::NEG_INFINITY; LANES];
    for lanes in &*bins {
        highest = std::array::from_fn(|lane| larger(lanes[lane], highest[lane]));
    }
    for lanes in &mut *bins {
        *lanes = std::array::from_fn(|lane| lanes[lane] - highest[lane]);
    }
    for weight in bins.as_flattened_mut() {
        *weight = weight.shared_exp();
    }
    let (mut total, mut moment, mut bin) = ([R::ZERO; LANES], [R::ZERO; LANES], R::ZERO);
    for weights in &*bins {
        total = std::array::from_fn(|lane| total[lane] + weights[lane]);
        moment = std::array::from_fn(|lane| moment[lane] + weights[lane] * bin);
        bin = bin + R::ONE;
    }
    std::array::from_fn(|lane| moment[lane] / total[lane])
}
