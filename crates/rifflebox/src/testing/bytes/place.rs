//! Where the elements of an array lie in an allocation.

use std::fmt;
use std::ops::Range;

use rand::Rng;
use rand::seq::SliceRandom;

use super::Bytes;
use crate::DType;

/// The bytes of noise around an output. It keeps the alignment of the widest vector.
pub(super) const GUARD: usize = 64;

/// Kinds of layout. An input ends where its allocation does, and so starts unless it is shifted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    /// Row-major and aligned.
    Dense,
    /// Row-major, from an address that is only as aligned as its type needs.
    Shifted,
    /// Shifted, with a few elements between rows: some columns of a wider table.
    Padded,
    /// Aligned, with a multiple of 16 elements from each row to the next, and gaps.
    Pitched,
    /// Every second element along the last axis.
    Stepped,
    /// Every axis runs backwards.
    Reversed,
    ColumnMajor,
    /// Axis 1 varies fastest.
    ChannelsLast,
    /// The first axis of an input has a stride of zero. An output is dense.
    Broadcast,
    /// A random mixture of all that, along any axes.
    Any,
}

#[derive(Clone)]
pub(super) struct Place {
    pub(super) dtype: DType,
    pub(super) shape: Vec<usize>,
    pub(super) strides: Vec<isize>,
    /// The byte at which the element at index zero starts.
    pub(super) offset: usize,
}

impl Place {
    /// Places `array` at or after the byte `start`. Also returns where its allocation may end.
    pub(super) fn new(
        array: &Bytes,
        layout: Layout,
        is_output: bool,
        start: usize,
        rng: &mut impl Rng,
    ) -> (Self, usize) {
        let (dtype, shape) = (array.dtype, array.shape.clone());
        let strides = strides(&shape, layout, is_output, rng);
        let (mut below, mut above) = (0, 0);
        if !shape.contains(&0) {
            above = dtype.size();
            for (&len, &stride) in shape.iter().zip(&strides) {
                let span = (len - 1) * stride.unsigned_abs() * dtype.size();
                *if stride < 0 { &mut below } else { &mut above } += span;
            }
        }
        let units = GUARD / dtype.alignment();
        let shift = match layout {
            Layout::Shifted | Layout::Padded => rng.random_range(1..units),
            Layout::Any if rng.random() => rng.random_range(1..units),
            _ => 0,
        };
        let is_guarded = is_output && (layout != Layout::Any || rng.random_ratio(7, 8));
        let guard = if is_guarded { GUARD } else { 0 };
        let offset = start + guard + shift * dtype.alignment() + below;
        (Self { dtype, shape, strides, offset }, offset + above + guard)
    }

    pub(super) fn write(&self, data: &[u8], image: &mut [u8]) {
        self.for_each_run(|at, run| image[at..][..run.len()].copy_from_slice(&data[run]));
    }

    pub(super) fn read(&self, image: &[u8], data: &mut [u8]) {
        self.for_each_run(|at, run| data[run.clone()].copy_from_slice(&image[at..][..run.len()]));
    }

    /// Visits each contiguous stretch with its offset and its bytes in row-major order.
    pub(super) fn for_each_run(&self, mut visit: impl FnMut(usize, Range<usize>)) {
        let size = self.dtype.size();
        if size == 0 || self.shape.contains(&0) {
            return;
        }
        let long = self.shape.iter().zip(&self.strides).filter(|&(&len, _)| len > 1);
        let mut axes: Vec<_> = long.map(|(&len, stride)| (len, stride * size as isize)).collect();
        let (mut run, mut done) = (size, 0);
        while let Some((len, _)) = axes.pop_if(|&mut (_, step)| step == run as isize) {
            run *= len;
        }
        walk(&axes, self.offset as isize, &mut |at| {
            visit(at, done..done + run);
            done += run;
        });
    }
}

fn walk(axes: &[(usize, isize)], at: isize, visit: &mut impl FnMut(usize)) {
    let Some((&(len, step), inner)) = axes.split_first() else { return visit(at as usize) };
    (0..len as isize).for_each(|index| walk(inner, at + index * step, visit));
}

fn strides(shape: &[usize], layout: Layout, is_output: bool, rng: &mut impl Rng) -> Vec<isize> {
    let Some(last) = shape.len().checked_sub(1) else { return Vec::new() };
    let mut order: Vec<_> = (0..=last).collect();
    // What each axis's stride is multiplied by, and the elements that are left free after it.
    let (mut factors, mut gaps) = (vec![1isize; last + 1], vec![0; last + 1]);
    match layout {
        Layout::Padded => gaps[last] = rng.random_range(1..6),
        Layout::Pitched => gaps[last] = 16 - shape[last] % 16,
        Layout::Stepped => factors[last] = 2,
        Layout::Reversed => factors.fill(-1),
        Layout::ColumnMajor => order.reverse(),
        Layout::ChannelsLast if last > 0 => order[1..].rotate_left(1),
        Layout::Broadcast if !is_output => factors[0] = 0,
        Layout::Any => {
            if rng.random_ratio(1, 3) {
                order.shuffle(rng);
            }
            for _ in 0..rng.random_range(0..4) {
                let axis = rng.random_range(0..=last);
                match rng.random_range(0..7) {
                    0 | 1 => gaps[axis] = rng.random_range(1..6),
                    2 if !is_output => factors[axis] = 0,
                    _ => factors[axis] = [-1, -1, 2, -2, 3][rng.random_range(0..5)],
                }
            }
        }
        _ => {}
    }
    let (mut strides, mut span) = (vec![0; last + 1], 1);
    for &axis in order.iter().rev() {
        strides[axis] = span * factors[axis];
        if factors[axis] != 0 {
            span = strides[axis].abs() * shape[axis].max(1) as isize + gaps[axis] as isize;
        }
        // No index takes this stride, so any will do.
        if layout == Layout::Any && shape[axis] == 1 && rng.random_ratio(1, 4) {
            strides[axis] = [isize::MIN, 0, 7, isize::MAX][rng.random_range(0..4)];
        }
    }
    strides
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dtype, shape, strides, offset } = self;
        write!(formatter, "{dtype} {shape:?} with strides {strides:?} at byte {offset}")
    }
}
