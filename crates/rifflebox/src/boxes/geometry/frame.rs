//! The coordinates that outlines are taken in.
//!
//! Outlines are upright and in `f32`. So they fit slanted boxes badly, and cannot tell small boxes
//! apart that lie far from the origin. A frame is turned like most boxes of a set, and starts in
//! their midst. For `f64` boxes it also wraps around, which brings distant sites close to its
//! origin too: they land on top of each other, which only adds a few pairs to compare.
//!
//! An outline holds its shape in any frame, so the choice of frame changes no result.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::screen::{Block, LANES, Outline, set_lanes};
use super::{Geometry, Shape, larger, smaller};
use crate::DType;
use crate::cpu::Workers;

/// A frame is fitted to one box in this many, and to at most this many.
const SAMPLE: usize = 16;

/// An overlap is computed on the shapes as they are, and turned extents must allow for its errors.
/// Those of a thin quad beside a far longer one need 1e-7 of its length.
const SLACK_OF_SIZE: f64 = 4e-6;
/// These cover the roundings of a turn, and those of a sum or two, as shares of the position.
const SLACK_OF_TURN: f64 = 16.0 * f64::EPSILON;
const SLACK_OF_SUMS: f64 = 2.0 * f64::EPSILON;
const SLACK_OF_UNDERFLOW: f64 = 1e-300;

/// The origin stays at zero for boxes that are within this many times their size from there.
const NEAR: f64 = 1024.0;

/// A period is at least this many typical sizes, at which `f32` still has 32 steps across one.
const TYPICAL_SIZES_PER_PERIOD: f64 = (1 << 19) as f64;
/// And this many of the largest, since a box across the seam is given the whole axis.
const LARGEST_SIZES_PER_PERIOD: f64 = 256.0;
/// 2^200, far beyond `f32`.
const LONGEST_PERIOD: f64 = f64::from_bits((1023 + 200) << 52);

/// About what an extent costs.
const EXTENT_NANOS: usize = 3;

/// A unit vector, as the first of two axes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Direction {
    pub(super) cos: f64,
    pub(super) sin: f64,
}

impl Direction {
    pub(super) const UPRIGHT: Self = Self { cos: 1.0, sin: 0.0 };

    /// The coordinates of a vector along these axes.
    #[inline(always)]
    pub(super) fn project(self, x: f64, y: f64) -> [f64; 2] {
        [x * self.cos + y * self.sin, y * self.cos - x * self.sin]
    }
}

/// How a shape lies.
#[derive(Clone, Copy)]
pub(crate) struct LongSide {
    pub(super) direction: Direction,
    /// About its length over the shape's thickness.
    pub(super) elongation: f64,
}

/// What a shape covers of two axes, up to rounding, and its own area.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(super) low: [f64; 2],
    pub(super) high: [f64; 2],
    pub(super) area: f64,
}

impl Extent {
    #[inline(always)]
    fn size(&self, axis: usize) -> f64 {
        self.high[axis] - self.low[axis]
    }

    /// How far rounding can move a side, if the axes are turned.
    #[inline(always)]
    pub(super) fn slack(&self) -> f64 {
        (self.size(0) + self.size(1)) * SLACK_OF_SIZE
            + ((self.low[0].abs() + self.low[1].abs()) * SLACK_OF_TURN + SLACK_OF_UNDERFLOW)
    }

    /// With room for all rounding, if it was taken along `direction`. Overflow may leave NaNs.
    #[inline(always)]
    pub(super) fn widened(self, direction: Direction) -> Self {
        let Self { low: [x1, y1], high: [x2, y2], area } = self;
        let is_turned = (direction.sin != 0.0) | (direction.cos != 1.0);
        let at = |side: f64| if is_turned { self.slack() } else { side.abs() * SLACK_OF_SUMS };
        Self { low: [x1 - at(x1), y1 - at(y1)], high: [x2 + at(x2), y2 + at(y2)], area }
    }
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    origin: f64,
    /// A power of two, so that taking off its multiples is exact.
    period: f64,
    per_period: f64,
}

impl Axis {
    const PLAIN: Self =
        Self { origin: 0.0, period: LONGEST_PERIOD, per_period: 1.0 / LONGEST_PERIOD };

    fn new(middle: f64, typical_size: f64, largest_size: f64) -> Self {
        let is_far = middle.abs() > NEAR * typical_size && middle.abs() < LONGEST_PERIOD;
        let least = larger(
            typical_size * TYPICAL_SIZES_PER_PERIOD,
            largest_size * LARGEST_SIZES_PER_PERIOD,
        );
        let limited = larger(smaller(least, LONGEST_PERIOD), 1.0 / LONGEST_PERIOD);
        let period = f64::from_bits(limited.to_bits() & f64::INFINITY.to_bits());
        Self { origin: if is_far { middle } else { 0.0 }, period, per_period: 1.0 / period }
    }

    /// Stretches that meet are moved alike, unless one crosses the seam and gets the whole axis.
    #[inline(always)]
    fn place(&self, low: f64, high: f64) -> [f64; 2] {
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let slack = self.origin.abs() * SLACK_OF_SUMS;
        let (low, high) = (low - (self.origin + slack), high - (self.origin - slack));
        let shift = ((low * self.per_period + ROUNDER) - ROUNDER) * self.period;
        let (low, high, half) = (low - shift, high - shift, self.period * 0.5);
        let fits = (low >= -half) & (high < half);
        [if fits { low } else { f64::NEG_INFINITY }, if fits { high } else { f64::INFINITY }]
    }
}

/// Only outlines of one frame can be compared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    direction: Direction,
    axes: [Axis; 2],
}

impl Frame {
    pub(crate) const PLAIN: Self = Self { direction: Direction::UPRIGHT, axes: [Axis::PLAIN; 2] };

    /// One that suits the shapes of `items`.
    pub(crate) fn fit<T: Sync, B: Shape>(
        items: &[T],
        shape_of: impl Fn(&T) -> B + Sync,
        geometry: &Geometry,
        workers: Workers<'_>,
    ) -> Self {
        if B::is_its_outline(geometry) {
            return Self::PLAIN;
        }
        let size = items.len().div_ceil(SAMPLE).min(SAMPLE);
        let shapes = || sample(items, size).map(&shape_of);
        let direction = common_direction(&Few::from_iter(shapes().filter_map(|s| s.long_side())));
        let extents = Few::from_iter(shapes().filter_map(|s| s.extent(geometry, direction)));
        if extents.is_empty() {
            return Self::PLAIN;
        }
        let largest = match geometry.working_type {
            // Such boxes are no finer than their outlines, wherever they lie.
            DType::F32 => [f64::INFINITY; 2],
            _ => largest_sizes(items, |item| shape_of(item).extent(geometry, direction), workers),
        };
        let axis = |axis: usize| {
            let middle = median(extents.iter().map(|extent| extent.low[axis]));
            Axis::new(middle, median(extents.iter().map(|e| e.size(axis))), largest[axis])
        };
        Self { direction, axes: [axis(0), axis(1)] }
    }

    #[inline(always)]
    pub(super) fn outline(&self, shape: &impl Shape, geometry: &Geometry) -> Outline {
        let Some(extent) = shape.extent(geometry, self.direction) else { return Outline::EMPTY };
        self.outline_of(extent)
    }

    /// With the branches in a loop of their own, the rest vectorises.
    #[inline(always)]
    pub(super) fn outlines<B: Shape>(&self, shapes: &[B; LANES], geometry: &Geometry) -> Block {
        let (mut numbers, mut empty, mut block) = ([[0.0; LANES]; 5], 0u32, Block::EMPTY);
        for (lane, shape) in shapes.iter().enumerate() {
            let Some(Extent { low, high, area }) = shape.extent(geometry, self.direction) else {
                empty |= 1 << lane;
                continue;
            };
            for (numbers, number) in
                numbers.iter_mut().zip([low[0], low[1], high[0], high[1], area])
            {
                numbers[lane] = number;
            }
        }
        let (frame, [x1, y1, x2, y2, area]) = (*self, &numbers);
        for lane in 0..LANES {
            let (low, high) = ([x1[lane], y1[lane]], [x2[lane], y2[lane]]);
            block.set(lane, &frame.outline_of(Extent { low, high, area: area[lane] }));
        }
        set_lanes(empty).for_each(|lane| block.set(lane, &Outline::EMPTY));
        block
    }

    #[inline(always)]
    fn outline_of(&self, extent: Extent) -> Outline {
        let Extent { low, high, area } = extent.widened(self.direction);
        let [x1, x2] = self.axes[0].place(low[0], high[0]);
        let [y1, y2] = self.axes[1].place(low[1], high[1]);
        Outline::around([x1, y1, x2, y2], area)
    }
}

type Few<T> = smallvec::SmallVec<[T; SAMPLE]>;

/// Steps by the golden ratio spread it evenly, and fall in with no pattern of the items.
#[inline(always)]
pub(crate) fn sample<T>(items: &[T], size: usize) -> impl ExactSizeIterator<Item = &T> {
    let share = |number: usize| u64::from((number as u32).wrapping_mul(0x9e37_79b9));
    (0..size).map(move |number| &items[((share(number) * items.len() as u64) >> 32) as usize])
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Few::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    values[values.len() / 2]
}

/// That of the side along which outlines waste the least. A mean would suit none of several.
fn common_direction(sides: &[LongSide]) -> Direction {
    /// An outline this much too large rules out little, so one needle cannot outvote the rest.
    const MOST_WASTE: f64 = 4.0;
    let waste = |axes: Direction| {
        let of_one = |side: &LongSide| {
            let [cos, sin] = axes.project(side.direction.cos, side.direction.sin);
            smaller((cos * sin).abs() * side.elongation, MOST_WASTE)
        };
        (sides.iter().map(of_one).sum::<f64>(), axes)
    };
    let choices = sides.iter().map(|side| waste(side.direction));
    choices.fold(waste(Direction::UPRIGHT), |a, b| if b.0 < a.0 { b } else { a }).1
}

fn largest_sizes<T: Sync>(
    items: &[T],
    extent_of: impl Fn(&T) -> Option<Extent> + Sync,
    workers: Workers<'_>,
) -> [f64; 2] {
    let largest = [AtomicU64::new(0), AtomicU64::new(0)];
    workers.for_nanos(items.len() * EXTENT_NANOS).for_each_piece(items.len(), |piece| {
        let extents = items[piece].iter().filter_map(&extent_of);
        let sizes = extents.fold([0.0; 2], |[width, height], extent| {
            [larger(extent.size(0), width), larger(extent.size(1), height)]
        });
        // Positive floats are in the order of their bits.
        for (largest, size) in largest.iter().zip(sizes) {
            largest.fetch_max(size.to_bits(), Relaxed);
        }
    });
    largest.map(|bits| f64::from_bits(bits.into_inner()))
}
