//! Elements as signed integers of the same width, of which the larger is the better.
//!
//! An integer only has bits flipped. A float becomes its magnitude with its sign, which joins the
//! two zeros and leaves NaNs at both ends. A wrapping addition then brings those to one end, where
//! a clamp makes them equal:
//!
//! ```text
//! signed     -NaN  -inf  ..  0  ..  inf  NaN
//! rough      -inf  ..  0  ..  inf  NaN  -NaN
//! key        -inf  ..  0  ..  inf  NaN
//! ```

use fearless_simd::SimdIntElement;
use fearless_simd::prelude::*;

use super::vectors::Vector;
use crate::DType;
use crate::primitives::order::Extreme;
use crate::primitives::sort;

/// The signed integer that holds an element's bits, and its key.
pub(crate) trait Key: SimdIntElement + Into<i64> + Send + Sync + 'static {
    const MIN: Self;
    const MAX: Self;

    /// What the radix sort takes for this width.
    type Rank: sort::cpu::Key + Ord;

    /// The low bits of `value`.
    fn wrapping(value: i64) -> Self;

    /// How many keys are better.
    fn rank(self) -> Self::Rank;

    #[inline(always)]
    fn from_rank(rank: Self::Rank) -> Self {
        Self::wrapping(rank.into().cast_signed()) ^ Self::MAX
    }
}

macro_rules! keys {
    ($($key:ty => $rank:ty),*) => {$(
        impl Key for $key {
            const MIN: Self = <$key>::MIN;
            const MAX: Self = <$key>::MAX;
            type Rank = $rank;

            #[inline(always)]
            fn wrapping(value: i64) -> Self { value as Self }
            #[inline(always)]
            fn rank(self) -> $rank { (self ^ Self::MAX).cast_unsigned().into() }
        }
    )*};
}
keys!(i8 => u32, i16 => u32, i32 => u32, i64 => u64);

/// Calls a function that is generic over the [`Key`] of `$dtype`.
macro_rules! with_key {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype.size() {
            1 => $function::<i8>($($argument),*),
            2 => $function::<i16>($($argument),*),
            4 => $function::<i32>($($argument),*),
            _ => $function::<i64>($($argument),*),
        }
    };
}
pub(crate) use with_key;

/// The way from the bits of an element to its key.
#[derive(Clone, Copy)]
pub(crate) struct Order<K> {
    is_float: bool,
    flip: K,
    shift: K,
    floor: K,
    ceiling: K,
}

impl<K: Key> Order<K> {
    /// With `nan_end`, the end of the order at which NaN lies.
    pub(crate) fn new(dtype: DType, wanted: Extreme, nan_end: Extreme) -> Self {
        let (zero, is_reversed) = (K::default(), wanted == Extreme::Smallest);
        let plain =
            Self { is_float: false, flip: zero, shift: zero, floor: K::MIN, ceiling: K::MAX };
        let infinity = match dtype {
            DType::F16 => half::f16::INFINITY.to_bits().into(),
            DType::BF16 => half::bf16::INFINITY.to_bits().into(),
            DType::F32 => f32::INFINITY.to_bits().into(),
            DType::F64 => f64::INFINITY.to_bits().cast_signed(),
            _ => {
                let is_signed = matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64);
                let flip = if is_signed { zero } else { K::MIN };
                return Self { flip: if is_reversed { !flip } else { flip }, ..plain };
            }
        };
        let floats =
            Self { is_float: true, flip: if is_reversed { K::MIN } else { zero }, ..plain };
        if wanted == nan_end {
            let shift = K::MIN.into() + infinity;
            Self { shift: K::wrapping(shift), ceiling: K::wrapping(shift + infinity + 1), ..floats }
        } else {
            let shift = K::MAX.into() - infinity;
            Self { shift: K::wrapping(shift), floor: K::wrapping(shift - infinity - 1), ..floats }
        }
    }

    #[inline(always)]
    pub(crate) fn key(self, bits: K) -> K {
        let flipped = bits ^ self.flip;
        if !self.has_floats() {
            return flipped;
        }
        let signed = if flipped < K::default() { K::MIN - flipped } else { flipped };
        K::wrapping(signed.into().wrapping_add(self.shift.into())).max(self.floor).min(self.ceiling)
    }

    /// The bits of the element with this key, unless there are several: a zero or a NaN.
    #[inline(always)]
    pub(crate) fn bits(self, key: K) -> Option<K> {
        if !self.has_floats() {
            return Some(key ^ self.flip);
        }
        let signed = K::wrapping(key.into().wrapping_sub(self.shift.into()));
        let is_shared = signed == K::default() || key == self.floor || key == self.ceiling;
        let flipped = if signed < K::default() { K::MIN - signed } else { signed };
        (!is_shared).then_some(flipped ^ self.flip)
    }

    #[inline(always)]
    pub(crate) fn keys<S: Simd>(self, bits: Vector<K, S>) -> Vector<K, S> {
        self.settle(self.rough(bits))
    }

    /// [`Self::keys`] in one step less, for an order in which NaN is the best.
    #[inline(always)]
    pub(crate) fn keys_with_nan_best<S: Simd>(self, bits: Vector<K, S>) -> Vector<K, S> {
        if self.has_floats() { self.rough(bits).min(self.ceiling) } else { self.rough(bits) }
    }

    /// Keys but for NaNs, which differ. A maximum of these need only be settled once.
    #[inline(always)]
    pub(crate) fn rough<S: Simd>(self, bits: Vector<K, S>) -> Vector<K, S> {
        let flipped = bits ^ self.flip;
        if self.has_floats() { (flipped.abs() ^ (flipped & K::MIN)) + self.shift } else { flipped }
    }

    #[inline(always)]
    pub(crate) fn settle<S: Simd>(self, rough: Vector<K, S>) -> Vector<K, S> {
        if self.has_floats() { rough.max(self.floor).min(self.ceiling) } else { rough }
    }

    /// The compiler lifts this test out of loops, so floats and integers share their kernels.
    #[inline(always)]
    pub(crate) fn has_floats(self) -> bool {
        size_of::<K>() > 1 && self.is_float
    }
}
