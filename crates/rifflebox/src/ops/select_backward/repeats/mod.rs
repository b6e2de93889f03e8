//! The search for an index that repeats within its slice. Each index sets the bit of its row, and
//! one that finds its bit set is a repeat.

#[cfg(feature = "cuda")]
mod cuda;

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::cpu::{filled_vec, with_workers};
use crate::primitives::indices::cpu::{BATCH, RowReader};
use crate::primitives::indices::{Indices, search_on_cpu};
use crate::tensor::{Axes, Axis, for_each_offset, in_memory_order, row_major_strides, volume};
use crate::{Error, Result};

const NANOS_PER_INDEX: usize = 2;

/// The slices of the indices, with steps in bytes and in row-major positions.
struct Slices {
    /// Without the axes along which slices only repeat.
    across: Axes<2>,
    within: Axis<2>,
}

impl Slices {
    fn of(Indices { view, axis, .. }: Indices<'_>) -> Result<Self> {
        let positions = row_major_strides(view.shape(), view.len())?;
        let along =
            |axis| Axis { len: view.shape()[axis], steps: [view.step(axis), positions[axis]] };
        let others = (0..positions.len()).filter(|&other| other != axis && view.step(other) != 0);
        Ok(Self { across: in_memory_order(others.map(along), 0), within: along(axis) })
    }
}

/// Fails at the first index that is out of range, or else at the first that repeats an earlier one
/// of its slice. There must be at least one index. On a GPU this waits for the stream.
pub(super) fn expect_distinct(indices: Indices<'_>) -> Result<()> {
    // A GPU only tells that one is wrong, and the CPU then finds which.
    #[cfg(feature = "cuda")]
    if let crate::Device::Cuda(stream) = indices.view.device() {
        if cuda::are_valid(indices, &Slices::of(indices)?, stream)? {
            return Ok(());
        }
        indices.expect_in_range()?;
    }
    search_on_cpu(indices.view, |view| search(Indices { view, ..indices }))
}

fn search(indices: Indices<'_>) -> Result<()> {
    let (slices, reader) = (Slices::of(indices)?, RowReader::new(indices));
    let (first_repeat, has_bad) = (AtomicUsize::new(usize::MAX), AtomicBool::new(false));
    // One more bit stands for every row that is out of range.
    let (count, words) = (volume(&slices.across), indices.size / 64 + 1);
    with_workers((count * slices.within.len).saturating_mul(NANOS_PER_INDEX), |workers| {
        workers.within_scratch(0, words * size_of::<u64>()).try_for_each_piece(count, |piece| {
            let mut seen = filled_vec(0, words)?;
            let (repeat, is_bad) = search_piece(&slices, &reader, piece, &mut seen);
            first_repeat.fetch_min(repeat, Relaxed);
            has_bad.fetch_or(is_bad, Relaxed);
            Result::<()>::Ok(())
        })
    })?;
    let position = first_repeat.into_inner();
    // A slice is not read past its repeat.
    if has_bad.into_inner() || position != usize::MAX {
        indices.expect_in_range()?;
        return Err(Error::value(format!(
            "{} repeats an earlier index along axis {}, so a gradient would be lost: \
             take_backward sums those of repeated indices",
            indices.name_of(position),
            indices.axis
        ))
        .at(position));
    }
    Ok(())
}

/// The least position of a repeat, or `usize::MAX`, and whether an index is out of range. `seen` is
/// clear before and after.
fn search_piece(
    slices: &Slices,
    reader: &RowReader<'_>,
    piece: Range<usize>,
    seen: &mut [u64],
) -> (usize, bool) {
    let Axis { len, steps: [step, position_step] } = slices.within;
    let (mut room, mut first_repeat, mut has_bad) =
        ([MaybeUninit::uninit(); BATCH], usize::MAX, false);
    for_each_offset(&slices.across, piece, |[offset, position]| {
        for first in (0..len).step_by(BATCH) {
            let room = &mut room[..BATCH.min(len - first)];
            // SAFETY: the batch is part of a slice of the view.
            let (rows, is_bad) = unsafe { reader.read(offset + first as isize * step, step, room) };
            has_bad |= is_bad;
            let repeat = rows.iter().position(|&row| {
                let (word, bit) = (&mut seen[row / 64], 1 << (row % 64));
                std::mem::replace(word, *word | bit) & bit != 0
            });
            if len <= BATCH {
                rows.iter().for_each(|&row| seen[row / 64] = 0);
            }
            if let Some(place) = repeat {
                let position = position + (first + place) as isize * position_step;
                first_repeat = first_repeat.min(position as usize);
                break;
            }
        }
        if len > BATCH {
            seen.fill(0);
        }
    });
    (first_repeat, has_bad)
}
