//! Whole scenes, in every format and at the edges of every tile.

use super::{Case, check_all};
use crate::testing::scenes::{
    self, CROWDED, FAR_OFF, IDENTICAL, MIXED_SIZES, NEEDLES, NESTED, NO_AREA, SMALL_IMAGE, TOUCHING,
};
use crate::testing::{FLOATS, INTEGERS, Report, Style, same_elements};
use crate::{BoxFormat, DType};

fn check_every_scene(styles: impl Iterator<Item = Style>) {
    let styles = styles.flat_map(|style| [style, style.ios()]);
    check_all(
        styles.flat_map(|style| {
            scenes::ALL.iter().map(move |&scene| Case::new(scene, [70, 70], style))
        }),
    );
}

#[test]
fn upright_overlaps_have_the_bits_of_the_formula() {
    let styles = [DType::F32, DType::F64].into_iter().flat_map(Style::every_format);
    check_every_scene(styles.filter(|style| !style.is_rotated()));
}

#[test]
fn rotated_overlaps_of_f32_boxes_are_accurate() {
    check_every_scene(Style::every_format(DType::F32).filter(|style| style.is_rotated()));
}

#[test]
fn rotated_overlaps_of_f64_boxes_are_accurate() {
    check_every_scene(Style::every_format(DType::F64).filter(|style| style.is_rotated()));
}

#[test]
fn overlaps_of_3d_boxes_are_accurate() {
    let scenes = [CROWDED, MIXED_SIZES, NEEDLES, TOUCHING, IDENTICAL, NESTED, NO_AREA, FAR_OFF];
    let styles = [Style::CUBOID, Style::CUBOID.of(DType::F64).ios(), Style::CUBOID.iof()];
    let cases =
        styles.into_iter().flat_map(|style| scenes.map(|it| Case::new(it, [40, 40], style)));
    check_all(cases.flat_map(|case| [case.clone().aligned(), case]));
}

#[test]
fn iof_divides_by_the_area_of_a() {
    let cases = |style: Style| [CROWDED, NESTED].map(|it| Case::new(it, [40, 40], style.iof()));
    let cases = Style::KERNELS.into_iter().flat_map(cases);
    check_all(cases.flat_map(|case| [case.clone().aligned(), case]));
}

#[test]
fn every_format_and_dtype() {
    let styles = FLOATS.into_iter().chain(INTEGERS).flat_map(Style::every_format);
    check_all(styles.flat_map(|style| {
        let square = Case::new(SMALL_IMAGE, [40, 40], style);
        [square.clone().aligned(), square, Case::new(SMALL_IMAGE, [40, 5], style)]
    }));
}

/// The CPU works on 16 lanes and 1,024 columns. The GPU works on 64 rows by 256 columns, and has
/// another kernel below 32 columns.
#[test]
fn matrices_that_end_around_the_edge_of_a_tile() {
    let columns = [0, 1, 15, 16, 17, 31, 32, 33, 255, 256, 257, 1023, 1024, 1025];
    let rows = [0, 1, 63, 64, 65, 129];
    let shapes = columns.into_iter().flat_map(|columns| [[1, columns], [65, columns]]);
    let shapes = shapes.chain(rows.into_iter().flat_map(|rows| [[rows, 31], [rows, 257]]));
    let shapes = shapes.chain([[130, 2049], [70_000, 2], [2, 70_000]]);
    check_all(
        shapes.flat_map(|shape| Style::KERNELS.map(|style| Case::new(CROWDED, shape, style))),
    );
}

#[test]
fn aligned_pairs_that_end_around_the_edge_of_a_tile() {
    let counts = [0, 1, 15, 16, 17, 255, 256, 257, 2047, 2048, 2049, 70_000];
    check_all(counts.into_iter().flat_map(|count| {
        Style::KERNELS.map(|style| Case::new(SMALL_IMAGE, [count; 2], style).aligned())
    }));
}

#[test]
fn sanitize_small_f32_boxes_far_from_the_origin_overlap_as_they_do_near_it() {
    let mut report = Report::on_every_backend();
    for format in [BoxFormat::Xywh, BoxFormat::Cxcywh] {
        let style = Style { format, ..Style::F32 };
        let twins = style.boxes([[1.3e7, 4.5e6, 0.3, 0.2]; 2].as_flattened());
        let twins = Case::matrix("twins", twins.clone(), twins);
        report.check(&twins, |device| {
            same_elements(&twins.run(device)?, &[1.0; 4], |i| twins.describe(i))
        });
        // Only some tiles of the result have such a box.
        let boxes = |count: usize, every: usize| {
            let row = |row: usize| {
                [1.3e7 + (row % 5) as f64, 4.5e6, if row % every == 1 { 3.5 } else { 20.5 }, 9.0]
            };
            style.boxes(&Vec::from_iter((0..count).flat_map(row)))
        };
        Case::matrix("mixed", boxes(200, 150), boxes(600, 550)).check(&mut report);
        Case::pairs("mixed", boxes(90, 7), boxes(90, 11)).check(&mut report);
    }
}
