// Deciding one batch of decide.cuh: a box for each warp, or for each team of them.
#pragma once
#include "search.cuh"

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
        if constexpr (Search::STRIKES) {
            if (has_all_victims) {
                has_all_victims = victims.size() <= VICTIMS_CAPACITY - WARP &&
                                  search.effort() < EFFORT_OF_A_CROWD;
                has_all_victims ? victims.push_if(other > rank && other != NONE, other)
                                : search.stop_at(end);
            }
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
