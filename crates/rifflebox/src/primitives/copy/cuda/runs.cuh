// A copy of runs in the target's order, from rows that indices may choose.
//
// Short or aligned runs go straight through registers: a thread finds a few units of up to 16
// bytes, loads them all, and stores them. Where the same indices pick from many tables, it finds
// one narrow unit, and takes that from several of them. Long ragged runs go as segments.
#pragma once
#include "lookup.cuh"
#include "segments.cuh"

struct RunJob {
    const u8* source;
    u8* target;
    Bounds bounds;
    Lookup lookup;  // Absent for a plain copy.
    i64 row_step;
    u64 count;     // Of units or segments.
    Walk<3> walk;  // In the source, the target and the indices. Axis 0 is the run, if that is cut.

    // For repeated units: from one to the next in their numbers, the source and the target.
    u64 period;
    i64 period_steps[2];

    // For segments.
    u64 run_bytes;
    Divisor segments_per_run;
    u32 segment_bytes, segments_per_block;

    template <class Number, u32 N>
    DEVICE void find(Number (&items)[N], const u8* (&sources)[N], u8* (&targets)[N]) const {
        i64 offsets[N][3];
        walk.offsets(items, offsets);
        locate(offsets, sources, targets);
    }

    // The source of an item whose index is out of range is null.
    template <u32 N>
    DEVICE void locate(const i64 (&offsets)[N][3], const u8* (&sources)[N],
                       u8* (&targets)[N]) const {
#pragma unroll
        for (u32 i = 0; i < N; ++i) {
            sources[i] = source + offsets[i][0];
            targets[i] = target + offsets[i][1];
        }
        if (!lookup.indices.data) return;
        u64 rows[N];
        lookup.load_rows(rows, [&](u32 i) { return offsets[i][2]; });
#pragma unroll
        for (u32 i = 0; i < N; ++i) {
            sources[i] = lookup.accepts(rows[i]) ? sources[i] + i64(rows[i]) * row_step : nullptr;
        }
    }
};

template <class Unit>
DEVICE void copy_units(const RunJob& job) {
    i64 offsets[UNITS_PER_THREAD][3];
    const u32 dealt = job.walk.deal(job.count, offsets);
    const u8* sources[UNITS_PER_THREAD];
    u8* targets[UNITS_PER_THREAD];
    job.locate(offsets, sources, targets);

    Unit units[UNITS_PER_THREAD];
#pragma unroll
    for (u32 i = 0; i < UNITS_PER_THREAD; ++i) {
        units[i] = sources[i] ? __ldca(reinterpret_cast<const Unit*>(sources[i])) : Unit();
    }
#pragma unroll
    for (u32 i = 0; i < UNITS_PER_THREAD; ++i) {
        if (i < dealt) __stwb(reinterpret_cast<Unit*>(targets[i]), units[i]);
    }
}

template <class Unit>
DEVICE void copy_repeated_units(const RunJob& job) {
    const u64 item = u64(blockIdx.x) * THREADS + threadIdx.x;
    if (item >= job.period) return;
    const u8* sources[1];
    u8* targets[1];
    with_number_type(job.period, [&](auto zero) {
        decltype(zero) items[] = {decltype(zero)(item)};
        job.find(items, sources, targets);
    });
    const u64 left = job.count - item;
    Unit units[REPEATS] = {};
#pragma unroll
    for (u32 i = 0; i < REPEATS; ++i) {
        const u8* source = sources[0] + i * job.period_steps[0];
        if (sources[0] && i * job.period < left) units[i] = *reinterpret_cast<const Unit*>(source);
    }
#pragma unroll
    for (u32 i = 0; i < REPEATS; ++i) {
        u8* target = targets[0] + i * job.period_steps[1];
        if (i * job.period < left) *reinterpret_cast<Unit*>(target) = units[i];
    }
}

DEVICE void copy_segments(const RunJob& job) {
    const u64 first = u64(blockIdx.x) * job.segments_per_block;
    const u32 count = min(job.count - first, u64(job.segments_per_block));
    copy_segments(count, job.segment_bytes, job.bounds, [&](u32 i) {
        Segment segment;
        with_number_type(job.count, [&](auto zero) {
            using Number = decltype(zero);
            Number items[] = {Number(first + i)};
            const Divisor& per_run = job.segments_per_run;
            const u64 done =
                (items[0] - per_run.divide(items[0]) * per_run.value) * job.segment_bytes;
            const u8* sources[1];
            u8* targets[1];
            job.find(items, sources, targets);
            segment = {sources[0], targets[0],
                       u32(min(job.run_bytes - done, u64(job.segment_bytes)))};
        });
        return segment;
    });
}
