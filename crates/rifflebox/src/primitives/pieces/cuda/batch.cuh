// Many copies in one launch. Each is a stack of runs, and has a range of the blocks to itself.
#pragma once
#include "segments.cuh"

struct Stack {
    const u8* source;
    u8* target;
    i64 steps[2];
    u32 runs, run_bytes;
    u16 segment_bytes, segments_per_block;
    u32 first_block;
};

struct BatchJob {
    u32 count;
    Stack stacks[MAX_BATCHED];
};

DEVICE void copy_batch(const BatchJob& job) {
    u32 own = 0;
    for (u32 after = job.count; own + 1 < after;) {
        const u32 middle = (own + after) / 2;
        (job.stacks[middle].first_block <= blockIdx.x ? own : after) = middle;
    }
    const Stack& stack = job.stacks[own];
    const u32 longest = stack.segment_bytes, per_run = (stack.run_bytes + longest - 1) / longest;
    const u32 first = (blockIdx.x - stack.first_block) * stack.segments_per_block;
    const u32 count = min(stack.runs * per_run - first, u32(stack.segments_per_block));
    const i64 span = (stack.runs - 1) * stack.steps[0];
    const Bounds bounds = {stack.source + min(span, i64(0)),
                           stack.source + max(span, i64(0)) + stack.run_bytes};
    copy_segments(count, longest, bounds, [&](u32 i) {
        const u32 run = (first + i) / per_run, done = (first + i) % per_run * longest;
        return Segment{stack.source + run * stack.steps[0] + done,
                       stack.target + run * stack.steps[1] + done,
                       min(stack.run_bytes - done, longest)};
    });
}
