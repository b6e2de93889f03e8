//! `topk` as the start of a sort, a slice at a time.

use crate::DType::I64;
use crate::primitives::order::Extreme;
use crate::testing::bytes::{Bytes, Number};

/// The values and the indices.
pub(super) fn topk(x: &Bytes, k: usize, axis: usize, extreme: Extreme) -> [Bytes; 2] {
    let mut shape = x.shape.clone();
    shape[axis] = k;
    let (mut values, mut indices) = (Bytes::zeros(x.dtype, &shape), Bytes::zeros(I64, &shape));
    let order = |&(a, first): &(Number, usize), &(b, second): &(Number, usize)| {
        let rising = a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()));
        let by_value = if extreme == Extreme::Largest { rising.reverse() } else { rising };
        by_value.then(first.cmp(&second))
    };
    let (starts, step) = x.slices(axis);
    for (start, target) in starts.zip(values.slices(axis).0) {
        let item = |index| (x.number(start + index * step), index);
        let mut items: Vec<_> = (0..x.shape[axis]).map(item).collect();
        if k < items.len() {
            items.select_nth_unstable_by(k, order);
        }
        items[..k].sort_unstable_by(order);
        for (place, &(_, index)) in items[..k].iter().enumerate() {
            values.set(target + place * step, x.at(start + index * step));
            indices.set(target + place * step, &(index as i64).to_le_bytes());
        }
    }
    [values, indices]
}
