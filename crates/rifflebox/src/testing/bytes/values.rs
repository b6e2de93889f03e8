//! Values that are hard to compare: ties, neighbours, the ends of their type, zeros and NaNs.

use rand::{Rng, RngCore};

use super::{Bytes, Trials};
use crate::DType::{self, *};

/// The values of a type but NaN, numbered in rising order. -0 and +0 have a rung each.
#[derive(Clone, Copy)]
struct Ladder {
    dtype: DType,
    sign: u64,
    /// The bits of infinity, or zero for integers.
    infinity: u64,
    top: u64,
}

impl Ladder {
    fn of(dtype: DType) -> Self {
        let sign = 1 << (8 * dtype.size() - 1);
        let infinity = match dtype {
            F16 => 0x7c00,
            BF16 => 0x7f80,
            F32 => f32::INFINITY.to_bits().into(),
            F64 => f64::INFINITY.to_bits(),
            _ => 0,
        };
        let top = if infinity == 0 { sign | (sign - 1) } else { 2 * infinity + 1 };
        Self { dtype, sign, infinity, top }
    }

    fn bits(self, rung: u64) -> u64 {
        match self.dtype {
            I8 | I16 | I32 | I64 => rung ^ self.sign,
            _ if self.infinity == 0 => rung,
            _ if rung <= self.infinity => self.sign | (self.infinity - rung),
            _ => rung - self.infinity - 1,
        }
    }

    /// A rung at an end, next to the middle, or where a carry passes from one bit to the next.
    fn landmark(self, trials: &mut Trials) -> u64 {
        let (top, middle) = (self.top, self.top / 2);
        let power = 1 << trials.rng.random_range(0..middle.ilog2());
        let around = trials.pick(&[middle, middle, middle, middle - power, middle + power]);
        trials.pick(&[0, 0, 1, top - 1, top, top, around, around, around + 1, around + 1])
    }

    /// The bits of a NaN of either sign, quiet or not. Integers give a landmark instead.
    fn nan(self, trials: &mut Trials) -> u64 {
        if self.infinity == 0 {
            return self.bits(self.landmark(trials));
        }
        let full = self.sign - 1 - self.infinity;
        let any = trials.rng.random_range(1..=full);
        trials.pick(&[0, self.sign]) | self.infinity | trials.pick(&[1, full / 2 + 1, full, any])
    }

    /// The lowest rung of a stretch, and how many more it has.
    fn stretch(self, trials: &mut Trials) -> (u64, u64) {
        let widths = [0, 0, 1, 3, 40, 3000, 1 << 20, 1 << 40, self.top / 3, self.top];
        let width = trials.pick(&widths).min(self.top);
        let anywhere = trials.rng.random_range(0..=self.top);
        let centre = if trials.rng.random() { anywhere } else { self.landmark(trials) };
        (centre.saturating_sub(width / 2).min(self.top - width), width)
    }
}

#[derive(Clone, Copy)]
enum Course {
    Random,
    Rising,
    Falling,
    /// Rises anew with this period, so that evenly spaced samples mislead.
    Saw(usize),
    Landmarks,
    MostlyNan,
}

/// A slice: a course over a stretch of rungs, and a few elements that stand out from it.
#[derive(Clone, Copy)]
struct Pattern {
    course: Course,
    stretch: (u64, u64),
    /// On each side of the stretch.
    outliers: usize,
    nans: usize,
}

impl Pattern {
    fn any(trials: &mut Trials, ladder: Ladder, few: usize, nan_share: f64) -> Self {
        use Course::*;
        let has_nans = ladder.infinity != 0 && trials.rng.random_bool(nan_share);
        let rare = if has_nans { MostlyNan } else { Landmarks };
        let saw = Saw(1 << trials.rng.random_range(1..11));
        let course = trials.pick(&[Random, Random, Random, Random, Rising, Falling, saw, rare]);
        let outliers = trials.pick(&[0, 1, few / 2, few, few + 2]);
        let nans = if has_nans { trials.pick(&[1, 2, few / 2, few + 2]) } else { 0 };
        Self { course, stretch: ladder.stretch(trials), outliers, nans }
    }

    fn fill(self, trials: &mut Trials, ladder: Ladder, slice: &mut [u64]) {
        let (low, width) = self.stretch;
        let period = if let Course::Saw(period) = self.course { period } else { slice.len() };
        let slope = u64::MAX / period as u64;
        let part = |share: u64| low + ((u128::from(share) * (u128::from(width) + 1)) >> 64) as u64;
        for (index, bits) in (0u64..).zip(slice.iter_mut()) {
            *bits = match self.course {
                Course::Rising | Course::Saw(_) => ladder.bits(part(index.wrapping_mul(slope))),
                Course::Falling => ladder.bits(part(!(index * slope))),
                Course::Landmarks => ladder.bits(ladder.landmark(trials)),
                Course::MostlyNan => ladder.nan(trials),
                Course::Random => ladder.bits(part(trials.rng.next_u64())),
            };
        }
        let spread = trials.pick(&[1, 1, 3, u64::MAX]);
        let distance = |trials: &mut Trials| trials.rng.random_range(1..=spread);
        scatter(trials, slice, self.outliers, |trials| {
            ladder.bits(low.saturating_sub(distance(trials)))
        });
        scatter(trials, slice, self.outliers, |trials| {
            ladder.bits((low + width).saturating_add(distance(trials)).min(ladder.top))
        });
        scatter(trials, slice, self.nans, |trials| ladder.nan(trials));
    }
}

/// Overwrites up to `count` elements: anywhere, or close together, or close to an end.
fn scatter(
    trials: &mut Trials,
    slice: &mut [u64],
    count: usize,
    bits: impl Fn(&mut Trials) -> u64,
) {
    let len = slice.len();
    let reach = trials.pick(&[len, len, len, count, count + 40]).min(len);
    let anywhere = trials.rng.random_range(0..=len - reach);
    let start = trials.pick(&[0, anywhere, len - reach, len - reach]);
    for _ in 0..count.min(len.div_ceil(2)) {
        slice[start + trials.rng.random_range(0..reach)] = bits(trials);
    }
}

impl Trials {
    /// An array whose slices along `axis` rise, fall, stay level or wander. In many of them, about
    /// `few` elements or fewer lie above the rest, and as many below.
    pub(crate) fn slices(
        &mut self,
        dtype: DType,
        shape: &[usize],
        axis: usize,
        few: usize,
    ) -> Bytes {
        let (mut array, ladder) = (Bytes::zeros(dtype, shape), Ladder::of(dtype));
        if array.len() == 0 {
            return array;
        }
        let (nan_share, are_alike) =
            (self.pick(&[0.0, 0.0, 0.05, 0.7]), self.rng.random_ratio(1, 5));
        let common = Pattern::any(self, ladder, few, nan_share);
        let ((starts, step), mut slice) = (array.slices(axis), vec![0; shape[axis]]);
        for start in starts {
            let pattern =
                if are_alike { common } else { Pattern::any(self, ladder, few, nan_share) };
            pattern.fill(self, ladder, &mut slice);
            for (index, bits) in slice.iter().enumerate() {
                array.set(start + index * step, &bits.to_le_bytes()[..dtype.size()]);
            }
        }
        array
    }

    /// Rows of `len` in which each position in turn is the first to hold the lowest value, the
    /// highest, and a NaN. The same often comes again later in the row.
    pub(crate) fn diagonals(&mut self, dtype: DType, len: usize) -> Bytes {
        let (ladder, mut all) = (Ladder::of(dtype), Vec::new());
        for (kind, position) in (0..3).flat_map(|kind| (0..len).map(move |at| (kind, at))) {
            let low = self.rng.random_range(1..ladder.top - 3);
            let mut row: Vec<_> =
                (0..len).map(|_| ladder.bits(low + self.rng.random_range(0..3))).collect();
            for at in [position, self.rng.random_range(position..len)] {
                row[at] = [ladder.bits(low - 1), ladder.bits(low + 3), ladder.nan(self)][kind];
            }
            all.extend(row);
        }
        Bytes::from_integers(dtype, &[3 * len, len], all.into_iter().map(i128::from))
    }

    /// Rows of `len` that are each one value throughout: the lowest, the highest, zero of either
    /// sign, and NaN.
    pub(crate) fn level_rows(&mut self, dtype: DType, len: usize) -> Bytes {
        let ladder = Ladder::of(dtype);
        let bits = (0..4 * len).map(|position| match position / len {
            0 => ladder.bits(0),
            1 => ladder.bits(ladder.top),
            2 => ladder.bits(ladder.top / 2 + self.pick(&[0, 1])),
            _ => ladder.nan(self),
        });
        Bytes::from_integers(dtype, &[4, len], bits.map(i128::from))
    }

    /// An odd number of values: those at both ends and around the middle, and some NaNs.
    pub(crate) fn landmarks(&mut self, dtype: DType) -> Bytes {
        let ladder @ Ladder { top, .. } = Ladder::of(dtype);
        let rungs = [0, 1, top / 4, top / 2 - 1, top / 2, top / 2 + 1, top / 2 + 2, top - 1, top];
        let mut all = rungs.map(|rung| ladder.bits(rung)).to_vec();
        all.extend([
            ladder.infinity + 1,
            ladder.sign | (ladder.infinity + 1),
            ladder.sign - 1,
            u64::MAX,
        ]);
        all.extend([ladder.nan(self), ladder.nan(self)]);
        Bytes::from_integers(dtype, &[all.len()], all.into_iter().map(i128::from))
    }

    /// Arrays whose elements are often equal or close to each other's. Landmarks and NaNs are
    /// absent, rare or everywhere.
    pub(crate) fn rivals(&mut self, dtype: DType, shapes: [&[usize]; 2]) -> [Bytes; 2] {
        let ladder = Ladder::of(dtype);
        let odd_share = self.pick(&[0.0, 0.01, 0.01, 0.1, 0.6]);
        let pool: [u64; 4] = std::array::from_fn(|_| self.rng.random_range(1..ladder.top));
        let [near, others @ ..] = pool.map(|rung| ladder.bits(rung));
        let common = [near, near, ladder.bits(pool[0] - 1), ladder.bits(pool[0] + 1)];
        let common = [&common[..], &others].concat();
        shapes.map(|shape| {
            let any = |_| match self.rng.random::<f64>() {
                draw if draw < odd_share / 4.0 => ladder.nan(self),
                draw if draw < odd_share => ladder.bits(ladder.landmark(self)),
                draw if draw < 0.75 => self.pick(&common),
                _ => ladder.bits(self.rng.random_range(0..=ladder.top)),
            };
            Bytes::from_integers(dtype, shape, (0..).map(any).map(i128::from))
        })
    }

    /// Floats of mixed signs and sizes, whose sums show the order of addition. With `odd`, they are
    /// mostly -0 instead, among subnormals, the largest numbers, infinities and NaNs.
    pub(crate) fn gradients(&mut self, dtype: DType, shape: &[usize], odd: bool) -> Bytes {
        if !odd {
            let any = |_| (self.rng.random::<f64>() - 0.5).powi(3) * 16.0;
            return Bytes::from_floats(dtype, shape, (0..).map(any));
        }
        let ladder = Ladder::of(dtype);
        let any = |_| match self.rng.random_range(0..32) {
            0 => ladder.nan(self),
            1..6 => ladder.bits(ladder.landmark(self)),
            6..12 => ladder.bits(ladder.top / 2 - 7 + self.rng.random_range(0..16)),
            _ => ladder.sign,
        };
        Bytes::from_integers(dtype, shape, (0..).map(any).map(i128::from))
    }
}
