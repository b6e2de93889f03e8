//! `select_backward` on the CPU, an element at a time.

use std::mem::MaybeUninit;

use half::{bf16, f16};

use super::Placement;
use crate::cpu::Float;
use crate::primitives::indices::cpu::RowReader;
use crate::tensor::for_each_offset;
use crate::{DType, Result};

/// # Safety
///
/// The placement must walk readable inputs and a writable result.
pub(super) unsafe fn place(placement: &Placement<'_>, check: bool) -> Result<()> {
    if check {
        placement.indices.expect_in_range()?;
    }
    // SAFETY: the caller vouches for the elements, which have this type.
    unsafe {
        match placement.dtype {
            DType::F16 => walk::<f16>(placement),
            DType::BF16 => walk::<bf16>(placement),
            DType::F32 => walk::<f32>(placement),
            _ => walk::<f64>(placement),
        }
    }
    Ok(())
}

unsafe fn walk<T: Float>(placement: &Placement<'_>) {
    let Placement { grad, out, indices, accumulate, ref slices, within, .. } = *placement;
    let (reader, count) = (RowReader::new(indices), slices.iter().map(|axis| axis.len).product());
    // SAFETY: the caller vouches for the elements, and rows are below the size.
    for_each_offset(slices, 0..count, |first| unsafe {
        let at = |row: usize| out.offset(first[2] + row as isize * within.steps[2]).cast::<T>();
        if !accumulate {
            (0..indices.size).for_each(|row| at(row).write_bytes(0, 1));
        }
        for place in 0..within.len as isize {
            let [from, index] = [0, 1].map(|n| first[n] + place * within.steps[n]);
            if let (&[row], false) = reader.read(index, 0, &mut [MaybeUninit::uninit()]) {
                let grad = grad.offset(from).cast::<T>().read();
                *at(row) =
                    if accumulate { T::narrow((*at(row)).widen() + grad.widen()) } else { grad };
            }
        }
    });
}
