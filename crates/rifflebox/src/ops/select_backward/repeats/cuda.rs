//! The launch of `kernels.cu`.

use super::Slices;
use crate::Result;
use crate::cuda::{
    DeviceBuffer, DevicePointer, PRELUDE, Program, Stream, WALK, Walk, source, twin,
};
use crate::primitives::copy::make_dense;
use crate::primitives::indices::Indices;
use crate::primitives::indices::cuda::{LOOKUP, Lookup, watch};
use crate::tensor::{Axis, in_memory_order, volume};

const THREADS: u32 = 256;

static PROGRAM: Program = Program {
    main: source!("kernels.cu"),
    headers: &[&[PRELUDE, WALK, LOOKUP]],
    constants: &[("THREADS", THREADS)],
    twins: &[twin::<Job>("Job")],
};

kernel_struct! {
    struct Job {
        lookup: Lookup,
        seen: DevicePointer,
        count: u64,
        walk: Walk<2>,
    }
}

/// Whether all indices are in range, and none repeats. It waits for the stream.
pub(super) fn are_valid(indices: Indices<'_>, slices: &Slices, stream: &Stream) -> Result<bool> {
    // The second steps become those in the bits of `seen`, which has one for each row of a slice.
    let mut axes = slices.across.clone();
    make_dense(&mut axes, 1, indices.size);
    let bytes = (volume(&axes) * indices.size).div_ceil(32) * size_of::<u32>();
    axes.push(Axis { len: slices.within.len, steps: [slices.within.steps[0], 0] });
    let axes = in_memory_order(axes.into_iter().map(|axis| indices.in_elements(axis, 0)), 0);
    let (queue, count) = (stream.queue()?, volume(&axes));
    let is_alarmed = watch(true, &queue, |alarm| {
        let seen = DeviceBuffer::new(stream, bytes)?;
        seen.zero_start(&queue, bytes)?;
        let job = Job {
            lookup: Lookup::new(&indices, alarm),
            seen: DevicePointer::new(seen.data()),
            count: count as u64,
            walk: Walk::new(axes.iter().copied()),
        };
        let blocks = count.div_ceil(THREADS as usize);
        // SAFETY: the job walks the indices, and there is a bit for each row of each slice.
        unsafe { queue.launch_row(&PROGRAM, c"mark_rows", blocks, THREADS, &job) }
    })?;
    Ok(!is_alarmed)
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles();
    }
}
