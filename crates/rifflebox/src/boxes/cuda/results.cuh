// Writing the kept rows in rank order, and what follows them.
#pragma once
#include "candidates.cuh"

// Writes those of the ranks `begin..end` from the place `placed` on, and returns the next place. A
// warp takes `STEPS` runs of ranks at a time.
template <u32 STEPS>
DEVICE u32 write_kept(const Job& job, u32 begin, u32 end, u32 placed) {
    for (; begin < end && placed < job.max_output; begin += STEPS * blockDim.x) {
        const u32 first = begin + warp() * STEPS * WARP + lane();
        u32 rows[STEPS], states[STEPS], kept = 0;
#pragma unroll
        for (u32 step = 0; step < STEPS; ++step) {
            const u32 rank = first + step * WARP;
            states[step] = rank < end ? __ldcg(job.states + rank) : DROPPED;
            rows[step] = rank < end ? job.rows[rank] : 0;
        }
#pragma unroll
        for (const u32 state : states) kept += state == KEPT;
        u32 next = __shfl_sync(ALL_LANES, sum_before(kept, placed), 0);
#pragma unroll
        for (u32 step = 0; step < STEPS; ++step) {
            const u32 lanes = lanes_where(states[step] == KEPT), place = next + lanes_before(lanes);
            if (states[step] == KEPT && place < job.max_output) job.out.at<i64>(place) = rows[step];
            next += __popc(lanes);
        }
    }
    return min(placed, job.max_output);
}

// For one block, once the `kept` rows are written and every check is done.
DEVICE void finish(const Job& job, u32 kept) {
    if (job.report == nullptr) {
        i64* const out = static_cast<i64*>(job.out.data);
        for (u64 place = kept + threadIdx.x; place < job.width; place += blockDim.x) {
            out[i64(place) * job.out.row_stride] = -1;
        }
        if (threadIdx.x == 0) *job.out_count = kept;
        return;
    }
    __syncthreads();
    if (threadIdx.x != 0) return;
    const volatile Counters& counters = job.counters();
    const u32 bad_row = ~counters.inverted_bad_row;
    const Census census = {counters.census.flipped, counters.census.too_fine};
    // The fault of a bad row is rare enough to be worked out again.
    const u32 fault = bad_row == NONE ? 0 : Candidate(job, bad_row).state - BAD_BOX;
    job.report->publish({kept, bad_row, fault, census});
}
