//! `soft_nms` against the paper's loop, on every backend.

use super::{Decay, SoftMethod, SoftNmsOptions, soft_nms};
use crate::testing::scenes::{self, CROWDED, Dice, SMALL_IMAGE, Scene};
use crate::testing::{Array, Report, Style, refused, same_elements};
use crate::{BoxIouOptions, DType, ErrorKind, box_iou};

#[derive(Clone, Copy, Debug)]
struct Case {
    count: usize,
    style: Style,
    method: SoftMethod,
    score_type: DType,
    /// What scores are drawn from. Without any, they are uniform in [0, 1).
    choices: &'static [f64],
    score_threshold: f64,
    groups: usize,
    max_output: usize,
}

const GAUSSIAN: Case = Case {
    count: 200,
    style: Style::F32,
    method: SoftMethod::Gaussian,
    score_type: DType::F32,
    choices: &[],
    score_threshold: 0.01,
    groups: 1,
    max_output: usize::MAX,
};
const LINEAR: Case = Case { method: SoftMethod::Linear, ..GAUSSIAN };
const SIGMA: f64 = 0.4;
const IOU_THRESHOLD: f64 = 0.2;

impl Case {
    /// The picked rows and their scores.
    fn expected(&self, boxes: &Array, scores: &Array, groups: &[i16]) -> (Vec<f64>, Vec<f64>) {
        let options = self.style.box_iou_options(BoxIouOptions::new());
        let overlaps =
            Array::from(box_iou(&boxes.view(), &boxes.view(), &options).unwrap()).stored_values();
        let round = |score| Style::F32.of(self.score_type).round(score);
        // The last bit of `exp` is the library's to choose; its own test holds it to the true value.
        let gaussian = Decay { sigma: SIGMA, is_gaussian: true, rounds_to_f32: false };
        let factor = |iou: f64| match self.method {
            SoftMethod::Gaussian => gaussian.factor(iou),
            SoftMethod::Linear if iou > self.style.round(IOU_THRESHOLD) => 1.0 - iou,
            SoftMethod::Linear => 1.0,
        };
        let mut open: Vec<(usize, f64)> = scores.values().into_iter().enumerate().collect();
        let mut picks = Vec::new();
        loop {
            open.retain(|&(_, score)| score > round(self.score_threshold));
            let best = (0..open.len()).reduce(|a, b| if open[b].1 > open[a].1 { b } else { a });
            let Some(best) = best.filter(|_| picks.len() < self.max_output) else { break };
            let (pick, score) = open.remove(best);
            picks.push((pick as f64, score));
            for (row, score) in open.iter_mut().filter(|(row, _)| groups[*row] == groups[pick]) {
                *score = round(*score * factor(overlaps[pick * self.count + *row]));
            }
        }
        picks.into_iter().unzip()
    }

    fn check(&self, scene: Scene, report: &mut Report) {
        let (boxes, mut dice) =
            (scene.boxes(self.count, self.style).array, Dice::new(1, self.style));
        let draw = |_| {
            if self.choices.is_empty() { dice.between(0.0, 1.0) } else { dice.pick(self.choices) }
        };
        let scores =
            Array::cast(self.score_type, &Vec::from_iter((0..self.count).map(draw)), &[self.count]);
        let groups = Vec::from_iter((0..self.count).map(|_| dice.below(self.groups) as i16));
        let expected = self.expected(&boxes, &scores, &groups);

        report.check(format_args!("{}: {self:?}", scene.name), |device| {
            let groups = Array::vector(&groups).to(device);
            let mut options = SoftNmsOptions::new()
                .method(self.method)
                .sigma(SIGMA)
                .iou_threshold(IOU_THRESHOLD)
                .score_threshold(self.score_threshold)
                .max_output(self.max_output)
                .check(scene.name != scenes::FLIPPED.name)
                .box_format(self.style.format)
                .overlap(self.style.overlap)
                .legacy_plus_one(self.style.plus_one);
            options.boxes.angle = self.style.angle;
            if self.groups > 1 {
                options = options.groups(&groups.view());
            }
            let (rows, lowered) =
                soft_nms(&boxes.to(device).view(), &scores.to(device).view(), &options)?;
            assert_eq!(lowered.dtype(), Style::F32.of(self.score_type).working_type());
            same_elements(&Array::from(rows).values(), &expected.0, |i| format!("rows[{i}]"))?;
            same_elements(&Array::from(lowered).values(), &expected.1, |i| format!("scores[{i}]"))
        });
    }
}

fn check_all(scene: Scene, cases: impl IntoIterator<Item = Case>) {
    let mut report = Report::on_every_backend();
    cases.into_iter().for_each(|case| case.check(scene, &mut report));
}

#[test]
fn sanitize_both_methods_for_every_shape() {
    let cases = |style| {
        [Case { count: 60, style, ..GAUSSIAN }, Case { count: 60, style, groups: 2, ..LINEAR }]
    };
    check_all(CROWDED, Style::KERNELS.into_iter().chain([Style::CUBOID]).flat_map(cases));
}

#[test]
fn every_scene() {
    let mut report = Report::on_every_backend();
    for &scene in scenes::ALL {
        let wide = Case { style: Style::F64, score_type: DType::F64, ..GAUSSIAN };
        let turned =
            [Case { style: Style::ROTATED, ..LINEAR }, Case { style: Style::QUAD, ..wide }];
        [GAUSSIAN, LINEAR, wide]
            .into_iter()
            .chain(turned)
            .for_each(|case| case.check(scene, &mut report));
    }
}

#[test]
fn tied_negative_and_infinite_scores_within_and_across_groups() {
    let choices = &[f64::INFINITY, 1.0, 0.5, 0.0, -0.0, -0.5, -1.0, f64::NEG_INFINITY];
    let mut cases = Vec::new();
    for (score_threshold, max_output) in [(f64::NEG_INFINITY, 1000), (-0.7, 150), (0.0, 1000)] {
        for (case, groups) in [(GAUSSIAN, 1), (GAUSSIAN, 4), (LINEAR, 4)] {
            cases.push(Case { choices, score_threshold, max_output, groups, ..case });
        }
    }
    check_all(SMALL_IMAGE, cases.clone());
    check_all(scenes::IDENTICAL, cases);
}

#[test]
fn either_measure_and_either_way_to_count_pixels() {
    let styles =
        [Style::F32.ios(), Style::F32.plus_one(), Style::F64.plus_one(), Style::ROTATED.ios()];
    check_all(
        CROWDED,
        styles.into_iter().flat_map(|style| [Case { style, ..GAUSSIAN }, Case { style, ..LINEAR }]),
    );
}

#[test]
fn unchecked_bad_rows_are_left_out() {
    let boxes =
        Style::F32.boxes(&[0.0, 0.0, 9.0, f64::NAN, 0.0, 0.0, 9.0, 9.0, 0.0, 0.0, 9.0, 9.0]).array;
    let scores = Array::vector(&[0.9, f32::NAN, 0.5]);
    Report::on_every_backend().check("one good row", |device| {
        let options = SoftNmsOptions::new().check(false);
        let (rows, _) = soft_nms(&boxes.to(device).view(), &scores.to(device).view(), &options)?;
        same_elements(&Array::from(rows).values(), &[2.0], |i| format!("rows[{i}]"))
    });
}

#[test]
fn every_type_of_score() {
    let types = [DType::F16, DType::BF16, DType::F64, DType::U8];
    check_all(
        CROWDED,
        types.map(|score_type| Case { score_type, choices: &[90.0, 35.5, 7.0], ..GAUSSIAN }),
    );
}

#[test]
fn any_number_of_boxes_and_picks() {
    let sizes = [0, 1, 16, 17, 511, 513, 2049].map(|count| Case { count, ..GAUSSIAN });
    let limited =
        [0, 1, 30].map(|max_output| Case { count: 2100, groups: 3, max_output, ..LINEAR });
    check_all(CROWDED, sizes.into_iter().chain(limited));
}

/// The CPU cuts these into parts that do not touch.
#[test]
fn large_groups_of_separate_clusters() {
    let (count, choices) = (super::cpu::WORTH_SPLITTING + 70, &[1.0, 0.5, 0.0, -0.5][..]);
    let tied = Case { count, choices, score_threshold: -1.0, ..GAUSSIAN };
    let turned = Case { count, style: Style::ROTATED, max_output: count / 3, ..LINEAR };
    for scene in [scenes::SITES, scenes::NO_AREA, scenes::SPARSE] {
        check_all(scene, [Case { count, ..GAUSSIAN }, tied, turned]);
    }
}

#[test]
fn bad_values_and_options_are_refused() {
    let good = CROWDED.boxes(3, Style::F32);
    let (scores, nan) = (Array::vector(&[0.5f32; 3]), Array::vector(&[0.5, f32::NAN, 0.5]));
    let table = [
        (good.with(2, 0, &[f64::INFINITY]), &scores, 0.5, "boxes[2] has a coordinate", Some(2)),
        (good.with(2, 0, &[f64::INFINITY]), &nan, 0.5, "scores[1] is NaN", Some(1)),
        (good.clone(), &scores, 0.0, "sigma is 0.0, but must be positive", None),
        (good.clone(), &scores, f64::NAN, "sigma is NaN", None),
    ];
    let mut report = Report::on_every_backend();
    for (boxes, scores, sigma, message, position) in table {
        report.check(message, |device| {
            let options = SoftNmsOptions::new().sigma(sigma);
            let result =
                soft_nms(&boxes.array.to(device).view(), &scores.to(device).view(), &options);
            refused(result, ErrorKind::Value, &format!("soft_nms: {message}"), position)
        });
    }
}

/// The paper's loop is too slow for these, and other tests hold the CPU to it.
#[cfg(feature = "cuda")]
fn check_against_the_cpu(scene: Scene, count: usize, style: Style, groups: usize, picks: usize) {
    let Some(stream) = crate::testing::gpu() else { return };
    let (boxes, mut dice) = (scene.boxes(count, style).array, Dice::new(2, style));
    let scores = Array::vector(&Vec::from_iter((0..count).map(|_| dice.between(0.0, 1.0) as f32)));
    let labels = Array::vector(&Vec::from_iter((0..count).map(|_| dice.below(groups) as i32)));
    let run = |device: &crate::Device| {
        let [boxes, scores, labels] = [&boxes, &scores, &labels].map(|array| array.to(device));
        let mut options =
            SoftNmsOptions::new().box_format(style.format).groups(&labels.view()).max_output(picks);
        options.boxes.angle = style.angle;
        let (rows, lowered) = soft_nms(&boxes.view(), &scores.view(), &options).unwrap();
        [rows, lowered].map(|result| Array::from(result).values())
    };
    let is_right = run(&crate::Device::Cuda(stream)) == run(&crate::Device::Cpu);
    assert!(is_right, "{}: {count} of {style:?} in {groups} groups", scene.name);
}

/// The first is one component of more runs than a block has threads, whose searches give up.
#[cfg(feature = "cuda")]
#[test]
fn sanitize_a_large_crowd_and_many_components() {
    check_against_the_cpu(scenes::IDENTICAL, 33_000, Style::F32, 1, 20);
    check_against_the_cpu(scenes::SPARSE, 2000, Style::F32, 3, usize::MAX);
}

#[cfg(feature = "cuda")]
#[test]
fn a_gpu_agrees_on_large_scenes() {
    for style in Style::KERNELS {
        for (scene, count, groups, picks) in [
            (CROWDED, 20_000, 1, usize::MAX),
            (CROWDED, 20_000, 300, 5000),
            (scenes::SPARSE, 300_000, 1, usize::MAX),
            (scenes::COVERED, 40_000, 2, 3000),
            (scenes::CHAIN, 600_000, 1, 20_000),
        ] {
            check_against_the_cpu(scene, count, style, groups, picks);
        }
    }
}
