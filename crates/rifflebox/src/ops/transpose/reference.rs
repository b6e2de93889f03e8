//! `transpose` as its definition, an element at a time.

use crate::testing::bytes::Bytes;

pub(super) fn transpose(x: &Bytes, axes: Option<&[isize]>) -> Bytes {
    let order: Vec<_> = match axes {
        Some(axes) => axes.iter().map(|&axis| x.axis(axis)).collect(),
        None => (0..x.shape.len()).rev().collect(),
    };
    let shape: Vec<_> = order.iter().map(|&axis| x.shape[axis]).collect();
    let steps: Vec<_> = order.iter().map(|&axis| x.around(axis).1).collect();
    let mut data = Vec::with_capacity(x.data.len());
    append(x, &shape, &steps, 0, &mut data);
    Bytes { dtype: x.dtype, shape, data }
}

fn append(x: &Bytes, shape: &[usize], steps: &[usize], at: usize, result: &mut Vec<u8>) {
    let Some(&len) = shape.first() else { return result.extend(&x.data[at..][..x.dtype.size()]) };
    (0..len).for_each(|index| append(x, &shape[1..], &steps[1..], at + index * steps[0], result));
}
