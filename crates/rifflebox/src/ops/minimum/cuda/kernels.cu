// minimum and maximum: a thread loads a few packs of both operands, and only then stores any, so
// the output may be an operand.
#include "keys.cuh"
#include "packs.cuh"
#include "ragged.cuh"

struct Job {
    Packs<3> packs;  // a, b and out
    Order order;
};

DEVICE Bits chosen(const Order& order, Bits a, Bits b) {
    if constexpr (IS_FLOAT) {
        const bool is_smallest = order.factor & TOP_BIT;
        const Wide left = widened(a), right = widened(b);
        // Only zeros can be equal and differ, in their signs.
        if (left == right) return is_smallest ? a | b : a & b;
        return left != left || (is_smallest ? left < right : left > right) ? a : b;
    }
    return order.key(a) > order.key(b) ? a : b;
}

template <u32 N, u32 COUNT>
DEVICE void choose(const Job& job) {
    wait_for_earlier_work();
    const auto& [left, right, out] = job.packs.operands;
    i64 offsets[COUNT][3];
    const u32 found = job.packs.find(offsets);
    Pack<N> a[COUNT], b[COUNT];
    left.load(a, offsets, 0);
    right.load(b, offsets, 1);
#pragma unroll
    for (u32 i = 0; i < COUNT; ++i) {
        const auto pack = Pack<N>::of([&](u32 j) { return chosen(job.order, a[i][j], b[i][j]); });
        if (i < found) pack.store(out.data + offsets[i][2]);
    }
}

KERNEL(THREADS, 4) vectors(PARAMETER Job job) {
    choose<PER_VECTOR, VECTORS_PER_THREAD>(job);
}

KERNEL(THREADS, 4) elements(PARAMETER Job job) {
    choose<1, ELEMENTS_PER_THREAD>(job);
}

struct RaggedJob {
    RaggedPacks packs;
    Order order;
};

KERNEL(THREADS, 4) ragged(PARAMETER RaggedJob job) {
    wait_for_earlier_work();
    job.packs.combine([&](Bits a, Bits b) { return chosen(job.order, a, b); });
}
