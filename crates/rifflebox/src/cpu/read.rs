//! Reading rows of numbers from a view of any element type and strides.

use std::ops::Range;

use half::{bf16, f16};

use crate::{DType, Device, View};

/// A type that any element converts to, as `as` would convert it.
pub(crate) trait Number: Copy + Default {
    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;
    fn from_i64(value: i64) -> Self;
    fn from_u64(value: u64) -> Self;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Number for $number {
            #[inline(always)]
            fn from_f32(value: f32) -> Self { value as Self }
            #[inline(always)]
            fn from_f64(value: f64) -> Self { value as Self }
            #[inline(always)]
            fn from_i64(value: i64) -> Self { value as Self }
            #[inline(always)]
            fn from_u64(value: u64) -> Self { value as Self }
        }
    )*};
}
numbers!(f32, f64, i64);

/// Rows are converted this many at a time, so that the choice of type stays out of inner loops.
const BATCH: usize = 128;

/// Calls `visit` with the first index and the values of each batch of `rows`, until it fails.
///
/// The view must be on the CPU, and be a matrix of `COLUMNS` columns or, for one, a vector.
#[inline(always)]
pub(crate) fn for_each_batch<N: Number, const COLUMNS: usize, E>(
    view: &View<'_>,
    rows: Range<usize>,
    mut visit: impl FnMut(usize, &mut [[N; COLUMNS]]) -> Result<(), E>,
) -> Result<(), E> {
    let mut batch = [[N::default(); COLUMNS]; BATCH];
    for first in rows.clone().step_by(BATCH) {
        let batch = &mut batch[..BATCH.min(rows.end - first)];
        read_rows(view, first, batch);
        visit(first, batch)?;
    }
    Ok(())
}

fn read_rows<N: Number, const COLUMNS: usize>(
    view: &View<'_>,
    first: usize,
    rows: &mut [[N; COLUMNS]],
) {
    let shape = view.shape();
    assert!(*view.device() == Device::Cpu && first + rows.len() <= shape[0]);
    assert!(shape[1..] == [COLUMNS] || (shape.len() == 1 && COLUMNS == 1));
    let [row_stride, column_stride] = view.matrix_strides();
    let is_contiguous = row_stride == COLUMNS as isize && (COLUMNS == 1 || column_stride == 1);

    macro_rules! read {
        ($stored:ty, $convert:expr) => {{
            let data = view.data().cast::<$stored>();
            // SAFETY: the assertions put each offset below inside a host view of this type.
            let at = |offset| $convert(unsafe { data.offset(offset).read() });
            if is_contiguous {
                let start = first as isize * row_stride;
                (start..)
                    .zip(rows.as_flattened_mut())
                    .for_each(|(offset, value)| *value = at(offset));
            } else {
                for (row, values) in (first as isize..).zip(rows) {
                    for (column, value) in (0isize..).zip(values) {
                        *value = at(row * row_stride + column * column_stride);
                    }
                }
            }
        }};
    }
    match view.dtype() {
        DType::Bool | DType::U8 => read!(u8, |x| N::from_i64(i64::from(x))),
        DType::U16 => read!(u16, |x| N::from_i64(i64::from(x))),
        DType::U32 => read!(u32, |x| N::from_i64(i64::from(x))),
        DType::U64 => read!(u64, N::from_u64),
        DType::I8 => read!(i8, |x| N::from_i64(i64::from(x))),
        DType::I16 => read!(i16, |x| N::from_i64(i64::from(x))),
        DType::I32 => read!(i32, |x| N::from_i64(i64::from(x))),
        DType::I64 => read!(i64, N::from_i64),
        // The `const` conversion is plain arithmetic; the other one tests for F16C on every call.
        DType::F16 => read!(f16, |x| N::from_f32(f16::to_f32_const(x))),
        DType::BF16 => read!(bf16, |x| N::from_f32(bf16::to_f32(x))),
        DType::F32 => read!(f32, N::from_f32),
        DType::F64 => read!(f64, N::from_f64),
        DType::Opaque(_) => unreachable!("operators that read numbers refuse opaque elements"),
    }
}
