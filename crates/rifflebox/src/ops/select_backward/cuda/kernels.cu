// select_backward: each element is written once, as a zero or as a gradient, where that is cheap.
// Otherwise gradients are scattered over zeros, or added.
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
    i64 pack_steps[2];      // From one slice of a pack to the next, in `grad` and the indices.
    i64 gradient_steps[2];  // From one gradient of a slice to the next, likewise.
    u32 gradients;
    u32 rows_per_thread;
    bool accumulates;
    u64 out_bytes;
    Divisor slab_bytes;
    u32 slab_items;

    u64 count;  // Of the walk's items.
    Walk<4> walk;

    DEVICE Bits gradient(i64 offset) const { return Pack<1>::at(grad + offset)[0]; }

    // The gradients of some items, and the rows that they go to.
    template <u32 N>
    DEVICE void load(const i64 (&offsets)[N][4], Bits (&values)[N], u64 (&rows)[N]) const {
#pragma unroll
        for (u32 i = 0; i < N; ++i) values[i] = gradient(offsets[i][GRAD]);
        lookup.load_rows(rows, [&](u32 i) { return offsets[i][INDICES]; });
    }
};

// A thread takes a pack of neighbouring slices down some rows.
template <u32 N>
DEVICE void fill_across(const Job& job) {
    wait_for_earlier_work();
    i64 found[1][4];
    if (!job.walk.deal(job.count, found)) return;
    const auto& offsets = found[0];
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

// A thread clears some rows of one slice, and then places the slice's gradients that fall there.
KERNEL(THREADS, 4) across_several(PARAMETER Job job) {
    constexpr u32 LOADS = 2;
    wait_for_earlier_work();
    i64 found[1][4];
    if (!job.walk.deal(job.count, found)) return;
    const auto& offsets = found[0];
    const u32 turns = min(u64(job.rows_per_thread), job.lookup.size - offsets[ROW]);
    u8* const target = job.out + offsets[OUT];
#pragma unroll 4
    for (u32 turn = 0; turn < turns; ++turn) Pack<1>{0}.store(target + turn * job.row_step);
#pragma unroll 1
    for (u32 next = 0; next < job.gradients; next += LOADS) {
        const auto offset = [&](u32 array, u32 i) {
            return offsets[array] + min(next + i, job.gradients - 1) * job.gradient_steps[array];
        };
        const Bits grad[LOADS] = {job.gradient(offset(GRAD, 0)), job.gradient(offset(GRAD, 1))};
        u64 rows[LOADS];
        job.lookup.load_rows(rows, [&](u32 i) { return offset(INDICES, i); });
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            const u64 turn = rows[i] - offsets[ROW];
            if (job.lookup.accepts(rows[i]) && turn < turns)
                Pack<1>{grad[i]}.store(target + i64(turn) * job.row_step);
        }
    }
}

// The output is dense, and a block builds a piece of it in shared memory. It reads the gradients of
// each slab that the piece touches: the slices that lie side by side, and so share their rows.
KERNEL(THREADS, 6) pieces(PARAMETER Job job) {
    constexpr u32 VECTORS = PIECE_BYTES / sizeof(uint4) / THREADS, LOADS = 2;
    __shared__ uint4 piece[VECTORS * THREADS];
    Bits* const elements = reinterpret_cast<Bits*>(piece);
#pragma unroll
    for (u32 i = 0; i < VECTORS; ++i) piece[i * THREADS + threadIdx.x] = {};
    __syncthreads();
    wait_for_earlier_work();

    const u64 start = u64(blockIdx.x) * PIECE_BYTES;
    const u32 bytes = min(job.out_bytes - start, u64(PIECE_BYTES));
    with_number_type(max(job.count, job.out_bytes), [&](auto zero) {
        using Number = decltype(zero);
        const Number begin = job.slab_bytes.divide(Number(start)) * job.slab_items;
        const Number end = (job.slab_bytes.divide(Number(start + bytes - 1)) + 1) * job.slab_items;
#pragma unroll 1
        for (Number next = begin + threadIdx.x; next < end; next += LOADS * THREADS) {
            Number items[LOADS];
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i) items[i] = min(next + i * THREADS, end - 1);
            i64 offsets[LOADS][4];
            job.walk.offsets(items, offsets);
            Bits grad[LOADS];
            u64 rows[LOADS];
            job.load(offsets, grad, rows);
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i) {
                if (next + i * THREADS >= end || !job.lookup.accepts(rows[i])) continue;
                const u64 place = offsets[i][OUT] + rows[i] * job.row_step - start;
                if (place < bytes) elements[place / SIZE] = grad[i];
            }
        }
    });
    __syncthreads();

    const u32 vectors = bytes / sizeof(uint4), last = vectors * PER_VECTOR + threadIdx.x;
#pragma unroll
    for (u32 i = 0; i < VECTORS; ++i) {
        const u32 vector = i * THREADS + threadIdx.x;
        if (vector < vectors)
            __stwb(reinterpret_cast<uint4*>(job.out + start) + vector, piece[vector]);
    }
    if (last < bytes / SIZE) reinterpret_cast<Bits*>(job.out + start)[last] = elements[last];
}

KERNEL(THREADS, 4) scatter(PARAMETER Job job) {
    wait_for_earlier_work();
    i64 offsets[SCATTERED][4];
    const u32 dealt = job.walk.deal(job.count, offsets);
    Bits grad[SCATTERED];
    u64 rows[SCATTERED];
    job.load(offsets, grad, rows);
#pragma unroll
    for (u32 i = 0; i < SCATTERED; ++i) {
        if (i >= dealt || !job.lookup.accepts(rows[i])) continue;
        u8* const target = job.out + offsets[i][OUT] + i64(rows[i]) * job.row_step;
        const auto sum = [&] { return widened(Pack<1>::at(target)[0]) + widened(grad[i]); };
        Pack<1>{job.accumulates ? rounded(sum()) : grad[i]}.store(target);
    }
}
