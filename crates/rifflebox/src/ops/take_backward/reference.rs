//! `take_backward` in the documented order of addition, one element of the result at a time.

use crate::DType;
use crate::ops::take::reference::rows;
use crate::testing::bytes::Bytes;

/// An index that is out of range adds nothing.
pub(super) fn take_backward(grad: &Bytes, indices: &Bytes, size: usize, axis: usize) -> Bytes {
    let (before, after) = (&grad.shape[..axis], &grad.shape[axis + indices.shape.len()..]);
    let [slices, count, width] = [before, &indices.shape, after].map(|axes| axes.iter().product());
    let named = rows(indices, size).enumerate();
    let mut named: Vec<_> = named.filter_map(|(position, row)| Some((row?, position))).collect();
    named.sort_unstable();
    let values: Vec<_> = grad.floats().collect();
    let (mut sums, mut terms) = (vec![0.0; slices * size * width], Vec::new());
    for alike in named.chunk_by(|a, b| a.0 == b.0) {
        for (slice, column) in (0..slices).flat_map(|slice| (0..width).map(move |at| (slice, at))) {
            terms.clear();
            terms
                .extend(alike.iter().map(|&(_, at)| values[(slice * count + at) * width + column]));
            sums[(slice * size + alike[0].0) * width + column] = sum(&terms, grad.dtype);
        }
    }
    Bytes::from_floats(grad.dtype, &[before, &[size], after].concat(), sums)
}

fn sum(terms: &[f64], dtype: DType) -> f64 {
    if terms.len() > 64 {
        return sum(&terms.chunks(64).map(|run| sum(run, dtype)).collect::<Vec<_>>(), dtype);
    }
    match dtype {
        DType::F64 => terms.iter().fold(0.0, |sum, term| sum + term),
        _ => terms.iter().fold(0.0, |sum, &term| sum + term as f32).into(),
    }
}
