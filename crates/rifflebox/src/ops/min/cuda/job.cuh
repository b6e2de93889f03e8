// What the kernels of min and max are told, and how they keep and submit their best.
#pragma once
#include "slices.cuh"
#include "staging.cuh"

// The best of one part of a slice.
struct alignas(16) Partial {
    u64 index, value;
};

struct Job {
    Slices slices;
    u64 len;
    i64 step;

    // Parts of a slice are searched apart, and compared by the last to finish or by another launch.
    u64 part_len;  // At most 2^30.
    Divisor parts;
    Partial* partials;  // [part][slice], or null if there is one part.
    u32* finished;      // Counts the parts of each slice, if the last is to compare them.

    u32 team;       // The threads that share a part of a slice.
    u32 tile;       // The slices, or packs of them, that a block takes.
    Divisor tiles;  // For a part or, if they are staged, for a row of slices.

    // A row is the slices along their innermost axis. Its last pack may overlap the one before.
    Bounds bounds;
    u64 row_len;
    Slice row_steps;
    Divisor packs_per_row;
    u64 packs;

    Walk<2> within;  // In `x` and in the index, for a slice that is scattered.

    DEVICE void submit(u64 number, Slice slice, u64 part, Bits value, u64 index) const {
        if (partials)
            partials[part * slices.count + number] = {index, value};
        else
            slices.write(slice.values, slice.indices, value, index);
    }

    // The rank's position is within the part.
    DEVICE void submit(u64 number, Slice slice, u64 part, Rank best) const {
        const u64 index = part * part_len + best.position();
        const u8* source = slices.x + slice.x + i64(index) * step;
        const bool is_needed = partials || slices.values;
        submit(number, slice, part, is_needed ? slices.order.value(best.key, source) : 0, index);
    }
};

// The best of the keys that it is offered in turns 0 to `MAX_TURNS - 1`, in that order. A narrow
// key shares one word with its turn, so that an offer is a permutation of bytes and a maximum.
struct NarrowLeader {
    u32 score;

    static DEVICE NarrowLeader none() { return {MAX_TURNS - 1}; }

    template <u32 N>
    DEVICE void offer(Pack<N> keys, u32 i, u32 turn) {
        const u32 key_bytes = SIZE == 1 ? 0x60 + i % 4 : 0x10 + i % 2 * 0x22;
        const u32 word = keys.words[i / PER_WORD];
        score = max(score, __byte_perm(word, MAX_TURNS - 1 - turn, key_bytes << 8 | 0x54));
    }

    DEVICE Key key() const { return score >> 16; }
    DEVICE u32 turn() const { return MAX_TURNS - 1 - score % MAX_TURNS; }
};
static_assert(MAX_TURNS == 1 << 16);

struct WideLeader {
    Key best;
    u32 best_turn;

    static DEVICE WideLeader none() { return {0, 0}; }

    template <u32 N>
    DEVICE void offer(Pack<N> keys, u32 i, u32 turn) {
        best_turn = keys[i] > best ? turn : best_turn;
        best = max(best, Key(keys[i]));
    }

    DEVICE Key key() const { return best; }
    DEVICE u32 turn() const { return best_turn; }
};

using Leader = Nth<SIZE >= 4, NarrowLeader, WideLeader>::Type;

// As `best_of_lanes`, but a team of more than a warp is the whole block.
template <class Position>
DEVICE RankAt<Position> best_of_team(RankAt<Position> rank, u32 team) {
    __shared__ RankAt<Position> of_warps[WARP];
    rank = best_of_lanes(rank, min(team, WARP));
    if (team <= WARP) return rank;
    if (lane() == 0) of_warps[warp()] = rank;
    __syncthreads();
    return best_of_lanes(of_warps[lane() % (team / WARP)], team / WARP);
}

// For kernels that give each team, a power of two, one item.
struct Member {
    u64 item;
    u32 number;

    static DEVICE Member of(u32 team) {
        const u64 thread = u64(blockIdx.x) * blockDim.x + threadIdx.x;
        return {thread >> lowest_bit(team), threadIdx.x & (team - 1)};
    }
};

// A best so far, among values that come in any order.
struct Candidate {
    RankAt<u64> rank;
    Bits value;

    DEVICE void offer(const Order& order, Bits other, u64 index) {
        const auto other_rank = RankAt<u64>::of(order.key(other), index);
        if (other_rank > rank) *this = {other_rank, other};
    }

    DEVICE bool leads(u32 team) const {
        const u64 best = best_of_team(rank, team).complement;
        return best != 0 && best == rank.complement;
    }
};

// A team compares the parts of the slice `number`, if there is such a slice.
DEVICE void write_best_part(const Job& job, u64 number, u32 member) {
    const u32 parts = number < job.slices.count ? job.parts.value : 0;
    Candidate best = {};
#pragma unroll 4
    for (u32 part = member; part < parts; part += job.team) {
        const Partial partial = job.partials[part * job.slices.count + number];
        best.offer(job.slices.order, partial.value, partial.index);
    }
    if (!best.leads(job.team)) return;
    const Slice slice = job.slices.find(number);
    job.slices.write(slice.values, slice.indices, best.value, best.rank.position());
}
