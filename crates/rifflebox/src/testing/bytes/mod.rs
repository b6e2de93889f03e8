//! Tests of the operators that rearrange, on arrays of any rank, element size and layout.
//!
//! References work on row-major [`Bytes`]. [`Trials`] lays those out among noise, runs a [`Call`]
//! on every backend, and compares every byte of every allocation afterwards.

mod dense;
pub(crate) mod huge;
mod operands;
mod place;
mod refusals;
mod trials;

pub(crate) use dense::Bytes;
pub(crate) use place::Layout;
pub(crate) use trials::{Call, Expected, Trials};

use crate::DType::{self, *};

/// One type of each size that a register holds.
pub(crate) const WORDS: [DType; 5] = [U8, F16, F32, I64, Opaque(16)];

/// The lengths at and next to each power of two from 4 to `limit`.
pub(crate) fn around_powers_of_two(limit: usize) -> impl Iterator<Item = usize> + Clone {
    (2..=limit.ilog2()).flat_map(|power| (1 << power) - 1..=(1 << power) + 1)
}
