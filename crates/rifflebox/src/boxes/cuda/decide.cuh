// The greedy selection, in parallel: a box is kept exactly when no better box that overlaps it is.
//
// A block draws the next span of ranks and gives each undecided box in it to a warp; those boxes
// are a batch. The warp searches for overlapping boxes that rank before the batch, and waits for
// their states. Overlaps inside the batch are bit masks, which settle without global memory, so a
// chain of boxes costs one trip there per batch instead of per box.
//
// Where a search is cheap (`Search::STRIKES`), kept boxes then search again and mark the worse
// boxes that they overlap as dropped, so that most boxes never need a warp.
//
// In Fast NMS a box is dropped by any better one, so its warp searches all of those, and never
// waits.
//
// A warp waits only for ranks that were drawn earlier, by blocks that are running. So the kernel
// finishes however few blocks fit on the GPU.
#pragma once
#include "job.cuh"
#include "warp_queue.cuh"

// A search tests this many runs of 32 boxes in a step, so that their loads overlap.
constexpr u32 RUNS_PER_STEP = 4;
constexpr u32 FINDS_CAPACITY = 2 * RUNS_PER_STEP * WARP;
using Finds = WarpQueue<FINDS_CAPACITY>;

constexpr bool NEEDS_CLIPPING = SHAPE_KIND >= 2;
constexpr u32 DECIDE_THREADS = NEEDS_CLIPPING ? CLIPPING_THREADS : UPRIGHT_THREADS;
constexpr u32 DECIDE_BLOCKS = NEEDS_CLIPPING ? CLIPPING_BLOCKS : UPRIGHT_BLOCKS;
constexpr u32 BATCH = DECIDE_THREADS / WARP;

// A strike that takes this many steps is left to the whole block. On an H100, 8 slows a dense scene
// by 5%, and no limit slows one of mixed sizes by 20 to 40%.
constexpr u32 STEPS_OF_A_CROWD = 16;

// What a search compares boxes with.
struct Query {
    Outline outline;
    u32 tag;

    DEVICE Query(const Job& job, u32 rank)
        : outline(job.shapes[rank].outline(job.geometry)), tag(tag_of(job.group_at(rank))) {}
};

// A warp's part of a search: bits for the leaves of any node, and for the nodes just above leaves.
struct Share {
    u32 leaves = ALL_LANES, nodes = ALL_LANES;
};

// A bit for each lane that is `member` modulo `team`.
DEVICE u32 lanes_of_member(u32 member, u32 team) {
    return lanes_where(lane() % team == member % team);
}

// With a copy of it at each use, `decide` of quads takes three times as long to compile.
__device__ __noinline__ double clipped_overlap(const Shape* a, const Shape* b, Geometry geometry) {
    return Shape(*a).overlap(Shape(*b), geometry);
}

// Whether the box of rank `better` drops that of rank `worse`, if it is kept.
DEVICE bool would_drop(const Job& job, u32 better, u32 worse) {
    const Shape *a = job.shapes + better, *b = job.shapes + worse;
    const Shape::Real overlap = NEEDS_CLIPPING ? clipped_overlap(a, b, job.geometry)
                                               : Shape(*a).overlap(Shape(*b), job.geometry);
    return (job.group_at(better) == job.group_at(worse)) & (overlap > Shape::Real(job.threshold));
}

// Waits until it is known whether a box that ranks before `batch_start` drops this one.
template <class Search>
DEVICE bool is_dropped_from_before(const Job& job, u32 rank, const Query& query, u32 batch_start,
                                   Finds finds) {
    Search search(job, query, 0, batch_start, {});
    while (search.fill(finds)) {
        const u32 other = finds.pop();
        u32 own = Search::STRIKES ? load_relaxed(job.states + rank) : UNDECIDED;
        u32 state = DROPPED;
        if (other != NONE) {
            state = job.greedy ? load_relaxed(job.states + other) : KEPT;
            if (!would_drop(job, other, rank)) state = DROPPED;
        }
        while (true) {
            if (lanes_where(state == KEPT || own != UNDECIDED)) return true;
            if (!lanes_where(state == UNDECIDED)) break;
            if (Search::STRIKES) own = load_relaxed(job.states + rank);
            if (state == UNDECIDED) state = load_relaxed(job.states + other);
        }
    }
    return false;
}

// Marks what the kept box `rank` drops. False if it gives up, after `most_steps`.
template <class Search>
DEVICE bool strike(const Job& job, u32 rank, Share share, u32 most_steps, Finds finds) {
    Search search(job, Query(job, rank), rank + 1, job.count, share);
    while (search.fill(finds)) {
        if (search.steps() >= most_steps) return false;
        const u32 other = finds.pop();
        if (other != NONE && would_drop(job, rank, other)) {
            store_relaxed(job.states + other, DROPPED);
        }
    }
    return true;
}

// A bit for each box of a batch.
struct Outcome {
    u32 kept, dropped;
};

// All that follows from the verdicts so far. Their low half marks boxes that nothing before the
// batch drops, and their high half those that something does. Lane i has the `rivals` of box i.
DEVICE Outcome settle(u64 verdicts, u32 rivals) {
    const bool is_clear = u32(verdicts) >> lane() & 1;
    Outcome outcome = {0, u32(verdicts >> WARP)};
    while (true) {
        const u32 kept = lanes_where(is_clear && (rivals & ~outcome.dropped) == 0);
        if (kept == outcome.kept) return outcome;
        outcome = {kept, outcome.dropped | lanes_where(rivals & kept)};
    }
}

struct Batch {
    u32 ranks[BATCH];
    u32 rivals[BATCH];  // The better boxes of the batch that each would be dropped by.
    u64 verdicts;
    u32 crowded;  // The kept boxes whose strikes were given up.
    u32 finds[BATCH][FINDS_CAPACITY];
};

// The warps divide among the kept boxes. A box in a crowd would hold up the block, so its warps
// give up early, and then all strike for it together.
template <class Search>
DEVICE void strike_for_batch(const Job& job, Batch& batch, u32 kept) {
    const u32 team = 1 << (31 - __clz(BATCH / __popc(kept)));
    u32 boxes = lanes_where(kept >> lane() & 1 && lanes_before(kept) == warp() / team);
    Share share = {lanes_of_member(warp(), team)};
    // One loop for both rounds keeps one copy of the search in the kernel.
#pragma unroll 1
    for (u32 most_steps = STEPS_OF_A_CROWD;; most_steps = NONE) {
        for (; boxes != 0; boxes &= boxes - 1) {
            const u32 box = lowest_bit(boxes);
            const Finds finds(batch.finds[warp()]);
            if (!strike<Search>(job, batch.ranks[box], share, most_steps, finds) && lane() == 0) {
                atomicOr(&batch.crowded, 1 << box);
            }
        }
        if (most_steps == NONE) return;
        __syncthreads();
        boxes = batch.crowded;
        share = {lanes_of_member(warp(), 4), lanes_of_member(warp() / 4, BATCH / 4)};
    }
}

template <class Search>
DEVICE void decide_batch(const Job& job, Batch& batch, u32 size) {
    const bool has_box = warp() < size;
    const u32 rank = batch.ranks[has_box ? warp() : 0];
    const u32 rank_of_lane = batch.ranks[lane() < size ? lane() : 0];
    const Query query(job, rank);
    const Outline of_lane = job.shapes[rank_of_lane].outline(job.geometry);
    const bool may_be_rival =
        job.greedy && has_box && lane() < warp() &&
        job.screen.passes(query.outline, of_lane.bounds, of_lane.area, of_lane.area);
    const u32 own_rivals = lanes_where(may_be_rival && would_drop(job, rank_of_lane, rank));
    if (lane() == 0) batch.rivals[warp()] = own_rivals;
    __syncthreads();

    const u32 rivals = lane() < BATCH ? batch.rivals[lane()] : 0;
    const Finds finds(batch.finds[warp()]);
    if (has_box) {
        const u32 end = job.greedy ? batch.ranks[0] : rank;
        const bool is_dropped = is_dropped_from_before<Search>(job, rank, query, end, finds);
        // Whichever warp completes what a box depends on publishes its state.
        const u64 verdict = 1ull << (warp() + (is_dropped ? WARP : 0));
        const u64 earlier = lane() == 0 ? atomicOr(&batch.verdicts, verdict) : 0;
        const Outcome outcome = settle(__shfl_sync(ALL_LANES, earlier, 0) | verdict, rivals);
        const bool may_be_news = lane() == warp() || (lane() > warp() && rivals != 0);
        if (may_be_news && (outcome.kept | outcome.dropped) >> lane() & 1) {
            store_relaxed(job.states + rank_of_lane, outcome.kept >> lane() & 1 ? KEPT : DROPPED);
        }
    }
    __syncthreads();

    const u32 kept = settle(batch.verdicts, rivals).kept, kept_count = __popc(kept);
    if (kept == 0) return;
    if (threadIdx.x == 0 && job.max_output < job.count) atomicAdd(&job.progress->kept, kept_count);
    if constexpr (Search::STRIKES) strike_for_batch<Search>(job, batch, kept);
}

// Every rank before the drawn ones will be decided, so enough kept boxes among them end the work.
DEVICE u32 draw_span(const Job& job, u32 span) {
    const bool has_enough =
        job.max_output < job.count && load_relaxed(&job.progress->kept) >= job.max_output;
    return has_enough ? job.count : atomicAdd(&job.progress->next_rank, span);
}

template <class Search>
DEVICE void decide_all(const Job& job) {
    __shared__ Batch batch;
    __shared__ u32 span_start;
    __shared__ u32 undecided_in_warp[BATCH];

    u32 span = BATCH;
    while (true) {
        if (threadIdx.x == 0) span_start = draw_span(job, span);
        __syncthreads();
        if (span_start >= job.count) return;
        const u32 rank = span_start + threadIdx.x;
        bool is_waiting = threadIdx.x < span && rank < job.count;

        u32 undecided_in_span = NONE, undecided;
        do {
            is_waiting = is_waiting && load_relaxed(job.states + rank) == UNDECIDED;
            const u32 waiting = lanes_where(is_waiting);
            if (lane() == 0) undecided_in_warp[warp()] = __popc(waiting);
            __syncthreads();
            const u32 of_lane = lane() < BATCH ? undecided_in_warp[lane()] : 0;
            const u32 slot = warp_sum(lane() < warp() ? of_lane : 0) + lanes_before(waiting);
            undecided = warp_sum(of_lane);
            if (undecided_in_span == NONE) undecided_in_span = undecided;
            if (is_waiting && slot < BATCH) {
                batch.ranks[slot] = rank;
                is_waiting = false;
            }
            if (threadIdx.x == 0) batch.verdicts = batch.crowded = 0;
            __syncthreads();
            if (undecided > 0) decide_batch<Search>(job, batch, min(undecided, BATCH));
        } while (undecided > BATCH);

        // Aim a little below a full batch: a second one would make later spans wait for the first.
        const u32 fitting = span * (BATCH * 3 / 4) / max(undecided_in_span, 1u);
        span = max(min(min(fitting, 2 * span), DECIDE_THREADS), BATCH);
    }
}
