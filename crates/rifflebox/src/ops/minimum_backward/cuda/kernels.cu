// minimum_backward and maximum_backward: both gradients from one read of the three inputs.
#include "sums.cuh"

struct Job {
    Packs<ARRAYS> packs;
    Rule rule;
};

template <u32 N, u32 COUNT>
DEVICE void share_out(const Job& job, const ThreadPacks<COUNT, ARRAYS>& own) {
    const Inputs<N, COUNT> inputs(job.packs.operands, own.offsets);
#pragma unroll
    for (u32 operand = 0; operand < 2; ++operand) {
        u8* const gradient = job.packs.operands[GRADIENTS + operand].data;
#pragma unroll
        for (u32 i = 0; i < COUNT; ++i) {
            if (!gradient || i >= own.count) break;
            job.rule.store<N>(gradient + own.offsets[i][GRADIENTS + operand],
                              [&](u32 j) { return inputs.share(job.rule, operand, i, j); });
        }
    }
}

KERNEL(THREADS, 4) vectors(PARAMETER Job job) {
    wait_for_earlier_work();
    share_out<PER_VECTOR>(job, job.packs.deal<VECTORS_PER_THREAD>());
    if (job.packs.has_leftover()) share_out<1>(job, job.packs.leftover());
}

KERNEL(THREADS, 4) elements(PARAMETER Job job) {
    wait_for_earlier_work();
    share_out<1>(job, job.packs.deal<ELEMENTS_PER_THREAD>());
}

KERNEL(THREADS, 4) sum_vectors(PARAMETER SumJob job) {
    wait_for_earlier_work();
    sum_shares<PER_VECTOR>(job);
}

KERNEL(THREADS, 4) sum_elements(PARAMETER SumJob job) {
    wait_for_earlier_work();
    sum_shares<1>(job);
}

KERNEL(THREADS, 4) sum_parts(PARAMETER SumJob job) {
    wait_for_earlier_work();
    sum_partials(job);
}
