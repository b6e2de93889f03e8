//! The pairs of rotated boxes that trip up polygon intersection.

use super::case::TOLERANCE;
use super::{Case, check_all};
use crate::boxes::geometry::reference::rotated_overlap;
use crate::testing::scenes::Dice;
use crate::testing::{ANGLES, Rect, Report, Style, numbers, rotated_iou_cases};
use crate::{Angle, DType};

const PAIRS: usize = 400;

/// Checks pairs made by `make` from an ordinary box, in both orders and in every rotated style.
fn check_pairs(name: &str, make: fn(&mut Dice, Rect) -> (Rect, Rect)) {
    let styles = [DType::F32, DType::F64].into_iter().flat_map(Style::every_format);
    let styles =
        styles.filter(|style| style.angle.is_some()).flat_map(|style| [style, style.ios()]);
    check_all(styles.enumerate().flat_map(|(seed, style)| {
        let mut dice = Dice::new(seed, style);
        let pair = |_| {
            let mut rect = dice.rect(1000.0, 2.0, 300.0);
            rect.degrees = dice.pick(&[rect.degrees, (rect.degrees / 45.0).round() * 45.0]);
            make(&mut dice, rect)
        };
        let (a, b): (Vec<_>, Vec<_>) = (0..PAIRS).map(pair).unzip();
        let pairs = Case::pairs(name, style.write(&a), style.write(&b));
        // A matrix screens its pairs, which aligned pairs may not.
        let matrix = Case::matrix(name, style.write(&a[..33]), style.write(&b[..33]));
        [pairs.swapped(), pairs, matrix]
    }));
}

macro_rules! kinds {
    ($($name:ident: $make:expr,)*) => {$(
        #[test]
        fn $name() {
            check_pairs(stringify!($name), $make);
        }
    )*};
}

kinds! {
    general: |dice, a| (a, dice.rect(200.0, 2.0, 300.0).moved(a.x - 100.0, a.y - 100.0)),
    identical: |_, a| (a, a),
    near_identical: |dice, a| {
        let [x, y, width, height, turn] = [(); 5].map(|()| dice.pick(&[0.0, 1.0]) * hair(dice));
        (a, a.slid(x, y).resized(1.0 + width, 1.0 + height).turned(100.0 * turn))
    },
    collinear_edges: |dice, a| {
        let (slide, share) = (dice.between(-1.0, 1.0), dice.between(0.1, 2.0));
        let flush = a.slid(0.0, (1.0 - share) / 2.0).resized(1.0, share);
        (a, dice.pick(&[a.slid(slide, 0.0), a.resized(share, 1.0), flush]))
    },
    equivalent_form: |dice, a| {
        let swapped = Rect { width: a.height, height: a.width, ..a };
        (a, dice.pick(&[a.turned(180.0), a.turned(-180.0), swapped.turned(90.0), swapped.turned(-270.0)]))
    },
    disjoint_or_touching: |dice, a| {
        let gap = dice.pick(&[0.0, 1.0, 1000.0]) * hair(dice);
        (a, a.slid(1.0 + gap, dice.pick(&[0.0, 0.3, 1.0])))
    },
    vertex_on_edge: |dice, a| {
        let (square, side) = (Rect { height: a.width, ..a }, 0.5f64.sqrt());
        let slide = dice.pick(&[0.0, 0.5, 1.0]);
        (square, square.slid(slide, dice.pick(&[0.0, 0.5])).resized(side, side).turned(45.0))
    },
    containment: |dice, a| {
        let size = a.width.min(a.height) * dice.magnitude(1e-6, 0.2);
        let Rect { x, y, .. } = a.slid(dice.between(-0.3, 0.3), dice.between(-0.3, 0.3));
        (a, dice.rect(size, size / 2.0, size).moved(x, y))
    },
    thin: |dice, a| {
        let needle = a.resized(10.0, dice.magnitude(1e-5, 1e-2));
        let (near, crossing) = (dice.near(needle), needle.turned(dice.magnitude(1e-6, 90.0)));
        (needle, dice.pick(&[near, crossing, a.turned(20.0)]))
    },
    tiny: |dice, a| {
        let scale = dice.magnitude(dice.by_precision(1e-36, 1e-150), 1e-2);
        (a.scaled(scale), dice.near(a).scaled(scale))
    },
    huge: |dice, a| {
        let scale = dice.magnitude(1e3, dice.by_precision(1e35, 1e150));
        (a.scaled(scale), dice.near(a).scaled(scale))
    },
    large_coordinates: |dice, a| {
        let far = a.moved(dice.magnitude(1e4, 1e18), -dice.magnitude(1e4, 1e18));
        let near = dice.near(far);
        (far, dice.pick(&[near, near, a]))
    },
    degenerate: |dice, a| {
        let (width, height) = dice.pick(&[(0.0, 1.0), (1.0, -0.0), (0.0, 0.0), (-1.0, 1.0), (-1.0, -1.0)]);
        let flat = a.resized(width, height);
        (flat, dice.pick(&[a, flat]))
    },
    angle_range: |dice, a| {
        let turns = dice.between(-1000.0, 1000.0).round();
        let wrapped = dice.near(a).turned(360.0 * turns);
        (a, dice.pick(&[wrapped, Rect { degrees: -a.degrees, ..a }]))
    },
    large_angles: |dice, a| (a, a.turned(dice.pick(&[-1.0, 1.0]) * dice.magnitude(1e3, 1e22))),
    huge_angles: |dice, a| {
        let size = dice.magnitude(1e22, dice.by_precision(1e38, 1e308));
        (a, a.turned(dice.pick(&[-size, size])))
    },
}

/// A small number of either sign, from the last bit of `f64` to well above that of `f32`.
fn hair(dice: &mut Dice) -> f64 {
    dice.pick(&[-1.0, 1.0]) * dice.magnitude(1e-16, 1e-4)
}

#[test]
fn angle_conventions_put_a_corner_where_the_contract_says() {
    let mut report = Report::on_every_backend();
    let radians = 30f64.to_radians();
    for (convention, angle) in ANGLES.into_iter().zip([30.0, -30.0, -radians, radians]) {
        let style = Style::F64.rotated(convention).ios();
        // Specks on the corner, just inside it, and at its mirror image.
        let specks = [[114.8205, 35.6699], [114.7, 35.9], [114.7, 64.1]];
        let specks = specks.map(|[x, y]| [x, y, 0.1, 0.1, angle]);
        let a = style.boxes(&[100.0, 50.0, 40.0, 10.0, angle]);
        let case = Case::matrix("corner", a, style.boxes(specks.as_flattened()));
        report.check(&case, |device| {
            let shares = case.run(device)?;
            let is_right = shares.iter().zip([0.25, 1.0, 0.0]).all(|(a, b)| (a - b).abs() < 1e-3);
            is_right.then_some(()).ok_or(format!("the specks are covered by {shares:?}"))
        });
    }
}

#[test]
fn recorded_cases_hold_for_the_reference_and_every_backend() {
    let mut report = Report::on_every_backend();
    for record in &rotated_iou_cases() {
        let (name, exact) = (record["name"].as_str().unwrap(), record["iou"].as_f64().unwrap());
        for style in
            [DType::F32, DType::F64].map(|dtype| Style::F32.of(dtype).rotated(Angle::CcwDegrees))
        {
            let [a, b] = ["a", "b"].map(|key| style.boxes(&numbers(&record[key])));
            let plain = rotated_overlap(a.rows()[0], b.rows()[0], style);
            assert!(
                (plain - exact).abs() < 1e-8,
                "the reference gives {plain} for {name}, not {exact}"
            );
            let matrix = Case::matrix(name, a, b);
            for case in
                [matrix.swapped(), matrix.swapped().aligned(), matrix.clone().aligned(), matrix]
            {
                case.check(&mut report);
                report.check(&case, |device| {
                    let found = case.run(device)?[0];
                    let is_near = (found - exact).abs() <= TOLERANCE;
                    is_near.then_some(()).ok_or(format!("{found}, expected {exact}"))
                });
            }
        }
    }
}
