//! `take_backward` on the CPU.

use std::ops::Add;

use half::{bf16, f16};

use super::{RUN, Sums};
use crate::primitives::indices::cpu::{read, row};
use crate::tensor::for_each_offset;
use crate::{DType, Result};

/// # Safety
///
/// The gradient and the indices must be readable, and every row of the output writable.
pub(super) unsafe fn sum(sums: &Sums<'_>, check: bool) -> Result<()> {
    if check {
        sums.indices.expect_in_range()?;
    }
    // SAFETY: the caller vouches for the memory, which has this type.
    unsafe {
        match sums.dtype {
            DType::F16 => sum_as(sums, f16::to_f32, f16::from_f32),
            DType::BF16 => sum_as(sums, bf16::to_f32, bf16::from_f32),
            DType::F32 => sum_as(sums, |x: f32| x, |x| x),
            _ => sum_as(sums, |x: f64| x, |x| x),
        }
    }
    Ok(())
}

unsafe fn sum_as<T, W: Copy + Default + Add<Output = W>>(
    sums: &Sums<'_>,
    widen: fn(T) -> W,
    narrow: fn(W) -> T,
) {
    let view = sums.indices.view;
    let mut terms = vec![Vec::new(); sums.indices.size];
    for_each_offset(&sums.positions, 0..view.len(), |[grad, index]| {
        // SAFETY: the offset is that of an index.
        let value = unsafe { read(view.data().offset(index), view.dtype()) };
        row(value, terms.len()).into_iter().for_each(|row| terms[row].push(grad));
    });
    let add = |run: &[W]| run.iter().fold(W::default(), |sum, &term| sum + term);
    let columns = sums.columns.iter().map(|axis| axis.len).product();
    for (row, terms) in (0..).zip(&terms) {
        // SAFETY: the offsets are those of elements.
        for_each_offset(&sums.columns, 0..columns, |[grad, out]| unsafe {
            let term = |offset| widen(sums.grad.offset(grad + offset).cast::<T>().read());
            let mut level: Vec<_> = terms.iter().map(term).collect();
            while level.len() > RUN {
                level = level.chunks(RUN).map(add).collect();
            }
            sums.out.offset(out + row * sums.row_step).cast::<T>().write(narrow(add(&level)));
        });
    }
}
