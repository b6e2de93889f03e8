//! Putting gradients at their indices, one at a time.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::cpu::{Float, Workers, with_float};
use crate::ops::select_backward::plan::{GRAD, INDICES, OUT, Placement, ROW};
use crate::primitives::indices::cpu::{RowReader, with_integer};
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
    /// Those of the first slice in the inputs, and the number of the first row.
    pub(super) offsets: [isize; 4],
    /// In these and in `rows`, the steps of `OUT` are those in the target.
    pub(super) slices: &'a [Axis<4>],
    pub(super) rows: Axis<4>,
    /// The first of those rows in the first slice.
    pub(super) data: *mut u8,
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
        let &Placement { accumulate, ref slices, gradients, rows, .. } = self.placement;
        let mut grid = Grid::new(slices.clone());
        grid.fill((0..slices.len()).rev(), TILE_ENTRIES / gradients.len);
        let bands = (workers.count() / grid.count()).max(1);
        grid.axes.push(rows);
        grid.lens.push(rows.len.div_ceil(bands));
        let action = if accumulate { Action::Add } else { Action::Copy };
        workers.for_each_piece(grid.count(), |piece| {
            for Tile { offsets, axes } in piece.map(|index| grid.tile(index)) {
                let (&rows, slices) = axes.split_last().expect("the rows are an axis");
                let data = self.placement.out.wrapping_offset(offsets[OUT]);
                // SAFETY: these rows of these slices are this task's alone.
                unsafe { self.run(action, &Target { offsets, slices, rows, data }) };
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
    unsafe fn visit<T>(&self, target: &Target<'_>, act: impl Fn(*const T, *mut T) + Copy) {
        let (lines, along) = self.lines(target.slices);
        let visit_line = with_integer!(self.reader.view.dtype(), I => {
            visit_line::<T, I> as unsafe fn(_, _, _, _, _) -> _
        });
        for_each_offset(&lines, 0..volume(&lines), |line| {
            let first = [
                self.placement.grad.wrapping_offset(target.offsets[GRAD] + line[GRAD]),
                self.reader.view.data().wrapping_offset(target.offsets[INDICES] + line[INDICES]),
                target.data.wrapping_offset(line[OUT]),
            ];
            // SAFETY: the line is part of the slices, whose indices have that type.
            if unsafe { visit_line(self.reader, target, first, along, act) } {
                self.has_bad.store(true, Ordering::Relaxed);
            }
        });
    }

    /// The gradients of these slices as lines, and the axis along a line.
    fn lines(&self, slices: &[Axis<4>]) -> (Axes<4>, Axis<4>) {
        let mut axes = merged(slices.iter().copied().chain([self.placement.gradients]));
        let rank = |axis: &Axis<4>| {
            (SHORT_LINE.saturating_sub(axis.len), axis.steps[INDICES].unsigned_abs())
        };
        let best = (0..axes.len()).min_by_key(|&place| rank(&axes[place]));
        let along = best.map_or(Axis::SINGLE, |best| axes.remove(best));
        (axes, along)
    }
}

/// Tells if any index is out of range. Reading each index beside its gradient, and not in batches,
/// keeps both streaming in. Inlined, the loop would run out of registers.
///
/// # Safety
///
/// As for [`Scatter::visit`]. From `first`, the axis must walk gradients, their indices of type `I`
/// and the first of the target's rows in their slices.
#[inline(never)]
unsafe fn visit_line<T, I: Into<i128>>(
    reader: RowReader<'_>,
    target: &Target<'_>,
    mut first: [*const u8; 3],
    Axis { len, steps }: Axis<4>,
    act: impl Fn(*const T, *mut T),
) -> bool {
    let (top, height, mut has_bad) = (target.offsets[ROW] as u64, target.rows.len as u64, false);
    let (size, row_step) = (reader.size as u64, target.rows.steps[OUT]);
    for _ in 0..len {
        let put = |row: u64| {
            let below_top = row.wrapping_sub(top);
            let is_inside = below_top < height;
            if is_inside {
                let place = first[OUT].wrapping_offset(below_top as isize * row_step);
                act(first[GRAD].cast(), place.cast_mut().cast());
            }
            is_inside
        };
        // SAFETY: the caller vouches for the index.
        let value: i128 = unsafe { first[INDICES].cast::<I>().read() }.into();
        // Negative indices are rare, and wrapping every one would lengthen the way to each store.
        if !put(value as u64) && value as u64 >= size {
            let row = reader.wrapped(value);
            put(row);
            has_bad |= row >= size;
        }
        first = std::array::from_fn(|n| first[n].wrapping_offset(steps[n]));
    }
    has_bad
}
