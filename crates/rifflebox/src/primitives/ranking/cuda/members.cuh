// The elements of a slice that a block selects from: those of its chosen groups, or all.
#pragma once
#include "cut.cuh"

struct Members : Elements {
    const u32* chosen;  // Null for all.
    u32 len_bits;       // Of a group.
    u32 missing;        // What the first group lacks.
    u32 count;
    u32 part, parts;  // The groups that are `part` modulo `parts` are this block's.

    DEVICE u32 load(u32 item, Key& bits) const {
        if (!chosen) return Elements::load(item, bits);
        const u64 position = padded_position(item) - missing;
        return position < job.len ? Elements::load(position, bits) : NONE;
    }

    // As `Cut::collect`, for the members whose keys reach `floor`. This is the pass that reads the
    // most, so dense slices go by vectors.
    template <class Put>
    DEVICE void collect(Key floor, u32* counter, Put put) const {
        if (job.steps.x != SIZE) return Cut{{0, floor}}.collect(*this, 0, count, counter, put);
        constexpr u32 LOADS = SIZE == 1 ? 2 : 4;
        const u8* const start = job.source(slice, 0);
        const u32 padding = u64(start) % 16 / SIZE;
        const u32 vectors = chosen ? count / PER_VECTOR : (u64(count) + padding) / PER_VECTOR;
#pragma unroll 1
        for (u32 first = 0; first < vectors; first += LOADS * blockDim.x) {
            Pack<PER_VECTOR> keys[LOADS];
            u32 positions[LOADS];
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i) {
                const u32 vector = first + i * blockDim.x + threadIdx.x;
                const u64 position =
                    padded_position(min(vector, vectors - 1) * PER_VECTOR) - padding;
                const bool is_whole = vector < vectors && position <= job.len - PER_VECTOR;
                positions[i] = is_whole ? position : NONE;
                keys[i] =
                    is_whole ? Pack<PER_VECTOR>::at(start + position * SIZE) : Pack<PER_VECTOR>{};
            }
            u32 taken = 0;
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i) {
                keys[i] = job.slices.order.keys(keys[i]);
                u32 reaching = 0;
#pragma unroll
                for (u32 j = 0; j < PER_VECTOR; ++j) reaching |= u32(keys[i][j] >= floor) << j;
                if (positions[i] != NONE) taken |= reaching << i * PER_VECTOR;
            }
            // Loading the few again keeps the keys in registers.
            for (; taken != 0; taken &= taken - 1) {
                const u32 bit = lowest_bit(taken);
                u32 position = positions[0];
#pragma unroll
                for (u32 i = 1; i < LOADS; ++i) {
                    position = bit >= i * PER_VECTOR ? positions[i] : position;
                }
                position += bit % PER_VECTOR;
                const Key bits = Pack<1>::at(start + u64(position) * SIZE).words[0];
                put(atomicAdd(counter, 1), Rank::of(key(bits), position));
            }
        }
        collect_ends(floor, padding, counter, put);
    }

  private:
    DEVICE u64 padded_position(u32 item) const {
        if (!chosen) return item;
        return (u64(chosen[item >> len_bits]) << len_bits) + (item & ((1 << len_bits) - 1));
    }

    // The elements before the first whole vector, and after the last.
    template <class Put>
    DEVICE void collect_ends(Key floor, u32 padding, u32* counter, Put put) const {
        const u32 head = (PER_VECTOR - padding) % PER_VECTOR, tail = (job.len - head) % PER_VECTOR;
        if (threadIdx.x >= head + tail) return;
        const u32 position = threadIdx.x < head ? threadIdx.x : job.len - 1 - (threadIdx.x - head);
        if (u32((u64(position) + padding) >> len_bits) % parts != part) return;
        Key bits;
        Elements::load(position, bits);
        if (key(bits) >= floor) put(atomicAdd(counter, 1), Rank::of(key(bits), position));
    }
};
