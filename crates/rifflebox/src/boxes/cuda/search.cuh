// What the searches of scan.cuh and tree.cuh share, and the exact test of what they find.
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
