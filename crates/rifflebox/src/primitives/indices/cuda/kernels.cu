// The first index that is out of range: one launch finds its position, and a second its value.
#include "lookup.cuh"
#include "walk.cuh"

struct Report {
    u64 is_found, position, value;
};

struct Job {
    Lookup lookup;
    u64 count;
    Walk<2> walk;     // In the indices and in row-major positions.
    u64* first_item;  // Its complement, so that zero stands for none.
    Report* report;
};

KERNEL(THREADS, 4) find_first_bad(PARAMETER Job job) {
    const u64 stride = u64(gridDim.x) * THREADS;
    for (u64 item = blockIdx.x * THREADS + threadIdx.x; item < job.count; item += stride) {
        i64 offsets[2];
        job.walk.offsets(item, offsets);
        u64 rows[1];
        job.lookup.load_rows(rows, [&](u32) { return offsets[0]; });
        if (job.lookup.accepts(rows[0])) continue;
        atomicMax(job.first_item, ~item);
        return;
    }
}

KERNEL(1, 1) report_first_bad(PARAMETER Job job) {
    if (*job.first_item == 0) return;
    i64 offsets[2];
    job.walk.offsets(~*job.first_item, offsets);
    u64 values[1];
    job.lookup.indices.load_integers(values, [&](u32) { return offsets[0]; });
    *job.report = {1, u64(offsets[1]), values[0]};
}
