//! The launch of `tournament.cu`.

use super::blocks::group_len;
use super::{JOB, Job};
use crate::Result;
use crate::cuda::{Queue, SmallDivisor, TypedProgram, VECTOR, WARP, source, twin, typed_program};
use crate::primitives::order::cuda::{HEADERS, key_bytes};
use crate::primitives::ranking::Ranking;

const THREADS: usize = 64;
const HEAT: usize = 8;
/// The keys of one lane. On an H100, half as many are 30% slower.
const SEGMENT: usize = 64;
/// The elements of one load, where slices are dense and aligned.
const PACK: usize = 4;
const STAGE_LOADS: usize = 8;
/// On an H100, a block for each slice of 1,000 is as fast at this `k`.
const MAX_K: usize = 64;

/// The size of `Slice` in the kernels.
const SLICE_BYTES: usize = 24;

pub(super) static PROGRAM: TypedProgram = typed_program! {
    main: source!("tournament.cu"),
    headers: &[HEADERS, &[JOB]],
    constants: [THREADS, SEGMENT, PACK, STAGE_LOADS],
    twins: &[twin::<TournamentJob>("TournamentJob")],
};

kernel_struct! {
    struct TournamentJob {
        job: Job,
        team: u32,
        heats: u32,
        pitch: u32,
        warp_bytes: u32,
        are_interleaved: bool,
        staged_together: SmallDivisor,
        written_together: SmallDivisor,
    }
}

pub(super) fn suits(ranking: &Ranking) -> bool {
    let &Ranking { ref slices, len, k, steps: [step, ..] } = ranking;
    // A warp with a single slice would use one element of each sector.
    let needs_neighbours = slices.interleave(step) && group_len(ranking).is_some();
    k <= MAX_K && len <= WARP * SEGMENT / if needs_neighbours { 2 } else { 1 }
}

/// # Safety
///
/// As for [`super::rank`], and the ranking [`suits`].
pub(super) unsafe fn rank(ranking: &Ranking, queue: &Queue) -> Result<()> {
    let &Ranking { ref slices, len, k, steps: [step, ..] } = ranking;
    let size = slices.dtype.size();
    let (team, heats) =
        (len.div_ceil(SEGMENT).next_power_of_two(), len.min(SEGMENT).div_ceil(HEAT));
    let room = WARP / team;
    // An odd number of vectors, for the banks.
    let pitch = (heats + 1) * HEAT * key_bytes(slices.dtype) + VECTOR;
    let warp_bytes = WARP * pitch + room * (SLICE_BYTES + k * size_of::<u16>());
    let warp_bytes = warp_bytes.next_multiple_of(VECTOR);

    let is_aligned = slices.alignment() >= VECTOR.min(PACK * size) && len.is_multiple_of(PACK);
    let are_interleaved = slices.interleave(step);
    let (kernel, loads) = match step == size as isize && is_aligned {
        true => (c"by_packs", len / PACK),
        false => (c"by_elements", len),
    };
    let together = |in_slice| SmallDivisor::new(if are_interleaved { room } else { in_slice });
    let job = TournamentJob {
        job: Job::new(ranking),
        team: team as u32,
        heats: heats as u32,
        pitch: pitch as u32,
        warp_bytes: warp_bytes as u32,
        are_interleaved,
        staged_together: together(loads),
        written_together: together(k),
    };
    let (program, warps) = (PROGRAM.of(slices.dtype), THREADS / WARP);
    let blocks = slices.count().div_ceil(warps * room);
    // SAFETY: the job walks the slices, and each warp has the shared memory that it lays out.
    unsafe { queue.launch_early(program, kernel, blocks, THREADS as u32, warps * warp_bytes, &job) }
}
