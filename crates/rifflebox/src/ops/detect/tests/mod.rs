//! `detect` against its reference, on every backend.

mod raw;

use super::{DetectOptions, Detections, HeadLayout, detect, detect_into, detect_spec, reference};
use crate::testing::scenes::{Dice, SMALL_IMAGE, SPARSE};
use crate::testing::{ANGLES, Array, FLOATS, Report, Style, Verdict, refused, same_elements};
use crate::{Angle, DType, ErrorKind, Tensor};

const LAYOUTS: [HeadLayout; 2] = [HeadLayout::ChannelsFirst, HeadLayout::ChannelsLast];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scores {
    /// About one anchor in five passes the default threshold.
    Random,
    /// Few different ones, and NaN, infinities and bad boxes among them.
    Odd,
}

#[derive(Clone, Debug)]
struct Case {
    images: usize,
    anchors: usize,
    classes: usize,
    extras: usize,
    dtype: DType,
    scores: Scores,
    options: DetectOptions,
}

impl Case {
    fn new(images: usize, anchors: usize, classes: usize, options: DetectOptions) -> Self {
        Self {
            images,
            anchors,
            classes,
            extras: 0,
            dtype: DType::F32,
            scores: Scores::Random,
            options,
        }
    }

    /// With its channels last.
    fn head(&self) -> Array {
        let options = &self.options;
        let style = options.angle.map_or(Style::F32, |angle| Style::F32.rotated(angle));
        let scene = if self.anchors > 5000 { SPARSE } else { SMALL_IMAGE };
        let (mut dice, mut values) = (Dice::new(self.classes, style), Vec::new());
        for rect in scene.rects(self.images * self.anchors, style) {
            let start = values.len();
            values.extend([rect.x, rect.y, rect.width, rect.height]);
            values.extend(options.objectness.then(|| dice.pick(&[0.0, 0.3, 0.9, 1.0, 1.0])));
            let is_seen = dice.below(5) == 0;
            values.extend((0..self.classes).map(|_| match self.scores {
                Scores::Random => dice.between(0.0, 1.0).powi(8) * if is_seen { 1.0 } else { 0.2 },
                Scores::Odd => dice.pick(&[-0.0, 0.0, 0.25, 0.5, 1.0, -1.0]),
            }));
            values.extend((0..self.extras).map(|_| 9.0));
            values.extend(options.angle.map(|_| rect.degrees));
            if self.scores == Scores::Odd && is_seen {
                let channel = start + dice.below(values.len() - start);
                values[channel] = dice.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -3.0]);
            }
        }
        let others = 4 + usize::from(options.objectness) + usize::from(options.angle.is_some());
        Array::cast(
            self.dtype,
            &values,
            &[self.images, self.anchors, others + self.classes + self.extras],
        )
    }

    /// In both layouts, each with either axis innermost in memory.
    fn check(mut self, report: &mut Report) {
        self.options.num_classes = (self.extras > 0).then_some(self.classes);
        self.options.check = self.scores == Scores::Random;
        let by_anchor = self.head();
        let (values, channels) = (by_anchor.values(), by_anchor.shape()[2]);
        let mut anchors = values.chunks(channels).map(<[f64]>::to_vec);
        let images: Vec<_> =
            (0..self.images).map(|_| anchors.by_ref().take(self.anchors).collect()).collect();
        let expected = reference::detect(&images, self.dtype, &self.options);
        let by_channel = Array::cast(
            self.dtype,
            &by_anchor.swapped(1, 2).values(),
            by_anchor.swapped(1, 2).shape(),
        );

        let heads = [
            by_channel.clone(),
            by_anchor.clone(),
            by_anchor.swapped(1, 2),
            by_channel.swapped(1, 2),
        ];
        let variants = if self.anchors > 5000 { 2 } else { 4 };
        for (head, layout) in heads.iter().zip(LAYOUTS.into_iter().cycle()).take(variants) {
            let case = format!("{layout}, strides {:?}: {self:?}", head.view().strides());
            report.check(case, |device| {
                let found = detect(&head.to(device).view(), &self.options.clone().layout(layout))?;
                same_detections(found, &expected)
            });
        }
    }
}

fn same_detections(found: Detections, expected: &Detections<Vec<f64>>) -> Verdict {
    let fields = [
        ("counts", found.counts, &expected.counts),
        ("anchors", found.anchors, &expected.anchors),
        ("classes", found.classes, &expected.classes),
        ("scores", found.scores, &expected.scores),
        ("boxes", found.boxes, &expected.boxes),
    ];
    fields.into_iter().try_for_each(|(name, found, expected)| {
        same_elements(&Array::from(found).values(), expected, |i| format!("{name}[{i}]"))
    })
}

fn check_all(cases: impl IntoIterator<Item = Case>) {
    let mut report = Report::on_every_backend();
    cases.into_iter().for_each(|case| case.check(&mut report));
}

fn with_and_without_multi_label(options: DetectOptions) -> [DetectOptions; 2] {
    [options.clone(), options.multi_label(true)]
}

#[test]
fn sanitize_every_kernel() {
    let rotated = DetectOptions::new().angle(Angle::CwDegrees).objectness(true).max_candidates(9);
    let options =
        [DetectOptions::new(), rotated].into_iter().flat_map(with_and_without_multi_label);
    check_all(options.map(|options| Case::new(2, 150, 11, options.max_output(40))));
}

#[test]
fn every_mix_of_options() {
    let mut dice = Dice::new(0, Style::F32);
    check_all((0..120).map(|_| {
        let mut options = DetectOptions::new()
            .objectness(dice.pick(&[false, true]))
            .multi_label(dice.pick(&[false, true]))
            .class_agnostic(dice.pick(&[false, false, true]))
            .score_threshold(dice.pick(&[0.25, 0.25, 0.001, 0.0, -2.0, f64::NEG_INFINITY, 0.9]))
            .iou_threshold(dice.pick(&[0.45, 0.0, 0.7, 1.0]))
            .max_candidates(dice.pick(&[1, 17, 100, 30_000, usize::MAX]))
            .max_output(dice.pick(&[1, 10, 300]));
        let angle = dice.pick(&ANGLES);
        options.angle = dice.pick(&[None, Some(angle)]);
        let classes = dice.pick(&[1, 2, 5, 8, 16, 17, 33, 81]);
        Case {
            extras: dice.pick(&[0, 3]),
            dtype: dice.pick(&FLOATS),
            scores: dice.pick(&[Scores::Random, Scores::Odd]),
            ..Case::new(1 + dice.below(3), 1 + dice.below(200), classes, options)
        }
    }));
}

#[test]
fn integer_heads_are_worked_in_f64() {
    let case =
        |dtype| Case { dtype, scores: Scores::Odd, ..Case::new(2, 100, 9, DetectOptions::new()) };
    check_all([DType::U8, DType::I32].map(case));
}

#[test]
fn nothing_to_read_or_no_room_to_write() {
    let plain = DetectOptions::new;
    let table = [
        (0, 9, plain()),
        (2, 0, plain()),
        (2, 9, plain().max_output(0)),
        (2, 9, plain().max_candidates(0)),
        (2, 9, plain().score_threshold(f64::INFINITY)),
    ];
    check_all(table.into_iter().flat_map(|(images, anchors, options)| {
        with_and_without_multi_label(options).map(|options| Case::new(images, anchors, 3, options))
    }));
}

/// These cross the CPU's tiles, threads and pruning, and each of the GPU's ways to pick the best.
#[test]
fn many_anchors_with_few_or_all_passing() {
    let all = || DetectOptions::new().score_threshold(-1.0);
    let table = [
        (300, 40, 3, DetectOptions::new().max_output(5)),
        (5, 1025, 80, DetectOptions::new()),
        (1, 8400, 80, all().max_candidates(1000)),
        (2, 8400, 9, all().multi_label(true)),
        (300, 130, 9, all().multi_label(true).max_candidates(50).max_output(5)),
        (2, 40_000, 2, all()),
        (2, 40_000, 2, all().max_candidates(35_000).max_output(35_000)),
        (1, 131_072, 1, all().max_candidates(2000)),
        (1, 131_073, 1, all().max_candidates(2000)),
    ];
    check_all(table.into_iter().flat_map(|(images, anchors, classes, options)| {
        let case = Case::new(images, anchors, classes, options);
        [Case { scores: Scores::Odd, ..case.clone() }, case]
    }));
}

/// With this many tiles, a GPU gathers each with a single warp.
#[test]
fn sanitize_many_images() {
    let options = DetectOptions::new().score_threshold(0.0).max_output(20);
    check_all([Case::new(400, 150, 2, options)]);
}

#[test]
fn results_go_into_strided_outputs_and_nowhere_else() {
    let head = [[5.0, 5.0, 10.0, 10.0, 0.8], [50.0, 5.0, 10.0, 10.0, 0.9f32]];
    let options = DetectOptions::new().layout(HeadLayout::ChannelsLast).max_output(1);
    Report::on_every_backend().check("two images", |device| {
        let head = Tensor::from_slice(head.as_flattened(), &[2, 1, 5], device)?;
        let reals = |len| Tensor::from_slice(&vec![7.0f32; len], &[len], device);
        let integers = || Tensor::from_slice(&[7i64; 3], &[3], device);
        let (mut boxes, mut scores) = (reals(8)?, reals(3)?);
        let (mut classes, mut anchors, mut counts) = (integers()?, integers()?, integers()?);
        let mut out = Detections {
            boxes: boxes.strided_view_mut(&[2, 1, 4], &[1, 1, 2], 0)?,
            scores: scores.strided_view_mut(&[2, 1], &[-2, 1], 2)?,
            classes: classes.strided_view_mut(&[2, 1], &[1, 1], 1)?,
            anchors: anchors.strided_view_mut(&[2, 1], &[2, 1], 0)?,
            counts: counts.strided_view_mut(&[2], &[2], 0)?,
        };
        detect_into(&head.view(), &options, &mut out)?;
        assert_eq!(boxes.to_vec::<f32>()?, [0.0, 45.0, 0.0, 0.0, 10.0, 55.0, 10.0, 10.0]);
        assert_eq!(scores.to_vec::<f32>()?, [0.9, 7.0, 0.8]);
        let integers = [classes.to_vec::<i64>()?, anchors.to_vec()?, counts.to_vec()?];
        assert_eq!(integers, [[7, 0, 0], [0, 7, 0], [1, 7, 1]]);
        Ok(())
    });
}

#[test]
fn a_head_with_few_anchors_needs_no_layout_if_it_can_be_read_one_way_only() {
    let spec =
        |shape, options| detect_spec(&Array::filled(DType::F32, 0.0, shape).view(), &options);
    spec(&[1, 84, 4], DetectOptions::new()).unwrap();
    spec(&[1, 84, 20], DetectOptions::new().num_classes(80)).unwrap();
    spec(&[1, 84, 20], DetectOptions::new().layout(HeadLayout::ChannelsFirst)).unwrap();
}

/// Two images of 600 anchors, where each of `rows` stands so many times, and the rest pass nothing.
fn check_census(rows: &[(usize, [f64; 6])], refusal: Option<&str>, report: &mut Report) {
    const CLASSES: usize = 9;
    let given = rows.iter().flat_map(|&(count, row)| std::iter::repeat_n(row, count));
    let given: Vec<_> = given.collect();
    // Spread over both images and several blocks.
    let row = |anchor: usize| {
        given.get(anchor * 7 % 1200).copied().unwrap_or([0.0, 0.0, -9.0, 9.0, 0.1, 0.1])
    };
    let channels = |anchor| row(anchor).into_iter().chain([0.0; CLASSES - 2]);
    let values = Vec::from_iter((0..1200).flat_map(channels));
    for (dtype, multi_label, max_candidates) in [(DType::F32, false, 30_000), (DType::F64, true, 1)]
    {
        let by_anchor = Array::cast(dtype, &values, &[2, 600, 4 + CLASSES]);
        let by_channel =
            Array::cast(dtype, &by_anchor.swapped(1, 2).values(), &[2, 4 + CLASSES, 600]);
        for (head, layout) in [by_channel, by_anchor].iter().zip(LAYOUTS) {
            let options = DetectOptions::new()
                .layout(layout)
                .multi_label(multi_label)
                .max_candidates(max_candidates);
            report.check(format_args!("{rows:?}, {options:?}"), |device| {
                let run = |check| detect(&head.to(device).view(), &options.clone().check(check));
                run(false)?;
                match (run(true), refusal) {
                    (Ok(_), None) => Ok(()),
                    (Err(error), Some(cause)) if error.to_string().contains(cause) => Ok(()),
                    (found, _) => Err(format!("gave {:?}, expected {refusal:?}", found.map(drop))),
                }
            });
        }
    }
}

#[test]
fn sanitize_a_head_that_is_something_else_is_refused() {
    let good = [50.0, 50.0, 9.0, 9.0, 0.9, 0.8];
    let (flipped, undecoded) = ([50.0, 50.0, 9.0, -1.0, 0.5, 0.0], [0.5, -2.0, 0.2, 1.6, 0.5, 0.0]);
    let scoring = |score| [50.0, 50.0, 9.0, 9.0, 0.0, score];
    let table: [(&[_], _); 10] = [
        (&[], None),
        (&[(300, good), (1, scoring(1.0009))], None),
        (&[(300, good), (1, scoring(1.25)), (1, scoring(814.0))], Some("a score of 814,")),
        (&[(1, flipped)], None),
        (&[(2, flipped), (1, good)], Some("has 3 candidates, and 2 have")),
        (&[(300, undecoded), (300, good)], None),
        (&[(301, undecoded), (300, good)], Some("has 601 candidates, and 301 have")),
        (&[(2, undecoded), (2, flipped), (3, good)], Some("has 7 candidates, and 4 have")),
        // Coordinates from 0 to 1, and small boxes beside the origin.
        (&[(9, [0.5, 0.5, 1.0, 1.0, 0.9, 0.0])], None),
        (&[(9, [2.5, 1.0, 5.0, 2.0, 0.9, 0.0])], None),
    ];
    let mut report = Report::on_every_backend();
    table.into_iter().for_each(|(rows, refusal)| check_census(rows, refusal, &mut report));
}

#[test]
fn wrong_heads_and_options_are_refused() {
    let plain = DetectOptions::new;
    let table = [
        (
            &[84, 9][..],
            plain(),
            "head has shape [84, 9], but layout \"channels_first\" needs [B, ch",
        ),
        (&[1, 5, 9], plain().objectness(true), "head has shape [1, 5, 9], so 5 channels in layout"),
        (&[1, 8, 9], plain().num_classes(5), "head has shape [1, 8, 9], so 8 channels in layout"),
        (&[1, 9, 8], plain(), "head has shape [1, 9, 8], so more channels than anchors: pass lay"),
        (&[1, 8, 9], plain().num_classes(0), "num_classes is 0"),
        (&[1, 8, 9], plain().iou_threshold(1.5), "iou_threshold is 1.5"),
        (&[1, 8, 9], plain().score_threshold(f64::NAN), "score_threshold is NaN"),
        (&[0, 5, 1 << 31], plain(), "the number of anchors is 2147483648, above the limit"),
        (&[0, 6, 1 << 30], plain().multi_label(true), "anchors times classes is"),
        (&[0, 1 << 30, 1 << 30], plain(), "anchors times classes is"),
    ];
    for (shape, options, message) in table {
        let result = detect_spec(&Array::filled(DType::F32, 0.0, shape).view(), &options);
        refused(result, ErrorKind::Value, &format!("detect: {message}"), None).unwrap();
    }
    let flags = Array::filled(DType::Bool, 0.0, &[1, 5, 1]);
    refused(detect(&flags.view(), &plain()), ErrorKind::Type, "detect: head is bool", None)
        .unwrap();
}
