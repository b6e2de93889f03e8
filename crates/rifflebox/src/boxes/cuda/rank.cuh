// A sample sort in which blocks never talk. Some rows are pivots, which cut the order into
// stretches. A block reads all scores, keeps the boxes of one stretch, and sorts those.
#pragma once
#include "block.cuh"
#include "candidates.cuh"
#include "standing.cuh"

// The most boxes that a block sorts at once. A stretch has a quarter of that at most, on average.
constexpr u32 MEMBERS = 4 * RANK_THREADS;

struct Stretch {
    Standing begin, end;
};

// One row in every `spacing`, jittered so that periodic scores don't give equal pivots.
DEVICE Standing pivot_at(const Job& job, u32 index, u32 spacing) {
    const u32 row = index * spacing + (index * 0x9e3779b1u >> 16) % spacing;
    return {score_key(load_score(job, row)), row};
}

// From `begin` to the next of the pivots, or to `bar`.
DEVICE Stretch stretch_from(Standing begin, const Standing* pivots, u32 count, Standing bar) {
    Standing end = bar;
    for (u32 index = lane(); index < count; index += WARP) {
        if (begin < pivots[index] && pivots[index] < end) end = pivots[index];
    }
    return {begin, warp_best(end)};
}

struct Tally {
    u32 before, inside;
};

// Most scores are plainly before the stretch or after it. Only the others become standings.
template <class Score>
DEVICE u32 collect_as(const Job& job, Stretch stretch, Standing* members, u32* inside) {
    constexpr u32 LOADS = 32 / sizeof(Score);
    const Score highest = score_of(stretch.begin.key), lowest = score_of(stretch.end.key);
    u32 before = 0;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < job.count; first += LOADS * RANK_THREADS) {
        Score scores[LOADS];
        load_scores(job, scores,
                    [&](u32 i) { return min(first + i * RANK_THREADS, job.count - 1); });
        u32 higher = 0, lower = 0;
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            higher |= u32(scores[i] > highest) << i;
            lower |= u32(scores[i] < lowest) << i;
        }
        const u32 existing = (2 << min((job.count - 1 - first) / RANK_THREADS, LOADS - 1)) - 1;
        before += __popc(higher & existing);
        for (u32 others = existing & ~(higher | lower); others != 0; others &= others - 1) {
            Score score = scores[0];
#pragma unroll
            for (u32 i = 1; i < LOADS; ++i) score = lowest_bit(others) == i ? scores[i] : score;
            const Standing standing = {score_key(double(score)),
                                       first + lowest_bit(others) * RANK_THREADS};
            if (standing < stretch.begin) {
                ++before;
            } else if (standing < stretch.end) {
                const u32 slot = atomicAdd(inside, 1);
                if (slot < MEMBERS) members[slot] = standing;
            }
        }
    }
    return before;
}

// Counts the boxes before and inside `stretch`, and collects as many of the latter as fit.
DEVICE Tally collect(const Job& job, Stretch stretch, Standing* members) {
    __shared__ Tally tally;
    __syncthreads();
    if (threadIdx.x == 0) tally = {0, 0};
    __syncthreads();
    const u32 before = warp_sum(job.scores.has_narrow_floats()
                                    ? collect_as<float>(job, stretch, members, &tally.inside)
                                    : collect_as<double>(job, stretch, members, &tally.inside));
    if (lane() == 0) atomicAdd(&tally.before, before);
    __syncthreads();
    return tally;
}

DEVICE void store_ranked(const Job& job, u32 rank, u32 row, const OutlineFrame& frame) {
    const Candidate candidate(job, row);
    const Outline outline = outline_in(frame, candidate.shape, job.geometry);
    candidate.store(job, rank);
    job.rows[rank] = row;
    job.bounds[rank] = outline.bounds;
    job.labels[rank] = {outline.area, tag_of(candidate.group)};
    if (rank < job.max_output) job.kept_ranks[rank] = NONE;
}

// Stores the boxes of `whole` that rank below `limit`. Returns the rank of the stretch's end, or
// `limit` if that is less.
DEVICE u32 rank_stretch(const Job& job, Stretch whole, u32 limit, const OutlineFrame& frame) {
    __shared__ Standing members[MEMBERS];
    __shared__ u16 slots[MEMBERS];
    __shared__ u32 bins[SORT_BINS];
    for (Stretch stretch = whole;;) {
        const Tally tally = collect(job, stretch, members);
        if (tally.before >= limit) return limit;
        if (tally.inside > MEMBERS) {
            // Unlucky pivots: take the stretch in pieces.
            const Standing one = members[MEMBERS / 2], other = members[MEMBERS / 2 + 1];
            stretch.end = one < other ? other : one;
            continue;
        }
        BlockSort<Standing>{members, slots, bins}.sort(
            tally.inside, limit - tally.before, [&](u32 place, Standing member) {
                store_ranked(job, tally.before + place, member.row, frame);
            });
        if (!(stretch.end < whole.end)) return min(tally.before + tally.inside, limit);
        stretch = {stretch.end, whole.end};
    }
}
