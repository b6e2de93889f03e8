//! Results whose order in memory is not that of the slices, as those of a transposed array.
//!
//! Each of them would land in a cache line of its own. So a band of slices is searched into
//! scratch in its own order, and the strided copy transposes that into the results.

use std::ptr::null_mut;

use super::{Search, search_directly};
use crate::cpu::tuning::CHEAP_SCATTER_BYTES;
use crate::cpu::{HostBuffer, LINE, blocks};
use crate::primitives::copy::{CopyPlan, make_dense};
use crate::primitives::order::Slices;
use crate::primitives::order::cpu::{INDICES, VALUES, X};
use crate::tensor::{Axis, merged, volume};
use crate::{Device, Result};

/// With this many items of the outermost axis, a band fills whole lines of the results.
const LEAST_BAND: usize = 32;
/// Beside a longer slice, a cache miss for its results hardly shows.
const LONGEST_SLICE_BYTES: usize = 512;

/// How many items of the outermost axis make a band, if scratch pays. On Zen 3 it is 1.5 to 2.2
/// times as fast.
pub(super) fn band(Search { slices, within }: &Search) -> Option<usize> {
    let ([outer, .., inner], [along]) = (&slices.axes[..], &within[..]) else { return None };
    let (size, count) = (slices.dtype.size(), slices.count());
    let (slice_bytes, result_bytes) = (along.len.saturating_mul(size), size + size_of::<i64>());
    let is_far = |axis: &Axis<3>| axis.steps[INDICES].unsigned_abs() >= LINE;
    let is_scattered = is_far(inner) && !slices.axes.iter().all(is_far);
    if !is_scattered
        || count < CHEAP_SCATTER_BYTES / result_bytes
        || slice_bytes > LONGEST_SLICE_BYTES
    {
        return None;
    }
    let wanted = (CHEAP_SCATTER_BYTES / result_bytes / (count / outer.len)).max(LEAST_BAND);
    // Scratch may not outgrow the input.
    let allowed = outer.len.saturating_mul(slice_bytes) / result_bytes;
    Some(wanted.min(allowed).min(outer.len)).filter(|&band| band > 1)
}

/// # Safety
///
/// As for [`search`](super::search), with a [`band`] of the plan.
pub(super) unsafe fn search(Search { slices, within }: &Search, band: usize) -> Result<()> {
    let value_size = if slices.values.is_null() { 0 } else { slices.dtype.size() };
    let (outer, mut axes) = (slices.axes[0], slices.axes.clone());
    axes[0].len = band;
    make_dense(&mut axes, VALUES, value_size);
    make_dense(&mut axes, INDICES, size_of::<i64>());
    let count = volume(&axes);
    let values = HostBuffer::new(count * value_size)?;
    let indices = HostBuffer::new(count * size_of::<i64>())?;
    let arrays = [
        (VALUES, value_size, values.data(), slices.values),
        (INDICES, size_of::<i64>(), indices.data(), slices.indices),
    ];
    for items in blocks(0..outer.len, band) {
        axes[0].len = items.len();
        let offsets = outer.steps.map(|step| step * items.start as isize);
        let part = Slices {
            x: slices.x.wrapping_offset(offsets[X]),
            values: if value_size == 0 { null_mut() } else { values.data() },
            indices: indices.data(),
            axes: merged(axes.iter().copied()),
            ..*slices
        };
        // SAFETY: the part is of the caller's elements, and the scratch holds its results.
        unsafe { search_directly(&Search { slices: part, within: within.clone() }) }?;
        for (array, size, scratch, results) in arrays {
            let both = axes.iter().zip(&slices.axes).map(|(from, to)| from.beside(to, array));
            let target = results.wrapping_offset(offsets[array]);
            if let Some(copy) = CopyPlan::new(scratch, target, size, both) {
                // SAFETY: the copy reads what the search wrote, and writes the band's results.
                unsafe { copy.execute(&Device::Cpu) }?;
            }
        }
    }
    Ok(())
}
