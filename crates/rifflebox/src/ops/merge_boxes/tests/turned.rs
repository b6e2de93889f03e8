//! Hulls of rotated boxes and quads, and means. The Python tests compare them with NumPy's.

use crate::testing::scenes::{self, CROWDED, IDENTICAL};
use crate::testing::{Array, Boxes, Rect, Report, Style, refused, same_elements};
use crate::{DType, Device, ErrorKind, MergeMethod, MergeOptions, Result, merge_boxes};

const ROTATED: Style = Style::ROTATED.of(DType::F64).ios();
const QUAD: Style = Style::QUAD.of(DType::F64).ios();

/// The boxes, and then the owners.
fn merged(
    boxes: &Boxes,
    scores: &[f64],
    options: MergeOptions<'_>,
    device: &Device,
) -> Result<[Vec<f64>; 2]> {
    let (options, scores) = (boxes.style.merge_options(options), Array::vector(scores).to(device));
    let found = merge_boxes(&boxes.array.to(device).view(), Some(&scores.view()), &options)?;
    Ok([found.boxes, found.owners].map(|each| Array::from(each).values()))
}

fn by(method: MergeMethod) -> MergeOptions<'static> {
    MergeOptions::default().method(method)
}

#[test]
fn sanitize_pieces_that_are_written_differently_join_as_one_object() {
    let (kept, alone) =
        (Rect::new(5.0, 7.0, 40.0, 10.0, 30.0), Rect::new(500.0, 0.3, 3.0, 7.0, 11.0));
    let piece = Rect { width: 10.0, height: 40.0, ..kept.slid(0.25, 0.0).turned(-270.0) };
    let table = [
        (MergeMethod::Hull, kept.slid(0.125, 0.0).resized(1.25, 1.0)),
        (MergeMethod::Mean, kept.slid(0.0625, 0.0)),
    ];
    let mut report = Report::on_every_backend();
    for (method, joined) in table {
        for (style, is_reversed) in [(ROTATED, false), (QUAD, false), (QUAD, true)] {
            let write = |rects: &[Rect], row: usize| {
                let boxes = style.write(rects);
                let [x0, y0, x1, y1, x2, y2, x3, y3] = boxes.rows()[row];
                if is_reversed {
                    boxes.with(row, 0, &[x3, y3, x2, y2, x1, y1, x0, y0])
                } else {
                    boxes
                }
            };
            let (boxes, expected) = (write(&[piece, kept, alone], 1), write(&[joined, alone], 0));
            let expected = expected.array.values();
            report.check(format_args!("{method}, {style}, {is_reversed}"), |device| {
                let [found, owners] = merged(&boxes, &[0.25, 0.75, 0.5], by(method), device)?;
                let is_near = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-12);
                let is_untouched = found[style.columns()..] == expected[style.columns()..];
                (is_near && is_untouched && owners == [0.0, 0.0, 1.0])
                    .then_some(())
                    .ok_or(format!("{found:?}, expected {expected:?}"))
            });
        }
    }
}

fn check_bits(name: &str, boxes: &Boxes, method: MergeMethod, report: &mut Report) {
    let scores = Vec::from_iter((0..boxes.count()).map(|row| (row * 37 % 101) as f64));
    let run = |device: &Device| merged(boxes, &scores, by(method).check(false), device);
    let expected = run(&Device::Cpu).unwrap().concat();
    assert!(expected.iter().all(|number| number.is_finite()), "{name}, {method}, {}", boxes.style);
    report.check(format_args!("{name}, {method}, {}", boxes.style), |device| {
        same_elements(&run(device)?.concat(), &expected, |at| format!("element {at}"))
    });
}

#[test]
fn every_scene_has_the_same_finite_bits_everywhere() {
    let mut report = Report::on_every_backend();
    for scene in scenes::ALL {
        for style in [ROTATED, QUAD] {
            check_bits(scene.name, &scene.boxes(70, style), MergeMethod::Hull, &mut report);
        }
        for style in [Style::F32, ROTATED, QUAD] {
            check_bits(scene.name, &scene.boxes(70, style), MergeMethod::Mean, &mut report);
        }
    }
}

#[test]
fn many_boxes() {
    let mut report = Report::on_every_backend();
    check_bits("crowded", &CROWDED.boxes(8200, ROTATED), MergeMethod::Hull, &mut report);
    check_bits("crowded", &CROWDED.boxes(8200, Style::F64), MergeMethod::Mean, &mut report);
    check_bits("identical", &IDENTICAL.boxes(3000, Style::QUAD), MergeMethod::Mean, &mut report);
}

#[test]
fn only_finite_scores_that_are_not_negative_are_weights() {
    let boxes = Style::F64.boxes(&[0.0, 0.0, 8.0, 8.0, 1.0, 0.0, 9.0, 8.0]);
    let (mut report, mean) = (Report::on_every_backend(), by(MergeMethod::Mean));
    for (scores, bad_row) in
        [([1.0, -1.0], Some(1)), ([f64::INFINITY, 1.0], Some(0)), ([0.0; 2], None)]
    {
        report.check(format_args!("{scores:?}"), |device| {
            let [found, _] =
                merged(&boxes, &scores, mean.clone().check(bad_row.is_none()), device)?;
            same_elements(&found, &[0.0, 0.0, 8.0, 8.0], |at| format!("column {at}"))?;
            let Some(row) = bad_row else { return Ok(()) };
            let message = format!("merge_boxes: scores[{row}] is negative or infinite");
            refused(
                merged(&boxes, &scores, mean.clone(), device),
                ErrorKind::Value,
                &message,
                bad_row,
            )
        });
    }
}
