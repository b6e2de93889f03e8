//! The gradients against finite differences of the reference's overlaps, on every backend.

use std::fmt;

use crate::boxes::geometry::reference::{Row, rotated_overlap, upright_overlap};
use crate::testing::scenes::{self, CROWDED, Dice, SMALL_IMAGE};
use crate::testing::{
    Array, Boxes, Rect, Report, Strides, Style, Verdict, numbers, refused, rotated_iou_cases,
    same_elements,
};
use crate::{
    BoxIouOptions, DType, Device, ErrorKind, Result, box_iou_backward, box_iou_backward_into,
};

const SHAPES: [Style; 4] = [Style::F32, Style::ROTATED, Style::QUAD, Style::CUBOID];

#[derive(Clone)]
struct Case {
    grad: Array,
    a: Boxes,
    b: Boxes,
}

impl Case {
    fn new(a: Boxes, b: Boxes, aligned: bool) -> Self {
        let shape = &[a.count(), b.count()][..if aligned { 1 } else { 2 }];
        let weights = (0..shape.iter().product()).map(|at: usize| (at * 5 % 7) as f64 - 2.0);
        Self { grad: Array::cast(DType::F32, &Vec::from_iter(weights), shape), a, b }
    }

    fn aligned(a: Boxes, b: Boxes) -> Self {
        Self { grad: Array::filled(DType::F64, 1.0, &[a.count()]), a, b }
    }

    fn options(&self) -> BoxIouOptions {
        self.a.style.box_iou_options(BoxIouOptions::new().aligned(self.grad.shape().len() == 1))
    }

    /// The gradient of `a`, and then that of `b`.
    fn run(&self, device: &Device) -> Result<Vec<f64>> {
        let [grad, a, b] = [&self.grad, &self.a.array, &self.b.array].map(|each| each.to(device));
        let (of_a, of_b) = box_iou_backward(&grad.view(), &a.view(), &b.view(), &self.options())?;
        assert_eq!((of_a.dtype(), of_b.shape()), (self.a.style.working_type(), b.shape()));
        Ok([of_a, of_b].map(|each| Array::from(each).values()).concat())
    }

    /// Returns the CPU's gradients, which every backend must have the bits of.
    fn check_bits(&self, report: &mut Report) -> Vec<f64> {
        let expected = self.run(&Device::Cpu).unwrap();
        report.check(self, |device| {
            same_elements(&self.run(device)?, &expected, |at| at.to_string())
        });
        expected
    }

    /// Each derivative of these aligned pairs must lie between the reference's one-sided slopes.
    fn check_slopes(&self, report: &mut Report) {
        let (found, style) = (self.check_bits(report), self.a.style.of(DType::F64));
        let (a, b, columns) = (self.a.rows(), self.b.rows(), style.columns());
        let overlap = if style.is_rotated() { rotated_overlap } else { upright_overlap };
        let judge = |(at, &found): (usize, &f64)| -> Verdict {
            let (side, row, column) =
                (at / columns / a.len(), at / columns % a.len(), at % columns);
            let pair: [Row; 2] = [a[row], b[row]];
            let slope = |step: f64| {
                let mut moved = pair;
                moved[side][column] += step;
                let step = moved[side][column] - pair[side][column];
                (overlap(moved[0], moved[1], style) - overlap(pair[0], pair[1], style)) / step
            };
            let (before, after) = (slope(-1e-7), slope(1e-7));
            let tolerance = 1e-5 + 1e-4 * found.abs();
            if before.min(after) - tolerance <= found && found <= before.max(after) + tolerance {
                return Ok(());
            }
            Err(format!("{side}, {column} of {pair:?} is {found}, not from {before} to {after}"))
        };
        let verdict = found.iter().enumerate().try_for_each(judge);
        report.check(self, |_| verdict.clone());
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}, {}", self.grad.shape(), self.a.style)
    }
}

fn pairs(style: Style, count: usize, partner: impl Fn(&mut Dice, Rect) -> Rect) -> Case {
    let mut dice = Dice::new(count, style);
    let a = Vec::from_iter((0..count).map(|_| dice.rect(100.0, 2.0, 60.0)));
    let b = Vec::from_iter(a.iter().map(|&rect| partner(&mut dice, rect)));
    Case::aligned(style.write(&a), style.write(&b))
}

fn nearby(dice: &mut Dice, rect: Rect) -> Rect {
    let [x, y, width, height] = [(); 4].map(|()| dice.between(-0.7, 0.7));
    rect.slid(x, y).resized(width.exp(), height.exp()).turned(dice.between(-90.0, 90.0))
}

#[test]
fn gradients_are_the_slopes_of_every_format_and_overlap() {
    let mut report = Report::on_every_backend();
    for style in Style::every_format(DType::F64).chain(SHAPES).chain([Style::CUBOID.of(DType::F64)])
    {
        let probiou = style.angle.map(|_| style.probiou());
        for style in [style, style.ios(), style.iof()].into_iter().chain(probiou) {
            pairs(style, 60, nearby).check_slopes(&mut report);
        }
    }
}

#[test]
fn concave_quads_and_triangles_in_either_direction() {
    let (mut report, style) = (Report::on_every_backend(), Style::QUAD.of(DType::F64));
    let mut dice = Dice::new(0, style);
    let mut dart = |row: usize| {
        let mut corners = dice.rect(10.0, 10.0, 30.0).corners();
        let depth = dice.between(0.55, 0.9);
        corners[0] = [0, 1].map(|axis| corners[0][axis] * (1.0 - depth) + corners[2][axis] * depth);
        corners.rotate_left(row % 4);
        if row.is_multiple_of(3) {
            corners.reverse();
        }
        corners.into_iter().flatten()
    };
    let [a, b] = [(); 2].map(|()| style.boxes(&Vec::from_iter((0..200).flat_map(&mut dart))));
    let b = b.with(0, 0, &[0.0, 0.0, 9.0, 1.0, 9.0, 1.0, 2.0, 8.0]);
    Case::aligned(a, b).check_slopes(&mut report);
}

#[test]
fn where_edges_coincide_the_gradient_lies_between_the_one_sided_ones() {
    let partners: [fn(Rect) -> Rect; 6] = [
        |rect| rect,
        |rect| rect.slid(0.5, 0.0),
        |rect| rect.slid(0.25, 0.25).resized(0.5, 0.5),
        |rect| rect.slid(1.0, 0.5),
        |rect| rect.turned(180.0),
        |rect| Rect { width: rect.height, height: rect.width, ..rect.turned(90.0) },
    ];
    let mut report = Report::on_every_backend();
    for style in SHAPES.map(|style| style.of(DType::F64)) {
        for partner in partners {
            pairs(style, 40, |_, rect| partner(rect)).check_slopes(&mut report);
        }
        let identical = pairs(style, 40, |_, rect| rect).run(&Device::Cpu).unwrap();
        assert!(identical.iter().all(|slope| slope.abs() < 1e-14), "{style}: {identical:?}");
    }
}

/// An overlap goes from 0 to 1 in no less than the shorter side, or in the turn that moves a corner
/// so far.
#[test]
fn the_recorded_hard_pairs_have_gradients_of_a_sensible_size() {
    let (mut report, style) = (Report::on_every_backend(), Style::ROTATED);
    let side = |name| Vec::from_iter(rotated_iou_cases().iter().flat_map(|it| numbers(&it[name])));
    let case = Case::aligned(style.boxes(&side("a")), style.boxes(&side("b")));
    let rows = [case.a.rows(), case.b.rows()].concat();
    for (slopes, row) in case.check_bits(&mut report).chunks(5).zip(rows) {
        let (short, long) = (row[2].min(row[3]).abs(), row[2].max(row[3]).abs());
        let limits = [3.0, 3.0, 2.0, 2.0, long.to_radians()].map(|limit| limit / short.max(1e-30));
        assert!(slopes.iter().zip(limits).all(|(slope, limit)| slope.abs() <= limit), "{row:?}");
    }
}

#[test]
fn every_scene_has_finite_gradients() {
    let mut report = Report::on_every_backend();
    let styles = SHAPES.into_iter().chain([Style::ROTATED.probiou(), Style::ROTATED.ios()]);
    for style in styles.map(|style| style.of(DType::F64)) {
        for scene in scenes::ALL {
            let rects = scene.rects(30, style);
            let case = Case::new(style.write(&rects[..20]), style.write(&rects[5..]), false);
            if case.run(&Device::Cpu).is_err() && style.is_cuboid() {
                // Areas that nearly overflow are volumes that do.
                continue;
            }
            let is_finite = case.check_bits(&mut report).iter().all(|slope| slope.is_finite());
            // With sides of 1e200 and 1e-200, the true slope of an angle overflows.
            assert!(is_finite || scene.name == scenes::STRETCHED.name, "{}: {case}", scene.name);
        }
    }
}

#[test]
fn sanitize_a_matrix_adds_its_pairs_in_runs() {
    let mut report = Report::on_every_backend();
    for style in SHAPES.map(|style| style.of(DType::F64)) {
        for [rows, columns] in [[1, 1], [33, 257], [530, 3], [260, 270]] {
            let mut rects = SMALL_IMAGE.rects(rows + columns, style);
            let b = style.write(&rects.split_off(rows));
            let case = Case::new(style.write(&rects), b, false);
            let (found, width) = (case.check_bits(&mut report), style.columns());

            let spread = |boxes: &Boxes, row_of: &dyn Fn(usize) -> usize| {
                let all = boxes.rows();
                let rows = (0..rows * columns).flat_map(|pair| &all[row_of(pair)][..width]);
                style.boxes(&Vec::from_iter(rows.copied()))
            };
            let (a, b) = (spread(&case.a, &|at| at / columns), spread(&case.b, &|at| at % columns));
            let terms = Case::new(a, b, true).run(&Device::Cpu).unwrap();
            let sum = |first: usize, step: usize, count: usize| {
                let terms =
                    Vec::from_iter((0..count).map(|term| terms[first + term * step * width]));
                terms.chunks(256).fold(0.0, |sum, run| sum + run.iter().sum::<f64>())
            };
            // Degrees are converted after the sum, so their last bits may differ.
            for (at, found) in found.into_iter().enumerate() {
                let (row, column) = (at / width, at % width);
                let expected = match row.checked_sub(rows) {
                    None => sum(row * columns * width + column, 1, columns),
                    Some(row) => sum((rows * columns + row) * width + column, columns, rows),
                };
                let tolerance = if style.angle.is_some() && column == 4 { 1e-12 } else { 0.0 };
                assert!((found - expected).abs() <= tolerance, "{case}: {at}");
            }
        }
    }
}

#[test]
fn sanitize_any_strides_and_either_gradient_alone() {
    let mut report = Report::on_every_backend();
    for (style, strides) in SHAPES.into_iter().cycle().zip(Strides::ALL) {
        for aligned in [false, true] {
            let Case { a, b, .. } = pairs(style.of(DType::F16), 40, nearby);
            let case = Case::new(a, b, aligned);
            let expected = case.run(&Device::Cpu).unwrap();
            report.check(format_args!("{case}, {strides:?}"), |device| {
                let laid_out = |array: &Array| array.restrided(strides, f64::NAN).to(device);
                let [grad, a, b] = [&case.grad, &case.a.array, &case.b.array].map(laid_out);
                let (grad, a, b, options) = (grad.view(), a.view(), b.view(), case.options());
                let mut out =
                    [(); 2].map(|()| laid_out(&Array::filled(DType::F32, 7.0, a.shape())));
                box_iou_backward_into(
                    &grad,
                    &a,
                    &b,
                    &options,
                    (Some(&mut out[0].view_mut()), None),
                )?;
                box_iou_backward_into(
                    &grad,
                    &a,
                    &b,
                    &options,
                    (None, Some(&mut out[1].view_mut())),
                )?;
                same_elements(&out.map(|out| out.values()).concat(), &expected, |at| at.to_string())
            });
        }
    }
}

#[test]
fn without_partners_the_gradient_is_zero() {
    let case = Case::new(CROWDED.boxes(3, Style::ROTATED), Style::ROTATED.boxes(&[]), false);
    assert_eq!(case.check_bits(&mut Report::on_every_backend()), [0.0; 15]);
}

#[test]
fn a_bad_box_is_an_error_or_on_a_gpu_a_nan() {
    let mut report = Report::on_every_backend();
    for (style, aligned) in SHAPES.into_iter().flat_map(|style| [(style, false), (style, true)]) {
        let Case { a, b, .. } = pairs(style, 4, nearby);
        let case = Case::new(a, b.with(2, 1, &[f64::INFINITY]), aligned);
        report.check(&case, |device| {
            if *device == Device::Cpu {
                return refused(
                    case.run(device),
                    ErrorKind::Value,
                    "box_iou_backward: b[2] ",
                    Some(2),
                );
            }
            let found = case.run(device)?;
            let is_right = |at: usize| found[at].is_nan() == (at / style.columns() == 6);
            (0..found.len()).all(is_right).then_some(()).ok_or(format!("{found:?}"))
        });
    }
}

#[test]
fn grad_must_have_the_shape_of_the_overlaps() {
    let case = pairs(Style::F32, 4, nearby);
    let case = Case { grad: Array::filled(DType::F32, 1.0, &[4, 3]), ..case };
    let message = "box_iou_backward: grad has shape [4, 3], but the overlaps have [4, 4]";
    refused(case.run(&Device::Cpu), ErrorKind::Value, message, None).unwrap();
}
