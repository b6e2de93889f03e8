//! The values of any ordered type as the rungs of a ladder.

use rand::Rng;

use super::Trials;
use crate::DType::{self, *};

/// The values of a type but NaN, numbered in rising order. -0 and +0 have a rung each.
#[derive(Clone, Copy)]
pub(super) struct Ladder {
    dtype: DType,
    pub(super) sign: u64,
    /// The bits of infinity, or zero for integers.
    pub(super) infinity: u64,
    pub(super) top: u64,
}

impl Ladder {
    pub(super) fn of(dtype: DType) -> Self {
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

    pub(super) fn bits(self, rung: u64) -> u64 {
        match self.dtype {
            I8 | I16 | I32 | I64 => rung ^ self.sign,
            _ if self.infinity == 0 => rung,
            _ if rung <= self.infinity => self.sign | (self.infinity - rung),
            _ => rung - self.infinity - 1,
        }
    }

    /// A rung at an end, next to the middle, or where a carry passes from one bit to the next.
    pub(super) fn landmark(self, trials: &mut Trials) -> u64 {
        let (top, middle) = (self.top, self.top / 2);
        let power = 1 << trials.rng.random_range(0..middle.ilog2());
        let around = trials.pick(&[middle, middle, middle, middle - power, middle + power]);
        trials.pick(&[0, 0, 1, top - 1, top, top, around, around, around + 1, around + 1])
    }

    /// The bits of a NaN of either sign, quiet or not. Integers give a landmark instead.
    pub(super) fn nan(self, trials: &mut Trials) -> u64 {
        if self.infinity == 0 {
            return self.bits(self.landmark(trials));
        }
        let full = self.sign - 1 - self.infinity;
        let any = trials.rng.random_range(1..=full);
        trials.pick(&[0, self.sign]) | self.infinity | trials.pick(&[1, full / 2 + 1, full, any])
    }

    /// The lowest rung of a stretch, and how many more it has.
    pub(super) fn stretch(self, trials: &mut Trials) -> (u64, u64) {
        let widths = [0, 0, 1, 3, 40, 3000, 1 << 20, 1 << 40, self.top / 3, self.top];
        let width = trials.pick(&widths).min(self.top);
        let anywhere = trials.rng.random_range(0..=self.top);
        let centre = if trials.rng.random() { anywhere } else { self.landmark(trials) };
        (centre.saturating_sub(width / 2).min(self.top - width), width)
    }
}
