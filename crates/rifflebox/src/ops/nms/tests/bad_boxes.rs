//! NaN scores, and coordinates or areas that are not finite.

use super::{Case, FEW, MANY, check_all};
use crate::testing::scenes::CROWDED;
use crate::testing::{Array, FLOATS, Report, Style, refused};
use crate::{BoxFormat, DType, ErrorKind};

impl Case {
    fn with_nan_score(&self, row: usize) -> Self {
        let scores = self.scores.as_ref().unwrap();
        let mut values = scores.values();
        // Either sign, since the two sort to opposite ends by their bits.
        values[row] = if row.is_multiple_of(2) { f64::NAN } else { -f64::NAN };
        Self { scores: Some(Array::cast(scores.dtype(), &values, scores.shape())), ..self.clone() }
    }

    fn with_nan_box(&self, row: usize) -> Self {
        Self { boxes: self.boxes.with(row, 1, &[f64::NAN]), ..self.clone() }
    }

    fn unchecked(&self) -> Self {
        Self { check: false, ..self.clone() }
    }

    fn expect_fault(&self, argument: &str, row: usize, report: &mut Report) {
        let message = format!("nms: {argument}[{row}] ");
        report
            .check(self, |device| refused(self.run(device), ErrorKind::Value, &message, Some(row)));
    }
}

#[test]
fn every_kind_of_bad_box_is_reported_or_dropped() {
    let mut report = Report::on_every_backend();
    for style in FLOATS.into_iter().flat_map(Style::every_format).filter(|style| !style.plus_one) {
        let good = Case::new(CROWDED, 20, style).scored(style.dtype, |dice| dice.between(0.0, 1.0));
        for boxes in good.boxes.spoiled_at(7) {
            let case = Case { boxes: boxes.clone(), ..good.clone() }
                .noted(format!("{:?}", boxes.rows()[7]));
            case.expect_fault("boxes", 7, &mut report);
            case.unchecked().check(&mut report);
        }
        good.with_nan_score(7).expect_fault("scores", 7, &mut report);
    }
}

#[test]
fn a_corner_or_a_side_that_overflows_makes_a_bad_box() {
    let mut report = Report::on_every_backend();
    let rows =
        [(BoxFormat::Xywh, [3e38, 0.0, 3e38, 0.5]), (BoxFormat::Xyxy, [-3e38, 0.0, 3e38, 0.5])];
    for (format, row) in rows {
        let case = Case::sorted("overflow", Style { format, ..Style::F32 }.boxes(&row));
        case.expect_fault("boxes", 0, &mut report);
    }
}

#[test]
fn a_rotated_area_may_pass_the_range_of_f32() {
    let boxes = Style::ROTATED.boxes([[0.0, 0.0, 3e38, 3e38, 30.0]; 2].as_flattened());
    Case::sorted("vast", boxes).expect(&[0], &mut Report::on_every_backend());
}

#[test]
fn the_first_bad_row_is_the_one_reported() {
    let mut report = Report::on_every_backend();
    for (count, style) in [(FEW, Style::ROTATED), (MANY, Style::F64), (12 * MANY, Style::F32)] {
        let (good, last) = (Case::new(CROWDED, count, style), count - 1);
        for first in [0, count / 3, last - 1] {
            let table = [
                (good.with_nan_box(first).with_nan_box(last), "boxes"),
                (good.with_nan_box(first).with_nan_score(last), "boxes"),
                (good.with_nan_box(first).with_nan_score(first), "boxes"),
                (good.with_nan_score(first).with_nan_box(first + 1).in_groups(4), "scores"),
            ];
            table
                .iter()
                .for_each(|(case, argument)| case.expect_fault(argument, first, &mut report));
        }
        good.with_nan_score(last).expect_fault("scores", last, &mut report);
    }
}

#[test]
fn a_bad_row_is_reported_even_where_it_could_not_be_kept() {
    let mut report = Report::on_every_backend();
    for count in [FEW, MANY] {
        let case = Case::new(CROWDED, count, Style::F32).with_nan_box(count - 1);
        let unscored = Case { scores: None, ..case.clone() };
        let too_low = Case { score_threshold: Some(2.0), ..case.clone() };
        for case in [case.limited(0), case.at(1.0), unscored.limited(1), too_low] {
            case.expect_fault("boxes", count - 1, &mut report);
        }
    }
}

#[test]
fn unchecked_bad_rows_are_dropped_and_drop_nobody() {
    let sizes = Style::KERNELS.into_iter().flat_map(|style| [(FEW, style), (MANY, style)]);
    check_all(sizes.flat_map(|(count, style)| {
        let good = Case::new(CROWDED, count, style).unchecked();
        let mut values = good.boxes.array.values();
        values.iter_mut().step_by(23).for_each(|value| *value = f64::INFINITY);
        let bad_boxes = Case { boxes: style.boxes(&values), ..good.clone() };
        let bad_both = bad_boxes.scored(DType::F32, |dice| {
            dice.pick(&[f64::NAN, -f64::NAN, f64::NEG_INFINITY, 0.0, 1.0, f64::INFINITY])
        });
        let all_bad = good.scored(DType::F64, |_| f64::NAN);
        [Case { scores: None, ..bad_boxes }, bad_both.in_groups(3), bad_both, all_bad]
    }));
}
