//! The weighted sum of the prototypes, along a stretch of one row.
//!
//! Each lane is a cell, and keeps its sum in a register while the prototypes go by in order. So the
//! width of the vectors has no bearing on the result.

use fearless_simd::{Level, dispatch};

use crate::cpu::with_reader;
use crate::{Device, View};

/// The cells that are summed at once.
pub(super) const LANES: usize = 16;

/// Fills `sums` with those of the cells from `column` on.
#[allow(clippy::undocumented_unsafe_blocks, reason = "it misses a comment in a macro's argument")]
pub(super) fn sum_cells(
    level: Level,
    prototypes: &View<'_>,
    weights: &[f32],
    [row, column]: [usize; 2],
    sums: &mut [f32],
) {
    let shape = prototypes.shape();
    assert!(*prototypes.device() == Device::Cpu && weights.len() == shape[0]);
    assert!(row < shape[1] && column + sums.len() <= shape[2]);
    if weights.is_empty() {
        return sums.fill(0.0);
    }
    let [channel_stride, row_stride, stride] = [0, 1, 2].map(|axis| prototypes.strides()[axis]);
    let (data, start) = (prototypes.data(), row as isize * row_stride + column as isize * stride);
    with_reader!(prototypes.dtype(), at => {
        let value = |channel: usize, offset: isize| -> f32 {
            // SAFETY: `fill` asks only for the channels of `weights` and the cells of `sums`, which
            // the assertions put inside a host view.
            unsafe { at(data, start + channel as isize * channel_stride + offset) }
        };
        let strided = |channel, cell: usize| value(channel, cell as isize * stride);
        match (sums.len() >= LANES, stride) {
            (true, 1) => dispatch!(level, _simd => {
                fill::<LANES>(sums, weights, |channel, cell| value(channel, cell as isize));
            }),
            (true, _) => fill::<LANES>(sums, weights, strided),
            (false, _) => fill::<1>(sums, weights, strided),
        }
    })
}

/// There must be at least `N` sums. The last vector overlaps the one before it.
#[inline(always)]
fn fill<const N: usize>(sums: &mut [f32], weights: &[f32], value: impl Fn(usize, usize) -> f32) {
    for first in (0..sums.len()).step_by(N) {
        let first = first.min(sums.len() - N);
        let mut lanes = [0.0; N];
        for (channel, &weight) in weights.iter().enumerate() {
            for (lane, sum) in lanes.iter_mut().enumerate() {
                *sum += weight * value(channel, first + lane);
            }
        }
        sums[first..first + N].copy_from_slice(&lanes);
    }
}
