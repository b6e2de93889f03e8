//! `split` as its definition: each slice before the axis is dealt out to the pieces in turn.

use crate::testing::bytes::Bytes;

pub(super) fn split(x: &Bytes, sizes: &[usize], axis: isize) -> Vec<Bytes> {
    let axis = x.axis(axis);
    let (slices, step) = x.around(axis);
    let mut pieces =
        vec![Bytes { dtype: x.dtype, shape: x.shape.clone(), data: vec![] }; sizes.len()];
    pieces.iter_mut().zip(sizes).for_each(|(piece, &size)| piece.shape[axis] = size);
    let mut rest = &x.data[..];
    for _ in 0..slices {
        for (piece, size) in pieces.iter_mut().zip(sizes) {
            piece.data.extend(rest.split_off(..size * step).unwrap());
        }
    }
    pieces
}
