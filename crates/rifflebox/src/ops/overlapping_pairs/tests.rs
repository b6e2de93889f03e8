//! `overlapping_pairs` against the entries of `box_iou`, on every backend.

use super::{
    PairOptions, Pairs, overlapping_pairs, overlapping_pairs_into, overlapping_pairs_spec,
};
use crate::cpu::{check_interrupt, with_threads};
use crate::tensor::new_results;
use crate::testing::scenes::{self, CROWDED, IDENTICAL, SMALL_IMAGE, SPARSE, Scene};
use crate::testing::{Array, Boxes, Report, Strides, Style, refused, same_elements};
use crate::{
    BoxFormat, BoxIouOptions, DType, Device, ErrorKind, Result, View, box_iou, interruptible,
};

#[derive(Clone)]
struct Case {
    a: Boxes,
    b: Boxes,
    groups: Option<[Array; 2]>,
    threshold: f64,
}

impl Case {
    /// The two sides take turns to draw from the scene, and share its first boxes.
    fn new(scene: Scene, [rows, columns]: [usize; 2], style: Style, threshold: f64) -> Self {
        let rects = scene.rects(2 * rows.max(columns), style);
        let a = Vec::from_iter(rects.iter().step_by(2).take(rows).copied());
        let b = Vec::from_iter((0..columns).map(|row| rects[2 * row + usize::from(row > 3)]));
        Self { a: style.write(&a), b: style.write(&b), groups: None, threshold }
    }

    /// Each side has a group that the other lacks, and two groups have one tag on a GPU.
    fn in_groups(self) -> Self {
        let labels = [7.0, -1.0, 4294967296.0, 2654435761.0, 0.0];
        let side = |count: usize, first: usize, dtype| {
            Array::cast(
                dtype,
                &Vec::from_iter((0..count).map(|row| labels[first + row % 4])),
                &[count],
            )
        };
        let groups = [side(self.a.count(), 0, DType::I64), side(self.b.count(), 1, DType::F64)];
        Self { groups: Some(groups), ..self }
    }

    fn call<T>(
        &self,
        device: &Device,
        form: impl FnOnce(&View<'_>, &View<'_>, &PairOptions<'_>) -> Result<T>,
    ) -> Result<T> {
        let groups = self.groups.as_ref().map(|both| both.each_ref().map(|each| each.to(device)));
        let mut options = self.a.style.pair_options(PairOptions::new(self.threshold));
        if let Some([of_a, of_b]) = &groups {
            options = options.groups(&of_a.view(), &of_b.view());
        }
        form(&self.a.array.to(device).view(), &self.b.array.to(device).view(), &options)
    }

    /// Rows of `a`, rows of `b` and overlaps, one after the other.
    fn expected(&self) -> Vec<f64> {
        let (style, columns) = (self.a.style, self.b.count());
        let options = style.box_iou_options(BoxIouOptions::new());
        let matrix = box_iou(&self.a.array.view(), &self.b.array.view(), &options).unwrap();
        let groups = self.groups.as_ref().map(|both| both.each_ref().map(Array::values));
        let mut found = [const { Vec::new() }; 3];
        for (at, overlap) in Array::from(matrix).stored_values().into_iter().enumerate() {
            let (row, column) = (at / columns, at % columns);
            let are_grouped = groups.as_ref().is_none_or(|[a, b]| a[row] == b[column]);
            if are_grouped && overlap > style.round(self.threshold) {
                let entry = [row as f64, column as f64, overlap];
                found.iter_mut().zip(entry).for_each(|(vector, value)| vector.push(value));
            }
        }
        found.concat()
    }

    /// Returns the number of pairs.
    fn check(&self, name: &str, report: &mut Report) -> usize {
        let (expected, style) = (self.expected(), self.a.style);
        let counts = [self.a.count(), self.b.count()];
        report.check(
            format_args!("{name}: {counts:?}, {style}, above {}", self.threshold),
            |device| {
                let Pairs { rows_a, rows_b, overlaps } = self.call(device, overlapping_pairs)?;
                assert_eq!(overlaps.dtype(), style.working_type());
                let found =
                    [rows_a, rows_b, overlaps].map(|each| Array::from(each).stored_values());
                same_elements(&found.concat(), &expected, |at| format!("element {at}"))
            },
        );
        expected.len() / 3
    }
}

#[test]
fn every_scene() {
    let mut report = Report::on_every_backend();
    let sized = Style { format: BoxFormat::Cxcywh, ..Style::F32 };
    let styles =
        Style::KERNELS.into_iter().chain([sized, Style::F32.iof(), Style::ROTATED.probiou()]);
    for style in styles {
        for (&scene, threshold) in scenes::ALL.iter().zip([0.0, 0.3, 0.0].into_iter().cycle()) {
            Case::new(scene, [50, 70], style, threshold).check(scene.name, &mut report);
        }
    }
}

#[test]
fn sanitize_every_format_and_overlap_with_groups() {
    let mut report = Report::on_every_backend();
    for style in Style::every_format(DType::F32).chain([Style::CUBOID, Style::F32.of(DType::I32)]) {
        for (style, threshold) in [(style, 0.0), (style.ios(), 0.5), (style.iof(), 0.5)] {
            let case = Case::new(SMALL_IMAGE, [40, 90], style, threshold).in_groups();
            assert!(case.check("groups", &mut report) > 0, "{style}");
        }
    }
}

#[test]
fn sanitize_empty_sides_long_rows_and_deep_trees() {
    let mut report = Report::on_every_backend();
    let table = [
        (CROWDED, [0, 5], 0.0),
        (CROWDED, [5, 0], 0.0),
        (CROWDED, [1, 1], 0.0),
        (IDENTICAL, [3, 1100], 0.5),
        (IDENTICAL, [3, 40], 1.0),
        (IDENTICAL, [3, 200], 0.5),
        (SPARSE, [600, 1500], 0.0),
    ];
    for (scene, counts, threshold) in table {
        Case::new(scene, counts, Style::F32, threshold).check(scene.name, &mut report);
    }
}

#[test]
fn many_boxes_on_either_side() {
    let mut report = Report::on_every_backend();
    for counts in [[70_000, 10], [10, 70_000]] {
        assert!(Case::new(CROWDED, counts, Style::F32, 0.0).check("many", &mut report) > 0);
    }
}

#[test]
fn groups_that_fill_several_leaves_and_long_lists() {
    let mut report = Report::on_every_backend();
    for style in [Style::F32, Style::F32.iof(), Style::ROTATED] {
        let case = Case::new(SMALL_IMAGE, [150, 200], style, 0.1).in_groups();
        assert!(case.check("groups", &mut report) > 0);
        assert_eq!(Case::new(IDENTICAL, [17, 300], style, 0.0).check("long", &mut report), 5100);
    }
}

#[test]
fn both_the_search_and_the_writing_can_be_interrupted() {
    let case = Case::new(IDENTICAL, [600, 600], Style::F32, 0.0);
    let (a, b, options) = (case.a.array.view(), case.b.array.view(), PairOptions::default());
    let inputs = super::Inputs { boxes: [&a, &b], groups: [None, None] };
    let geometry = inputs.check(&options.boxes).unwrap();
    let counted = super::count(&inputs, geometry, 0.0).unwrap();
    let specs = super::specs(&geometry, counted.count);
    let check = || {
        while check_interrupt(usize::MAX).is_ok() {}
        // SAFETY: the tensors have as many elements as `write` writes.
        let written = unsafe { new_results(&specs, &Device::Cpu, counted.write) };
        assert_eq!(written.unwrap_err().kind(), ErrorKind::Interrupted);
        let searched = overlapping_pairs_spec(&a, &b, &options);
        assert_eq!(searched.unwrap_err().kind(), ErrorKind::Interrupted);
    };
    // Each of many threads would be done before its first look.
    with_threads(1, || interruptible(&|| true, check));
}

#[test]
fn sanitize_a_gap_that_rounding_closes_makes_a_pair_with_plus_one() {
    let mut report = Report::on_every_backend();
    for format in [BoxFormat::Xywh, BoxFormat::Cxcywh] {
        let style = Style { format, ..Style::F32 }.plus_one();
        // Steps of `f32` are four pixels here, and the boxes are two apart.
        let (far, next) = (3.0 * f64::from(1 << 24), 3.0 * f64::from(1 << 24) + 72.0);
        let a = style.boxes(&[far, far, 70.0, 70.0]);
        let b = style.boxes(&[next, far, 70.0, 70.0, far, next, 70.0, 70.0]);
        assert_eq!(Case { a, b, groups: None, threshold: 0.0 }.check("gap", &mut report), 2);
    }
}

#[test]
fn small_f32_boxes_far_from_the_origin_overlap_as_in_box_iou() {
    let style = Style { format: BoxFormat::Xywh, ..Style::F32 };
    let row = |row: usize| [1.3e7 + (row % 5) as f64, 4.5e6, [0.3, 3.5, 20.5][row % 3], 9.0];
    let boxes = style.boxes(&Vec::from_iter((0..30).flat_map(row)));
    let case = Case { a: boxes.clone(), b: boxes, groups: None, threshold: 0.05 };
    assert!(case.check("fine", &mut Report::on_every_backend()) > 30);
}

#[test]
fn sanitize_into_strided_vectors_with_room_to_spare_or_too_little() {
    let case = Case::new(IDENTICAL, [2, 600], Style::F32, 0.0);
    Report::on_every_backend().check("into", |device| {
        assert_eq!(case.call(device, overlapping_pairs_spec)?.overlaps.shape(), [1200]);
        for room in [1203, 1199] {
            let mut out = [DType::I64, DType::I64, DType::F32].map(|dtype| {
                Array::filled(dtype, -1.0, &[room]).restrided(Strides::Reversed, -1.0).to(device)
            });
            let outcome = case.call(device, |a, b, options| {
                let [rows_a, rows_b, overlaps] = out.each_mut().map(Array::view_mut);
                overlapping_pairs_into(a, b, options, &mut Pairs::new(rows_a, rows_b, overlaps))
            });
            let message = "overlapping_pairs: out has room for 1199 pairs, but there are 1200";
            let written = match room {
                1199 => refused(outcome, ErrorKind::Value, message, None).map(|()| 0),
                _ => Ok(outcome?),
            }?;
            for (out, expected) in out.iter().zip(case.expected().chunks(1200)) {
                let expected = [&expected[..written], &vec![-1.0; room - written]].concat();
                same_elements(&out.values(), &expected, |at| format!("element {at}"))?;
            }
        }
        Ok(())
    });
}

#[test]
fn errors_name_the_side() {
    let good = Case::new(CROWDED, [9, 9], Style::F32, 0.0).in_groups();
    let (spoiled, [whole, _]) = (good.a.with(4, 1, &[f64::NAN]), good.groups.clone().unwrap());
    let (halves, short) = (Array::filled(DType::F32, 0.5, &[9]), Array::vector(&[1u8]));
    let table = [
        (Case { a: spoiled.clone(), b: spoiled.clone(), ..good.clone() }, "a[4] has", Some(4)),
        (Case { b: spoiled, ..good.clone() }, "b[4] has", Some(4)),
        (Case { groups: Some([whole.clone(), halves]), ..good.clone() }, "groups_b[0] is", Some(0)),
        (Case { groups: Some([short, whole]), ..good.clone() }, "groups_a has shape [1]", None),
        (Case { threshold: -0.1, ..good }, "threshold is -0.1", None),
    ];
    let mut report = Report::on_every_backend();
    for (case, message, row) in table {
        report.check(message, |device| {
            let message = format!("overlapping_pairs: {message}");
            refused(case.call(device, overlapping_pairs), ErrorKind::Value, &message, row)
        });
    }
}
