// A block's bitonic sort of items in shared memory, which takes as long for any keys.
//
// Runs of 2, 4, 8 and so on are merged, every other one in reverse. A merge compares items that are
// half a run apart, then a quarter, and so on. A thread takes a few such levels in registers.
#pragma once
#include "prelude.cuh"

template <class Item>
struct Bitonic {
    Item* items;  // Has room for a power of two.

    // Places are shuffled within each 16, so that short strides meet different banks.
    DEVICE Item& operator[](u32 place) const { return items[place ^ (place >> 4 & 15)]; }

    DEVICE void sort(u32 count) const {
        const u32 bits = 32 - __clz(count - 1);
        for (u32 slot = count + threadIdx.x; slot >> bits == 0; slot += blockDim.x) {
            items[slot] = Item::past_last();
        }
        __syncthreads();
#pragma unroll 1
        for (u32 run_bits = 1; run_bits <= bits; ++run_bits) {
            u32 left = run_bits;
#pragma unroll 1
            for (; left >= MOST_LEVELS; left -= MOST_LEVELS)
                merge<MOST_LEVELS>(bits, run_bits, left);
            if (MOST_LEVELS > 2 && left == 2) merge<2>(bits, run_bits, left);
            if (left == 1) merge<1>(bits, run_bits, left);
        }
    }

  private:
    static constexpr u32 MOST_LEVELS = sizeof(Item) > 8 ? 2 : 3;

    // The next `LEVELS` of the `left` levels that a merge has to go.
    template <u32 LEVELS>
    DEVICE void merge(u32 bits, u32 run_bits, u32 left) const {
        constexpr u32 COUNT = 1 << LEVELS;
        const u32 stride = 1 << (left - LEVELS);
#pragma unroll 1
        for (u32 task = threadIdx.x; task >> (bits - LEVELS) == 0; task += blockDim.x) {
            const u32 inner = task & (stride - 1), first = (task - inner) * COUNT + inner;
            const u32 reversal = first >> run_bits & 1 ? COUNT - 1 : 0;
            Item own[COUNT];
#pragma unroll
            for (u32 i = 0; i < COUNT; ++i) own[i] = (*this)[first + (i ^ reversal) * stride];
#pragma unroll
            for (u32 distance = COUNT / 2; distance > 0; distance /= 2) {
#pragma unroll
                for (u32 i = 0; i < COUNT; ++i) {
                    if (i & distance) continue;
                    const Item low = own[i], high = own[i + distance];
                    own[i] = high.precedes(low) ? high : low;
                    own[i + distance] = high.precedes(low) ? low : high;
                }
            }
#pragma unroll
            for (u32 i = 0; i < COUNT; ++i) (*this)[first + (i ^ reversal) * stride] = own[i];
        }
        __syncthreads();
    }
};
