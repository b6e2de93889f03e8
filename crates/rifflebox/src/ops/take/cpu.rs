//! `take` on the CPU.

use super::Gather;
use crate::Result;
use crate::primitives::indices::cpu::{read, row};
use crate::tensor::for_each_offset;

/// # Safety
///
/// The source's rows and the indices must be readable, and the target writable.
pub(super) unsafe fn gather(gather: &Gather<'_>, check: bool) -> Result<()> {
    let Gather { indices, ref axes, run, row_step, .. } = *gather;
    if check {
        indices.expect_in_range()?;
    }
    let runs = axes.iter().map(|axis| axis.len).product();
    // SAFETY: the caller vouches for the offsets, and the row is in range.
    for_each_offset(axes, 0..runs, |[source, target, index]| unsafe {
        let target = gather.target.offset(target);
        match row(read(indices.view.data().offset(index), indices.view.dtype()), indices.size) {
            Some(row) => {
                target.copy_from(gather.source.offset(source + row as isize * row_step), run)
            }
            None => target.write_bytes(0, run),
        }
    });
    Ok(())
}
