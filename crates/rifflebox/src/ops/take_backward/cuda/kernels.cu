// take_backward: sort the positions by the row that they name, find each row's span, and add.
#include "sums.cuh"

// More blocks hide more latency. Halves widen as they are added, and would spill with five.
template <class T>
constexpr u32 SUM_BLOCKS = sizeof(T) == 2 ? 4 : 5;

KERNEL(THREADS, 4) find_keys(PARAMETER Job job) {
    const u32 first = blockIdx.x * THREADS * KEYS_PER_THREAD + threadIdx.x;
    u32 positions[KEYS_PER_THREAD];
#pragma unroll
    for (u32 i = 0; i < KEYS_PER_THREAD; ++i)
        positions[i] = min(first + i * THREADS, job.count - 1);
    i64 offsets[KEYS_PER_THREAD][2];
    job.by_position.offsets(positions, offsets);
    u64 rows[KEYS_PER_THREAD];
    job.lookup.load_rows(rows, [&](u32 i) { return offsets[i][1]; });
#pragma unroll
    for (u32 i = 0; i < KEYS_PER_THREAD; ++i) {
        if (first + i * THREADS >= job.count) return;
        job.keys[first + i * THREADS] = job.lookup.accepts(rows[i]) ? rows[i] : job.lookup.size;
    }
}

KERNEL(THREADS, 8) find_spans(PARAMETER Job job) {
    const u32 first = blockIdx.x * THREADS * KEYS_PER_THREAD + threadIdx.x;
    const u32 no_row = job.lookup.size;
    u32 before[KEYS_PER_THREAD], after[KEYS_PER_THREAD];
#pragma unroll
    for (u32 i = 0; i < KEYS_PER_THREAD; ++i) {
        const u32 place = first + i * THREADS;
        before[i] = place - 1 < job.count ? job.sorted_keys[place - 1] : no_row;
        after[i] = place < job.count ? job.sorted_keys[place] : no_row;
    }
#pragma unroll
    for (u32 i = 0; i < KEYS_PER_THREAD; ++i) {
        if (before[i] == after[i]) continue;
        if (before[i] != no_row) job.spans[before[i]].end = first + i * THREADS;
        if (after[i] != no_row) job.spans[after[i]].begin = first + i * THREADS;
    }
}

// For columns of that many bytes.
#define SUM_KERNEL(name, T, Sum, bytes)                                      \
    KERNEL(THREADS, SUM_BLOCKS<T>) sum_##name##_##bytes(PARAMETER Job job) { \
        sum_columns<T, Sum, bytes / sizeof(T), COLUMNS_PER_THREAD>(job);     \
    }

SUM_KERNEL(f16, f16, float, 2)
SUM_KERNEL(f16, f16, float, 4)
SUM_KERNEL(f16, f16, float, 8)
SUM_KERNEL(f16, f16, float, 16)
SUM_KERNEL(bf16, bf16, float, 2)
SUM_KERNEL(bf16, bf16, float, 4)
SUM_KERNEL(bf16, bf16, float, 8)
SUM_KERNEL(bf16, bf16, float, 16)
SUM_KERNEL(f32, float, float, 4)
SUM_KERNEL(f32, float, float, 8)
SUM_KERNEL(f32, float, float, 16)
SUM_KERNEL(f64, double, double, 8)
SUM_KERNEL(f64, double, double, 16)
