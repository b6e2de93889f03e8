// A thread for each index sets the bit of its row, and raises the alarm if that was set already.
#include "lookup.cuh"
#include "walk.cuh"

struct Job {
    Lookup lookup;
    u32* seen;
    u64 count;
    Walk<2> walk;  // In the indices, and in the bits of `seen`.
};

KERNEL(THREADS, 4) mark_rows(PARAMETER Job job) {
    const u64 item = u64(blockIdx.x) * THREADS + threadIdx.x;
    if (item >= job.count) return;
    i64 offsets[2];
    job.walk.offsets(item, offsets);
    u64 rows[1];
    job.lookup.load_rows(rows, [&](u32) { return offsets[0]; });
    if (!job.lookup.accepts(rows[0])) return;
    const u64 place = offsets[1] + rows[0];
    const u32 bit = 1u << place % 32;
    if (atomicOr(job.seen + place / 32, bit) & bit) *job.lookup.alarm = 1;
}
