//! Writing a row of numbers for each box, into `[N, columns]` or `[N, 4, 2]`.

use crate::{DType, ViewMut};

kernel_struct! {
    /// An array of `f32` or `f64` on any device. It is `BoxWriter` of `writer.cuh` too. The default
    /// stands for an absent one.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct BoxWriter {
        address: u64,
        row_stride: i64,
        /// From one pair of numbers to the next, such as from corner to corner.
        pair_stride: i64,
        column_stride: i64,
        is_f32: bool,
    }
}

impl BoxWriter {
    pub(crate) fn new(out: &mut ViewMut<'_>) -> Self {
        let [row_stride, pair_stride, column_stride] = match *out.strides() {
            [row, column] => [row, column.wrapping_mul(2), column],
            [row, corner, column] => [row, corner, column],
            _ => unreachable!("the checks have matched the output's shape"),
        }
        .map(|stride| stride as i64);
        let (address, is_f32) = (out.data().expose_provenance() as u64, out.dtype() == DType::F32);
        Self { address, row_stride, pair_stride, column_stride, is_f32 }
    }

    /// # Safety
    ///
    /// The array must be on the CPU and still borrowed, and have this row of `N` numbers. No other
    /// thread may write the row.
    #[inline(always)]
    pub(crate) unsafe fn write<const N: usize>(&self, row: usize, numbers: [f64; N]) {
        let data = std::ptr::with_exposed_provenance_mut::<u8>(self.address as usize);
        for (column, number) in (0..).zip(numbers) {
            let within = column / 2 * self.pair_stride + column % 2 * self.column_stride;
            let offset = (row as i64 * self.row_stride + within) as isize;
            // SAFETY: the caller vouches for the element.
            unsafe {
                match self.is_f32 {
                    true => data.cast::<f32>().offset(offset).write(number as f32),
                    false => data.cast::<f64>().offset(offset).write(number),
                }
            }
        }
    }
}
