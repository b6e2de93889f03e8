//! `take` on a GPU: a copy of runs from the rows that the indices name.

use super::Gather;
use crate::Result;
use crate::cuda::Stream;
use crate::primitives::copy::cuda::{Rows, RunCopy};
use crate::primitives::indices::cuda::watch_indices;

/// # Safety
///
/// On the stream's GPU, the source and the indices must be readable, and the target writable.
pub(super) unsafe fn gather(gather: &Gather<'_>, check: bool, stream: &Stream) -> Result<()> {
    let &Gather { source, target, ref indices, ref axes, run, row_step } = gather;
    let queue = stream.queue()?;
    watch_indices(indices, check, &queue, |alarm| {
        let rows = Some(Rows { indices, step: row_step, alarm });
        // SAFETY: the runs are the gather's, for whose memory the caller vouches.
        unsafe { RunCopy { source, target, axes, run, rows }.copy(&queue) }
    })
}
