// NMS of many boxes: make keys, sort by score and by placement, build a tree, decide, compact.
#include "candidates.cuh"
#include "compact.cuh"
#include "placement.cuh"
#include "tree.cuh"

DEVICE u32 thread_index() {
    return blockIdx.x * BUILD_THREADS + threadIdx.x;
}

// A thread for each row. The words that it writes are those that many.rs makes room for.
KERNEL(BUILD_THREADS, 1) make_keys(PARAMETER Job job) {
    const u32 row = thread_index();
    if (row >= job.count) return;
    const auto store = [&](u32* words, u64 key) {
        words[row] = u32(key);
        words[u64(job.count) + row] = u32(key >> 32);
    };
    const Candidate candidate(job, row);
    if (job.scores.data == nullptr || job.scores.has_narrow_floats()) {
        job.score_words[row] = score_key(float(candidate.score));
    } else {
        store(job.score_words, score_key(candidate.score));
    }
    store(job.placement_words, placement_key(candidate.shape.outline(job.geometry).bounds));
    if (job.has_groups()) job.placement_words[2ull * job.count + row] = tag_of(candidate.group);
}

// A thread for each rank.
KERNEL(BUILD_THREADS, 1) gather_by_rank(PARAMETER Job job) {
    const u32 rank = thread_index();
    if (rank >= job.count) return;
    const u32 row = job.rows[rank];
    job.ranks[row] = rank;
    Candidate(job, row).store(job, rank);
}

// A warp for each entry of level 1.
KERNEL(BUILD_THREADS, 1) build_leaves(PARAMETER Job job) {
    const u32 index = thread_index();
    Entry entry = Entry::empty();
    if (index < job.count) {
        const u32 rank = job.ranks[job.placed_rows[index]];
        const Query box(job, rank);
        entry = {box.outline.bounds, {box.outline.area, box.outline.area, rank, box.tag}};
    }
    if (index < level_len(job, 0)) entry.store(job, 0, index);
    store_parent(job, 0, index, entry);
}

// A warp for each entry of level `job.levels`, which is the next to build.
KERNEL(BUILD_THREADS, 1) build_level(PARAMETER Job job) {
    const u32 index = thread_index(), below = job.levels - 1;
    const bool exists = index < level_len(job, below);
    store_parent(job, below, index, exists ? Entry::load(job, below, index) : Entry::empty());
}

KERNEL(DECIDE_THREADS, DECIDE_BLOCKS) decide(PARAMETER Job job) {
    decide_all<TreeSearch>(job);
}
