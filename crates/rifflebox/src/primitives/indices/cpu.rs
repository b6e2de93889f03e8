//! Reading indices on the CPU.

use super::{BadIndex, Indices};
use crate::DType;
use crate::tensor::for_each_offset;

/// # Safety
///
/// `address` must hold an integer of type `dtype`.
pub(crate) unsafe fn read(address: *const u8, dtype: DType) -> i128 {
    // SAFETY: the caller vouches for the address.
    unsafe {
        match dtype {
            DType::U8 => address.read().into(),
            DType::U16 => address.cast::<u16>().read().into(),
            DType::U32 => address.cast::<u32>().read().into(),
            DType::U64 => address.cast::<u64>().read().into(),
            DType::I8 => address.cast::<i8>().read().into(),
            DType::I16 => address.cast::<i16>().read().into(),
            DType::I32 => address.cast::<i32>().read().into(),
            _ => address.cast::<i64>().read().into(),
        }
    }
}

/// The row that `value` names among `size`.
pub(crate) fn row(value: i128, size: usize) -> Option<usize> {
    usize::try_from(if value < 0 { value + size as i128 } else { value })
        .ok()
        .filter(|&row| row < size)
}

/// There must be at least one index.
pub(super) fn first_bad(indices: &Indices<'_>) -> Option<BadIndex> {
    let (axes, mut bad) = (indices.distinct_axes(), None);
    for_each_offset(&axes, 0..axes.iter().map(|axis| axis.len).product(), |[offset, position]| {
        // SAFETY: the offset is that of an element of the view.
        let value = unsafe { read(indices.view.data().offset(offset), indices.view.dtype()) };
        if bad.is_none() && row(value, indices.size).is_none() {
            bad = Some(BadIndex { position: position as usize, value });
        }
    });
    bad
}
