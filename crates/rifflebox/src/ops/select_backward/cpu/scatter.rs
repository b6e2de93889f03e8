//! Putting gradients at their indices, one at a time.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{GRAD, INDICES, OUT};
use crate::cpu::{Float, Workers, with_float};
use crate::ops::select_backward::Placement;
use crate::primitives::indices::cpu::{BATCH, RowReader};
use crate::primitives::lockstep::{Grid, Tile};
use crate::tensor::{Axes, Axis, for_each_offset, merged, volume};

/// Reading fewer indices at a time than this costs more than reading them out of order.
const SHORT_LINE: usize = 32;
/// The inputs of this many gradients stay in the cache, in whatever order they are read.
const TILE_ENTRIES: usize = 4 << 10;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Copy,
    Add,
    Clear,
}

/// Some rows of some slices, and where they are.
pub(super) struct Target<'a> {
    /// The offsets of the first slice in the inputs.
    pub(super) offsets: [isize; 3],
    /// With the target's own steps.
    pub(super) slices: &'a [Axis<3>],
    pub(super) rows: Range<usize>,
    /// The first of those rows in the first slice.
    pub(super) data: *mut u8,
    pub(super) row_step: isize,
}

pub(super) struct Scatter<'a> {
    pub(super) placement: &'a Placement<'a>,
    pub(super) reader: RowReader<'a>,
    /// Whether any index so far was out of range.
    pub(super) has_bad: AtomicBool,
}

impl Scatter<'_> {
    /// Puts every gradient in the result. Threads share out slices or else rows, and never the
    /// gradients of a slice, which may repeat an index.
    ///
    /// # Safety
    ///
    /// As for [`place`](super::place).
    pub(super) unsafe fn in_place(&self, workers: Workers<'_>) {
        let &Placement { indices, accumulate, ref slices, within, .. } = self.placement;
        let mut grid = Grid::new(slices.clone());
        grid.fill((0..slices.len()).rev(), TILE_ENTRIES / within.len);
        let (tiles, row_step) = (grid.count(), within.steps[OUT]);
        let band = indices.size.div_ceil((workers.count() / tiles).max(1));
        let bands = indices.size.div_ceil(band);
        let action = if accumulate { Action::Add } else { Action::Copy };
        workers.for_each(workers.pieces(tiles * bands), |piece| {
            for index in piece {
                let (Tile { offsets, axes }, top) =
                    (grid.tile(index / bands), index % bands * band);
                let data =
                    self.placement.out.wrapping_offset(offsets[OUT] + top as isize * row_step);
                let rows = top..indices.size.min(top + band);
                // SAFETY: these rows of these slices are this task's alone.
                unsafe {
                    self.run(action, &Target { offsets, slices: &axes, rows, data, row_step })
                };
            }
        });
    }

    /// Acts on the gradients whose indices are among the target's rows.
    ///
    /// # Safety
    ///
    /// The slices must be the placement's, and the target writable, and readable to add to.
    pub(super) unsafe fn run(&self, action: Action, target: &Target<'_>) {
        // SAFETY: the caller vouches for the target, which holds this type.
        with_float!(self.placement.dtype, T => unsafe {
            match action {
                Action::Copy => self.visit::<T>(target, |grad, place| place.write(grad.read())),
                Action::Clear => self.visit::<T>(target, |_, place| place.write(T::default())),
                Action::Add => self.visit::<T>(target, |grad, place| {
                    place.write(T::narrow(place.read().widen() + grad.read().widen()));
                }),
            }
        })
    }

    /// # Safety
    ///
    /// As for [`Self::run`]. `act` is given a gradient and its place.
    unsafe fn visit<T: Float>(&self, target: &Target<'_>, act: impl Fn(*const T, *mut T)) {
        let &Target { offsets, slices, ref rows, data, row_step } = target;
        let (lines, Axis { len, steps }) = self.lines(slices);
        let (top, height) = (rows.start, rows.len());
        let mut room = [MaybeUninit::uninit(); BATCH];
        // The gradients of other rows land here, which spares a branch that can't be predicted.
        let elsewhere = &mut T::default() as *mut T;
        for_each_offset(&lines, 0..volume(&lines), |line| {
            for first in (0..len).step_by(BATCH) {
                let at = |n: usize| line[n] + first as isize * steps[n];
                let room = &mut room[..BATCH.min(len - first)];
                // SAFETY: the batch is part of a line of the slices.
                let found =
                    unsafe { self.read(offsets[INDICES] + at(INDICES), steps[INDICES], room) };
                let mut grad = self.placement.grad.wrapping_offset(offsets[GRAD] + at(GRAD));
                let mut slice = data.wrapping_offset(at(OUT));
                for row in found.iter().map(|row| row.wrapping_sub(top)) {
                    let place = slice.wrapping_offset((row as isize).wrapping_mul(row_step));
                    act(grad.cast(), select_unpredictable(row < height, place.cast(), elsewhere));
                    grad = grad.wrapping_offset(steps[GRAD]);
                    slice = slice.wrapping_offset(steps[OUT]);
                }
            }
        });
    }

    /// # Safety
    ///
    /// As for [`RowReader::read`].
    pub(super) unsafe fn read<'r>(
        &self,
        offset: isize,
        step: isize,
        room: &'r mut [MaybeUninit<usize>],
    ) -> &'r [usize] {
        // SAFETY: the caller vouches for the indices.
        let (rows, has_bad) = unsafe { self.reader.read(offset, step, room) };
        if has_bad {
            self.has_bad.store(true, Ordering::Relaxed);
        }
        rows
    }

    /// The gradients of these slices as lines, and the axis along a line.
    fn lines(&self, slices: &[Axis<3>]) -> (Axes<3>, Axis<3>) {
        let mut within = self.placement.within;
        within.steps[OUT] = 0;
        let mut axes = merged(slices.iter().copied().chain([within]));
        let rank = |axis: &Axis<3>| {
            (SHORT_LINE.saturating_sub(axis.len), axis.steps[INDICES].unsigned_abs())
        };
        let best = (0..axes.len()).min_by_key(|&place| rank(&axes[place]));
        let along = best.map_or(within, |best| axes.remove(best));
        (axes, along)
    }
}
