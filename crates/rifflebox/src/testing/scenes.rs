//! Seeded arrangements of boxes: ordinary ones, and ones that tempt a shortcut to be wrong.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{Boxes, Rect, Style};
use crate::DType;

/// Seeded random numbers and boxes.
pub(crate) struct Dice {
    rng: StdRng,
    style: Style,
}

impl Dice {
    pub(crate) fn new(seed: usize, style: Style) -> Self {
        Self { rng: StdRng::seed_from_u64(seed as u64), style }
    }

    pub(crate) fn between(&mut self, low: f64, high: f64) -> f64 {
        self.rng.random_range(low..high)
    }

    /// Every order of magnitude is as likely as the next.
    pub(crate) fn magnitude(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }

    pub(crate) fn below(&mut self, limit: usize) -> usize {
        self.rng.random_range(0..limit)
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A box with sides from `shortest` to `longest`, centred in a square of side `field`.
    pub(crate) fn rect(&mut self, field: f64, shortest: f64, longest: f64) -> Rect {
        let [x, y] = [(); 2].map(|()| self.between(0.0, field));
        let [width, height] = [(); 2].map(|()| self.between(shortest, longest));
        let degrees = if self.style.is_rotated() { self.between(-180.0, 180.0) } else { 0.0 };
        Rect::new(x, y, width, height, degrees)
    }

    /// Another detection of the same object, whose IoU with `rect` is anywhere from 0.2 to 1.
    pub(crate) fn near(&mut self, rect: Rect) -> Rect {
        let spread = self.between(0.01, 0.4);
        let [x, y, width, height, turn] = [(); 5].map(|()| self.between(-spread, spread));
        let slimness = (rect.width / rect.height).min(rect.height / rect.width);
        let degrees = if self.style.is_rotated() { 60.0 * turn * slimness } else { 0.0 };
        rect.slid(x, y).resized(1.0 + width, 1.0 + height).turned(degrees)
    }

    /// `count` detections, of which the share `repeats` see an earlier object again.
    fn detections(
        &mut self,
        count: usize,
        repeats: f64,
        object: impl Fn(&mut Self) -> Rect,
    ) -> Vec<Rect> {
        let mut objects = Vec::new();
        let detect = |_| {
            if objects.is_empty() || !self.rng.random_bool(repeats) {
                objects.push(object(self));
                return objects[objects.len() - 1];
            }
            let seen = self.pick(&objects);
            self.near(seen)
        };
        (0..count).map(detect).collect()
    }

    /// The first number for boxes that are worked in `f32`, else the second.
    pub(crate) fn by_precision(&self, narrow: f64, wide: f64) -> f64 {
        if self.style.working_type() == DType::F32 { narrow } else { wide }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Scene {
    pub(crate) name: &'static str,
    arrange: fn(&mut Dice, usize) -> Vec<Rect>,
}

impl Scene {
    pub(crate) fn rects(self, count: usize, style: Style) -> Vec<Rect> {
        (self.arrange)(&mut Dice::new(count, style), count)
    }

    pub(crate) fn boxes(self, count: usize, style: Style) -> Boxes {
        style.write(&self.rects(count, style))
    }
}

macro_rules! scenes {
    ($($name:ident $arrange:ident),* $(,)?) => {
        $(pub(crate) const $name: Scene = Scene { name: stringify!($arrange), arrange: $arrange };)*
        pub(crate) const ALL: &[Scene] = &[$($name),*];
    };
}

scenes! {
    CROWDED crowded,
    SPARSE sparse,
    APART apart,
    SMALL_IMAGE small_image,
    MIXED_SIZES mixed_sizes,
    NEEDLES needles,
    OUTLIERS outliers,
    TOUCHING touching,
    IDENTICAL identical,
    CHAIN chain,
    NESTED nested,
    COVERED covered,
    NO_AREA no_area,
    FLIPPED flipped,
    SUBPIXEL subpixel,
    FAR_OFF far_off,
    SITES sites,
    PAGES pages,
    DENORMAL_AREAS denormal_areas,
    NEAR_OVERFLOW near_overflow,
    MIXED_SCALES mixed_scales,
    STRETCHED stretched,
}

/// The side of a square that gives each of `count` boxes a square of side `pitch`.
fn field(count: usize, pitch: f64) -> f64 {
    pitch * (count as f64 + 1.0).sqrt()
}

fn crowded(dice: &mut Dice, count: usize) -> Vec<Rect> {
    dice.detections(count, 0.9, |dice| dice.rect(field(count, 20.0), 20.0, 120.0))
}

/// Nearly all are kept.
fn sparse(dice: &mut Dice, count: usize) -> Vec<Rect> {
    dice.detections(count, 0.03, |dice| dice.rect(field(count, 40.0), 8.0, 24.0))
}

/// No two overlap.
fn apart(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let side = count.isqrt() + 1;
    let at = |i| dice.rect(4.0, 10.0, 20.0).moved((i % side * 40) as f64, (i / side * 40) as f64);
    (0..count).map(at).collect()
}

/// Fits every element type.
fn small_image(dice: &mut Dice, count: usize) -> Vec<Rect> {
    dice.detections(count, 0.7, |dice| dice.rect(80.0, 3.0, 24.0).moved(22.0, 22.0))
}

fn mixed_sizes(dice: &mut Dice, count: usize) -> Vec<Rect> {
    dice.detections(count, 0.5, |dice| {
        let size = dice.magnitude(1.0, 1e5);
        dice.rect(field(count, 1e4), size, 2.0 * size)
    })
}

fn needles(dice: &mut Dice, count: usize) -> Vec<Rect> {
    dice.detections(count, 0.5, |dice| {
        let (rect, thinness) =
            (dice.rect(field(count, 200.0), 100.0, 900.0), dice.magnitude(1e-6, 1e-2));
        dice.pick(&[rect.resized(thinness, 1.0), rect.resized(1.0, thinness)])
    })
}

/// A few boxes are far away, or cover all the others.
fn outliers(dice: &mut Dice, count: usize) -> Vec<Rect> {
    dice.detections(count, 0.4, |dice| {
        let rect = dice.rect(field(count, 30.0), 8.0, 40.0);
        match dice.below(60) {
            0 => rect.resized(1e5, 1e5).moved(-1e10, 1e11),
            1 => rect.resized(1e10, 1e10).moved(1e16, 0.0),
            2 => rect.resized(1e5, 1e5),
            _ => rect,
        }
    })
}

/// On a lattice, where boxes share edges and corners and overlaps are simple fractions.
fn touching(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let side = 2 * count.isqrt() + 1;
    let on_lattice = |_| {
        let [left, top] = [(); 2].map(|()| dice.below(side) as f64);
        let [width, height] = [(); 2].map(|()| dice.pick(&[1.0, 2.0, 2.0, 4.0]));
        let degrees = dice.pick(&[0.0, 90.0, 180.0, -90.0]);
        Rect::new(left + width / 2.0, top + height / 2.0, width, height, degrees)
    };
    (0..count).map(on_lattice).collect()
}

fn identical(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let few = crowded(dice, 5);
    (0..count).map(|_| dice.pick(&few)).collect()
}

/// At a threshold of 0.5, each box's fate hangs on the one before it.
fn chain(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let first = dice.rect(10.0, 10.0, 11.0);
    (0..count).map(|link| first.slid(0.3 * link as f64, 0.0)).collect()
}

/// Small boxes anywhere inside large ones.
fn nested(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let outer = crowded(dice, count / 4 + 1);
    let inside = |_| {
        let share = dice.magnitude(0.02, 1.0);
        let [x, y] = [(); 2].map(|()| dice.between(-0.5, 0.5) * (1.0 - share));
        dice.pick(&outer).slid(x, y).resized(share, share)
    };
    (0..count).map(inside).collect()
}

/// Small boxes, a few of which come before the large ones that cover them all.
fn covered(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let side = field(count, 40.0);
    let at = |row| match (count / 50..count / 2).contains(&row) {
        true => dice.rect(side, 0.4 * side, 0.6 * side),
        false => dice.rect(side, 8.0, 40.0),
    };
    (0..count).map(at).collect()
}

fn no_area(dice: &mut Dice, count: usize) -> Vec<Rect> {
    with_sides_times(dice, count, &[1.0, 1.0, 0.0])
}

fn flipped(dice: &mut Dice, count: usize) -> Vec<Rect> {
    // The last gives widths around -1, where `legacy_plus_one` decides.
    with_sides_times(dice, count, &[1.0, 1.0, 1.0, -1.0, -0.015])
}

fn with_sides_times(dice: &mut Dice, count: usize, factors: &[f64]) -> Vec<Rect> {
    let rects = crowded(dice, count).into_iter();
    rects.map(|rect| rect.resized(dice.pick(factors), dice.pick(factors))).collect()
}

fn half_repeated(dice: &mut Dice, count: usize) -> impl Iterator<Item = Rect> + use<> {
    dice.detections(count, 0.5, |dice| dice.rect(field(count, 2.0), 0.5, 1.0)).into_iter()
}

fn subpixel(dice: &mut Dice, count: usize) -> Vec<Rect> {
    half_repeated(dice, count).map(|rect| rect.scaled(0.1)).collect()
}

/// Boxes are only a few dozen representable numbers wide.
fn far_off(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let [x, y] = [dice.by_precision(2e5, 1e14), dice.by_precision(-1e5, -1e7)];
    half_repeated(dice, count).map(|rect| rect.moved(x, y)).collect()
}

/// Small boxes at three places on a map.
fn sites(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let far = dice.by_precision(300.0, 1e7);
    dice.detections(count, 0.8, |dice| {
        let [x, y] = dice.pick(&[[1.3, 0.6], [-0.8, 0.5], [0.0, 0.0]]);
        dice.rect(field(count, 0.02), 0.02, 0.04).moved(x * far, y * far)
    })
}

/// Lines of text on two pages, each at its own slant.
fn pages(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let pages = [(); 2].map(|()| dice.rect(1e5, 12.0, 13.0).resized(80.0, 1.0));
    let line = |row: usize| {
        let line = (dice.below(count / 8 + 1) as f64) * 1.3 + dice.between(-0.2, 0.2);
        let line = pages[usize::from(row % 4 == 3)].slid(dice.between(-0.2, 0.2), line);
        line.turned(dice.between(-0.1, 0.1))
    };
    (0..count).map(line).collect()
}

fn denormal_areas(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let scale = dice.by_precision(1.5e-22, 1e-161);
    half_repeated(dice, count).map(|rect| rect.scaled(scale)).collect()
}

/// Every area is finite, but the sum of two may not be.
fn near_overflow(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let scale = dice.by_precision(f32::MAX.into(), f64::MAX).sqrt();
    let capped =
        |rect: Rect| Rect { width: rect.width.min(0.99), height: rect.height.min(0.99), ..rect };
    half_repeated(dice, count).map(|rect| capped(rect).scaled(scale)).collect()
}

/// The same kind of scene at scales that, for `f64`, straddle each limit of `f32`.
fn mixed_scales(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let narrow = [1e-30, 1e-19, 1e-10, 1.0, 1e9, 1e18];
    let wide = [1e-100, 1e-45, 1e-38, 1e-22, 1e-19, 1.0, 2e19, 2e37, 1e39, 1e100];
    let scales = if dice.style.working_type() == DType::F32 { &narrow[..] } else { &wide };
    dice.detections(count, 0.5, |dice| {
        let rect = dice.rect(field(count, 0.8), 0.5, 1.0).moved(2.0, 2.0);
        rect.scaled(dice.pick(scales))
    })
}

/// Ordinary areas, from widths and heights at opposite ends of the range.
fn stretched(dice: &mut Dice, count: usize) -> Vec<Rect> {
    let by = dice.by_precision(1e34, 1e200);
    let stretch = |r: Rect| Rect::new(r.x * by, r.y / by, r.width * by, r.height / by, 0.0);
    half_repeated(dice, count).map(stretch).collect()
}
