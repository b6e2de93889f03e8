//! Values that are hard to compare: ties, neighbours, the ends of their type, zeros and NaNs.

use rand::Rng;

use super::ladder::Ladder;
use super::{Bytes, Trials};
use crate::DType;

impl Trials {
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
