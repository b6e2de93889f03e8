//! The launches of `invert_permutation` on a GPU.

use std::ffi::CStr;

use crate::cuda::{
    ArrayArgument, DeviceBuffer, DevicePointer, PRELUDE, Program, Queue, Stream, source, twin,
};
use crate::primitives::indices::cuda::watch;
use crate::{Result, View, ViewMut};

const THREADS: u32 = 512;
const ITEMS: u32 = 8;
const TILE: usize = (THREADS * ITEMS) as usize;
const MAX_BUCKETS: usize = 256;
/// Fewer buckets are written in longer runs. On an H100, 2^12 and 2^19 are up to 4% slower.
const LEAST_PER_BUCKET: usize = 1 << 17;
const PAIR_BYTES: usize = 8;

static PROGRAM: Program = Program {
    main: source!("kernels.cu"),
    headers: &[&[PRELUDE]],
    constants: &[("THREADS", THREADS), ("ITEMS", ITEMS), ("MAX_BUCKETS", MAX_BUCKETS as u32)],
    twins: &[twin::<Job>("Job")],
};

kernel_struct! {
    #[derive(Clone, Copy, Default)]
    struct Job {
        p: ArrayArgument,
        out: ArrayArgument,
        count: u64,
        alarm: DevicePointer,
        filled: DevicePointer,
        pairs: DevicePointer,
        lowest: u32,
        values: u32,
        shift: u32,
    }
}

impl Job {
    /// # Safety
    ///
    /// The job must hold all that the kernel uses, with `items` as its count or its values.
    unsafe fn launch(&self, name: &'static CStr, items: usize, queue: &Queue) -> Result<()> {
        // SAFETY: the caller vouches for the job, and the kernels test every value.
        unsafe { queue.launch_row(&PROGRAM, name, items.div_ceil(TILE), THREADS, self) }
    }
}

/// Tells if the result has holes, which are looked for only with `check`.
pub(super) fn invert(
    p: &View<'_>,
    check: bool,
    stream: &Stream,
    out: &mut ViewMut<'_>,
) -> Result<bool> {
    let (queue, count, size) = (stream.queue()?, p.len(), p.dtype().size());
    let (p, out) = (ArrayArgument::input(p), ArrayArgument::output(out));
    watch(check, &queue, |alarm| {
        let job = Job { p, out, count: count as u64, alarm, ..Job::default() };
        // SAFETY: both vectors have `count` elements, and there is an alarm if `check`.
        unsafe {
            job.launch(c"clear", count, &queue)?;
            match Route::choose(count, size, queue.l2_bytes()) {
                Route::Direct => job.launch(c"scatter", count, &queue),
                Route::Buckets => scatter_by_buckets(job, size, stream, &queue),
            }?;
            if check { job.launch(c"find_holes", count, &queue) } else { Ok(()) }
        }
    })
}

#[derive(Debug, PartialEq, Eq)]
enum Route {
    Direct,
    Buckets,
}

impl Route {
    /// An H100, with 50 MB of cache, scatters 32 MB directly in 104 µs, and by buckets in 143.
    fn choose(count: usize, size: usize, l2_bytes: usize) -> Self {
        let stays_cached = count * size <= l2_bytes / 3 * 2;
        if stays_cached || u32::try_from(count).is_err() { Self::Direct } else { Self::Buckets }
    }
}

/// Works in as many rounds as keep the pairs within the size of `p`, whose elements have `size`.
///
/// # Safety
///
/// The job must hold the two vectors, of fewer than 2^32 elements.
unsafe fn scatter_by_buckets(job: Job, size: usize, stream: &Stream, queue: &Queue) -> Result<()> {
    let count = job.count as usize;
    let per_round = count.div_ceil(PAIR_BYTES / size);
    let per_bucket = per_round.div_ceil(MAX_BUCKETS).next_power_of_two().max(LEAST_PER_BUCKET);
    let (scratch, (filled, pairs)) = DeviceBuffer::carved(stream, |scratch| {
        (scratch.take(4 * MAX_BUCKETS), scratch.take(PAIR_BYTES * per_round))
    })?;
    for lowest in (0..count).step_by(per_round) {
        let values = per_round.min(count - lowest);
        let shift = per_bucket.ilog2();
        let job = Job { filled, pairs, lowest: lowest as u32, values: values as u32, shift, ..job };
        scratch.zero_start(queue, 4 * MAX_BUCKETS)?;
        // SAFETY: the caller vouches for the vectors, and there is a pair for each value.
        unsafe {
            job.launch(c"deal", count, queue)?;
            job.launch(c"scatter_pairs", values, queue)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Route::{self, *};

    #[test]
    fn routes() {
        for (count, route) in [(1 << 22, Direct), (1 << 24, Buckets), (1 << 32, Direct)] {
            assert_eq!(Route::choose(count, 8, 50 << 20), route, "{count}");
        }
    }

    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles();
    }
}
