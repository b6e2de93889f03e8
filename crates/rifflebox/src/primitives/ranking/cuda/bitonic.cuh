// A block's bitonic sort of ranks in shared memory, best first.
//
// Runs of 2, 4, 8 and so on are merged, every other one in reverse. A merge compares ranks that are
// half a run apart, then a quarter, and so on. A thread takes three such levels in registers.
#pragma once
#include "keys.cuh"

struct SharedRanks {
    Rank* data;  // Has room for a power of two.

    // Slots are shuffled within each 16, so that short strides meet different banks.
    DEVICE Rank& operator[](u32 slot) const { return data[slot ^ (slot >> 4 & 15)]; }

    DEVICE void sort(u32 count) const {
        const u32 bits = 32 - __clz(count - 1);
        for (u32 slot = count + threadIdx.x; slot >> bits == 0; slot += blockDim.x)
            (*this)[slot] = {};
        __syncthreads();
#pragma unroll 1
        for (u32 run_bits = 1; run_bits <= bits; ++run_bits) {
            u32 left = run_bits;
#pragma unroll 1
            for (; left >= 3; left -= 3) merge<3>(bits, run_bits, left);
            if (left == 2) merge<2>(bits, run_bits, left);
            if (left == 1) merge<1>(bits, run_bits, left);
        }
    }

  private:
    // The next `LEVELS` of the `left` levels that a merge has to go.
    template <u32 LEVELS>
    DEVICE void merge(u32 bits, u32 run_bits, u32 left) const {
        constexpr u32 COUNT = 1 << LEVELS;
        const u32 stride = 1 << (left - LEVELS);
#pragma unroll 1
        for (u32 item = threadIdx.x; item >> (bits - LEVELS) == 0; item += blockDim.x) {
            const u32 inner = item & (stride - 1), first = (item - inner) * COUNT + inner;
            const u32 reversal = first >> run_bits & 1 ? COUNT - 1 : 0;
            Rank ranks[COUNT];
#pragma unroll
            for (u32 i = 0; i < COUNT; ++i) ranks[i] = (*this)[first + (i ^ reversal) * stride];
#pragma unroll
            for (u32 distance = COUNT / 2; distance > 0; distance /= 2) {
#pragma unroll
                for (u32 i = 0; i < COUNT; ++i) {
                    if (i & distance) continue;
                    const Rank low = ranks[i], high = ranks[i + distance];
                    ranks[i] = high > low ? high : low;
                    ranks[i + distance] = high > low ? low : high;
                }
            }
#pragma unroll
            for (u32 i = 0; i < COUNT; ++i) (*this)[first + (i ^ reversal) * stride] = ranks[i];
        }
        __syncthreads();
    }
};
