//! One gradient to a slice, where many slices lie side by side in each row.
//!
//! The indices of a *window* of slices become integers as wide as the gradient. Each row is then
//! `grad` where they equal its number and zero elsewhere, which is a few instructions to a line.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::scatter::Scatter;
use super::{GRAD, INDICES, OUT, ROW};
use crate::Result;
use crate::cpu::filled_vec;
use crate::cpu::tuning::L1_BYTES;
use crate::ops::select_backward::Placement;
use crate::primitives::copy::cpu::Mode;
use crate::primitives::indices::cpu::BATCH;
use crate::primitives::lockstep::{Blocks, Grid, Operand, Role, Tile, Walker};
use crate::tensor::Axis;

/// A window's gradients and indices stay in the first-level cache.
const WINDOW_BYTES: usize = L1_BYTES / 4;
/// Rows are taken this many at a time, so that their numbers fit any width.
const BAND: usize = 256;
/// Shorter rows cost more to start than to write.
const SHORTEST_ROW_BYTES: usize = 1 << 10;
/// Smaller windows do too.
const SMALLEST_BYTES: usize = 16 << 10;

pub(super) struct Windows {
    grid: Grid<4>,
    row_axis: usize,
}

impl Windows {
    /// Cuts the result's grid, if windows suit the placement. It must not accumulate.
    pub(super) fn new(placement: &Placement<'_>, grid: &Grid<4>, row_axis: usize) -> Option<Self> {
        let &Placement { dtype, indices, ref slices, within, .. } = placement;
        let row_bytes = slices.last()?.len * dtype.size();
        let is_large =
            row_bytes >= SHORTEST_ROW_BYTES && row_bytes * indices.size >= SMALLEST_BYTES;
        if within.len > 1 || !is_large || row_axis >= slices.len() {
            return None;
        }
        let mut grid = grid.clone();
        grid.grow([slices.len()], WINDOW_BYTES / dtype.size());
        grid.grow([row_axis], BAND);
        Some(Self { grid, row_axis })
    }

    pub(super) fn count(&self) -> usize {
        self.grid.count()
    }

    /// # Safety
    ///
    /// As for [`place`](super::place), and no other thread may have these windows.
    pub(super) unsafe fn write(
        &self,
        scatter: &Scatter<'_>,
        windows: Range<usize>,
        mode: Mode,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the windows, whose elements have this width.
        unsafe {
            match scatter.placement.dtype.size() {
                2 => self.write_as(scatter, windows, mode, |number| number as u16),
                4 => self.write_as(scatter, windows, mode, |number| number as u32),
                _ => self.write_as(scatter, windows, mode, |number| number as u64),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::write`], and `B` must be an integer as wide as the gradient.
    unsafe fn write_as<B: Copy + Default + Eq>(
        &self,
        scatter: &Scatter<'_>,
        windows: Range<usize>,
        mode: Mode,
        narrow: impl Fn(usize) -> B,
    ) -> Result<()> {
        let (last, size) = (self.grid.axes.len() - 1, size_of::<B>());
        let mut wanted = filled_vec(B::default(), self.grid.lens[last])?;
        let mut numbers: Vec<B> = (0..self.grid.lens[self.row_axis]).map(&narrow).collect();
        // SAFETY: the blocks are those of the operands below.
        let kernel = |level: Level, blocks: &Blocks<4>| unsafe { keep_wanted::<B>(level, blocks) };
        let (mut walker, mut room) = (Walker::new(&kernel, mode), [MaybeUninit::uninit(); BATCH]);
        for index in windows {
            let Tile { offsets, axes } = self.grid.tile(index);
            let (band, window, top) = (axes[self.row_axis], axes[last], offsets[ROW] as usize);
            for (batch, wanted) in wanted[..window.len].chunks_mut(BATCH).enumerate() {
                let step = window.steps[INDICES];
                let first = offsets[INDICES] + (batch * BATCH) as isize * step;
                // SAFETY: the batch is part of the window.
                let (rows, has_bad) =
                    unsafe { scatter.reader.read(first, step, &mut room[..wanted.len()]) };
                scatter.note(has_bad);
                dispatch!(mode.level, _ => for (wanted, row) in wanted.iter_mut().zip(rows) {
                    *wanted = narrow(row.wrapping_sub(top).min(band.len));
                });
            }
            let operands = [
                (scatter.placement.grad.cast_mut(), Role::Read),
                (wanted.as_mut_ptr().cast(), Role::Reread),
                (scatter.placement.out, Role::Write),
                (numbers.as_mut_ptr().cast(), Role::Read),
            ]
            .map(|(data, role)| Operand { data, size, role });
            let axes = [
                Axis { len: band.len, steps: [0, 0, band.steps[OUT], size as isize] },
                Axis {
                    len: window.len,
                    steps: [window.steps[GRAD], size as isize, window.steps[OUT], 0],
                },
            ];
            let origin = |offsets: [isize; 4]| [offsets[GRAD], 0, offsets[OUT], 0];
            let next = origin(self.grid.tile(index + 1).offsets);
            // SAFETY: the axes walk the window's gradients, its tile of the result and the buffers.
            unsafe { walker.walk(operands, &axes, origin(offsets), next) }?;
        }
        Ok(())
    }
}

/// # Safety
///
/// The blocks must hold `B`, in `[grad, wanted, out, number]`. Only `out` is written.
unsafe fn keep_wanted<B: Copy + Default + Eq>(level: Level, blocks: &Blocks<4>) {
    // SAFETY: the caller vouches for the blocks.
    dispatch!(level, _ => unsafe {
        blocks.map_into(OUT, |[grad, wanted, _, number]: [*const B; 4]| {
            select_unpredictable(wanted.read() == number.read(), grad.read(), B::default())
        });
    });
}
