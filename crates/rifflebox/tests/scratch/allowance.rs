//! What a tensor operator may allocate, by the layout of its inputs and the number of threads.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rifflebox::{Element, Result, View, ViewMut, set_num_threads};

use crate::{FIXED_BYTES, peak_bytes_of};

/// This many `f32` are four times the fixed allowance.
pub(crate) const LEN: usize = 1 << 22;

pub(crate) const THREADS: [usize; 2] = [1, 16];

/// The bytes that a call may allocate beyond the fixed ones, for each number of threads.
pub(crate) type Allowance = [usize; THREADS.len()];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    Dense,
    /// Every other element.
    Stepped,
    /// The axes lie in the opposite order.
    ColumnMajor,
}

pub(crate) const LAYOUTS: [Layout; 3] = [Layout::Dense, Layout::Stepped, Layout::ColumnMajor];

impl Layout {
    /// `data` must have twice the elements of the shape.
    pub(crate) fn view<'a, T: Element>(self, data: &'a [T], shape: &[usize]) -> View<'a> {
        let stride = |axis| match self {
            Self::Dense => len_of(&shape[axis + 1..]),
            Self::Stepped => 2 * len_of(&shape[axis + 1..]),
            Self::ColumnMajor => len_of(&shape[..axis]),
        };
        let strides: Vec<_> = (0..shape.len()).map(|axis| stride(axis) as isize).collect();
        View::strided(data, shape, &strides, 0).unwrap()
    }

    /// Strided inputs do not count on one thread, so that a contiguous copy of them cannot pass.
    pub(crate) fn allowance(self, inputs: &[&View<'_>]) -> Allowance {
        let bytes = inputs.iter().copied().map(bytes_of).sum();
        [if self == Self::Dense { bytes } else { 0 }, bytes]
    }
}

pub(crate) fn len_of(shape: &[usize]) -> usize {
    shape.iter().product()
}

pub(crate) fn bytes_of(view: &View<'_>) -> usize {
    len_of(view.shape()) * view.dtype().size()
}

pub(crate) fn dense_mut<'a, T: Element>(data: &'a mut [T], shape: &[usize]) -> ViewMut<'a> {
    ViewMut::new(&mut data[..len_of(shape)], shape).unwrap()
}

pub(crate) fn uniform_indices(count: usize, size: usize) -> Vec<i32> {
    let mut rng = StdRng::seed_from_u64(1);
    (0..count).map(|_| rng.random_range(0..size as i32)).collect()
}

#[track_caller]
pub(crate) fn assert_within(
    allowance: Allowance,
    case: &str,
    mut call: impl FnMut() -> Result<()>,
) {
    for (threads, allowance) in THREADS.into_iter().zip(allowance) {
        set_num_threads(threads).unwrap();
        let (bytes, allowed) = (peak_bytes_of(|| call().unwrap()), allowance + FIXED_BYTES);
        assert!(bytes <= allowed, "{case}, {threads} threads: {bytes} bytes, above {allowed}");
    }
}
