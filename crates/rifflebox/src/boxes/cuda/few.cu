// NMS of few boxes, or of a batch of such images, in two launches with a team of blocks for each
// image: rank, and decide. A search is a plain scan of the better boxes, which at this size costs
// less than building anything.
//
// In a batch, boxes below the score threshold are never ranked, so that the thousands of anchors
// that see nothing cost only a look at their scores.
#include "decide.cuh"
#include "rank.cuh"
#include "results.cuh"
#include "scan.cuh"
#include "stack.cuh"

// `Images` in few.rs.
struct Images {
    Job first;  // That of the first image. The scratch of the others follows its own.
    i64 boxes_step, scores_step, groups_step, out_step;  // In bytes.
    i64 count_stride;
    const u32* rows_in_use;  // For each image, or null if all are.
    u32 limit;               // Only the best of an image's boxes take part.
    u32 team;

    DEVICE u32 member() const { return blockIdx.x % team; }

    DEVICE Job job() const {
        const u64 index = blockIdx.x / team, offset = index * limit;
        Job job = first;
        job.boxes = Stack{first.boxes, boxes_step}[index];
        job.scores = Stack{first.scores, scores_step}[index];
        job.groups = Stack{first.groups, groups_step}[index];
        job.out = Stack{first.out, out_step}[index];
        job.out_count += i64(index) * count_stride;
        if (rows_in_use != nullptr) job.count = rows_in_use[index];
        job.control += index;
        job.rows += offset;
        job.states += offset;
        job.shapes += offset;
        job.ranked_groups += offset;
        job.bounds += offset;
        job.labels += offset;
        job.kept_ranks += index * min(limit, job.max_output);
        return job;
    }
};

KERNEL(RANK_THREADS, RANK_BLOCKS) rank(PARAMETER Images images) {
    __shared__ Standing pivots[MOST_STRETCHES];
    wait_for_earlier_work();
    const Job job = images.job();
    const u32 rows = min(max(job.count / images.team, LEAST_STRETCH), MEMBERS / 4);
    const u32 stretches = min(max(job.count / rows, 1), MOST_STRETCHES);
    if (images.member() >= stretches) return;
    if (threadIdx.x + 1 < stretches) {
        pivots[threadIdx.x] = pivot_at(job, threadIdx.x, job.count / (stretches - 1));
    }
    const OutlineFrame frame =
        job.count == 0 ? OutlineFrame::plain() : fit_frame(job.boxes, job.count, job.geometry);
    if (images.member() == 0 && threadIdx.x == 0) {
        job.control->counters = {};
        job.control->frame = frame;
    }
    __syncthreads();

    // The checks, and `merge_boxes`, need a state for every row.
    const bool ranks_all = job.report != nullptr || isnan(job.score_threshold);
    const Standing bar =
        ranks_all ? Standing::past_last() : Standing{score_key(job.score_threshold), 0};
    for (u32 index = images.member(); index < stretches; index += images.team) {
        const Standing begin = index == 0 ? Standing::first() : pivots[index - 1];
        if (index > 0 && !(begin < bar)) continue;
        const Stretch stretch = stretch_from(begin, pivots, stretches - 1, bar);
        const u32 end = rank_stretch(job, stretch, images.limit, frame);
        if (threadIdx.x == 0 && !(stretch.end < bar)) job.control->result = end;
    }
}

// The last block of a team to finish writes the image's result.
KERNEL(DECIDE_THREADS, DECIDE_BLOCKS) decide(PARAMETER Images images) {
    wait_for_earlier_work();
    Job job = images.job();
    job.count = job.control->result;
    const u32 checkers = job.report != nullptr && job.check ? job.count / DECIDE_THREADS + 1 : 0;
    // With a limit, most ranks beyond twice that would be decided in vain.
    const u32 at_once = job.greedy ? min(job.count, 2 * job.max_output) : job.count;
    const u32 blocks = min(images.team, at_once / BATCH + 1 + checkers);
    if (images.member() >= blocks) return;
    for (u32 part = images.member(); part < checkers; part += blocks) {
        const u32 rank = part * DECIDE_THREADS + threadIdx.x;
        check_boxes(job, rank, rank < job.count ? load_relaxed(job.states + rank) : DROPPED);
    }
    decide_all<Scan>(job);
    if (!is_last_block(&job.counters().finished_blocks, blocks)) return;
    finish(job, write_kept<WRITE_STEPS>(job, 0, job.count, 0));
}

// For images that have no box, or no room for one.
KERNEL(COMPACT_THREADS, 1) pad(PARAMETER Images images) {
    finish(images.job(), 0);
}
