//! Whole scenes, in every format and at the edges of every tile.

use super::{Case, check_all};
use crate::DType;
use crate::testing::scenes::{self, CROWDED, SMALL_IMAGE};
use crate::testing::{FLOATS, INTEGERS, Style};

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
