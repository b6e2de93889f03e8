//! `take_backward` on the CPU. [`Route`] lists the ways to sum.

mod buckets;
mod plan;
mod route;
mod row;
mod runs;
mod scalars;
mod side_by_side;
mod slots;
mod sorted;

use super::Sums;
use crate::Result;
use crate::cpu::{vec_with_capacity, with_float, with_workers};
use crate::primitives::indices::cpu::{Buckets, RowReader};
use crate::tensor::{Axis, for_each_offset, merged};
use plan::Plan;
use route::Route;
use runs::Bucket;
use side_by_side::SideBySide;

/// # Safety
///
/// The gradient and the indices must be readable, and every row of the output writable.
pub(super) unsafe fn sum(sums: &Sums<'_>, check: bool) -> Result<()> {
    let (offsets, dtype) = (uneven_offsets(sums)?, sums.dtype);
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
                let (tiling, buckets) =
                    (SideBySide::new(sums, columns), sort(plan.all_row_bits())?);
                let bucket = Bucket::new(&buckets, 0);
                let (terms, folds) = bucket.all_terms()?;
                workers.try_for_each_piece(tiling.tiles(), |tiles| {
                    with_float!(dtype, T => tiling.sum::<T>(tiles, (&terms, &folds, bucket.slots())))
                })
            }
            Route::Scalars => {
                report(with_float!(dtype, T => scalars::sum::<T>(&plan, &reader, workers))?)
            }
            Route::Slots => buckets::sum(dtype, &plan, &sort(plan.row_bits(workers))?, workers),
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
