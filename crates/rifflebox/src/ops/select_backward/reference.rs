//! `select_backward` as its definition, an index at a time.

use crate::DType;
use crate::ops::take::reference::rows;
use crate::testing::bytes::Bytes;

/// Every byte of an element that a slice names twice, and that may therefore hold anything.
pub(super) const UNSPECIFIED: u8 = 0xff;

/// Places `grad` in `out`, which has `axis` whether or not `grad` does. An index that is out of
/// range places nothing.
pub(super) fn place(grad: &Bytes, indices: &Bytes, axis: usize, accumulate: bool, out: &mut Bytes) {
    let (dtype, size) = (grad.dtype, out.shape[axis]);
    let count = if grad.shape.len() == out.shape.len() { grad.shape[axis] } else { 1 };
    let (step, mut is_named) = (out.slices(axis).1, vec![false; out.len()]);
    for (position, row) in rows(indices, size).enumerate() {
        let Some(row) = row else { continue };
        let target = (position / (count * step) * size + row) * step + position % step;
        if std::mem::replace(&mut is_named[target], true) {
            out.set(target, &vec![UNSPECIFIED; dtype.size()]);
        } else if accumulate {
            let [old, term] = [out.at(target), grad.at(position)].map(|at| Bytes::float(dtype, at));
            let sum =
                if dtype == DType::F64 { old + term } else { (old as f32 + term as f32).into() };
            out.set(target, &Bytes::from_floats(dtype, &[], [sum]).data);
        } else {
            out.set(target, grad.at(position));
        }
    }
}
