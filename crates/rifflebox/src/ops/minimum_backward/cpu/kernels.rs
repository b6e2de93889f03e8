//! The arithmetic on blocks: sharing out `grad`, and storing a gradient.
//!
//! ```text
//! rest = grad / 2 where neither operand wins, and else +0
//! term = grad where the operand wins, and else rest
//! ```
//!
//! With `Ties::Second`, `b` wins wherever `a` does not.

use std::hint::black_box;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::sums::TERMS;
use crate::cpu::{Float, LANES, LINE, Wide};
use crate::ops::minimum_backward::Ties;
use crate::ops::minimum_backward::plan::Rule;
use crate::primitives::lockstep::{Blocks, Role};
use crate::primitives::order::Extreme;

type Vector<T, S> = <<T as Float>::Sum as Wide>::Vector<S>;

/// Writes the terms of `a` and `b`, from blocks of `[grad, a, b]` to the two that follow.
///
/// # Safety
///
/// The inputs must be readable and hold `T`, and each output must suit [`put`] with its role.
pub(super) unsafe fn terms<T: Float>(
    level: Level,
    blocks: &Blocks<5>,
    rule: Rule,
    roles: [Role; 2],
) {
    let (wants_largest, splits) = (rule.extreme == Extreme::Largest, rule.ties == Ties::Split);
    // Were it a constant, the compiler would halve every gradient and not only those of ties, and
    // some processors multiply subnormals slowly.
    let half = T::Sum::from(black_box(0.5));
    dispatch!(level, simd => blocks.for_each(#[inline(always)] move |[grad, a, b, of_a, of_b]| {
        let (low, high) = if wants_largest { (b, a) } else { (a, b) };
        for part in 0..LINE / size_of::<[T; LANES]>() {
            // SAFETY: the part is in the block.
            unsafe {
                let grad = get::<T, _>(simd, grad, part);
                let (low, high) = (get::<T, _>(simd, low, part), get::<T, _>(simd, high, part));
                let (for_a, for_b) = share(simd, grad, low, high, half, splits);
                put::<T, _>(simd, for_a, of_a, part, roles[0]);
                put::<T, _>(simd, for_b, of_b, part, roles[1]);
            }
        }
    }));
}

/// The first operand wins where `low` is below `high`, and the second where it is above.
#[inline(always)]
fn share<S: Simd, V: SimdFloat<S>>(
    simd: S,
    grad: V,
    low: V,
    high: V,
    half: V::Element,
    splits: bool,
) -> (V, V) {
    let (zero, half) = (V::splat(simd, Default::default()), V::splat(simd, half));
    let first_wins = low.simd_lt(high);
    let second_wins = high.simd_lt(low) | (!first_wins & V::Mask::splat(simd, !splits));
    let rest = (first_wins | second_wins).select(zero, grad) * half;
    (first_wins.select(grad, rest), second_wins.select(grad, rest))
}

/// Stores blocks of sums in a gradient.
///
/// # Safety
///
/// The sums must be readable, and the gradient must suit [`put`] with its role.
pub(super) unsafe fn store<T: Float>(level: Level, blocks: &Blocks<2>, role: Role) {
    dispatch!(level, simd => blocks.for_each(#[inline(always)] move |[sums, gradient]| {
        for part in 0..LINE / size_of::<[T; LANES]>() {
            // SAFETY: the part is in the block.
            unsafe { put::<T, _>(simd, get::<T::Sum, _>(simd, sums, part), gradient, part, role) };
        }
    }));
}

/// # Safety
///
/// That vector of the block must be readable.
#[inline(always)]
unsafe fn get<T: Float, S: Simd>(simd: S, block: *const u8, part: usize) -> Vector<T, S> {
    // SAFETY: the caller vouches for the vector.
    let values = unsafe { block.cast::<[T; LANES]>().add(part).read() };
    SimdBase::load_array(simd, T::widen_lanes(simd.level(), values))
}

/// # Safety
///
/// That vector of the block must allow the role. It holds `T`, or `T::Sum` for [`TERMS`].
#[inline(always)]
unsafe fn put<T: Float, S: Simd>(
    simd: S,
    mut value: Vector<T, S>,
    block: *mut u8,
    part: usize,
    role: Role,
) {
    // SAFETY: the caller vouches for the vector.
    unsafe {
        match role {
            Role::Skip => return,
            TERMS => return block.cast::<[T::Sum; LANES]>().add(part).write(value.to_array()),
            Role::Update => value = get::<T, S>(simd, block, part) + value,
            _ => {}
        }
        block.cast::<[T; LANES]>().add(part).write(T::narrow_lanes(simd.level(), value.to_array()));
    }
}
