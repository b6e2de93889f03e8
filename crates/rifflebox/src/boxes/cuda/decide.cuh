// The greedy selection, in parallel: a box is kept exactly when no better box that overlaps it is.
//
// A block draws the next span of ranks and gives each undecided box in it to a warp; those boxes
// are a batch. The warp searches for overlapping boxes that rank before the batch, and waits for
// their states. Overlaps inside the batch are bit masks, which settle without global memory, so a
// chain of boxes costs one trip there per batch instead of per box.
//
// Most boxes never need a warp. Where a search is cheap (`Search::STRIKES`), it also finds the
// worse boxes, and a kept box strikes out those that it drops. Otherwise a span is first sifted: a
// thread compares each of its boxes with those that are kept so far.
//
// In Fast NMS a box is dropped by any better one, so its warp searches all of those, and never
// waits.
//
// A warp waits only for ranks that were drawn earlier, by blocks that are running. So the kernel
// finishes however few blocks fit on the GPU.
#pragma once
#include "batch.cuh"

struct Span {
    u32 start;
    u32 kept;  // In the whole image so far.
};

// For one warp: reports the `kept` boxes of the last batch, and draws `len` ranks in the same
// atomic. Every rank before those will be decided, so enough kept boxes end the work: for this
// block, and for all that draw later.
DEVICE Span advance(const Job& job, const Batch& batch, u32 kept, u32 len) {
    const u64 added = u64(__popc(kept)) << 32 | len;
    const u64 before =
        __shfl_sync(ALL_LANES, lane() == 0 ? atomicAdd(&job.counters().progress, added) : 0, 0);
    const u32 slot = (before >> 32) + lanes_before(kept);
    if (job.kept_ranks != nullptr && kept >> lane() & 1 && slot < job.max_output) {
        store_relaxed(job.kept_ranks + slot, batch.ranks[lane()]);
    }
    const u32 all_kept = (before + added) >> 32;
    return {all_kept >= job.max_output ? job.count : u32(before), all_kept};
}

// Drops the boxes of a span whose first suspect among the kept boxes drops them. The threads that
// there are for each box divide the kept ones. `len` is a power of two.
DEVICE void sift(const Job& job, Span span, u32 len, Sieve& sieve) {
    const u32 rank = min(span.start + (threadIdx.x & (len - 1)), job.count - 1);
    const Label label = job.labels[rank];
    const Outline own = {job.bounds[rank], label.area};
    u32 suspect = NONE;
    for (u32 first = 0; first < span.kept; first += DECIDE_THREADS) {
        const u32 count = min(span.kept - first, DECIDE_THREADS);
        const u32 kept =
            threadIdx.x < count ? load_relaxed(job.kept_ranks + first + threadIdx.x) : NONE;
        sieve.bounds[threadIdx.x] = kept == NONE ? Bounds::empty() : job.bounds[kept];
        sieve.labels[threadIdx.x] = kept == NONE ? label : job.labels[kept];
        sieve.ranks[threadIdx.x] = kept;
        __syncthreads();
#pragma unroll 4
        for (u32 slot = threadIdx.x / len; slot < count; slot += DECIDE_THREADS / len) {
            const Label other = sieve.labels[slot];
            if ((other.tag == label.tag) &
                job.screen.passes(own, sieve.bounds[slot], other.area, other.area)) {
                suspect = min(suspect, sieve.ranks[slot]);
            }
        }
        __syncthreads();
    }
    if (suspect < rank && would_drop(job, suspect, rank)) store_relaxed(job.states + rank, DROPPED);
    __syncthreads();
}

template <class Search>
DEVICE void decide_all(const Job& job) {
    __shared__ Batch batch;
    __shared__ Room room;
    __shared__ Span drawn;

    for (u32 len = BATCH, kept = 0;;) {
        if (warp() == 0) {
            const Span span = advance(job, batch, kept, len);
            if (lane() == 0) drawn = span;
        }
        __syncthreads();
        const Span span = drawn;
        if (span.start >= job.count) return;
        const bool sifts = !Search::STRIKES && len > BATCH;
        if (sifts) sift(job, span, len, room.sieve);
        const u32 rank = span.start + threadIdx.x;
        bool is_waiting = threadIdx.x < len && rank < job.count;

        u32 undecided_in_span = NONE, undecided;
        kept = 0;
        do {
            if (kept != 0 && warp() == 0) advance(job, batch, kept, 0);
            is_waiting = is_waiting && load_relaxed(job.states + rank) == UNDECIDED;
            undecided = kept = 0;
            const u32 slot = sum_before(is_waiting, undecided);
            if (undecided_in_span == NONE) undecided_in_span = undecided;
            if (undecided == 0) break;
            if (is_waiting && slot < BATCH) {
                batch.ranks[slot] = rank;
                is_waiting = false;
            }
            if (threadIdx.x < BATCH) batch.searched[threadIdx.x] = 0;
            if (threadIdx.x == 0) batch.verdicts = batch.must_strike = batch.crowded = 0;
            __syncthreads();
            kept = decide_batch<Search>(job, batch, room, min(undecided, BATCH));
        } while (undecided > BATCH);

        // Aim a little below a full batch: a second one would make later spans wait for the first.
        // A span that was not sifted has only its kept boxes to estimate the survivors by.
        const u32 left = Search::STRIKES || sifts ? undecided_in_span
                                                  : min(undecided_in_span, 2 * __popc(kept) + 2);
        const u32 fitting = len * (BATCH * 3 / 4) / max(left, 1u);
        len = max(min(min(fitting, (Search::STRIKES ? 2 : 4) * len), DECIDE_THREADS), BATCH);
        if (!Search::STRIKES) len = 1 << (31 - __clz(len + len / 4));
    }
}
