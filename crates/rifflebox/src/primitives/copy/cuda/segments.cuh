// Copying runs that keep their order, whatever the alignment of their two ends.
//
// Long runs are cut into segments. Each of a block's first threads finds one segment; the block
// stages them all, and shifts the bytes into the target's vectors as it reads them back.
#pragma once
#include "staging.cuh"

struct Segment {
    const u8* source;  // Null stands for zeros.
    u8* target;
    u32 bytes;
};

// An origin of `NONE` stands for zeros.
struct ShiftingReader {
    DEVICE uint4 vector(u32 origin, u32 start) const {
        if (origin == NONE) return {};
        const u32 offset = origin + start;
        if (offset % VECTOR == 0) return staged<uint4>(offset);
        const u32* words = &staged<u32>(offset / 4 * 4);
        const auto word = [&](u32 i) {
            return __funnelshift_r(words[i], words[i + 1], offset * 8);
        };
        return {word(0), word(1), word(2), word(3)};
    }

    DEVICE u8 unit(u32 origin, u32 start) const {
        return origin == NONE ? 0 : staged<u8>(origin + start);
    }
};

// Copies `count` segments of at most `longest` bytes. Thread i, below `count`, calls `find(i)`.
template <class Find>
DEVICE void copy_segments(u32 count, u32 longest, Bounds bounds, Find find) {
    __shared__ Segment segments[MAX_SEGMENTS];
    u32 misalignment = 0;
    if (threadIdx.x < count) {
        const Segment own = segments[threadIdx.x] = find(threadIdx.x);
        misalignment = skew(own.source) | skew(own.target) | own.bytes % VECTOR;
    }
    const bool is_ragged = __syncthreads_or(misalignment);
    const auto vectors = SmallDivisor::of((longest + VECTOR - 1) / VECTOR + is_ragged);
    const auto offset = [&](u32 i) {
        return i * vectors.value * VECTOR + skew(segments[i].source);
    };

    stage_runs(whole_block(), count, vectors, bounds, [&](u32 i) {
        return SourceRun{segments[i].source, segments[i].source ? segments[i].bytes : 0, offset(i)};
    });
    finish_staging();
    const auto locate = [&](u32 i) {
        return TargetRun{segments[i].target, segments[i].bytes,
                         segments[i].source ? offset(i) : NONE};
    };
    write_runs<u8, VECTOR>(whole_block(), count, vectors, is_ragged, locate, ShiftingReader());
}
