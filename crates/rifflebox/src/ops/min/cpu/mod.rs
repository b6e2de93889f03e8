//! The search on the CPU.

use super::plan::Search;
use crate::Result;
use crate::primitives::order::cpu::{Key, Order, with_key};
use crate::tensor::for_each_offset;

/// # Safety
///
/// The plan's elements must be readable in `x`, and writable and apart in the results.
pub(super) unsafe fn search(plan: &Search) -> Result<()> {
    // SAFETY: the caller vouches for the plan, and the key is as wide as an element.
    unsafe { with_key!(plan.slices.dtype, one_by_one(plan)) };
    Ok(())
}

unsafe fn one_by_one<K: Key>(Search { slices, within }: &Search) {
    let order = Order::<K>::new(slices.dtype, slices.extreme, slices.extreme);
    let len = within.iter().map(|axis| axis.len).product();
    // SAFETY: the offsets are those of the plan's elements.
    for_each_offset(&slices.axes, 0..slices.count(), |[x, value, index]| unsafe {
        let mut best = (K::MIN, isize::MIN, K::MIN);
        for_each_offset(within, 0..len, |[offset, position]| {
            let bits = slices.x.offset(x + offset).cast::<K>().read();
            best = best.max((order.key(bits), -position, bits));
        });
        slices.indices.offset(index).cast::<i64>().write(-best.1 as i64);
        if !slices.values.is_null() {
            slices.values.offset(value).cast::<K>().write(best.2);
        }
    });
}
