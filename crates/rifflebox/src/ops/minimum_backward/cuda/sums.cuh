// The gradient of a broadcast operand, which the host has made the first one.
//
// A block takes a tile of sums and terms whose sides are powers of two. It reads the tile along the
// side that is denser in memory, writes the other operand's gradient on the way, and leaves the
// terms in shared memory. Then it adds neighbours, three levels of the tree at a time. If a tile
// holds only a part of each sum, the parts' sums are the terms of another launch.
#pragma once
#include "rule.cuh"

// Adding it changes nothing, not even a zero.
constexpr Wide NO_TERM = -0.0;

struct SumJob {
    Operand operands[ARRAYS];
    Rule rule;
    bool terms_are_inner;  // In the tile and the partial sums. Otherwise the sums are.
    u32 term_bits;         // The tile has 2^term_bits terms of each of its sums.
    u64 sums, terms, parts;
    Divisor inner_tiles;
    const Wide* partials;  // The terms, unless this is the first launch.
    Wide* next_partials;   // Null if there is one part.
    Walk<ARRAYS> by_sum, by_term;
};

struct Tile {
    u64 first_sum, part;
    u32 inner_bits;

    DEVICE Tile(const SumJob& job) {
        const u32 outer = job.inner_tiles.divide(blockIdx.x);
        const u32 inner = blockIdx.x - outer * u32(job.inner_tiles.value);
        const u32 sum_bits = TILE_BITS - job.term_bits;
        first_sum = u64(job.terms_are_inner ? outer : inner) << sum_bits;
        part = job.terms_are_inner ? inner : outer;
        inner_bits = job.terms_are_inner ? job.term_bits : sum_bits;
    }

    // Whether the tile has anything at `place`, and what.
    DEVICE bool locate(const SumJob& job, u32 place, u64& sum, u64& term) const {
        const u32 inner = place & ((1 << inner_bits) - 1), outer = place >> inner_bits;
        sum = first_sum + (job.terms_are_inner ? outer : inner);
        term = (part << job.term_bits) + (job.terms_are_inner ? inner : outer);
        return sum < job.sums && term < job.terms;
    }
};

constexpr u32 TILE = 1 << TILE_BITS;

// The terms, and room for the sums of the first level. Later levels go back and forth.
__shared__ __align__(16) Wide table[TILE + TILE / 2];

DEVICE void add_terms(const SumJob& job, const Tile& tile) {
    const u32 stride_bits = job.terms_are_inner ? 0 : tile.inner_bits;
    u32 from = 0, count = TILE;
    __syncthreads();
#pragma unroll 1
    for (u32 left = job.term_bits; left > 0; left -= min(left, 3), from ^= TILE) {
        const u32 levels = min(left, 3);
        count >>= levels;
#pragma unroll 1
        for (u32 place = threadIdx.x; place < count; place += THREADS) {
            const u32 inner = place & ((1 << stride_bits) - 1);
            const Wide* first = table + from + ((place - inner) << levels) + inner;
            Wide t[8];
#pragma unroll
            for (u32 i = 0; i < 8; ++i) t[i] = i >> levels ? NO_TERM : first[i << stride_bits];
            table[(from ^ TILE) + place] =
                ((t[0] + t[1]) + (t[2] + t[3])) + ((t[4] + t[5]) + (t[6] + t[7]));
        }
        __syncthreads();
    }

#pragma unroll 1
    for (u32 place = threadIdx.x; place < count; place += THREADS) {
        const u64 sum = tile.first_sum + place;
        if (sum >= job.sums) return;
        const Wide total = table[from + place];
        if (job.next_partials) {
            const u64 slot =
                job.terms_are_inner ? sum * job.parts + tile.part : tile.part * job.sums + sum;
            job.next_partials[slot] = total;
            continue;
        }
        i64 offsets[ARRAYS];
        with_number_type(job.sums,
                         [&](auto zero) { job.by_sum.offsets(decltype(zero)(sum), offsets); });
        job.rule.store<1>(job.operands[GRADIENTS].data + offsets[GRADIENTS],
                          [&](u32) { return total; });
    }
}

template <u32 N>
DEVICE void sum_shares(const SumJob& job) {
    constexpr u32 PACKS = TILE / THREADS / N, COUNT = N == 1 ? 4 : PACKS < 2 ? PACKS : 2;
    const Tile tile(job);
#pragma unroll 1
    for (u32 batch = 0; batch < PACKS; batch += COUNT) {
        const auto place = [&](u32 i) { return ((batch + i) * THREADS + threadIdx.x) * N; };
        bool is_inside[COUNT];
        i64 offsets[COUNT][ARRAYS];
        with_number_type(max(job.sums, job.terms), [&](auto zero) {
            decltype(zero) sums[COUNT], terms[COUNT];
#pragma unroll
            for (u32 i = 0; i < COUNT; ++i) {
                u64 sum, term;
                is_inside[i] = tile.locate(job, place(i), sum, term);
                sums[i] = is_inside[i] ? sum : 0;
                terms[i] = is_inside[i] ? term : 0;
            }
            job.by_sum.offsets(sums, offsets);
            job.by_term.add_offsets(terms, offsets);
        });

        const Inputs<N, COUNT> inputs(job.operands, offsets);
        u8* const other = job.operands[GRADIENTS + 1].data;
#pragma unroll
        for (u32 i = 0; i < COUNT; ++i) {
#pragma unroll
            for (u32 j = 0; j < N; ++j) {
                table[place(i) + j] = is_inside[i] ? inputs.share(job.rule, 0, i, j) : NO_TERM;
            }
            if (!other || !is_inside[i]) continue;
            job.rule.store<N>(other + offsets[i][GRADIENTS + 1],
                              [&](u32 j) { return inputs.share(job.rule, 1, i, j); });
        }
    }
    add_terms(job, tile);
}

DEVICE void sum_partials(const SumJob& job) {
    const Tile tile(job);
#pragma unroll
    for (u32 i = 0; i < TILE / THREADS; ++i) {
        const u32 place = i * THREADS + threadIdx.x;
        u64 sum, term;
        const bool is_inside = tile.locate(job, place, sum, term);
        const u64 slot = job.terms_are_inner ? sum * job.terms + term : term * job.sums + sum;
        table[place] = is_inside ? job.partials[slot] : NO_TERM;
    }
    add_terms(job, tile);
}
