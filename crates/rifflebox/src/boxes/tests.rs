//! What all operators on boxes have in common: the census, and the ways to write quads.

use crate::testing::scenes::CROWDED;
use crate::testing::{Array, Report, Style, Verdict, refused, same_elements};
use crate::*;

/// Every operator that takes a census.
type Checked = fn(&View<'_>, &View<'_>, Style, bool) -> Result<()>;
const CHECKED: [(&str, Checked); 3] = [
    ("nms", |boxes, scores, style, check| {
        nms(boxes, Some(scores), &style.nms_options(NmsOptions::default()).check(check)).map(drop)
    }),
    ("merge_boxes", |boxes, scores, style, check| {
        let options = style.merge_options(MergeOptions::default());
        merge_boxes(boxes, Some(scores), &options.check(check)).map(drop)
    }),
    ("soft_nms", |boxes, scores, style, check| {
        let options =
            SoftNmsOptions::new().box_format(style.format).legacy_plus_one(style.plus_one);
        let options = style.angle.into_iter().fold(options, SoftNmsOptions::angle);
        soft_nms(boxes, scores, &options.max_output(3).check(check)).map(drop)
    }),
];

/// Each has this many odd boxes among so many, and is refused or not.
const COUNTS: [(usize, usize, bool); 8] = [
    (1, 1, false),
    (2, 2, true),
    (2, 3, true),
    (2, 4, false),
    (1500, 3000, false),
    (1501, 3000, true),
    (4500, 9001, false),
    (4501, 9001, true),
];

/// The odd boxes come last, which a census that stops early must still see.
fn check_counts(style: Style, [good, odd]: [[f64; 5]; 2], sign: Option<&str>, report: &mut Report) {
    for (odd_count, count, is_majority) in COUNTS {
        let row = |row| {
            if row < count - odd_count { good } else { odd }.into_iter().take(style.columns())
        };
        let boxes = style.boxes(&Vec::from_iter((0..count).flat_map(row))).array;
        let scores = Array::filled(DType::F32, 1.0, &[count]);
        for (name, run) in CHECKED {
            report.check(
                format_args!("{name}, {style}: {odd_count} of {count} are {odd:?}"),
                |device| {
                    let run = |check| {
                        run(&boxes.to(device).view(), &scores.to(device).view(), style, check)
                    };
                    run(false)?;
                    match sign.filter(|_| is_majority) {
                        Some(sign) => {
                            let message = format!("{name}: {odd_count} of {count} boxes {sign}");
                            refused(run(true), ErrorKind::Value, &message, None)
                        }
                        None => Ok(run(true)?),
                    }
                },
            );
        }
    }
}

#[test]
fn sanitize_a_majority_of_flipped_boxes_is_refused() {
    let (mut report, flipped) =
        (Report::on_every_backend(), Some("have a negative width or height"));
    let xywh = Style { format: BoxFormat::Xywh, ..Style::F32.of(DType::I32) };
    let good = [10.0, 10.0, 30.0, 30.0, 0.0];
    let table = [
        (Style::F32, [10.0, 30.0, 30.0, 10.0, 0.0], flipped),
        (xywh, [10.0, 10.0, -5.0, 5.0, 0.0], flipped),
        (Style::ROTATED, [10.0, 10.0, 5.0, -5.0, 0.0], flipped),
    ];
    table
        .into_iter()
        .for_each(|(style, odd, sign)| check_counts(style, [good, odd], sign, &mut report));
}

#[test]
fn only_a_size_below_zero_is_flipped() {
    let (mut report, good) = (Report::on_every_backend(), [10.0, 10.0, 30.0, 30.0, 0.0]);
    check_counts(Style::F64, [good, [10.0, 10.0, 10.0, 30.0, 0.0]], None, &mut report);
    check_counts(Style::F32.plus_one(), [good, [10.0, 10.0, 9.0, 30.0, 0.0]], None, &mut report);
}

#[test]
fn a_majority_of_boxes_that_f32_cannot_hold_is_refused() {
    let (mut report, far) = (Report::on_every_backend(), Some("lie so far from the origin"));
    let [xywh, cxcywh] =
        [BoxFormat::Xywh, BoxFormat::Cxcywh].map(|format| Style { format, ..Style::F32 });
    // A step of `f32` is 1 from 2^23 on.
    let table = [
        (cxcywh, [-1.3e7, 100.0, 15.9, 99.0, 0.0], far),
        (xywh, [100.0, 1.3e7, 99.0, 0.3, 0.0], far),
        (cxcywh, [1.3e7, 1.3e7, 16.0, 16.0, 0.0], None),
        (cxcywh, [1.3e7, 1.3e7, 0.0, 0.0, 0.0], None),
        (cxcywh.of(DType::F64), [1.3e7, 1.3e7, 0.3, 0.3, 0.0], None),
        (Style::ROTATED, [1.3e7, 1.3e7, 0.3, 0.3, 0.0], None),
    ];
    let good = [10.0, 10.0, 30.0, 30.0, 0.0];
    table
        .into_iter()
        .for_each(|(style, odd, sign)| check_counts(style, [good, odd], sign, &mut report));
}

fn same_arrays(
    found: impl IntoIterator<Item = Tensor>,
    expected: impl IntoIterator<Item = Tensor>,
) -> Verdict {
    found.into_iter().zip(expected).enumerate().try_for_each(|(result, (found, expected))| {
        assert_eq!(found.shape(), expected.shape());
        let (found, expected) = (Array::from(found).values(), Array::from(expected).values());
        same_elements(&found, &expected, |i| format!("element {i} of result {result}"))
    })
}

#[test]
fn quads_may_have_an_axis_for_their_corners() {
    const COUNT: usize = 50;
    let numbers = CROWDED.boxes(COUNT, Style::QUAD).array.values();
    let with_gaps: Vec<f64> =
        numbers.chunks(2).flat_map(|corner| [corner[0], corner[1], -7.0]).collect();
    let scores = Array::filled(DType::F32, 1.0, &[COUNT]);
    Report::on_every_backend().check("dense, and with a third number at each corner", |device| {
        let dense = Tensor::from_slice(&numbers, &[COUNT, 8], device)?;
        let with_gaps = Tensor::from_slice(&with_gaps, &[COUNT, 12], device)?;
        let scores = scores.to(device);
        let results = |quads: &View<'_>, batch: &View<'_>| -> Result<_> {
            Ok([
                nms(quads, None, &NmsOptions::new(0.1))?,
                nms_padded(batch, None, &NmsOptions::new(0.1))?.0,
                soft_nms(quads, &scores.view(), &SoftNmsOptions::new())?.1,
                box_iou(quads, quads, &BoxIouOptions::new())?,
                box_iou(&dense.view(), quads, &BoxIouOptions::new().aligned(true))?,
            ])
        };
        [(&dense, 2), (&with_gaps, 3)].into_iter().try_for_each(|(stored, step)| {
            let quads = stored.strided_view(&[COUNT, 4, 2], &[4 * step, step, 1], 0)?;
            let batch = stored.strided_view(&[1, COUNT, 4, 2], &[0, 4 * step, step, 1], 0)?;
            let flat_batch = dense.strided_view(&[1, COUNT, 8], &[0, 8, 1], 0)?;
            same_arrays(results(&quads, &batch)?, results(&dense.view(), &flat_batch)?)
        })
    });
}
