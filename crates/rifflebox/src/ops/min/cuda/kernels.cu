// min and max: the largest key of each slice, and the first place that has it.
#include "across.cuh"
#include "along.cuh"

// One slice whose indices are not those of a line, in the order of memory. A block takes a part.
KERNEL(THREADS, 4) scattered(PARAMETER Job job) {
    wait_for_earlier_work();
    constexpr u32 LOADS = 8;
    Candidate best = {};
    with_number_type(job.len, [&](auto zero) {
        using Number = decltype(zero);
        const Number begin = blockIdx.x * job.part_len, end = min(begin + job.part_len, job.len);
#pragma unroll 1
        for (Number next = begin + threadIdx.x; next < end; next += LOADS * THREADS) {
            Number items[LOADS];
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i) items[i] = min(next + i * THREADS, end - 1);
            i64 offsets[LOADS][2];
            job.within.offsets(items, offsets);
            Bits values[LOADS];
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i)
                values[i] = Pack<1>::at(job.slices.x + offsets[i][0])[0];
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i) best.offer(job.slices.order, values[i], offsets[i][1]);
        }
    });
    if (best.leads(THREADS)) job.submit(0, {}, blockIdx.x, best.value, best.rank.position());
}

KERNEL(MAX_TEAM, 1) compare_parts(PARAMETER Job job) {
    wait_for_earlier_work();
    const auto [number, member] = Member::of(job.team);
    write_best_part(job, number, member);
}

KERNEL(MAX_TEAM, 1) along_dense(PARAMETER Job job) {
    wait_for_earlier_work();
    search_along<true>(job);
}

KERNEL(MAX_TEAM, 1) along_strided(PARAMETER Job job) {
    wait_for_earlier_work();
    search_along<false>(job);
}

KERNEL(THREADS, 4) along_staged(PARAMETER Job job) {
    wait_for_earlier_work();
    search_staged(job);
}

KERNEL(THREADS, RESIDENT_BLOCKS) across_vectors(PARAMETER Job job) {
    wait_for_earlier_work();
    search_across<PER_VECTOR, false>(job);
}

// Wider elements are read fast enough one by one.
KERNEL(THREADS, RESIDENT_BLOCKS) across_ragged(PARAMETER Job job) {
    wait_for_earlier_work();
    if constexpr (SIZE < 4) search_across<PER_VECTOR, true>(job);
}

KERNEL(THREADS, RESIDENT_BLOCKS) across_elements(PARAMETER Job job) {
    wait_for_earlier_work();
    search_across<1, false>(job);
}
