//! `merge_boxes` against a plain reference, on every backend.

mod turned;

use super::{MergeOptions, merge_boxes};
use crate::boxes::geometry::reference::{Row, corners, upright_overlap};
use crate::testing::scenes::{self, COVERED, CROWDED, Dice, IDENTICAL, SMALL_IMAGE, Scene};
use crate::testing::{Array, Boxes, FLOATS, Report, Strides, Style, refused, same_elements};
use crate::{BoxFormat, DType, ErrorKind, NmsOptions, Overlap, nms};

struct Case {
    boxes: Boxes,
    scores: Array,
    groups: Option<Array>,
    threshold: f64,
    is_checked: bool,
}

impl Case {
    fn new(scene: Scene, count: usize, style: Style, groups: usize) -> Self {
        let mut dice = Dice::new(count, style);
        let mut below = |limit| Vec::from_iter((0..count).map(|_| dice.below(limit) as i32));
        let (scores, labels) = (Array::vector(&below(count)), Array::vector(&below(groups)));
        let boxes = scene.boxes(count, style);
        Self {
            boxes,
            scores,
            groups: (groups > 1).then_some(labels),
            threshold: 0.5,
            is_checked: scene.name != scenes::FLIPPED.name,
        }
    }

    /// Boxes, indices and owners.
    fn expected(&self) -> [Vec<f64>; 3] {
        let (style, rows) = (self.boxes.style, self.boxes.rows());
        let groups = self.groups.clone().unwrap_or(Array::filled(DType::U8, 0.0, &[rows.len()]));
        let options =
            style.nms_options(NmsOptions::new(self.threshold).check(false)).groups(&groups.view());
        let kept = nms(&self.boxes.array.view(), Some(&self.scores.view()), &options).unwrap();
        let (indices, groups) = (Array::from(kept).values(), groups.values());
        let kept: Vec<usize> = indices.iter().map(|&row| row as usize).collect();

        let drops = |kept: usize, row: usize| {
            groups[kept] == groups[row]
                && upright_overlap(rows[kept], rows[row], style) > style.round(self.threshold)
        };
        let mut members = vec![Vec::new(); kept.len()];
        let owner_of = |row: usize| {
            let own = kept.iter().position(|&kept| kept == row);
            let owner = own.or_else(|| kept.iter().position(|&kept| drops(kept, row))).unwrap();
            members[owner].push(rows[row]);
            owner as f64
        };
        let owners = (0..rows.len()).map(owner_of).collect();
        let hulls =
            kept.iter().zip(&members).flat_map(|(&row, members)| hull(rows[row], members, style));
        [hulls.collect(), indices, owners]
    }

    fn check(&self, name: &str, report: &mut Report) {
        let (expected, style) = (self.expected(), self.boxes.style);
        report.check(format_args!("{name}: {} boxes, {style}", self.boxes.count()), |device| {
            let (boxes, scores) = (self.boxes.array.to(device), self.scores.to(device));
            let groups = self.groups.as_ref().map(|groups| groups.to(device));
            let mut options = MergeOptions::new(self.threshold)
                .overlap(style.overlap)
                .box_format(style.format)
                .legacy_plus_one(style.plus_one)
                .check(self.is_checked);
            if let Some(groups) = &groups {
                options = options.groups(&groups.view());
            }
            let found = merge_boxes(&boxes.view(), Some(&scores.view()), &options)?;
            assert_eq!(found.boxes.dtype(), style.working_type());
            let fields =
                [("boxes", found.boxes), ("indices", found.indices), ("owners", found.owners)];
            fields.into_iter().zip(&expected).rev().try_for_each(|((name, found), expected)| {
                same_elements(&Array::from(found).values(), expected, |i| format!("{name}[{i}]"))
            })
        });
    }
}

fn hull(own: Row, members: &[Row], style: Style) -> [f64; 4] {
    let join =
        |a: [f64; 4], b: [f64; 4]| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])];
    let hull = members.iter().map(|&row| corners(row, style)).reduce(join).unwrap();
    let [left, top, right, bottom] = hull.map(|corner| corner + 0.0);
    let middle = |low: f64, high: f64| style.round(low / 2.0) + style.round(high / 2.0);
    let numbers = match style.format {
        BoxFormat::Xyxy => [left, top, right, bottom],
        BoxFormat::Xywh => [left, top, right - left, bottom - top],
        _ => [middle(left, right), middle(top, bottom), right - left, bottom - top],
    };
    let has_grown =
        |axis: usize| [axis, axis + 2].iter().any(|&i| hull[i] != corners(own, style)[i]);
    std::array::from_fn(|i| if has_grown(i % 2) { style.round(numbers[i]) } else { own[i] })
}

#[test]
fn every_scene_by_either_measure() {
    let mut report = Report::on_every_backend();
    for &scene in scenes::ALL {
        for (style, groups) in [(Style::F32.ios(), 1), (Style::F64.ios(), 3), (Style::F32, 40)] {
            Case::new(scene, 400, style, groups).check(scene.name, &mut report);
        }
        Case { threshold: 0.0, ..Case::new(scene, 200, Style::F32, 1) }
            .check(scene.name, &mut report);
    }
}

#[test]
fn every_format_dtype_and_layout() {
    let mut report = Report::on_every_backend();
    let styles = FLOATS.into_iter().chain([DType::U8, DType::I64]).flat_map(Style::every_format);
    let styles = styles.filter(|style| !style.is_rotated());
    for (style, strides) in styles.zip(Strides::ALL.into_iter().cycle()) {
        let mut case = Case::new(SMALL_IMAGE, 100, style.ios(), 1);
        case.boxes.array = case.boxes.array.restrided(strides, 0.0);
        case.check("small image", &mut report);
    }
}

/// The largest size has the CPU's threads and the GPU's tree.
#[test]
fn sanitize_none_few_and_many_boxes() {
    let mut report = Report::on_every_backend();
    for (count, style) in [(0, Style::F32), (1, Style::F32), (300, Style::F64), (9000, Style::F32)]
    {
        Case::new(CROWDED, count, style.ios(), 1).check("crowded", &mut report);
    }
}

#[test]
fn crowds_and_covers_in_a_tree() {
    let mut report = Report::on_every_backend();
    for (scene, style, groups) in
        [(IDENTICAL, Style::F32, 1), (COVERED, Style::F32, 1), (CROWDED, Style::F64, 2)]
    {
        Case::new(scene, 20_000, style.ios(), groups).check(scene.name, &mut report);
    }
}

#[test]
fn an_axis_that_does_not_grow_keeps_its_numbers() {
    let boxes = Style::F64.boxes(&[410.2, 220.0, 30.17, 80.0, 415.0, 216.0, 20.0, 50.0]).array;
    Report::on_every_backend().check("taller but no wider", |device| {
        let options = MergeOptions::default().box_format(BoxFormat::Xywh);
        let found = merge_boxes(&boxes.to(device).view(), None, &options)?.boxes.to_vec()?;
        same_elements(&found, &[410.2, 216.0, 30.17, 84.0], |i| format!("column {i}"))
    });
}

#[test]
fn sanitize_a_box_that_is_left_out_has_no_owner() {
    let mut report = Report::on_every_backend();
    for count in [3, 9000] {
        // A good box, one that scores too low, a bad one, and then copies of the first.
        let row =
            |row| [0.0, 0.0, if row == 2 { f64::NAN } else { 9.0 + f64::from(row == 1) }, 9.0];
        let boxes = Style::F32.boxes(&Vec::from_iter((0..count).flat_map(row))).array;
        let scores = Array::vector(&Vec::from_iter((0..count).map(|row| f32::from(row != 1))));
        for (threshold, owner) in [(0.5, 0.0), (2.0, -1.0)] {
            report.check(format_args!("{count} boxes above {threshold}"), |device| {
                let options = MergeOptions::default().score_threshold(threshold).check(false);
                let found = merge_boxes(
                    &boxes.to(device).view(),
                    Some(&scores.to(device).view()),
                    &options,
                )?;
                let hulls = if owner == 0.0 { &[0.0, 0.0, 9.0, 9.0][..] } else { &[] };
                assert_eq!(Array::from(found.boxes).values(), hulls);
                let owners = Vec::from_iter(
                    (0..count).map(|row| if row == 1 || row == 2 { -1.0 } else { owner }),
                );
                same_elements(&Array::from(found.owners).values(), &owners, |i| {
                    format!("owners[{i}]")
                })
            });
        }
    }
}

#[test]
fn bad_boxes_and_other_shapes_are_refused() {
    let boxes = CROWDED.boxes(9, Style::F32).with(4, 1, &[f64::NAN]).array;
    Report::on_every_backend().check("a NaN", |device| {
        let result = merge_boxes(&boxes.to(device).view(), None, &MergeOptions::default());
        refused(result, ErrorKind::Value, "merge_boxes: boxes[4] has a coordinate", Some(4))
    });
    let table = [
        (5, MergeOptions::default(), "rotated boxes need angle"),
        (7, MergeOptions::default(), "boxes has shape [2, 7], but 3-D boxes cannot be merged"),
        (4, MergeOptions::default().overlap(Overlap::ProbIou), "overlap is \"probiou\", but"),
        (4, MergeOptions::new(-0.5), "threshold is -0.5"),
    ];
    for (columns, options, message) in table {
        let result =
            merge_boxes(&Array::filled(DType::F32, 0.0, &[2, columns]).view(), None, &options);
        refused(result, ErrorKind::Value, &format!("merge_boxes: {message}"), None).unwrap();
    }
}
