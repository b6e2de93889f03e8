// minimum and maximum: a thread loads a few packs of both operands, and only then stores any, so
// the output may be an operand.
#include "keys.cuh"
#include "packs.cuh"
#include "ragged.cuh"

struct Job {
    Packs<3> packs;  // a, b and out
    Order rule;
};

DEVICE Bits chosen(const Order& order, Bits a, Bits b) {
    if constexpr (IS_FLOAT) {
        // Flipped signs turn the smaller into the larger.
        const Bits flip = order.factor & TOP_BIT, left = a ^ flip, right = b ^ flip;
        const Wide x = widened(left), y = widened(right);
        const Bits larger = (x > y) | (x != x) ? left : right;
        // Only zeros can be equal and differ, in their signs.
        return (x == y ? left & right : larger) ^ flip;
    }
    return order.key(a) > order.key(b) ? a : b;
}

template <u32 N, u32 COUNT>
DEVICE void choose(const Job& job, const ThreadPacks<COUNT, 3>& own) {
    const auto& [left, right, out] = job.packs.operands;
    Pack<N> a[COUNT], b[COUNT];
    left.load(a, own.offsets, 0);
    right.load(b, own.offsets, 1);
#pragma unroll
    for (u32 i = 0; i < COUNT; ++i) {
        const auto pack = Pack<N>::of([&](u32 j) { return chosen(job.rule, a[i][j], b[i][j]); });
        if (i < own.count) pack.store(out.data + own.offsets[i][2]);
    }
}

KERNEL(THREADS, 4) vectors(PARAMETER Job job) {
    wait_for_earlier_work();
    choose<PER_VECTOR>(job, job.packs.deal<VECTORS_PER_THREAD>());
    if (job.packs.has_leftover()) choose<1>(job, job.packs.leftover());
}

KERNEL(THREADS, 4) elements(PARAMETER Job job) {
    wait_for_earlier_work();
    choose<1>(job, job.packs.deal<ELEMENTS_PER_THREAD>());
}

KERNEL(THREADS, 4) long_ragged_rows(PARAMETER RaggedJob job) {
    wait_for_earlier_work();
    job.combine<false>([&](Bits a, Bits b) { return chosen(job.order, a, b); });
}

KERNEL(THREADS, 4) short_ragged_rows(PARAMETER RaggedJob job) {
    wait_for_earlier_work();
    job.combine<true>([&](Bits a, Bits b) { return chosen(job.order, a, b); });
}
