//! `take` on a GPU: a copy of runs from the rows that the indices name.

use super::Gather;
use crate::Result;
use crate::cuda::{Queue, Stream};
use crate::primitives::copy::cuda::{Rows, RunCopy};
use crate::primitives::indices::cuda::watch_indices;
use crate::tensor::{Axes, Axis, volume};

const SHORTEST_PANEL: usize = 4 << 10;
const LONGEST_PANEL: usize = 16 << 10;

/// # Safety
///
/// On the stream's GPU, the source and the indices must be readable, and the target writable.
pub(super) unsafe fn gather(gather: &Gather<'_>, check: bool, stream: &Stream) -> Result<()> {
    let &Gather { source, target, ref indices, ref axes, run, row_step } = gather;
    let queue = stream.queue()?;
    watch_indices(indices, check, &queue, |alarm| {
        let rows = Some(Rows { indices, step: row_step, alarm });
        // SAFETY: the runs are parts of the gather's, for whose memory the caller vouches.
        let copy = |axes: &Axes<3>, start: usize, run: usize| unsafe {
            let (source, target) = (source.wrapping_add(start), target.wrapping_add(start));
            RunCopy { source, target, axes, run, rows }.copy(&queue)
        };
        let Some(panel) = panel_bytes(gather, &queue) else { return copy(axes, 0, run) };
        let panels = Axis { len: run / panel, steps: [panel as isize, panel as isize, 0] };
        copy(&[panels].iter().chain(axes).copied().collect(), 0, panel)?;
        if run % panel > 0 { copy(axes, panels.len * panel, run % panel) } else { Ok(()) }
    })
}

/// Long rows that are taken repeatedly go in panels of columns, each of which stays cached.
fn panel_bytes(
    &Gather { ref indices, ref axes, run, .. }: &Gather<'_>,
    queue: &Queue,
) -> Option<usize> {
    let (rows, cached) = (indices.size.max(1), queue.l2_bytes() / 6);
    let panel = (1 << (cached / rows).max(1).ilog2()).min(LONGEST_PANEL);
    let has_repeats = 2 * indices.view.len() >= rows && volume(axes) * run > queue.l2_bytes();
    (has_repeats && panel >= SHORTEST_PANEL && run > 2 * cached / rows).then_some(panel)
}
