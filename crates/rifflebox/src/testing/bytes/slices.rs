//! Slices that are hard to search.

use rand::{Rng, RngCore};

use super::ladder::Ladder;
use super::{Bytes, Trials};
use crate::DType;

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
}
