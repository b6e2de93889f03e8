//! Which boxes drop which: scenes, formats and thresholds.

use super::{Case, FEW, MANY, check_all};
use crate::DType;
use crate::ops::nms::reference;
use crate::testing::scenes::{self, Dice, Scene};
use crate::testing::{Array, Boxes, FLOATS, INTEGERS, Rect, Report, Style};

const THRESHOLDS: [f64; 9] = [0.0, 5e-324, 1e-30, 0.05, 0.25, 0.5, 0.7, 0.999_999_9, 1.0];

/// Every threshold and measure on a few boxes, and some of them on many.
fn check_scene(scene: Scene) {
    let mut report = Report::on_every_backend();
    let rotated_f64 = Style::ROTATED.of(DType::F64);
    for style in [Style::F32, Style::F64, Style::ROTATED, rotated_f64, Style::QUAD.of(DType::F64)] {
        let plus_one = (!style.is_rotated()).then_some(style.plus_one());
        for style in [style, style.ios()].into_iter().chain(plus_one) {
            let case = Case::new(scene, FEW / 2, style);
            THRESHOLDS.iter().for_each(|&threshold| case.at(threshold).check(&mut report));
        }
        let many = [(style, 0.0), (style, 0.5), (plus_one.unwrap_or(style).ios(), 0.7)];
        for (style, threshold) in many {
            Case::new(scene, MANY / 3, style).at(threshold).check(&mut report);
        }
    }
}

macro_rules! scene_tests {
    ($($name:ident $scene:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            check_scene(scenes::$scene);
        }
    )*};
}

scene_tests! {
    crowded_boxes CROWDED,
    sparse_boxes SPARSE,
    sizes_from_one_to_100_000 MIXED_SIZES,
    needles NEEDLES,
    far_outliers OUTLIERS,
    touching_boxes TOUCHING,
    identical_crowds IDENTICAL,
    containment NESTED,
    small_boxes_under_large_ones COVERED,
    zero_area NO_AREA,
    flipped_corners FLIPPED,
    subpixel_boxes SUBPIXEL,
    large_coordinates FAR_OFF,
    distant_sites SITES,
    slanted_pages PAGES,
    denormal_areas DENORMAL_AREAS,
    areas_near_overflow NEAR_OVERFLOW,
    extreme_scales MIXED_SCALES,
    extreme_aspects STRETCHED,
}

#[test]
fn a_dropped_box_drops_nobody_along_a_greedy_chain() {
    let mut report = Report::on_every_backend();
    for style in Style::KERNELS {
        for count in [3, 130, MANY] {
            let chain = Case::sorted("chain", scenes::CHAIN.boxes(count, style));
            let every_other: Vec<_> = (0..count).step_by(2).collect();
            chain.expect(&every_other, &mut report);
            chain.scored(DType::F32, |_| 1.0).expect(&every_other, &mut report);
            chain.at(0.1).check(&mut report);
            chain.at(0.1).in_groups(2).check(&mut report);
        }
    }
}

/// With equal scores, the CPU climbs one of these from its far end.
#[test]
fn long_chains_in_either_direction() {
    let mut report = Report::on_every_backend();
    let mut rects = scenes::CHAIN.rects(4 * MANY, Style::F32);
    let every_other: Vec<_> = (0..rects.len()).step_by(2).collect();
    for _ in 0..2 {
        let chain = Case::sorted("chain", Style::F32.write(&rects)).scored(DType::F32, |_| 1.0);
        chain.expect(&every_other, &mut report);
        rects.reverse();
    }
}

#[test]
fn every_format_and_dtype() {
    let styles = FLOATS.into_iter().chain(INTEGERS).flat_map(Style::every_format);
    check_all(styles.map(|style| Case::new(scenes::SMALL_IMAGE, FEW / 2, style).at(0.4)));
}

#[test]
fn legacy_plus_one_joins_boxes_less_than_a_pixel_apart() {
    let styles = [DType::F32, DType::I32].into_iter().flat_map(Style::every_format);
    let cases = styles.filter(|style| style.plus_one).flat_map(|style| {
        [scenes::TOUCHING, scenes::SUBPIXEL].map(|scene| Case::new(scene, MANY / 3, style))
    });
    check_all(cases.flat_map(|case| [case.at(0.0), case.at(0.5)]));
}

#[test]
fn half_precision_areas_beyond_the_range_of_f16() {
    let styles = [DType::F16, DType::BF16].into_iter().flat_map(Style::every_format);
    check_all(styles.map(|style| {
        let rects = scenes::SMALL_IMAGE.rects(FEW, style);
        let rects: Vec<_> = rects.iter().map(|rect| rect.scaled(400.0)).collect();
        Case::sorted("large", style.write(&rects))
            .scored(style.dtype, |dice| dice.between(0.0, 1.0))
    }));
}

#[test]
fn integer_boxes_near_the_limits_of_their_type() {
    let limits = [(DType::I16, -32e3), (DType::I32, -2e9), (DType::U32, 4e9), (DType::I64, -4e15)];
    check_all(limits.into_iter().chain([(DType::U64, 1e19)]).map(|(dtype, far)| {
        let style = Style::F32.of(dtype);
        let rects = scenes::SMALL_IMAGE.rects(FEW, style);
        let scale = (f64::abs(far) * 1e-15).max(400.0);
        let rects: Vec<_> = rects.iter().map(|rect| rect.scaled(scale).moved(far, far)).collect();
        Case::sorted("far", style.write(&rects))
    }));
}

/// The value of the working type below `overlap`, `overlap` itself, and the value above it.
fn around(overlap: f64, style: Style) -> [f64; 3] {
    let narrow = overlap as f32;
    match style.working_type() {
        DType::F32 => [narrow.next_down(), narrow, narrow.next_up()].map(f64::from),
        _ => [overlap.next_down(), overlap, overlap.next_up()],
    }
}

/// Bystanders keep the pair apart in the order, so that a search has to find one from the other.
#[test]
fn a_side_that_is_denormal_or_beyond_f32() {
    let (mut report, least) = (Report::on_every_backend(), f64::from(f32::from_bits(1)));
    let table = [(Style::F32, [3.0 * least, 5.0 * least], 1e12), (Style::F64, [1e40, 1e40], 1e-10)];
    for (style, [first, last], height) in table {
        let bystanders = (1..40).map(f64::from).map(|x| [-x, -1.0, 0.5 - x, -0.5]);
        let [first, last] = [first, last].map(|width| [0.0, 0.0, width, height]);
        let rows: Vec<_> = [first].into_iter().chain(bystanders).chain([last]).collect();
        let array = Array::cast(style.dtype, rows.as_flattened(), &[rows.len(), 4]);
        let case = Case::sorted("a thin pair", Boxes { style, array }).at(0.55);
        case.expect(&Vec::from_iter(0..40), &mut report);
    }
}

/// There are enough copies for a sweep, which works out how much of a side two boxes must share.
#[test]
fn copies_of_a_needle_that_is_longer_than_f32_reaches() {
    let mut report = Report::on_every_backend();
    for [low, high] in [[0.0, 1e50], [-1e50, 0.0], [-3e38, 3e38]] {
        for row in [[low, 0.0, high, 1e-3], [0.0, low, 1e-3, high]] {
            let array = Array::cast(DType::F64, &row.repeat(200), &[200, 4]);
            let case = Case::sorted("long needles", Boxes { style: Style::F64, array }).at(0.9);
            case.expect(&[0], &mut report);
        }
    }
}

#[test]
fn a_box_is_dropped_only_strictly_above_the_threshold() {
    let mut report = Report::on_every_backend();
    let styles =
        Style::KERNELS.into_iter().chain([Style::F32.plus_one(), Style::ROTATED.of(DType::F64)]);
    for style in styles.flat_map(|style| [style, style.ios()]) {
        let mut dice = Dice::new(0, style);
        for trial in 0..60 {
            let first = dice.rect(1000.0, 5.0, 100.0);
            // Nested boxes meet the bound that areas put on an overlap.
            let nested = first.resized(dice.between(0.1, 1.0), 1.0);
            let grazing = first.slid(1.0 - dice.magnitude(1e-4, 1e-1), 0.0);
            let pair = [first, [dice.near(first), nested, grazing][trial % 3]];
            // Bystanders between the two make the pair meet in the index of kept boxes.
            let bystanders = if trial < 3 { MANY / 4 } else { 0 };
            let others = scenes::APART.rects(bystanders, style);
            let others = others.iter().map(|rect| rect.moved(2000.0, 0.0));
            let rects: Vec<Rect> = [pair[0]].into_iter().chain(others).chain([pair[1]]).collect();

            let case = Case::sorted(format!("pair {trial}"), style.write(&rects));
            let rows = style.write(&pair).rows();
            let overlap = reference::overlaps(rows[0], [rows[1]].into_iter(), style)[0];
            // For `f32` the last rounds up to the overlap.
            let thresholds = around(overlap, style).into_iter().chain([overlap.next_down()]);
            for threshold in thresholds.filter(|threshold| (0.0..=1.0).contains(threshold)) {
                let kept = rects.len() - usize::from(overlap > style.round(threshold));
                case.at(threshold).expect(&Vec::from_iter(0..kept), &mut report);
            }
        }
    }
}
