//! `detect` as the chain that the contract words, with `nms` as its last link.

use super::{DetectOptions, Detections, Encoding};
use crate::boxes::geometry::{Real, sin_cos};
use crate::testing::{Array, Style};
use crate::{BoxFormat, DType, NmsOptions, nms};

/// `images` holds the channels of each anchor of each image, [decoded](decoded) and in `dtype`.
pub(super) fn detect(
    images: &[Vec<Vec<f64>>],
    dtype: DType,
    options: &DetectOptions,
) -> Detections<Vec<f64>> {
    let upright = Style { format: BoxFormat::Cxcywh, ..Style::F32.of(dtype.working_type()) };
    let has_corners = matches!(options.encoding, Encoding::Xyxy | Encoding::Ltrb);
    let upright = if has_corners { Style { format: BoxFormat::Xyxy, ..upright } } else { upright };
    let style = options.angle.map_or(upright, |angle| upright.rotated(angle));
    let style = Style { overlap: options.overlap, ..style };
    let [mut boxes, mut scores, mut classes, mut anchors, mut counts] =
        [(); 5].map(|()| Vec::new());
    for image in images {
        let candidates = candidates(image, style, options);
        let numbers = |anchor: usize| -> Vec<f64> {
            let angle = options.angle.and(image[anchor].last());
            image[anchor][..4].iter().chain(angle).copied().collect()
        };
        let sorted: Vec<f64> = candidates.iter().flat_map(|found| numbers(found.1)).collect();
        let group =
            |found: &(f64, usize, usize)| if options.class_agnostic { 0 } else { found.2 as i64 };
        let groups = Array::vector(&candidates.iter().map(group).collect::<Vec<_>>());
        let nms_options = style.nms_options(NmsOptions::new(options.iou_threshold));
        let nms_options = nms_options.groups(&groups.view()).check(false).greedy(options.greedy);
        let kept = nms(&style.boxes(&sorted).array.view(), None, &nms_options).unwrap();
        let kept = kept.as_slice::<i64>().unwrap();

        counts.push(kept.len().min(options.max_output) as f64);
        for place in 0..options.max_output {
            let found = kept.get(place).map(|&row| candidates[row as usize]);
            scores.push(found.map_or(0.0, |found| found.0));
            anchors.push(found.map_or(-1.0, |found| found.1 as f64));
            classes.push(found.map_or(-1.0, |found| found.2 as f64));
            match found.map(|found| numbers(found.1)).as_deref() {
                None => boxes.extend(vec![0.0; style.columns()]),
                Some(&[x, y, width, height]) if !has_corners => {
                    let [dx, dy] = [width, height].map(|size| style.round(size / 2.0));
                    boxes
                        .extend([x - dx, y - dy, x + dx, y + dy].map(|corner| style.round(corner)));
                }
                Some(numbers) => boxes.extend(numbers),
            }
        }
    }
    Detections { boxes, scores, classes, anchors, counts }
}

/// The score, anchor and class of each, best first.
fn candidates(
    image: &[Vec<f64>],
    style: Style,
    options: &DetectOptions,
) -> Vec<(f64, usize, usize)> {
    let mut candidates = Vec::new();
    for (anchor, channels) in image.iter().enumerate() {
        let (factor, rest) = match options.objectness {
            true => (channels[4], &channels[5..]),
            false => (1.0, &channels[4..]),
        };
        let classes =
            options.num_classes.unwrap_or(rest.len() - usize::from(options.angle.is_some()));
        let scores: Vec<f64> =
            rest[..classes].iter().map(|score| style.round(score * factor)).collect();
        let best = scores.iter().position(|own| scores.iter().all(|other| own >= other));
        let chosen = (0..classes).filter(|&class| options.multi_label || Some(class) == best);
        candidates.extend(chosen.map(|class| (scores[class], anchor, class)));
    }
    candidates.retain(|&(score, _, class)| {
        let own = options.class_thresholds.as_ref().map(|thresholds| thresholds[class]);
        score > style.round(own.unwrap_or(options.score_threshold))
            && options.classes.as_ref().is_none_or(|wanted| wanted.contains(&class))
    });
    candidates.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap());
    candidates.truncate(options.max_candidates);
    candidates
}

/// An anchor's channels with its box decoded, and its first `scores` after the box as probabilities.
/// The last bits of the exponential and the sine are the library's to choose.
pub(super) fn decoded<R: Real>(
    channels: &[R],
    ([x, y], stride): ([usize; 2], f64),
    scores: usize,
    options: &DetectOptions,
) -> Vec<f64> {
    let (sides, rest) = channels.split_at(4 * options.bins);
    let mean = |bins: &[R]| {
        let highest = bins.iter().copied().reduce(|a, b| if b > a { b } else { a }).unwrap();
        let weights = bins.iter().map(|&value| (value - highest).shared_exp());
        let moments = weights.clone().zip(0..).map(|(weight, bin)| weight * R::from_i64(bin));
        moments.fold(R::ZERO, R::add) / weights.fold(R::ZERO, R::add)
    };
    let side = |bins: &[R]| if options.bins > 1 { mean(bins) } else { bins[0] };
    let [a, b, c, d] = [0, 1, 2, 3].map(|n| side(&sides[n * options.bins..][..options.bins]));
    let [x, y, stride, offset] = [x as f64, y as f64, stride, options.cell_offset].map(R::from_f64);
    let scaled = |numbers: [R; 4]| numbers.map(|number| number * stride);
    let numbers = match (options.encoding, options.angle) {
        (Encoding::Yolox, _) => scaled([a + x, b + y, c.shared_exp(), d.shared_exp()]),
        (Encoding::Ltrb, None) => {
            scaled([x + offset - a, y + offset - b, x + offset + c, y + offset + d])
        }
        (Encoding::Ltrb, Some(convention)) => {
            let (sin, cos) = sin_cos(rest[rest.len() - 1].into(), convention);
            let (sin, cos) = (R::from_f64(sin), R::from_f64(cos));
            let (dx, dy) = ((c - a) * R::HALF, (d - b) * R::HALF);
            let (dx, dy) = (dx * cos - dy * sin, dx * sin + dy * cos);
            scaled([x + offset + dx, y + offset + dy, a + c, b + d])
        }
        (Encoding::Xyxy, Some(_)) => [(a + c) * R::HALF, (b + d) * R::HALF, c - a, d - b],
        _ => [a, b, c, d],
    };
    let rest =
        rest.iter().enumerate().map(|(place, &value)| match options.logits && place < scores {
            true => R::ONE / (R::ONE + (R::ZERO - value).shared_exp()),
            false => value,
        });
    numbers.into_iter().chain(rest).map(Into::into).collect()
}
