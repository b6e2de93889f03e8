//! `take_backward` on the CPU. [`Route`] lists the ways to sum.

mod buckets;
mod plan;
mod row;
mod runs;
mod scalars;
mod side_by_side;
mod slots;
mod sorted;

use super::{RUN, Sums, sum_size};
use crate::Result;
use crate::cpu::tuning::{L2_BYTES, L3_BYTES};
use crate::cpu::{vec_with_capacity, with_float, with_workers};
use crate::primitives::indices::cpu::{Buckets, RowReader};
use crate::tensor::{Axis, for_each_offset, merged, volume};
use plan::Plan;
use scalars::scratch_bytes;

/// Rows of this many columns are added well where they are, unless a slice has few elements.
const WIDE: usize = 8;
const SMALL_SLICE: usize = 2048;
/// The terms and sums of a tile repay planning its copies, and stay in the second-level cache.
const TILE_BYTES: usize = L2_BYTES / 4;
/// A tile has a multiple of the columns that are added at once.
const BLOCK: usize = 16;
const MOST_COLUMNS: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Route {
    /// Many small slices are copied side by side, in tiles of this many columns, and summed as one.
    /// On Zen 3, that is up to 2.6 times as fast as slots.
    SideBySide(usize),
    /// Rows of one element are summed in one pass, with no sort. On Zen 3, that is 2.4 to 3.5 times
    /// as fast as slots.
    Scalars,
    /// Each run of a bucket's rows is summed in a slot of its own. This suits any call.
    Slots,
}

impl Route {
    fn choose(sums: &Sums<'_>, plan: &Plan<'_>, threads: usize) -> Self {
        let (positions, rows, size) =
            (sums.indices.view.len(), sums.indices.size, sums.dtype.size());

        let is_in_row =
            |axis: &&Axis<2>| axis.steps[1].unsigned_abs() < sums.row_step.unsigned_abs();
        let width: usize = sums.columns.iter().filter(is_in_row).map(|axis| axis.len).product();
        let column_bytes = positions * size + (rows + 1 + positions / RUN) * sum_size(sums.dtype);
        let columns = (TILE_BYTES / column_bytes).clamp(1, MOST_COLUMNS).next_multiple_of(BLOCK);
        if positions > 0
            && (width < WIDE || width * (positions + rows) < SMALL_SLICE)
            && (2 * width..=volume(&sums.columns)).contains(&columns)
            && columns * column_bytes <= L2_BYTES
        {
            return Self::SideBySide(columns);
        }

        // In one pass, each panel takes one thread, and reads the indices anew.
        if plan.width() == 1
            && plan.first.offsets.is_none()
            && positions / 2 >= rows
            && scratch_bytes(rows, positions, sum_size(sums.dtype)).0 <= L3_BYTES
            && (threads.div_ceil(2)..=4 * threads).contains(&plan.panel_count())
        {
            return Self::Scalars;
        }
        Self::Slots
    }
}

/// # Safety
///
/// The gradient and the indices must be readable, and every row of the output writable.
pub(super) unsafe fn sum(sums: &Sums<'_>, check: bool) -> Result<()> {
    let offsets = uneven_offsets(sums)?;
    let (plan, reader) = (Plan::new(sums, offsets.as_deref()), RowReader::new(sums.indices));
    let report = |has_bad| if check && has_bad { sums.indices.expect_in_range() } else { Ok(()) };
    // SAFETY: the caller vouches for the memory, and the route for its shape.
    with_workers(plan.nanos(), |workers| unsafe {
        let workers = workers.at_most(plan.max_threads());
        let sort = |row_bits| {
            let buckets = Buckets::new(&reader, row_bits, workers)?;
            report(buckets.has_bad).map(|()| buckets)
        };
        match Route::choose(sums, &plan, workers.count()) {
            Route::SideBySide(columns) => {
                side_by_side::sum(sums, columns, &sort(plan.all_row_bits())?.get(0), workers)
            }
            Route::Scalars => {
                report(with_float!(sums.dtype, T => scalars::sum::<T>(&plan, &reader, workers))?)
            }
            Route::Slots => buckets::sum(&plan, &sort(plan.row_bits(workers))?, workers),
        }
    })
}

/// The offset in the gradient of each position, unless one step gives them all.
fn uneven_offsets(sums: &Sums<'_>) -> Result<Option<Vec<isize>>> {
    let in_grad = |axis: &Axis<2>| Axis { len: axis.len, steps: [axis.steps[0]] };
    let axes = merged(sums.positions.iter().map(in_grad));
    if axes.len() <= 1 {
        return Ok(None);
    }
    let len = sums.indices.view.len();
    let mut offsets = vec_with_capacity(len)?;
    for_each_offset(&axes, 0..len, |[offset]| offsets.push(offset));
    Ok(Some(offsets))
}

#[cfg(test)]
mod tests {
    use super::Route::*;
    use super::*;
    use crate::primitives::indices::Indices;
    use crate::{DType, View};

    #[test]
    fn routes() {
        // The shape of the gradient around its middle axis, the rows, and the threads.
        let table = [
            ([268_800, 4, 1], 84, 2, SideBySide(288)),
            ([1, 4_000_000, 1], 200_000, 2, Scalars),
            ([1, 4_000_000, 1], 200_000, 16, Slots),
            ([1, 500_000, 1], 2_000_000, 2, Slots),
            ([1, 8192, 768], 50_257, 2, Slots),
            ([1, 1 << 20, 64], 1 << 20, 2, Slots),
        ];
        for (shape @ [before, count, after], size, threads, route) in table {
            let view = &View::strided(&[0i64], &[count], &[0], 0).unwrap();
            let axis = |len, steps: [usize; 2]| Axis { len, steps: steps.map(|n| 4 * n as isize) };
            let sums = Sums {
                grad: std::ptr::null(),
                out: std::ptr::null_mut(),
                dtype: DType::F32,
                indices: Indices { view, size, axis: 1 },
                positions: merged([axis(count, [after, 2])]),
                columns: merged([axis(before, [count * after, size * after]), axis(after, [1; 2])]),
                row_step: 4 * after as isize,
            };
            let found = Route::choose(&sums, &Plan::new(&sums, None), threads);
            assert_eq!(found, route, "{shape:?} into {size} rows on {threads} threads");
        }
    }
}
