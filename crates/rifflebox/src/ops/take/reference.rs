//! `take` as its definition, an index at a time.

use crate::ErrorKind;
use crate::testing::bytes::{Bytes, Expected};

/// An index that is out of range reads zeros.
pub(super) fn take(x: &Bytes, indices: &Bytes, axis: usize) -> Bytes {
    let ((slices, step), size) = (x.around(axis), x.shape[axis]);
    let rows: Vec<_> = rows(indices, size).collect();
    let mut data = Vec::new();
    for slice in 0..slices {
        for row in &rows {
            match row {
                Some(row) => data.extend(&x.data[(slice * size + row) * step..][..step]),
                None => data.resize(data.len() + step, 0),
            }
        }
    }
    let shape = [&x.shape[..axis], &indices.shape, &x.shape[axis + 1..]].concat();
    Bytes { dtype: x.dtype, shape, data }
}

/// The row that each index names among `size`, if any.
pub(crate) fn rows(indices: &Bytes, size: usize) -> impl Iterator<Item = Option<usize>> {
    let size = size as i128;
    indices.integers().map(move |index| match index {
        _ if (0..size).contains(&index) => Some(index as usize),
        _ if (-size..0).contains(&index) => Some((size + index) as usize),
        _ => None,
    })
}

/// What a call that checks its indices does, given what one that does not would.
pub(crate) fn checked(unchecked: Expected, indices: &Bytes, size: usize, axis: usize) -> Expected {
    let Some(position) = rows(indices, size).position(|row| row.is_none()) else {
        return unchecked;
    };
    let value = indices.integers().nth(position).unwrap();
    let along =
        |axis| position / (indices.around(axis).1 / indices.dtype.size()) % indices.shape[axis];
    let place: Vec<_> = (0..indices.shape.len()).map(along).collect();
    let name = if place.is_empty() { "indices".into() } else { format!("indices{place:?}") };
    let message = format!("{name} is {value}, but axis {axis} has length {size}");
    unchecked.failing(ErrorKind::Index, message, position)
}
