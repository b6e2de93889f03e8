//! `topk` on a GPU: in a warp, in a block, or through the radix sort, by the size of the job.

mod blocks;
mod sorted;
mod tournament;

use super::Ranking;
use crate::Result;
use crate::cuda::{Source, Stream, source};
use crate::primitives::order::cuda::{Nans, SlicesArgument};

const JOB: Source = source!("job.cuh");
const CUT: Source = source!("cut.cuh");

/// Of the digits by which `cut.cuh` selects.
const DIGIT_BITS: u32 = 11;
const HISTOGRAM_BYTES: usize = size_of::<u32>() << DIGIT_BITS;

/// `Job` of the kernels.
#[repr(C)]
struct Job {
    slices: SlicesArgument,
    len: u32,
    k: u32,
    steps: [i64; 3],
}

impl Job {
    fn new(ranking: &Ranking) -> Self {
        Self {
            slices: ranking.slices.argument(Nans::AsLargest),
            len: ranking.len as u32,
            k: ranking.k as u32,
            steps: ranking.steps.map(|step| step as i64),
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
        if tournament::suits(ranking) {
            tournament::rank(ranking, &queue)
        } else if blocks::suits(ranking) {
            blocks::rank(ranking, stream, &queue)
        } else {
            sorted::rank(ranking, stream, &queue)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{blocks, sorted, tournament};

    #[test]
    fn kernels_compile() {
        for program in [&tournament::PROGRAM, &blocks::PROGRAM, &sorted::PROGRAM] {
            program.assert_compiles(|_| true);
        }
    }
}
