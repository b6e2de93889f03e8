//! `minimum` and `maximum` on the CPU, an element at a time.

use half::{bf16, f16};

use super::Pairs;
use crate::primitives::order::Extreme;
use crate::tensor::for_each_offset;
use crate::{DType, Result};

/// # Safety
///
/// The pairs must walk readable operands and a writable result.
pub(super) unsafe fn choose(pairs: &Pairs) -> Result<()> {
    macro_rules! by_type {
        ($($integers:pat => $integer:ty),*; $($floats:pat => $float:ty),*) => {
            match pairs.dtype {
                $($integers => walk::<$integer>(pairs, |_| false, |a, b| a < b),)*
                $($floats => walk(pairs, <$float>::is_nan, |a, b| a.total_cmp(&b).is_lt()),)*
            }
        };
    }
    use DType::*;
    // SAFETY: the caller vouches for the elements, which have this type.
    unsafe {
        by_type!(Bool | U8 => u8, U16 => u16, U32 => u32, U64 => u64, I8 => i8, I16 => i16,
            I32 => i32, I64 => i64; F16 => f16, BF16 => bf16, F32 => f32, _ => f64);
    }
    Ok(())
}

unsafe fn walk<T: Copy>(pairs: &Pairs, is_nan: fn(T) -> bool, is_less: fn(T, T) -> bool) {
    let len = pairs.axes.iter().map(|axis| axis.len).product();
    // SAFETY: the caller vouches for the elements.
    for_each_offset(&pairs.axes, 0..len, |[a, b, out]| unsafe {
        let (a, b) = (*pairs.a.offset(a).cast::<T>(), *pairs.b.offset(b).cast::<T>());
        let is_a = is_nan(a) || !is_nan(b) && is_less(a, b) == (pairs.extreme == Extreme::Smallest);
        pairs.out.offset(out).cast::<T>().write(if is_a { a } else { b });
    });
}
