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
#include "job.cuh"
#include "warp_queue.cuh"

constexpr u32 FINDS_CAPACITY = 8 * WARP;
using Finds = WarpQueue<FINDS_CAPACITY>;

constexpr bool NEEDS_CLIPPING = SHAPE_KIND >= 2;
constexpr u32 DECIDE_THREADS = NEEDS_CLIPPING ? CLIPPING_THREADS : UPRIGHT_THREADS;
constexpr u32 DECIDE_BLOCKS = NEEDS_CLIPPING ? CLIPPING_BLOCKS : UPRIGHT_BLOCKS;
constexpr u32 BATCH = DECIDE_THREADS / WARP;

// A strike that tests this many leaves is left to the whole block. On an H100, half as many slow a
// dense scene by 5 to 15%, and no limit slows one of mixed sizes by 20 to 40%.
constexpr u32 EFFORT_OF_A_CROWD = 64;

// The worse boxes that a search remembers. With more, a kept box searches for them again.
constexpr u32 VICTIMS_CAPACITY = 4 * WARP;
using Victims = WarpQueue<VICTIMS_CAPACITY>;

// What a search compares boxes with.
struct Query {
    Outline outline;
    u32 tag;

    DEVICE Query(const Job& job, u32 rank)
        : outline(job.outline_of(job.shapes[rank])), tag(tag_of(job.group_at(rank))) {}
};

// The warps that share a search. Their number is a power of two.
struct Team {
    u32 member = 0, size = 1;
};

// The size of each team, if the block's warps divide among this many boxes.
DEVICE u32 team_for(u32 boxes) {
    return BATCH >> (32 - __clz(boxes - 1));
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

struct Findings {
    bool is_dropped, has_all_victims;
};

// Waits until it is known whether a box that ranks before `end` drops this one.
template <class Search>
DEVICE Findings search_around(const Job& job, u32 rank, const Query& query, u32 end, Team team,
                              Finds finds, Victims& victims) {
    bool has_all_victims = Search::STRIKES;
    Search search(job, query, 0, has_all_victims ? job.count : end, team);
    while (search.fill(finds)) {
        const u32 other = finds.pop();
        if (has_all_victims) {
            has_all_victims =
                victims.size() <= VICTIMS_CAPACITY - WARP && search.effort() < EFFORT_OF_A_CROWD;
            has_all_victims ? victims.push_if(other > rank && other != NONE, other)
                            : search.stop_at(end);
        }
        const bool may_be_known = Search::STRIKES || team.size > 1;
        u32 own = may_be_known ? load_relaxed(job.states + rank) : UNDECIDED;
        u32 state = DROPPED;
        if (other < end) {
            state = job.greedy ? load_relaxed(job.states + other) : KEPT;
            if (!would_drop(job, other, rank)) state = DROPPED;
        }
        while (true) {
            if (lanes_where(state == KEPT || own != UNDECIDED)) return {true, false};
            if (!lanes_where(state == UNDECIDED)) break;
            if (may_be_known) own = load_relaxed(job.states + rank);
            if (state == UNDECIDED) state = load_relaxed(job.states + other);
        }
    }
    return {false, has_all_victims};
}

DEVICE void strike_out(const Job& job, u32 kept, u32 other) {
    if (other != NONE && would_drop(job, kept, other)) store_relaxed(job.states + other, DROPPED);
}

// Marks what the kept box `rank` drops. False if it gives up, after `most_effort`.
template <class Search>
DEVICE bool strike(const Job& job, u32 rank, Team team, u32 most_effort, Finds finds) {
    Search search(job, Query(job, rank), rank + 1, job.count, team);
    while (search.fill(finds)) {
        if (search.effort() >= most_effort) return false;
        strike_out(job, rank, finds.pop());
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
    u32 rivals[BATCH];    // The better boxes of the batch that each would be dropped by.
    u32 searched[BATCH];  // The warps of each that have found nothing to drop it.
    u64 verdicts;
    u32 must_strike;  // The boxes whose victims are not all known.
    u32 crowded;      // The kept boxes whose strikes were given up.
};

// Some kept boxes, for a span to be compared with.
struct Sieve {
    Bounds bounds[DECIDE_THREADS];
    Label labels[DECIDE_THREADS];
    u32 ranks[DECIDE_THREADS];
};

union Room {
    struct {
        u32 finds[BATCH][FINDS_CAPACITY];
        u32 victims[BATCH][VICTIMS_CAPACITY];
    } queues;
    Sieve sieve;
};

// The warps divide among the `boxes`. A box in a crowd would hold up the block, so its warps give
// up early, and then all strike for it together.
template <class Search>
DEVICE void strike_for_batch(const Job& job, Batch& batch, u32 boxes, Finds finds) {
    const u32 size = team_for(__popc(boxes));
    Team team = {warp() % size, size};
    boxes = lanes_where(boxes >> lane() & 1 && lanes_before(boxes) == warp() / size);
    // One loop for both rounds keeps one copy of the search in the kernel.
#pragma unroll 1
    for (u32 most_effort = EFFORT_OF_A_CROWD;; most_effort = NONE) {
        for (; boxes != 0; boxes &= boxes - 1) {
            const u32 box = lowest_bit(boxes);
            if (!strike<Search>(job, batch.ranks[box], team, most_effort, finds) && lane() == 0) {
                atomicOr(&batch.crowded, 1 << box);
            }
        }
        if (most_effort == NONE) return;
        __syncthreads();
        boxes = batch.crowded;
        team = {warp(), BATCH};
    }
}

// Returns a bit for each box that it keeps.
template <class Search>
DEVICE u32 decide_batch(const Job& job, Batch& batch, Room& room, u32 size) {
    const u32 team_size = team_for(size), box = warp() >> lowest_bit(team_size);
    const Team team = {warp() & (team_size - 1), team_size};
    const bool has_box = box < size;
    const u32 rank = batch.ranks[has_box ? box : 0];
    const u32 rank_of_lane = batch.ranks[lane() < size ? lane() : 0];
    const Query query(job, rank);
    const Outline of_lane = job.outline_of(job.shapes[rank_of_lane]);
    const bool may_be_rival =
        job.greedy && has_box && team.member == 0 && lane() < box &&
        job.screen.passes(query.outline, of_lane.bounds, of_lane.area, of_lane.area);
    const u32 own_rivals = lanes_where(may_be_rival && would_drop(job, rank_of_lane, rank));
    if (lane() == 0 && team.member == 0) batch.rivals[box] = own_rivals;
    __syncthreads();

    const u32 rivals = lane() < size ? batch.rivals[lane()] : 0;
    const Finds finds(room.queues.finds[warp()]);
    Victims victims(room.queues.victims[warp()]);
    u32 kept = 0;
    if (has_box) {
        const u32 end = job.greedy ? batch.ranks[0] : rank;
        const auto [is_dropped, has_all_victims] =
            search_around<Search>(job, rank, query, end, team, finds, victims);
        u64 verdicts = 0;
        if (lane() == 0) {
            if (Search::STRIKES && !has_all_victims) atomicOr(&batch.must_strike, 1 << box);
            const bool is_clear =
                !is_dropped &&
                (team.size == 1 || atomicAdd(batch.searched + box, 1) + 1 == team.size);
            const u64 verdict = u64(is_clear) << box | u64(is_dropped) << (box + WARP);
            verdicts = atomicOr(&batch.verdicts, verdict) | verdict;
        }
        // Whichever warp completes what a box depends on publishes its state.
        const Outcome outcome = settle(__shfl_sync(ALL_LANES, verdicts, 0), rivals);
        const bool may_be_news = lane() == box || (lane() > box && rivals != 0);
        if (may_be_news && (outcome.kept | outcome.dropped) >> lane() & 1) {
            store_relaxed(job.states + rank_of_lane, outcome.kept >> lane() & 1 ? KEPT : DROPPED);
        }
        kept = outcome.kept;
    }
    // A warp that knows its box is kept strikes while the others still search.
#pragma unroll 1
    for (bool is_settled = false;; is_settled = true) {
        while (Search::STRIKES && kept >> box & 1 && victims.size() > 0) {
            strike_out(job, rank, victims.pop());
        }
        if (is_settled) break;
        __syncthreads();
        kept = settle(batch.verdicts, rivals).kept;
    }
    if constexpr (Search::STRIKES) {
        const u32 boxes = kept & batch.must_strike;
        if (boxes != 0) strike_for_batch<Search>(job, batch, boxes, finds);
    }
    return kept;
}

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
