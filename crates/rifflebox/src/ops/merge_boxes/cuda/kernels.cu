// Merging after NMS, whose index is still there. Each dropped box searches it for the best kept box
// that drops it, and stretches that one's hull with atomics, whose order cannot show.
#include "scan.cuh"
#include "tree.cuh"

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

    DEVICE static Hull of(const Shape& shape) {
        return {ordered(shape.x1), ordered(shape.y1), ordered(shape.x2), ordered(shape.y2)};
    }
};

// `MergeJob` in mod.rs. The kept rows are in `nms.out`.
struct MergeJob {
    Job nms;
    Array boxes, owners;
    Hull* hulls;
    u32 kept;
};

DEVICE u32 thread_index() {
    return blockIdx.x * THREADS + threadIdx.x;
}

DEVICE Hull own_hull(const Job& job, u32 row) {
    Shape shape;
    shape.read(job.boxes, row, job.geometry);
    return Hull::of(shape);
}

// A thread for each kept box.
KERNEL(THREADS, 1) seat(PARAMETER MergeJob merge) {
    const u32 place = thread_index();
    if (place >= merge.kept) return;
    const u32 row = merge.nms.out.at<i64>(place);
    merge.owners.at<i64>(row) = place;
    merge.hulls[place] = own_hull(merge.nms, row);
}

template <class Search>
DEVICE u32 best_dropper(const Job& job, u32 rank, Finds finds) {
    Search search(job, Query(job, rank), 0, rank, {});
    u32 best = rank;
    while (search.fill(finds)) {
        const u32 other = finds.pop();
        const bool drops =
            other < best && job.states[other] == KEPT && would_drop(job, other, rank);
        best = warp_min(drops ? other : best);
        search.stop_at(best);
    }
    return best;
}

// A warp for each rank.
template <class Search>
DEVICE void join(const MergeJob& merge) {
    __shared__ u32 slots[THREADS / WARP][FINDS_CAPACITY];
    const Job& job = merge.nms;
    const u32 rank = blockIdx.x * (THREADS / WARP) + warp();
    if (rank >= job.count || job.states[rank] == KEPT) return;
    const u32 owner = best_dropper<Search>(job, rank, Finds(slots[warp()]));
    if (lane() != 0) return;
    // A box that was left out has an empty shape, so nothing drops it.
    const i64 place = owner == rank ? -1 : merge.owners.at<i64>(job.rows[owner]);
    merge.owners.at<i64>(job.rows[rank]) = place;
    if (place < 0) return;

    // In a crowd, most boxes lie inside the hull so far and need no atomic. A stale one is smaller.
    Hull& hull = merge.hulls[place];
    const Hull own = Hull::of(job.shapes[rank]), known = hull;
    if (own.x1 < known.x1) atomicMin(&hull.x1, own.x1);
    if (own.y1 < known.y1) atomicMin(&hull.y1, own.y1);
    if (own.x2 > known.x2) atomicMax(&hull.x2, own.x2);
    if (own.y2 > known.y2) atomicMax(&hull.y2, own.y2);
}

KERNEL(THREADS, 4) join_by_scan(PARAMETER MergeJob merge) {
    join<Scan>(merge);
}

KERNEL(THREADS, 4) join_by_tree(PARAMETER MergeJob merge) {
    join<TreeSearch>(merge);
}

// A thread for each kept box. It is the twin of `grown` on the CPU.
KERNEL(THREADS, 1) write_hulls(PARAMETER MergeJob merge) {
    const Job& job = merge.nms;
    const u32 place = thread_index();
    if (place >= merge.kept) return;
    const u32 row = job.out.at<i64>(place);
    const Hull hull = merge.hulls[place], own = own_hull(job, row);
    Real numbers[4];
    job.boxes.load_row(numbers, row);
    const auto rewrite = [&](u32 axis, Real low, Real high) {
        const BoxFormat format = job.geometry.format;
        numbers[axis] = format == BoxFormat::Cxcywh ? low * Real(0.5) + high * Real(0.5) : low;
        numbers[axis + 2] = format == BoxFormat::Xyxy ? high : high - low;
    };
    if (hull.x1 != own.x1 || hull.x2 != own.x2) rewrite(0, real(hull.x1), real(hull.x2));
    if (hull.y1 != own.y1 || hull.y2 != own.y2) rewrite(1, real(hull.y1), real(hull.y2));
#pragma unroll
    for (u32 column = 0; column < 4; ++column)
        merge.boxes.at<Real>(place, column) = numbers[column];
}
