// A permutation's inverse: clear the result, write each position at its value, and look for holes.
//
// Random writes to a result that is larger than the cache each cost a read and a write of a whole
// sector. So the pairs of value and position are first dealt into buckets of neighbouring values.
// A permutation fills every bucket exactly, so they need no counting. Blocks then go through the
// buckets in order, and at any moment write to a part of the result that the cache holds.
#include "prelude.cuh"

constexpr u32 TILE = THREADS * ITEMS;
static_assert(MAX_BUCKETS <= THREADS);

struct Job {
    Array p, out;
    u64 count;
    u32* alarm;

    // A round of buckets takes `values` values from `lowest`, 2^shift to a bucket.
    u32* filled;   // For each bucket. Zero at the start.
    uint2* pairs;  // A value, counted from `lowest`, and its position.
    u32 lowest, values, shift;

    DEVICE void store(u64 index, u64 value) const {
        const i64 offset = i64(index) * out.row_stride;
        switch (out.dtype) {
            case DType::I64:
            case DType::U64: static_cast<u64*>(out.data)[offset] = value; break;
            case DType::I32:
            case DType::U32: static_cast<u32*>(out.data)[offset] = value; break;
            case DType::I16:
            case DType::U16: static_cast<u16*>(out.data)[offset] = value; break;
            default: static_cast<u8*>(out.data)[offset] = value;
        }
    }
};

DEVICE u64 own_index(u32 item) {
    return u64(blockIdx.x) * TILE + item * THREADS + threadIdx.x;
}

// Negative values become huge, and so do those past the end.
DEVICE void load_own(const Array& array, u64 count, u64 (&values)[ITEMS]) {
    array.load_integers(values,
                        [&](u32 i) { return min(own_index(i), count - 1) * array.row_stride; });
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
        if (own_index(i) >= count) values[i] = ~u64(0);
    }
}

KERNEL(THREADS, 4) clear(PARAMETER Job job) {
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
        if (own_index(i) < job.count) job.store(own_index(i), 0);
    }
}

KERNEL(THREADS, 2) scatter(PARAMETER Job job) {
    u64 values[ITEMS];
    load_own(job.p, job.count, values);
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
        if (values[i] < job.count) job.store(values[i], own_index(i));
    }
}

// A tile is sorted by bucket in shared memory, so that its writes come in runs.
KERNEL(THREADS, 3) deal(PARAMETER Job job) {
    __shared__ u32 starts[MAX_BUCKETS], to_place[MAX_BUCKETS];
    __shared__ uint2 sorted[TILE];
    u64 values[ITEMS];
    load_own(job.p, job.count, values);
    const bool has_bucket = threadIdx.x < MAX_BUCKETS;
    if (has_bucket) starts[threadIdx.x] = 0;
    __syncthreads();

    u32 in_round[ITEMS], ranks[ITEMS];
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
        in_round[i] = values[i] - job.lowest < job.values ? values[i] - job.lowest : NONE;
        if (in_round[i] != NONE) ranks[i] = atomicAdd(&starts[in_round[i] >> job.shift], 1);
    }
    __syncthreads();

    const u32 in_bucket = has_bucket ? starts[threadIdx.x] : 0;
    const u32 earlier = in_bucket > 0 ? atomicAdd(&job.filled[threadIdx.x], in_bucket) : 0;
    u32 in_tile = 0;
    const u32 start = sum_before(in_bucket, in_tile);
    if (has_bucket) starts[threadIdx.x] = start;
    __syncthreads();

#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
        if (in_round[i] == NONE) continue;
        sorted[starts[in_round[i] >> job.shift] + ranks[i]] = {in_round[i], u32(own_index(i))};
    }
    if (has_bucket) to_place[threadIdx.x] = earlier - start;
    __syncthreads();

    for (u32 slot = threadIdx.x; slot < in_tile; slot += THREADS) {
        const uint2 pair = sorted[slot];
        const u32 bucket = pair.x >> job.shift, first = bucket << job.shift;
        // Only repeated values can overfill a bucket.
        const u32 place = to_place[bucket] + slot, room = min(1u << job.shift, job.values - first);
        if (place < room) job.pairs[first + place] = pair;
    }
}

KERNEL(THREADS, 2) scatter_pairs(PARAMETER Job job) {
    // A tile lies within one bucket.
    const u32 bucket = blockIdx.x * TILE >> job.shift;
    const u64 end = min((u64(bucket) << job.shift) + job.filled[bucket], u64(job.values));
    uint2 pairs[ITEMS];
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
        if (own_index(i) < end) pairs[i] = __ldcs(job.pairs + own_index(i));
    }
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
        if (own_index(i) < end) job.store(job.lowest + pairs[i].x, pairs[i].y);
    }
}

// If `p` is no permutation, some element was not written. Of the others, only `p[0]` holds zero.
KERNEL(THREADS, 2) find_holes(PARAMETER Job job) {
    u64 first[1], positions[ITEMS];
    job.p.load_integers(first, [](u32) { return 0; });
    load_own(job.out, job.count, positions);
#pragma unroll
    for (u32 i = 0; i < ITEMS; ++i) {
        if (positions[i] == 0 && own_index(i) != first[0]) *job.alarm = 1;
    }
}
