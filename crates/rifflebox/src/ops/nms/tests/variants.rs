//! Fast NMS and `probiou`.

use super::{Case, FEW, check_all};
use crate::DType;
use crate::boxes::geometry::reference::rotated_overlap;
use crate::ops::nms::reference::overlaps;
use crate::testing::scenes::{self, CROWDED, IDENTICAL, SMALL_IMAGE, SPARSE};
use crate::testing::{ANGLES, Style};

const GAUSSIAN: Style = Style::ROTATED.probiou();

fn fast(case: Case) -> Case {
    Case { greedy: false, ..case }.noted("fast")
}

#[test]
fn probiou_is_the_textbooks() {
    for style in ANGLES.map(|angle| Style::F64.rotated(angle).probiou()) {
        let rows = SMALL_IMAGE.boxes(120, style).rows();
        for &a in &rows {
            for (&b, found) in rows.iter().zip(overlaps(a, rows.iter().copied(), style)) {
                assert!(
                    (found - rotated_overlap(a, b, style)).abs() < 1e-6,
                    "{a:?}, {b:?}: {found}"
                );
                assert!(a != b || found == 1.0);
            }
        }
    }
}

#[test]
fn every_scene() {
    check_all(scenes::ALL.iter().flat_map(|&scene| {
        let case = |style| Case::new(scene, FEW / 2, style);
        let (narrow, wide) = (case(GAUSSIAN), case(GAUSSIAN.of(DType::F64)));
        let gaussians = [narrow.at(0.0), narrow.at(0.1), wide.at(0.9), fast(narrow)];
        gaussians.into_iter().chain(Style::KERNELS.map(case).map(fast))
    }));
}

#[test]
fn sanitize_groups_and_limits() {
    check_all([Style::F32, GAUSSIAN].into_iter().flat_map(|style| {
        let case = fast(Case::new(SMALL_IMAGE, FEW, style));
        [case.in_groups(3), case.limited(5), case]
    }));
}

/// A GPU has a tree for these.
#[test]
fn many_boxes() {
    let table = [(SPARSE, Style::F32), (CROWDED, Style::F32.ios()), (IDENTICAL, Style::ROTATED)];
    let cases = table.map(|(scene, style)| fast(Case::new(scene, 9000, style)));
    check_all(cases.into_iter().flat_map(|case| [case.in_groups(3).limited(50), case]));
    let gaussian = Case::new(CROWDED, 8200, GAUSSIAN).at(0.1);
    check_all([fast(gaussian.clone()), gaussian]);
}

#[test]
fn sanitize_3d_boxes() {
    let case = Case::new(SMALL_IMAGE, FEW, Style::CUBOID).at(0.2);
    let many = Case::new(CROWDED, 8200, Style::CUBOID.of(DType::F64).ios());
    check_all([case.in_groups(3), fast(case.clone()), case, many]);
}
