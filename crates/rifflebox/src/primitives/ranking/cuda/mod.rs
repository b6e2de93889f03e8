//! `topk` on a GPU: in a warp, in a block, or through the radix sort, by the size of the job.

mod blocks;
mod sorted;
mod tournament;

use blocks::Floor;

use super::Ranking;
use crate::Result;
use crate::cuda::{Source, Stream, source};
use crate::primitives::order::Extreme;
use crate::primitives::order::cuda::SlicesArgument;

const JOB: Source = source!("job.cuh");
const CUT: Source = source!("cut.cuh");

/// Of the digits by which `cut.cuh` selects.
const DIGIT_BITS: u32 = 11;
const HISTOGRAM_BYTES: usize = size_of::<u32>() << DIGIT_BITS;

kernel_struct! {
    struct Job {
        slices: SlicesArgument,
        len: u32,
        k: u32,
        steps: [i64; 3],
    }
}

impl Job {
    fn new(ranking: &Ranking) -> Self {
        Self {
            slices: ranking.slices.argument(Extreme::Largest),
            len: ranking.len as u32,
            k: ranking.k as u32,
            steps: ranking.steps.map(|step| step as i64),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Route {
    /// A warp ranks some short slices.
    Tournament,
    /// A block, or a few, rank each slice.
    Blocks(Floor),
    /// The whole GPU selects, and the radix sort orders what is left.
    Sorted,
}

impl Route {
    fn choose(ranking: &Ranking, multiprocessors: usize) -> Self {
        let floor = Floor::choose(ranking, multiprocessors);
        if tournament::suits(ranking) {
            Self::Tournament
        } else if blocks::suits(ranking, floor) {
            Self::Blocks(floor)
        } else {
            Self::Sorted
        }
    }
}

/// # Safety
///
/// On the stream's GPU, `x` must be readable, and the results writable.
pub(super) unsafe fn rank(ranking: &Ranking, stream: &Stream) -> Result<()> {
    let queue = stream.queue()?;
    // SAFETY: the caller vouches for the memory.
    unsafe {
        match Route::choose(ranking, queue.multiprocessors() as usize) {
            Route::Tournament => tournament::rank(ranking, &queue),
            Route::Blocks(floor) => blocks::rank(ranking, floor, stream, &queue),
            Route::Sorted => sorted::rank(ranking, stream, &queue),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Route::*;
    use super::*;
    use crate::primitives::order::Slices;

    #[test]
    fn routes() {
        let table = [
            ([1 << 20, 64, 1], 8, Tournament),
            ([64, 1000, 1], 65, Blocks(Floor::None)),
            ([4096, 32_768, 1], 2048, Blocks(Floor::Sample { len: 1024 })),
            ([32, 672_000, 1], 300, Blocks(Floor::Groups { len: 64, parts: 1 })),
            ([1, 1 << 24, 1], 1024, Blocks(Floor::Groups { len: 1024, parts: 128 })),
            ([8, 100_000, 1], 50_000, Sorted),
        ];
        for (shape, k, route) in table {
            let (slices, step) = Slices::of_shape(crate::DType::F32, shape);
            let ranking = Ranking { slices, len: shape[1], k, steps: [step, 4, 8] };
            assert_eq!(Route::choose(&ranking, 132), route, "{k} of {shape:?}");
        }
    }

    #[test]
    fn kernels_compile() {
        for program in [&tournament::PROGRAM, &blocks::PROGRAM, &sorted::PROGRAM] {
            program.assert_compiles(|_| true);
        }
    }
}
