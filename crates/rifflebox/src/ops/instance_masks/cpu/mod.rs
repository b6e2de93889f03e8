//! Masks and crops on the CPU: where the pixels go, and how threads share them.
//!
//! The result is cut into even pieces, whatever objects they belong to, so that one large box is
//! shared as well as many small ones. A row of a window goes to the piece that it begins in.

mod painter;
mod sums;

use std::convert::Infallible;

use self::painter::Painter;
use super::Crops;
use super::problem::Problem;
use super::sampling::{MAX_OFFSET, Window};
use crate::boxes::cpu::Canvas;
use crate::cpu::{self, for_each_batch, vec_with_capacity, with_workers, write_rows};
use crate::{Result, ViewMut};

/// What one thread does in a nanosecond, roughly.
const CLEARED_PER_NANO: usize = 16;
const BLENDED_PER_NANO: usize = 3;
const TERMS_PER_NANO: usize = 1;

/// `must_clear` says that `out` is row-major and has not been cleared yet.
pub(super) fn masks(problem: &Problem<'_>, out: &mut ViewMut<'_>, must_clear: bool) -> Result<()> {
    let (windows, level) = (read_windows(problem)?, cpu::level());
    let (height, width) = (problem.down.pixels as usize, problem.across.pixels as usize);
    let [frame_step, row_step, column_step] = [0, 1, 2].map(|axis| out.layout().step(axis));
    let first_frame = Canvas { start: out.data(), strides: [row_step, column_step] };
    let area: usize = windows.iter().map(|window| window.area() as usize).sum();
    let nanos = painting_nanos(problem, area).saturating_add(out.layout().len() / CLEARED_PER_NANO);
    with_workers(nanos, |workers| {
        workers.try_for_each_piece(problem.count * height, |piece| {
            let mut painter = Painter::new(problem, level)?;
            let objects = piece.start / height..piece.end.div_ceil(height);
            for (object, window) in objects.clone().zip(&windows[objects]) {
                let top = piece.start.saturating_sub(object * height) as u32;
                let bottom = height.min(piece.end - object * height) as u32;
                let frame = first_frame.moved(object as isize * frame_step);
                if must_clear {
                    let bytes = (bottom - top) as usize * width;
                    // SAFETY: these rows are dense, and belong to this piece alone.
                    unsafe { frame.at(top as usize, 0).start.write_bytes(0, bytes) };
                }
                let rows = window.rows.start.max(top)..window.rows.end.min(bottom);
                if !rows.is_empty() {
                    let canvas = frame.at(rows.start as usize, window.columns.start as usize);
                    let part = Window { rows, ..window.clone() };
                    // SAFETY: the part lies in the frame, in rows that are this piece's alone.
                    unsafe { painter.paint(object, &part, canvas) };
                }
            }
            Ok(())
        })
    })
}

pub(super) fn crops(problem: &Problem<'_>, mut out: Crops<ViewMut<'_>>) -> Result<()> {
    let (windows, level) = (read_windows(problem)?, cpu::level());
    let mut offsets = vec_with_capacity(problem.count + 1)?;
    offsets.push(0);
    for (object, window) in windows.iter().enumerate() {
        offsets.push(MAX_OFFSET.min(offsets[object] + window.area()));
    }
    let corners = |Window { columns, rows }: &Window| {
        [columns.start, rows.start, columns.end, rows.end].map(i64::from)
    };
    write_rows(&mut out.windows, windows.iter().map(corners));
    write_rows(&mut out.offsets, offsets.iter().map(|&offset| [offset as i64]));

    let (room, step) = (out.pixels.layout().len() as u64, out.pixels.layout().step(0));
    let fitting = offsets[1..].partition_point(|&end| end <= room);
    let area = offsets[fitting] as usize;
    let pixels = Canvas { start: out.pixels.data(), strides: [0, step] };
    with_workers(painting_nanos(problem, area), |workers| {
        workers.try_for_each_piece(area, |piece| {
            let mut painter = Painter::new(problem, level)?;
            let first = offsets[1..].partition_point(|&end| end <= piece.start as u64);
            for object in (first..fitting).take_while(|&each| offsets[each] < piece.end as u64) {
                let (window, offset) = (&windows[object], offsets[object] as usize);
                let width = window.columns.len().max(1);
                let [top, bottom] = [piece.start, piece.end]
                    .map(|edge| edge.saturating_sub(offset).div_ceil(width).min(window.rows.len()));
                if top < bottom {
                    let strides = [step.wrapping_mul(width as isize), step];
                    let canvas = Canvas { strides, ..pixels.moved(offset as isize * step) };
                    let rows = window.rows.start + top as u32..window.rows.start + bottom as u32;
                    let part = Window { rows, ..window.clone() };
                    // SAFETY: the whole window fits, and these rows begin in this piece alone.
                    unsafe { painter.paint(object, &part, canvas.at(top, 0)) };
                }
            }
            Ok(())
        })
    })
}

fn painting_nanos(problem: &Problem<'_>, area: usize) -> usize {
    let cells = area as f64 * problem.across.step * problem.down.step;
    let terms = (cells as usize).min(area.saturating_mul(4)).saturating_mul(problem.channels);
    (area / BLENDED_PER_NANO).saturating_add(terms / TERMS_PER_NANO)
}

/// The pixels in all windows, up to [`MAX_OFFSET`].
pub(super) fn total_area(problem: &Problem<'_>) -> u64 {
    let mut area = 0;
    for_each_window(problem, |window| area = MAX_OFFSET.min(area + window.area()));
    area
}

fn read_windows(problem: &Problem<'_>) -> Result<Vec<Window>> {
    let mut windows = vec_with_capacity(problem.count)?;
    for_each_window(problem, |window| windows.push(window));
    Ok(windows)
}

fn for_each_window(problem: &Problem<'_>, mut visit: impl FnMut(Window)) {
    let Ok(()) = for_each_batch(problem.inputs.boxes, 0..problem.count, |_, boxes| {
        boxes
            .iter()
            .for_each(|&corners| visit(Window::of(corners, &problem.across, &problem.down)));
        Ok::<(), Infallible>(())
    });
}
