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

/// The position and the place of the first index that names the row of an earlier one of its slice.
pub(super) fn first_repeat(
    indices: &Bytes,
    size: usize,
    axis: usize,
) -> Option<(usize, Vec<usize>)> {
    let place_of = |position: usize| -> Vec<usize> {
        let shape = &indices.shape;
        let along =
            |axis: usize| position / shape[axis + 1..].iter().product::<usize>() % shape[axis];
        (0..shape.len()).map(along).collect()
    };
    let (mut named, step) = (std::collections::HashSet::new(), indices.slices(axis).1);
    let slice_of = |position: usize| (position / (step * indices.shape[axis]), position % step);
    let mut rows = rows(indices, size).enumerate();
    let position = rows.position(|(position, row)| !named.insert((slice_of(position), row)))?;
    Some((position, place_of(position)))
}
