// NMS of few boxes in three launches: rank, decide, compact. A search is a plain scan of the better
// boxes, which at this size costs less than building anything.
#include "candidates.cuh"
#include "compact.cuh"
#include "decide.cuh"

// A box's place in the order. No two are equal.
struct Standing {
    u64 key;
    u32 row;

    DEVICE bool operator<(const Standing& other) const {
        return key < other.key || (key == other.key && row < other.row);
    }

    DEVICE static Standing first() { return {0, 0}; }
    DEVICE static Standing past_last() { return {~0ull, NONE}; }
};

// One row from each block's stretch, jittered so that periodic scores don't give equal pivots.
DEVICE u32 pivot_row(const Job& job, u32 block) {
    const u32 first = block * ROWS_PER_PIVOT;
    return first + (block * 0x9e3779b1u >> 16) % min(ROWS_PER_PIVOT, job.count - first);
}

struct Stretch {
    Standing begin, end;
};

// From this block's pivot to the next one in the order. The best pivot's block starts at the top.
DEVICE Stretch own_stretch(const Job& job, Standing* pivots) {
    __shared__ Stretch stretch;
    if (threadIdx.x < gridDim.x) {
        const u32 row = pivot_row(job, threadIdx.x);
        pivots[threadIdx.x] = {score_key(load_score(job, row)), row};
    }
    __syncthreads();
    if (warp() == 0) {
        const Standing own = pivots[blockIdx.x];
        Standing next = Standing::past_last();
        bool is_best = true;
        for (u32 block = lane(); block < gridDim.x; block += WARP) {
            const Standing pivot = pivots[block];
            if (pivot < own) is_best = false;
            if (own < pivot && pivot < next) next = pivot;
        }
        for (u32 distance = WARP / 2; distance > 0; distance /= 2) {
            next = smaller(next, {__shfl_xor_sync(ALL_LANES, next.key, distance),
                                  __shfl_xor_sync(ALL_LANES, next.row, distance)});
        }
        is_best = lanes_where(is_best) == ALL_LANES;
        if (lane() == 0) stretch = {is_best ? Standing::first() : own, next};
    }
    __syncthreads();
    return stretch;
}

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

DEVICE void store_member(const Job& job, const Standing* members, Tally tally) {
    const Standing own = members[threadIdx.x];
    const Candidate candidate(job, own.row);
    u32 rank = tally.before;
#pragma unroll 8
    for (u32 other = 0; other < tally.inside; ++other) rank += members[other] < own;

    const Outline outline = candidate.shape.outline(job.geometry);
    candidate.store(job, rank);
    job.rows[rank] = own.row;
    job.bounds[rank] = outline.bounds;
    job.labels[rank] = {outline.area, tag_of(candidate.group)};
}

// A sample sort in which blocks never talk. Each reads all scores, keeps the boxes between its
// pivot and the next, and ranks those by counting. The grid has a block for each `ROWS_PER_PIVOT`.
KERNEL(RANK_THREADS, 2) rank(PARAMETER Job job) {
    __shared__ Standing members[RANK_THREADS];
    if (blockIdx.x == 0 && threadIdx.x < sizeof(Control) / sizeof(u32)) {
        reinterpret_cast<u32*>(job.control)[threadIdx.x] = 0;
    }
    static_assert(sizeof(Control) / sizeof(u32) <= RANK_THREADS);

    const Stretch whole = own_stretch(job, members);
    for (Stretch stretch = whole; stretch.begin < whole.end;) {
        const Tally tally = collect(job, stretch, members);
        if (tally.inside > RANK_THREADS) {
            // Unlucky pivots: take the stretch in pieces.
            stretch.end = members[0] < members[1] ? members[1] : members[0];
            continue;
        }
        if (threadIdx.x < tally.inside) store_member(job, members, tally);
        stretch = {stretch.end, whole.end};
    }
}

class Scan {
  public:
    static constexpr bool STRIKES = false;

    DEVICE Scan(const Job& job, const Query& query, u32 begin, u32 end, Share)
        : job(job), query(query), next(begin), end(query.outline.bounds.is_empty() ? 0 : end) {}

    // Adds ranks that pass the screen until there is a warp's worth. False when none are left.
    DEVICE bool fill(Finds& finds) {
        while (finds.size() < WARP && next < end) {
            Bounds bounds[RUNS_PER_STEP];
            Label labels[RUNS_PER_STEP];
#pragma unroll
            for (u32 run = 0; run < RUNS_PER_STEP; ++run) {
                const u32 rank = min(next + run * WARP + lane(), end - 1);
                bounds[run] = job.bounds[rank];
                labels[run] = job.labels[rank];
            }
#pragma unroll
            for (u32 run = 0; run < RUNS_PER_STEP; ++run) {
                const u32 rank = next + run * WARP + lane();
                const float area = labels[run].area;
                finds.push_if((rank < end) & (labels[run].tag == query.tag) &
                                  job.screen.passes(query.outline, bounds[run], area, area),
                              rank);
            }
            next += RUNS_PER_STEP * WARP;
            // Most boxes are dropped by one of the best, so look at the finds as the scan doubles.
            if (finds.size() > 0 && next >= FIRST_LOOK && __popc(next) == 1) break;
        }
        return finds.size() > 0;
    }

  private:
    const Job& job;
    const Query query;
    u32 next;
    const u32 end;
};

KERNEL(DECIDE_THREADS, DECIDE_BLOCKS) decide(PARAMETER Job job) {
    decide_all<Scan>(job);
}
