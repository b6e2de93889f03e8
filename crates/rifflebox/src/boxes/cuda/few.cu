// NMS of few boxes in three launches: rank, decide, compact. A search is a plain scan of the better
// boxes, which at this size costs less than building anything.
#include "compact.cuh"
#include "rank.cuh"
#include "scan.cuh"

// From this block's pivot to the next one in the order. The best pivot's block starts at the top.
DEVICE Stretch own_stretch(const Job& job, Standing* pivots) {
    __shared__ Stretch stretch;
    if (threadIdx.x < gridDim.x) pivots[threadIdx.x] = pivot_at(job, threadIdx.x, ROWS_PER_PIVOT);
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
        next = warp_best(next);
        is_best = lanes_where(is_best) == ALL_LANES;
        if (lane() == 0) stretch = {is_best ? Standing::first() : own, next};
    }
    __syncthreads();
    return stretch;
}

// The grid has a block for each pivot.
KERNEL(RANK_THREADS, 2) rank(PARAMETER Job job) {
    __shared__ Standing members[RANK_THREADS];
    if (blockIdx.x == 0 && threadIdx.x < sizeof(Control) / sizeof(u32)) {
        reinterpret_cast<u32*>(job.control)[threadIdx.x] = 0;
    }
    static_assert(sizeof(Control) / sizeof(u32) <= RANK_THREADS);
    rank_stretch(job, own_stretch(job, members), members, NONE);
}

KERNEL(DECIDE_THREADS, DECIDE_BLOCKS) decide(PARAMETER Job job) {
    decide_all<Scan>(job);
}
