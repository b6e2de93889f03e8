//! The order of boxes, and the options that cut it short.

use super::{Case, FEW, MANY, check_all};
use crate::DType;
use crate::ops::nms::reference;
use crate::testing::scenes::{APART, CROWDED, Dice, SPARSE};
use crate::testing::{Array, FLOATS, INTEGERS, Report, Style};

/// Scenes in which many boxes are kept, so that the order shows, and many are dropped.
fn scenes() -> [Case; 2] {
    [FEW, MANY].map(|count| Case::new(CROWDED, count, Style::F32).at(0.7))
}

fn check_scores(dtypes: &[DType], score: fn(&mut Dice) -> f64) {
    let scored = |case: Case| dtypes.iter().map(move |&dtype| case.scored(dtype, score));
    check_all(scenes().into_iter().flat_map(scored));
}

#[test]
fn ties_go_to_the_lower_row() {
    check_scores(&FLOATS, |_| 0.5);
    check_scores(&FLOATS, |dice| dice.below(4) as f64);
    check_scores(&FLOATS, |dice| dice.pick(&[0.0, -0.0]));
}

/// The CPU changes its method when the best score is shared by over 256 boxes.
#[test]
fn ties_that_begin_after_some_boxes_are_kept() {
    let case = Case::new(CROWDED, 500, Style::F32).at(0.7);
    let scored = |dtype| case.scored(dtype, |dice| dice.between(0.0, 1.0).max(0.9));
    check_all([DType::F32, DType::F64].map(scored));
}

#[test]
fn scores_of_any_sign_and_size() {
    check_scores(&FLOATS, |dice| dice.pick(&[-1.0, 1.0]) * dice.magnitude(1e-50, 1e50));
    check_scores(&FLOATS, |dice| {
        let size =
            dice.pick(&[0.0, 5e-324, 1e-45, 6e-8, 1.0, f32::MAX.into(), f64::MAX, f64::INFINITY]);
        dice.pick(&[size, -size])
    });
}

#[test]
fn scores_that_differ_only_in_their_last_bits() {
    check_scores(&[DType::F32], |dice| 1.0 + dice.below(500) as f64 * f64::from(f32::EPSILON));
    check_scores(&[DType::F64], |dice| 1.0 + dice.below(500) as f64 * f64::EPSILON);
    check_scores(&[DType::U32, DType::I32, DType::I64], |dice| 2e9 + dice.below(500) as f64);
}

#[test]
fn integer_scores_are_compared_as_f64() {
    check_scores(&INTEGERS, |dice| dice.pick(&[-1.0, 1.0]) * dice.magnitude(0.5, 1e20));

    let case = Case::new(APART, 3, Style::F32);
    let scores = Array::vector(&[1i64 << 53, (1 << 53) + 1, (1 << 53) + 2]);
    Case { scores: Some(scores), ..case }.expect(&[2, 0, 1], &mut Report::on_every_backend());
}

#[test]
fn sorted_reversed_and_absent_scores() {
    check_all(scenes().into_iter().flat_map(|case| {
        let ramp = |step: f64| {
            let mut score = 0.0;
            case.scored(DType::F32, |_| {
                score += step;
                score
            })
        };
        let unscored = Case { scores: None, ..case.clone() };
        [ramp(1.0).noted("rising"), ramp(-1.0).noted("falling"), unscored.in_groups(3), unscored]
    }));
}

#[test]
fn score_threshold_is_strict_and_rounded_to_the_scores_type() {
    let mut report = Report::on_every_backend();
    // In `f32`, 0.1 rounds up and 0.7 rounds down.
    let levels = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 0.1, 0.7, 2.0, f64::INFINITY];
    let floors = levels.into_iter().chain([0.1f64.next_down(), 0.09997, 1.5, 1e300, -1e300]);
    let [few, many] = scenes();
    for dtype in FLOATS.into_iter().chain([DType::I8, DType::U64]) {
        let case = few.scored(dtype, |dice| dice.pick(&levels));
        for floor in floors.clone() {
            Case { score_threshold: Some(floor), ..case.clone() }.check(&mut report);
        }
    }
    for floor in [0.01, 0.5, 0.999, 1.0] {
        let case = Case { score_threshold: Some(floor), ..many.clone() };
        case.check(&mut report);
        case.in_groups(5).limited(100).check(&mut report);
    }
}

#[test]
fn max_output_keeps_the_start_of_the_full_result() {
    let mut report = Report::on_every_backend();
    let sizes = [(CROWDED, FEW), (CROWDED, MANY), (SPARSE, MANY)];
    for ((scene, count), style) in sizes.into_iter().zip([Style::ROTATED, Style::F32, Style::F64]) {
        let plain = Case::new(scene, count, style).at(0.1);
        for case in [plain.in_groups(3), plain.in_groups(200), plain] {
            let all = reference::nms(&case);
            let kept = all.len();
            for limit in [0, 1, 2, 33, kept / 2, kept - 1, kept, kept + 1, usize::MAX] {
                case.limited(limit).expect(&all[..limit.min(kept)], &mut report);
            }
        }
    }
}
