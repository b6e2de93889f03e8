// take_backward: sort the positions by the row that they name, find each row's span, and add.
#include "sums.cuh"

// More blocks hide more latency. Halves widen as they are added, and would spill with five.
template <class T>
constexpr u32 SUM_BLOCKS = sizeof(T) == 2 ? 4 : 5;

// Stores the keys of some positions from `first` on, a block apart.
DEVICE void store_keys(const Job& job, u32 first, u32* keys) {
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
        keys[first + i * THREADS] = job.lookup.accepts(rows[i]) ? rows[i] : job.lookup.size;
    }
}

KERNEL(THREADS, 4) find_keys(PARAMETER Job job) {
    wait_for_earlier_work();
    store_keys(job, blockIdx.x * THREADS * KEYS_PER_THREAD + threadIdx.x, job.keys);
}

// With few indices and rows, counting does the work of four launches. Every block reads all keys,
// and warp number `item` finds both the place of that position and the span of that row.
KERNEL(THREADS, 4) count_places(PARAMETER Job job) {
    __shared__ u32 keys[FEW_INDICES];
    wait_for_earlier_work();
    for (u32 first = threadIdx.x; first < job.count; first += THREADS * KEYS_PER_THREAD) {
        store_keys(job, first, keys);
    }
    __syncthreads();
    const u32 item = blockIdx.x * (THREADS / WARP) + warp();
    const u32 own_key = item < job.count ? keys[item] : 0;
    u32 place = 0, begin = 0, end = 0;
#pragma unroll 4
    for (u32 position = lane(); position < job.count; position += WARP) {
        const u32 key = keys[position];
        place += key < own_key + (position < item);
        begin += key < item;
        end += key <= item;
    }
    place = warp_sum(place);
    const Span span = {warp_sum(begin), warp_sum(end)};
    if (lane() != 0) return;
    if (item < job.lookup.size) job.spans[item] = span;
    if (item >= job.count) return;
    job.order[place] = item;
    job.sorted_keys[place] = own_key;
}

KERNEL(THREADS, 8) find_spans(PARAMETER Job job) {
    wait_for_earlier_work();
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
        sum_columns<T, Sum, bytes / sizeof(T)>(job);                         \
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
