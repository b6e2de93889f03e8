// NMS of many boxes: make keys, sort by score and by placement, build a tree, decide, compact.
#include "decide.cuh"
#include "placement.cuh"
#include "results.cuh"
#include "tree.cuh"

DEVICE u32 thread_index() {
    return blockIdx.x * BUILD_THREADS + threadIdx.x;
}

// A thread for each row. The words that it writes are those that many.rs makes room for.
KERNEL(BUILD_THREADS, 1) make_keys(PARAMETER Job job) {
    wait_for_earlier_work();
    const u32 row = thread_index();
    const Candidate candidate(job, min(row, job.count - 1));
    const OutlineFrame frame = fit_frame(job.boxes, job.count, job.geometry);
    if (row == 0) *job.control = {{}, 0, frame};
    for (u32 word = row; word < job.cleared_words; word += gridDim.x * BUILD_THREADS) {
        job.kept_in_parts[word] = 0;
    }
    if (row >= job.count) return;
    const auto store = [&](u32* words, u64 key) {
        words[row] = u32(key);
        words[u64(job.count) + row] = u32(key >> 32);
    };
    if (job.scores.data == nullptr || job.scores.has_narrow_floats()) {
        job.score_words[row] = score_key(float(candidate.score));
    } else {
        store(job.score_words, score_key(candidate.score));
    }
    const Outline outline = outline_in(frame, candidate.shape, job.geometry);
    store(job.placement_words, placement_key(outline.bounds));
    if (job.has_groups()) job.placement_words[2ull * job.count + row] = tag_of(candidate.group);
}

// A warp for each entry of level 1. A thread also stores and checks the box of its rank: reading
// each box twice is faster than scattering them.
KERNEL(BUILD_THREADS, 1) build_leaves(PARAMETER Job job) {
    wait_for_earlier_work();
    const u32 index = thread_index();
    Entry entry = Entry::empty();
    u32 state = DROPPED;
    if (index < job.count) {
        const u32 placed_row = job.placed_rows[index], ranked_row = job.rows[index];
        const u32 rank = job.ranks[placed_row];
        const Candidate placed(job, placed_row), ranked(job, ranked_row);
        const Outline outline = job.outline_of(placed.shape);
        entry = {outline.bounds, {outline.area, outline.area, rank, tag_of(placed.group)}};
        ranked.store(job, index);
        state = ranked.state;
    }
    check_boxes(job, index, state);
    if (index < level_len(job, 0)) entry.store(job, 0, index);
    store_parent(job, 0, index, entry);
}

// A warp for each entry of level `job.levels`, which is the next to build.
KERNEL(BUILD_THREADS, 1) build_level(PARAMETER Job job) {
    wait_for_earlier_work();
    const u32 index = thread_index(), below = job.levels - 1;
    const bool exists = index < level_len(job, below);
    store_parent(job, below, index, exists ? Entry::load(job, below, index) : Entry::empty());
}

KERNEL(DECIDE_THREADS, DECIDE_BLOCKS) decide(PARAMETER Job job) {
    wait_for_earlier_work();
    decide_all<TreeSearch>(job);
}

// A block draws a part of the ranks, publishes one more than are kept there, and adds up the counts
// of the parts before. Those were drawn earlier, so their blocks are running. The grid has at most
// `COMPACT_THREADS` blocks.
KERNEL(COMPACT_THREADS, 1) compact(PARAMETER Job job) {
    __shared__ u32 drawn;
    wait_for_earlier_work();
    if (threadIdx.x == 0) drawn = atomicAdd(&job.counters().compaction_tickets, 1);
    __syncthreads();
    const u32 part = drawn, len = ((job.count - 1) / (gridDim.x * COMPACT_PART) + 1) * COMPACT_PART;
    const u32 begin = min(part * len, job.count), end = min(begin + len, job.count);

    u32 own = 0, in_part = 0, before = 0;
#pragma unroll 8
    for (u32 rank = begin + threadIdx.x; rank < end; rank += COMPACT_THREADS) {
        own += job.states[rank] == KEPT;
    }
    sum_before(own, in_part);
    if (threadIdx.x == 0) store_relaxed(job.kept_in_parts + part, in_part + 1);
    u32 published = threadIdx.x < part ? 0 : 1;
    while (published == 0) published = load_relaxed(job.kept_in_parts + threadIdx.x);
    sum_before(published - 1, before);

    const u32 placed = write_kept<COMPACT_PART / COMPACT_THREADS>(job, begin, end, before);
    if (threadIdx.x == 0 && part + 1 == gridDim.x) job.control->result = placed;
    if (is_last_block(&job.counters().finished_blocks, gridDim.x)) {
        finish(job, load_relaxed(&job.control->result));
    }
}
