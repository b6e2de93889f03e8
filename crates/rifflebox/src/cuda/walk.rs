//! The host's side of `walk.cuh`.

use crate::tensor::{Axis, MAX_RANK};

pub(crate) const MAX_AXES: usize = MAX_RANK + 1;

kernel_struct! {
    /// `Divisor` of the kernels.
    #[derive(Clone, Copy, Debug, Default)]
    pub(crate) struct Divisor {
        value: u64,
        multiplier: u32,
        shift: u32,
    }
}

impl Divisor {
    /// `value` is at least one.
    pub(crate) fn new(value: usize) -> Self {
        let value = value as u64;
        if value >= 1 << 31 {
            return Self { value, multiplier: 0, shift: 0 };
        }
        let shift = value.next_power_of_two().ilog2();
        Self { value, multiplier: (1u64 << (31 + shift)).div_ceil(value) as u32, shift }
    }
}

kernel_struct! {
    /// `SmallDivisor` of the kernels.
    #[derive(Clone, Copy, Debug, Default)]
    pub(crate) struct SmallDivisor {
        value: u32,
        multiplier: u32,
    }
}

impl SmallDivisor {
    /// `value` is from 1 to 2^31.
    pub(crate) fn new(value: usize) -> Self {
        Self { value: value as u32, multiplier: (1u32 << 31).div_ceil(value as u32) }
    }
}

/// What the quotient of each of these axes, innermost first, is multiplied by.
pub(crate) fn walk_factors<const N: usize>(
    axes: impl IntoIterator<Item = Axis<N>>,
) -> impl Iterator<Item = (usize, [i64; N])> {
    axes.into_iter().scan([0i64; N], |spans, Axis { len, steps }| {
        let factors = std::array::from_fn(|array| (steps[array] as i64).wrapping_sub(spans[array]));
        *spans = steps.map(|step| (step as i64).wrapping_mul(len as i64));
        Some((len, factors))
    })
}

kernel_struct! {
    /// `Walk` of the kernels.
    #[derive(Clone, Copy)]
    pub(crate) struct Walk<const N: usize> {
        rank: u32,
        axes: [WalkAxis<N>; MAX_AXES],
    }
}

kernel_struct! {
    #[derive(Clone, Copy)]
    struct WalkAxis<const N: usize> {
        len: Divisor,
        factors: [i64; N],
    }
}

impl<const N: usize> Walk<N> {
    /// Walks at most `MAX_AXES` axes in row-major order. None of them is empty.
    pub(crate) fn new(axes: impl DoubleEndedIterator<Item = Axis<N>>) -> Self {
        let unused = WalkAxis { len: Divisor::default(), factors: [0; N] };
        let mut walk = Self { rank: 1, axes: [unused; MAX_AXES] };
        for (place, (len, factors)) in walk_factors(axes.rev()).enumerate() {
            walk.axes[place] = WalkAxis { len: Divisor::new(len), factors };
            walk.rank = place as u32 + 1;
        }
        walk
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn high_half(n: u32, multiplier: u32) -> u32 {
        ((u64::from(2 * n) * u64::from(multiplier)) >> 32) as u32
    }

    #[test]
    fn reciprocals_divide_exactly_up_to_their_limits() {
        let near_powers = (1..=32).flat_map(|power| (1u64 << power) - 1..=(1 << power) + 1);
        for value in (1..2000).chain(near_powers) {
            let at_steps = |limit: u64| {
                let last = limit / value * value;
                [0, value - 1, value, last.saturating_sub(1), last, limit].map(|n| n.min(limit))
            };
            let Divisor { multiplier, shift, .. } = Divisor::new(value as usize);
            for n in at_steps((1 << 31) - 1) {
                assert_eq!(u64::from(high_half(n as u32, multiplier) >> shift), n / value);
            }
            if (2..=1 << 31).contains(&value) {
                let SmallDivisor { multiplier, .. } = SmallDivisor::new(value as usize);
                for n in at_steps((1 << 31) / value) {
                    assert_eq!(u64::from(high_half(n as u32, multiplier)), n / value);
                }
            }
        }
    }
}
