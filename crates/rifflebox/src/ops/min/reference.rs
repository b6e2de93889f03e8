//! `min` and `max` as their definition, an element at a time.

use crate::DType::I64;
use crate::primitives::order::Extreme;
use crate::testing::bytes::Bytes;

/// The values and the indices along `axis`, which stays with length one.
pub(super) fn search(x: &Bytes, axis: usize, extreme: Extreme) -> [Bytes; 2] {
    let mut shape = x.shape.clone();
    shape[axis] = 1;
    let (starts, step) = x.slices(axis);
    let (mut data, mut indices) = (Vec::new(), Vec::new());
    for start in starts {
        let (mut winner, mut best) = (0, x.number(start));
        for index in 1..x.shape[axis] {
            let value = x.number(start + index * step);
            let is_better = match extreme {
                Extreme::Smallest => value < best,
                Extreme::Largest => value > best,
            };
            if is_better || (value.is_nan() && !best.is_nan()) {
                (winner, best) = (index, value);
            }
        }
        data.extend(x.at(start + winner * step));
        indices.push(winner as i128);
    }
    let indices = Bytes::from_integers(I64, &shape, indices);
    [Bytes { dtype: x.dtype, shape, data }, indices]
}
