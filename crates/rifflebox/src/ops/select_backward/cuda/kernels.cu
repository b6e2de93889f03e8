// select_backward: one launch writes every element, as a zero or as its slice's first gradient.
// If there are more gradients, or they are to be added, a launch scatters them.
#include "element.cuh"
#include "lookup.cuh"
#include "walk.cuh"

// The places in a walk. The last is no array, but the row of the slice that an item starts at.
constexpr u32 GRAD = 0, INDICES = 1, OUT = 2, ROW = 3;

struct Job {
    const u8* grad;
    u8* out;
    Lookup lookup;
    i64 row_step;
    i64 pack_steps[2];  // From one slice of a pack to the next, in `grad` and the indices.
    u32 rows_per_thread;
    bool accumulates;
    Divisor size;
    u64 count;  // Of the walk's items.
    Walk<4> walk;

    // For kernels that give each thread one item: whether this thread has one.
    DEVICE bool find_item(i64 (&offsets)[4]) const {
        const u64 item = u64(blockIdx.x) * THREADS + threadIdx.x;
        with_number_type(count, [&](auto zero) { walk.offsets(decltype(zero)(item), offsets); });
        return item < count;
    }

    DEVICE Bits gradient(i64 offset) const { return Pack<1>::at(grad + offset)[0]; }
};

// A thread takes a pack of neighbouring slices down some rows.
template <u32 N>
DEVICE void fill_across(const Job& job) {
    wait_for_earlier_work();
    i64 offsets[4];
    if (!job.find_item(offsets)) return;
    u64 rows[N];
    job.lookup.load_rows(rows,
                         [&](u32 j) { return offsets[INDICES] + j * job.pack_steps[INDICES]; });
    const auto grad =
        Pack<N>::of([&](u32 j) { return job.gradient(offsets[GRAD] + j * job.pack_steps[GRAD]); });
    const u32 turns = min(u64(job.rows_per_thread), job.lookup.size - offsets[ROW]);
    u32 hits[N];
#pragma unroll
    for (u32 j = 0; j < N; ++j) {
        hits[j] = job.lookup.accepts(rows[j]) ? min(rows[j] - offsets[ROW], u64(turns)) : turns;
    }
    u8* target = job.out + offsets[OUT];
#pragma unroll 4
    for (u32 turn = 0; turn < turns; ++turn, target += job.row_step) {
        Pack<N>::of([&](u32 j) { return hits[j] == turn ? grad[j] : 0; }).store(target);
    }
}

KERNEL(THREADS, 4) across_vectors(PARAMETER Job job) {
    fill_across<PER_VECTOR>(job);
}

KERNEL(THREADS, 4) across_elements(PARAMETER Job job) {
    fill_across<1>(job);
}

// The output is dense slices back to back, each at least a vector long. So a vector of it has the
// end of one slice and the start of the next at most.
KERNEL(THREADS, 4) along(PARAMETER Job job) {
    wait_for_earlier_work();
    constexpr u32 COUNT = VECTORS_PER_THREAD;
    const u64 size = job.lookup.size, len = job.count * size;
    u64 starts[COUNT], first_rows[COUNT];
    i64 offsets[2 * COUNT][4];
    with_number_type(len, [&](auto zero) {
        using Number = decltype(zero);
        const Number first = Number(blockIdx.x) * (THREADS * COUNT) + threadIdx.x,
                     last = job.count - 1;
        Number slices[2 * COUNT];
#pragma unroll
        for (u32 i = 0; i < COUNT; ++i) {
            const Number start = (first + i * THREADS) * PER_VECTOR, slice = job.size.divide(start);
            starts[i] = start;
            first_rows[i] = start - slice * Number(size);
            slices[2 * i] = min(slice, last);
            slices[2 * i + 1] = min(slice + 1, last);
        }
        job.walk.offsets(slices, offsets);
    });
    u64 rows[2 * COUNT];
    job.lookup.load_rows(rows, [&](u32 i) { return offsets[i][INDICES]; });
    Bits grad[2 * COUNT];
    u32 hits[2 * COUNT];
#pragma unroll
    for (u32 i = 0; i < 2 * COUNT; ++i) {
        grad[i] = job.gradient(offsets[i][GRAD]);
        const u64 hit = rows[i] + i % 2 * size - first_rows[i / 2];
        hits[i] = job.lookup.accepts(rows[i]) ? min(hit, u64(PER_VECTOR)) : PER_VECTOR;
    }
#pragma unroll
    for (u32 i = 0; i < COUNT; ++i) {
        const auto element = [&](u32 j) -> Bits {
            return j == hits[2 * i] ? grad[2 * i] : j == hits[2 * i + 1] ? grad[2 * i + 1] : 0;
        };
        u8* const target = job.out + starts[i] * SIZE;
        if (starts[i] + PER_VECTOR <= len) {
            Pack<PER_VECTOR>::of(element).store(target);
            continue;
        }
#pragma unroll 1
        for (u32 j = 0; starts[i] + j < len; ++j) Pack<1>{element(j)}.store(target + j * SIZE);
    }
}

KERNEL(THREADS, 4) scatter(PARAMETER Job job) {
    wait_for_earlier_work();
    i64 offsets[4];
    if (!job.find_item(offsets)) return;
    u64 rows[1];
    job.lookup.load_rows(rows, [&](u32) { return offsets[INDICES]; });
    Bits value = job.gradient(offsets[GRAD]);
    if (!job.lookup.accepts(rows[0])) return;
    u8* const target = job.out + offsets[OUT] + i64(rows[0]) * job.row_step;
    if (job.accumulates) value = rounded(widened(Pack<1>::at(target)[0]) + widened(value));
    Pack<1>{value}.store(target);
}
