//! The gradients of `minimum` and `maximum` on the CPU.
//!
//! One elementwise kernel reads `grad`, `a` and `b`, and writes both operands' terms. Those of a
//! broadcast operand go to a buffer in the cache, a batch at a time, and are summed from there.

mod batches;
mod kernels;
mod sums;
mod tree;

use std::array;

use fearless_simd::Level;

use super::plan::{GRADIENTS, Pass};
use crate::Result;
use crate::cpu::{Float, with_float};
use crate::primitives::lockstep::{self, Blocks, Operand, Role};

/// # Safety
///
/// The pass must walk readable inputs and writable gradients.
pub(super) unsafe fn write_gradients(pass: &Pass) -> Result<()> {
    // SAFETY: the caller vouches for the elements, which have this type.
    with_float!(pass.rule.dtype, T => unsafe { write_as::<T>(pass) })
}

/// # Safety
///
/// As for [`write_gradients`], and the arrays must hold `T`.
unsafe fn write_as<T: Float>(pass: &Pass) -> Result<()> {
    let rule = pass.rule;
    let written = if rule.accumulate { Role::Update } else { Role::Write };
    let operands: [_; 5] = array::from_fn(|n| {
        let (data, role) = match n.checked_sub(GRADIENTS).map(|operand| pass.gradients[operand]) {
            None => (pass.inputs[n].cast_mut(), Role::Read),
            Some(data) => (data, if data.is_null() { Role::Skip } else { written }),
        };
        Operand { data, size: size_of::<T>(), role }
    });
    let mut roles = [operands[GRADIENTS].role, operands[GRADIENTS + 1].role];
    if let Some(sum) = &pass.sum {
        roles[sum.operand] = sums::TERMS;
    }
    // SAFETY: the caller vouches for the elements, and the kernels are told the operands' roles.
    unsafe {
        let terms =
            |level: Level, blocks: &Blocks<5>| kernels::terms::<T>(level, blocks, rule, roles);
        let store = |level: Level, blocks: &Blocks<2>| kernels::store::<T>(level, blocks, written);
        match &pass.sum {
            None => lockstep::run(operands, &pass.kept, &terms),
            Some(sum) => sums::run::<T::Sum>(operands, &pass.kept, sum, &terms, &store),
        }
    }
}
