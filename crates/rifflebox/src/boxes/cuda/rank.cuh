// A sample sort in which blocks never talk. Some rows are pivots, which cut the order into
// stretches. A block reads all scores, keeps the boxes of one stretch, and ranks those by counting.
#pragma once
#include "candidates.cuh"
#include "standing.cuh"

// One row in every `spacing`, jittered so that periodic scores don't give equal pivots.
DEVICE Standing pivot_at(const Job& job, u32 index, u32 spacing) {
    const u32 first = index * spacing;
    const u32 row = first + (index * 0x9e3779b1u >> 16) % min(spacing, job.count - first);
    return {score_key(load_score(job, row)), row};
}

struct Stretch {
    Standing begin, end;
};

struct Tally {
    u32 before, inside;
};

// Counts the boxes before and inside `stretch`, and collects as many of the latter as fit.
DEVICE Tally collect(const Job& job, Stretch stretch, Standing* members) {
    constexpr u32 LOADS = 4;
    __shared__ Tally tally;
    __syncthreads();
    if (threadIdx.x == 0) tally = {0, 0};
    __syncthreads();
    u32 before = 0;
    for (u32 first = threadIdx.x; first < job.count; first += LOADS * RANK_THREADS) {
        double scores[LOADS];
        load_scores(job, scores,
                    [&](u32 i) { return min(first + i * RANK_THREADS, job.count - 1); });
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            const Standing standing = {score_key(scores[i]), first + i * RANK_THREADS};
            if (standing.row >= job.count) break;
            if (standing < stretch.begin) {
                ++before;
            } else if (standing < stretch.end) {
                const u32 slot = atomicAdd(&tally.inside, 1);
                if (slot < RANK_THREADS) members[slot] = standing;
            }
        }
    }
    before = warp_sum(before);
    if (lane() == 0) atomicAdd(&tally.before, before);
    __syncthreads();
    return tally;
}

DEVICE void store_member(const Job& job, const Standing* members, Tally tally, u32 limit) {
    const Standing own = members[threadIdx.x];
    const Candidate candidate(job, own.row);
    u32 rank = tally.before;
#pragma unroll 8
    for (u32 other = 0; other < tally.inside; ++other) rank += members[other] < own;
    if (rank >= limit) return;

    const Outline outline = candidate.shape.outline(job.geometry);
    candidate.store(job, rank);
    job.rows[rank] = own.row;
    job.bounds[rank] = outline.bounds;
    job.labels[rank] = {outline.area, tag_of(candidate.group)};
}

// Stores the boxes of `whole` that rank below `limit`. Returns the rank that it got to, which is
// that of the stretch's end unless it is `limit` or more. `members` has room for `RANK_THREADS`.
DEVICE u32 rank_stretch(const Job& job, Stretch whole, Standing* members, u32 limit) {
    u32 ranked = 0;
    for (Stretch stretch = whole; stretch.begin < whole.end && ranked < limit;) {
        const Tally tally = collect(job, stretch, members);
        if (tally.inside > RANK_THREADS) {
            // Unlucky pivots: take the stretch in pieces.
            stretch.end = members[0] < members[1] ? members[1] : members[0];
            continue;
        }
        if (threadIdx.x < tally.inside) store_member(job, members, tally, limit);
        ranked = tally.before + tally.inside;
        stretch = {stretch.end, whole.end};
    }
    return ranked;
}
