//! Frames and sieves: they lose no pair, and they rule out most where plain outlines would not.

use fearless_simd::dispatch;

use super::screen::{Block, LANES, Screen};
use super::{Frame, Geometry, Shape, with_shape};
use crate::DType;
use crate::boxes::BoxOptions;
use crate::cpu::{self, Workers};
use crate::testing::scenes::{self, Dice};
use crate::testing::{Boxes, Style};

fn geometry_of(style: Style) -> Geometry {
    let Style { angle, overlap, plus_one: legacy_plus_one, .. } = style;
    let options = BoxOptions { angle, overlap, legacy_plus_one, ..BoxOptions::default() };
    Geometry::new(style.format, style.dtype, &options).unwrap()
}

fn read<B: Shape>(boxes: &Boxes, geometry: &Geometry) -> Vec<B> {
    let mut shapes = Box::new_uninit_slice(boxes.count());
    let boxes = &boxes.array.view();
    B::read(super::Rows { boxes, geometry, first: 0, room: &mut shapes, on_bad: &mut |_| {} });
    // SAFETY: `read` has written every shape.
    unsafe { shapes.assume_init() }.into_vec()
}

fn fit<B: Shape>(shapes: &[B], geometry: &Geometry) -> Frame {
    Frame::fit(shapes, |shape| *shape, geometry, Workers::SERIAL)
}

/// Whether a pair passes the screen, and the sieve.
fn passes<B: Shape>(
    [a, b]: [&B; 2],
    threshold: f64,
    geometry: &Geometry,
    frame: &Frame,
) -> [bool; 2] {
    let geometry = &geometry.for_overlaps_above(threshold);
    let (screen, mut block) = (Screen::new(threshold, geometry), Block::EMPTY);
    block.set(0, &B::outlines(&[*b; LANES], geometry, frame).get(LANES - 1));
    let probe = screen.probe(&a.outline(geometry, frame));
    let lanes = dispatch!(cpu::level(), simd => probe.passing(simd, &block, &block.area));
    [lanes == 1, screen.sieve(a, geometry).passes(b, geometry)]
}

/// Tries the frames of all boxes and of each one alone, the latter with periods that many cross.
fn lose_no_pair<B: Shape>(name: &str, boxes: &Boxes) -> usize {
    let (geometry, mut pairs) = (&geometry_of(boxes.style), 0);
    let shapes = read::<B>(boxes, geometry);
    let common = fit(&shapes, geometry);
    for (row, a) in shapes.iter().enumerate() {
        let others = [0, 1].map(|step| fit(&[shapes[(row + step) % shapes.len()]], geometry));
        for (other, b) in shapes.iter().enumerate() {
            let overlap = a.overlap(b, geometry).max(b.overlap(a, geometry));
            if overlap == 0.0 {
                continue;
            }
            pairs += usize::from(row != other);
            for frame in [&common, &others[0], &others[1]] {
                for threshold in [0.0, overlap.next_down()] {
                    let passed = passes([a, b], threshold, geometry, frame);
                    assert_eq!(passed, [true; 2], "{name}, {}: {row}, {other}", boxes.style);
                }
            }
        }
    }
    pairs
}

fn styles() -> impl Iterator<Item = Style> {
    let turned = [Style::ROTATED, Style::ROTATED.of(DType::F64), Style::QUAD.of(DType::F64)];
    let plain =
        turned.into_iter().chain([Style::F64, Style::F64.plus_one(), Style::F32.plus_one()]);
    plain.flat_map(|style| [style, style.ios()]).chain([turned[1].probiou()])
}

#[test]
fn no_frame_or_sieve_rules_out_a_pair_that_overlaps_enough() {
    for style in styles() {
        let pairs = scenes::ALL.iter().map(|scene| {
            with_shape!(geometry_of(style), B => lose_no_pair::<B>(scene.name, &scene.boxes(100, style)))
        });
        assert!(pairs.sum::<usize>() > 1000);
    }
}

/// The overlap of such a pair is mostly rounding error.
#[test]
fn nor_a_tiny_needle_on_the_edge_of_a_long_one() {
    for style in styles().filter(|style| style.is_rotated() && style.dtype == DType::F64) {
        let (mut dice, mut pairs) = (Dice::new(0, style), 0);
        for _ in 0..3000 {
            let long = dice.rect(1.0, 1.0, 2.0).resized(1.0, dice.magnitude(1e-13, 1.0));
            let [length, thinness] = [1e-12, 1e-14].map(|least| dice.magnitude(least, 1.0));
            let [along, across] = dice.pick(&[[0.5, 0.0], [0.2, 0.5], [0.5, 0.5]]);
            let mut short = long.slid(along, across);
            (short.width, short.height) = (length, length * thinness);
            let turn = dice.pick(&[0.0, 90.0, thinness, 17.0]);
            let short = short.turned(turn).slid(dice.between(-0.6, 0.6), dice.between(-0.6, 0.6));
            let boxes = style.write(&[long, short]);
            pairs += with_shape!(geometry_of(style), B => lose_no_pair::<B>("needles", &boxes));
        }
        assert!(pairs > 1000);
    }
}

/// How many pairs overlap by more than a half, pass the screen, and pass the sieve too.
fn counts<B: Shape>(boxes: &Boxes) -> [usize; 3] {
    let (geometry, mut counts) = (&geometry_of(boxes.style), [0; 3]);
    let shapes = read::<B>(boxes, geometry);
    let frame = fit(&shapes, geometry);
    for pair in shapes.iter().flat_map(|a| shapes.iter().map(move |b| [a, b])) {
        let [screen, sieve] = passes(pair, 0.5, geometry, &frame);
        counts[0] += usize::from(pair[0].overlap(pair[1], geometry) > 0.5);
        counts[1] += usize::from(screen);
        counts[2] += usize::from(screen && sieve);
    }
    counts
}

#[test]
fn few_others_pass_on_slanted_pages_and_at_distant_sites() {
    let count = |scene: scenes::Scene, style| with_shape!(geometry_of(style), B => counts::<B>(&scene.boxes(400, style)));
    for style in [Style::ROTATED, Style::QUAD] {
        // Three lines in four are on one page, which the frame suits.
        let [overlapping, screened, sieved] = count(scenes::PAGES, style);
        let counts = format!("{style}: {overlapping}, {screened}, {sieved}");
        assert!(screened < 2 * overlapping + 100 * 100 && sieved < overlapping * 3 / 2, "{counts}");
    }
    for style in Style::KERNELS.map(|style| style.of(DType::F64)) {
        let [overlapping, screened, _] = count(scenes::SITES, style);
        assert!(screened < 3 * overlapping, "{style}: {overlapping}, {screened}");
    }
}
