//! The ranking on the CPU.

use super::Ranking;
use crate::Result;
use crate::cpu::vec_with_capacity;
use crate::primitives::order::Extreme;
use crate::primitives::order::cpu::{Key, Order, with_key};
use crate::tensor::for_each_offset;

/// # Safety
///
/// The plan's elements must be readable in `x`, and writable and apart in the results.
pub(super) unsafe fn rank(plan: &Ranking) -> Result<()> {
    // SAFETY: the caller vouches for the plan, and the key is as wide as an element.
    unsafe { with_key!(plan.slices.dtype, one_by_one(plan)) }
}

unsafe fn one_by_one<K: Key>(&Ranking { ref slices, len, k, steps }: &Ranking) -> Result<()> {
    let order = Order::<K>::new(slices.dtype, slices.extreme, Extreme::Largest);
    let mut items = vec_with_capacity(len)?;
    // SAFETY: the offsets are those of the plan's elements.
    for_each_offset(&slices.axes, 0..slices.count(), |[x, value, index]| unsafe {
        let bits = |at: u32| slices.x.offset(x + at as isize * steps[0]).cast::<K>().read();
        items.clear();
        items.extend((0..len as u32).map(|at| (order.key(bits(at)).rank(), at)));
        items.select_nth_unstable(k - 1);
        items[..k].sort_unstable();
        for (place, &(_, at)) in (0..).zip(&items[..k]) {
            slices.values.offset(value + place * steps[1]).cast::<K>().write(bits(at));
            slices.indices.offset(index + place * steps[2]).cast::<i64>().write(at.into());
        }
    });
    Ok(())
}
