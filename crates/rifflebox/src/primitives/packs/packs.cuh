// Arrays that are walked together a pack at a time. Outputs hold each pack as one aligned vector,
// while inputs may repeat an element or have any step.
#pragma once
#include "element.cuh"
#include "walk.cuh"

struct Operand {
    u8* data;  // Null for an output that is skipped.
    i64 step;  // Within a pack.
    bool is_vector;

    template <u32 N, u32 COUNT, u32 ARRAYS>
    DEVICE void load(Pack<N> (&packs)[COUNT], const i64 (&offsets)[COUNT][ARRAYS],
                     u32 array) const {
        // The choice stays outside the loop, so that the loads overlap.
        const auto load_each = [&](auto load_at) {
#pragma unroll
            for (u32 i = 0; i < COUNT; ++i) packs[i] = load_at(data + offsets[i][array]);
        };
        if (N == 1 || is_vector) {
            load_each([](const u8* start) { return Pack<N>::at(start); });
        } else if (step == 0) {
            load_each([](const u8* start) {
                const Bits repeated = Pack<1>::at(start)[0];
                return Pack<N>::of([&](u32) { return repeated; });
            });
        } else {
            load_each([&](const u8* start) {
                return Pack<N>::of([&](u32 j) { return Pack<1>::at(start + j * step)[0]; });
            });
        }
    }
};

// A thread's packs. Those from number `count` on are to be loaded only.
template <u32 COUNT, u32 ARRAYS>
struct ThreadPacks {
    i64 offsets[COUNT][ARRAYS];
    u32 count;
};

template <u32 ARRAYS>
struct Packs {
    Operand operands[ARRAYS];
    u64 count;
    u32 leftovers;  // The elements after the last pack, if there is just one row.
    Walk<ARRAYS> walk;

    template <u32 COUNT>
    DEVICE ThreadPacks<COUNT, ARRAYS> deal() const {
        ThreadPacks<COUNT, ARRAYS> own;
        own.count = walk.deal(count, own.offsets);
        return own;
    }

    // The first threads of the grid each take a leftover too.
    DEVICE bool has_leftover() const { return blockIdx.x == 0 && threadIdx.x < leftovers; }

    DEVICE ThreadPacks<1, ARRAYS> leftover() const {
        ThreadPacks<1, ARRAYS> own = {{}, 1};
        const i64 element = count * PER_VECTOR + threadIdx.x;
#pragma unroll
        for (u32 a = 0; a < ARRAYS; ++a) own.offsets[0][a] = element * operands[a].step;
        return own;
    }
};
