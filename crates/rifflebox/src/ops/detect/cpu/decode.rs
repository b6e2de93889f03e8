//! From an anchor's channels to its box. `head.cuh` performs the same operations in the same order.

use super::run::{Channels, Run};
use crate::boxes::geometry::{Real, larger, sin_cos};
use crate::ops::detect::{BOX_NUMBERS, Encoding, Problem};

#[inline(always)]
pub(super) fn sigmoid<R: Real>(logit: R) -> R {
    R::ONE / (R::ONE + (R::ZERO - logit).shared_exp())
}

/// The box of a run's first anchor, in the problem's format. `room` has twice the box channels.
#[inline(always)]
pub(super) fn decode<R: Real, const COLUMNS: usize>(
    problem: &Problem<'_>,
    run: &Run<'_, R>,
    room: &mut [R],
) -> [R; COLUMNS] {
    let (options, level, is_rotated) = (problem.options, run.level, COLUMNS > BOX_NUMBERS);
    let [a, b, c, d] =
        if options.bins > 1 { mean_bins(&run.boxes, room) } else { run.boxes.values(0, 0) };
    let [angle] = if is_rotated { run.boxes.values(0, problem.channels - 1) } else { [R::ZERO] };
    let (cell, stride) = (run.first_anchor - level.first_anchor, R::from_f64(level.stride));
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

/// For each side, the mean bin under a softmax. The sides go side by side, so that all steps are
/// vectors.
#[inline(always)]
fn mean_bins<R: Real>(boxes: &Channels<'_, R>, room: &mut [R]) -> [R; BOX_NUMBERS] {
    let (stored, weights) = room.split_at_mut(room.len() / 2);
    let (by_anchor, bins) = (boxes.stored.transposed(), stored.len() / BOX_NUMBERS);
    let stored = by_anchor.read(0, 0, stored);
    let (by_bin, mut highest) = (weights.as_chunks_mut().0, [R::NEG_INFINITY; BOX_NUMBERS]);
    for (bin, sides) in by_bin.iter_mut().enumerate() {
        let values: [R; BOX_NUMBERS] =
            std::array::from_fn(|side| boxes.value_of(stored[side * bins + bin]));
        highest = std::array::from_fn(|side| larger(values[side], highest[side]));
        *sides = values;
    }
    for sides in by_bin {
        *sides = std::array::from_fn(|side| sides[side] - highest[side]);
    }
    for weight in &mut *weights {
        *weight = weight.shared_exp();
    }
    let (mut total, mut moment, mut bin) =
        ([R::ZERO; BOX_NUMBERS], [R::ZERO; BOX_NUMBERS], R::ZERO);
    for sides in weights.as_chunks::<BOX_NUMBERS>().0 {
        total = std::array::from_fn(|side| total[side] + sides[side]);
        moment = std::array::from_fn(|side| moment[side] + sides[side] * bin);
        bin = bin + R::ONE;
    }
    std::array::from_fn(|side| moment[side] / total[side])
}
