// The largest key in each group of neighbouring elements.
//
// The k best elements of a slice lie in its k best groups: any other group is beaten by an element
// of each of those. So one plain read leaves little to select from, whatever the values are.
#pragma once
#include "job.cuh"

struct Groups {
    Key* maxima;  // Null if slices are not grouped.
    u64 slice_step, group_step;
    u32 count;     // In a slice.
    u32 len_bits;  // A group has 2^len_bits elements.
    bool are_dense;
    Divisor together;  // The warps of a dense slice. For others, the slices or else the groups.

    // Dense groups start at aligned addresses, so the first lacks this many elements.
    DEVICE u32 missing(const u8* start) const { return are_dense ? u64(start) % 16 / SIZE : 0; }

    DEVICE Key& of(u64 slice, u32 group) const {
        return maxima[slice * slice_step + group * group_step];
    }
};

// Narrow keys are compared at the top of a word, where the bits below them don't matter.
DEVICE Key largest_in(Pack<PER_VECTOR> keys) {
    Word top = 0;
#pragma unroll
    for (u32 i = 0; i < PER_VECTOR; ++i) {
        top = max(top, Word(keys.words[i / PER_WORD] << i % PER_WORD * KEY_BITS));
    }
    return top >> (PER_WORD - 1) * KEY_BITS;
}

// A team of lanes takes `GROUP_LOADS` groups at once, and has at least that many members.
DEVICE void find_dense_maxima(const Job& job, const Groups& groups) {
    const u64 item = u64(blockIdx.x) * (blockDim.x / WARP) + warp();
    u64 number;
    with_number_type(job.slices.count * groups.together.value,
                     [&](auto zero) { number = groups.together.divide(decltype(zero)(item)); });
    if (number >= job.slices.count) return;
    const u8* const start = job.source(job.slices.find(number), 0);
    const u32 vectors = (1 << groups.len_bits) / PER_VECTOR, team = min(vectors, WARP);
    const u32 teams = WARP >> lowest_bit(team), member = lane() & (team - 1);
    const u32 first_group = u32(item - number * groups.together.value) * teams * GROUP_LOADS +
                            (lane() >> lowest_bit(team));

    Key best[GROUP_LOADS] = {};
#pragma unroll 1
    for (u32 vector = member; vector < vectors; vector += WARP) {
        const auto position = [&](u32 i) {
            return (i64(first_group + i * teams) << groups.len_bits) + vector * PER_VECTOR -
                   groups.missing(start);
        };
        if (position(0) >= 0 && position(GROUP_LOADS - 1) + PER_VECTOR <= job.len) {
            Pack<PER_VECTOR> packs[GROUP_LOADS];
#pragma unroll
            for (u32 i = 0; i < GROUP_LOADS; ++i)
                packs[i] = Pack<PER_VECTOR>::at(start + position(i) * SIZE);
#pragma unroll
            for (u32 i = 0; i < GROUP_LOADS; ++i)
                best[i] = max(best[i], largest_in(job.slices.order.keys(packs[i])));
            continue;
        }
#pragma unroll 2
        for (u32 j = 0; j < PER_VECTOR; ++j) {
#pragma unroll
            for (u32 i = 0; i < GROUP_LOADS; ++i) {
                if (u64(position(i) + j) >= job.len) continue;
                best[i] =
                    max(best[i],
                        job.slices.order.key(Pack<1>::at(start + (position(i) + j) * SIZE)[0]));
            }
        }
    }

#pragma unroll 1
    for (u32 distance = 1; distance < team; distance *= 2) {
#pragma unroll
        for (Key& key : best) key = max(key, __shfl_xor_sync(ALL_LANES, key, distance));
    }
    Key own = best[0];
#pragma unroll
    for (u32 i = 1; i < GROUP_LOADS; ++i) own = member == i ? best[i] : own;
    const u32 group = first_group + member * teams;
    if (member < GROUP_LOADS && group < groups.count) groups.of(number, group) = own;
}

// A thread takes a group, and the threads go in the order of the maxima.
DEVICE void find_strided_maxima(const Job& job, const Groups& groups) {
    constexpr u32 LOADS = 8;
    const u64 item = u64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (item >= job.slices.count * groups.count) return;
    const u64 outer = groups.together.divide(item), inner = item - outer * groups.together.value;
    const bool are_interleaved = groups.slice_step == 1;
    const Slice slice = job.slices.find(are_interleaved ? inner : outer);
    const u32 first = u32(are_interleaved ? outer : inner) << groups.len_bits;
    const u32 len = min(job.len - first, 1u << groups.len_bits);
    Key best = 0;
#pragma unroll 1
    for (u32 next = 0; next < len; next += LOADS) {
        Bits values[LOADS];
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i)
            values[i] = Pack<1>::at(job.source(slice, first + min(next + i, len - 1)))[0];
#pragma unroll
        for (const Bits value : values) best = max(best, job.slices.order.key(value));
    }
    groups.maxima[item] = best;
}
