// Writes the rows of the kept boxes in rank order, and reports their number and what the checks
// find.
//
// A block draws a part of the ranks, publishes how many are kept there, and adds up the counts of
// the parts before. Those were drawn earlier, so their blocks are running.
#pragma once
#include "candidates.cuh"

// The grid has at most `COMPACT_THREADS` blocks.
KERNEL(COMPACT_THREADS, 1) compact(PARAMETER Job job) {
    constexpr u32 WARPS = COMPACT_THREADS / WARP;
    __shared__ u32 drawn;
    __shared__ u32 kept_in_warp[WARPS];
    __shared__ u32 kept_in_earlier_parts[WARPS];
    Control& control = *job.control;
    if (threadIdx.x == 0) drawn = gridDim.x == 1 ? 0 : atomicAdd(&control.compaction_tickets, 1);
    __syncthreads();
    const u32 part = drawn;

    // Each warp has a stretch of ranks to itself.
    const u32 steps = (job.count - 1) / (gridDim.x * COMPACT_THREADS) + 1;
    const u32 first = (part * WARPS + warp()) * steps * WARP + lane();
    const auto state_at = [&](u32 rank) { return rank < job.count ? job.states[rank] : DROPPED; };

    u32 kept = 0, bad_row = NONE;
#pragma unroll 4
    for (u32 step = 0; step < steps; ++step) {
        const u32 rank = first + step * WARP, state = state_at(rank);
        kept += state == KEPT;
        if (state >= BAD_BOX && job.check) bad_row = min(bad_row, job.rows[rank]);
    }
    if (bad_row != NONE) {
        atomicMax(&control.inverted_bad_row, ~bad_row);
        __threadfence();
    }
    if (job.takes_census) {
        Census census = {};
#pragma unroll 4
        for (u32 step = 0; step < steps; ++step) {
            const u32 row = first + step * WARP;
            if (row < job.count) census.add<Shape::Real>(job.boxes, row, job.geometry);
        }
        census.add_warp_to(control.census);
    }
    kept = warp_sum(kept);
    if (lane() == 0) kept_in_warp[warp()] = kept;
    __syncthreads();

    const u32 kept_of_lane = lane() < WARPS ? kept_in_warp[lane()] : 0;
    const u32 kept_in_part = warp_sum(kept_of_lane);
    if (threadIdx.x == 0 && part + 1 < gridDim.x) {
        __threadfence();
        store_relaxed(&control.kept_in_part_plus_one[part], kept_in_part + 1);
    }
    u32 published = threadIdx.x < part ? 0 : 1;
    while (published == 0) published = load_acquire(&control.kept_in_part_plus_one[threadIdx.x]);
    const u32 earlier = warp_sum(published - 1);
    if (lane() == 0) kept_in_earlier_parts[warp()] = earlier;
    __syncthreads();

    const u32 before_part = warp_sum(lane() < WARPS ? kept_in_earlier_parts[lane()] : 0);
    if (threadIdx.x == 0 && part + 1 == gridDim.x) {
        const Census census = {load_relaxed(&control.census.flipped),
                               load_relaxed(&control.census.too_fine)};
        *job.report = make_report(job, min(before_part + kept_in_part, job.max_output),
                                  ~load_relaxed(&control.inverted_bad_row), census);
    }
    u32 next_place = before_part + warp_sum(lane() < warp() ? kept_of_lane : 0);
#pragma unroll 4
    for (u32 step = 0; step < steps; ++step) {
        const u32 rank = first + step * WARP;
        const u32 row = rank < job.count ? job.rows[rank] : 0;
        const bool is_kept = state_at(rank) == KEPT;
        const u32 kept_lanes = lanes_where(is_kept), place = next_place + lanes_before(kept_lanes);
        if (is_kept && place < job.max_output) job.out.at<i64>(place) = row;
        next_place += __popc(kept_lanes);
    }
}
