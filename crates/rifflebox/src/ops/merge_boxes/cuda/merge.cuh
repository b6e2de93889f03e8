// What the kernels of `merge_boxes` share.
#pragma once
#include "candidates.cuh"
#include "joining.cuh"

using Real = Shape::Real;

// Integers that are ordered as the floats that they stand for. The mapping is its own inverse.
#if SHAPE_KIND == 0
using Ordered = i32;
#else
using Ordered = i64;
#endif

DEVICE Ordered flipped_if_negative(Ordered bits) {
    constexpr Ordered MAGNITUDE = Ordered((1ull << (8 * sizeof(Ordered) - 1)) - 1);
    return bits < 0 ? bits ^ MAGNITUDE : bits;
}

// Adding zero turns -0 into +0.
DEVICE Ordered ordered(Real value) {
    return flipped_if_negative(bit_cast<Ordered>(value + Real(0)));
}

DEVICE Real real(Ordered value) {
    return bit_cast<Real>(flipped_if_negative(value));
}

struct alignas(16) Hull {
    Ordered x1, y1, x2, y2;

    DEVICE static Hull of(const Cover& cover) {
        return {ordered(cover.x1), ordered(cover.y1), ordered(cover.x2), ordered(cover.y2)};
    }
};

// `MergeJob` in mod.rs. The kept rows are in `nms.out`.
struct MergeJob {
    Job nms;
    BoxWriter boxes;
    Array owners;
    // Zero at the start. Ranks and rows are inverted, so that `atomicMax` finds the least.
    u32 *owner_by_rank, *best_to_give_up, *inverted_bad_row;
    Hull* hulls;  // Null for a mean.

    // For a mean: the owner of each row, and the two after a sort by owner.
    u32* keys;
    const u32 *sorted_keys, *sorted_rows;
    u32* report;  // The first row whose score is no weight, or `NONE`. Null if nobody waits for it.
    u32 kept;
};

DEVICE u32 thread_index() {
    return blockIdx.x * THREADS + threadIdx.x;
}

DEVICE Shape shape_at(const Job& job, u32 row) {
    Shape shape;
    shape.read(job.boxes, row, job.geometry);
    return shape;
}
