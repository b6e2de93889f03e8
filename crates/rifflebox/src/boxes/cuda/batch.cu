// NMS of a whole batch in two launches, with a team of blocks for each image. It is the method of
// few.cu, but boxes below the score threshold are never ranked, so that the thousands of anchors
// that see nothing cost one pass over their scores.
#include "rank.cuh"
#include "scan.cuh"
#include "stack.cuh"

// What the blocks of a team tell each other.
struct Board {
    Progress progress;
    u32 ranked;
    u32 finished_blocks;
};

// `BatchJob` in batch.rs.
struct BatchJob {
    Job first;  // That of the first image. The scratch of the others follows its own.
    i64 boxes_step, scores_step, groups_step, out_step;  // In bytes.
    Array counts;
    Board* boards;
    const u32* rows_in_use;  // For each image, or null if all are.
    u64 width;               // Of an image's result.
    u32 limit;               // Only the best of an image's boxes take part.
    u32 team;
    u32 rows_per_pivot;

    DEVICE u32 image() const { return blockIdx.x / team; }
    DEVICE u32 member() const { return blockIdx.x % team; }

    DEVICE Job job() const {
        const u64 index = image(), offset = index * limit;
        Job job = first;
        job.boxes = Stack{first.boxes, boxes_step}[index];
        job.scores = Stack{first.scores, scores_step}[index];
        job.groups = Stack{first.groups, groups_step}[index];
        job.out = Stack{first.out, out_step}[index];
        if (rows_in_use != nullptr) job.count = rows_in_use[index];
        job.progress = &boards[index].progress;
        job.rows += offset;
        job.states += offset;
        job.shapes += offset;
        job.ranked_groups += offset;
        job.bounds += offset;
        job.labels += offset;
        return job;
    }
};

// Puts the pivots that pass the score threshold in order, between the top and the threshold.
// Returns how many stretches they make.
DEVICE u32 set_fences(const Job& job, u32 rows_per_pivot, Standing* pivots, Standing* fences) {
    __shared__ u32 passing;
    if (threadIdx.x == 0) passing = 0;
    __syncthreads();
    const Standing bar = isnan(job.score_threshold) ? Standing::past_last()
                                                    : Standing{score_key(job.score_threshold), 0};
    const bool has_pivot = threadIdx.x * rows_per_pivot < job.count;
    const Standing own = has_pivot ? pivot_at(job, threadIdx.x, rows_per_pivot) : bar;
    if (own < bar) pivots[atomicAdd(&passing, 1)] = own;
    __syncthreads();
    if (own < bar) {
        u32 place = 1;
        for (u32 other = 0; other < passing; ++other) place += pivots[other] < own;
        fences[place] = own;
    }
    if (threadIdx.x == 0) {
        fences[0] = Standing::first();
        fences[passing + 1] = bar;
    }
    __syncthreads();
    return passing + 1;
}

KERNEL(RANK_THREADS, 2) rank(PARAMETER BatchJob batch) {
    __shared__ Standing members[RANK_THREADS], fences[RANK_THREADS + 2];
    wait_for_earlier_work();
    const Job job = batch.job();
    Board& board = batch.boards[batch.image()];
    if (batch.member() == 0 && threadIdx.x == 0) {
        board.progress = {0, 0};
        board.finished_blocks = 0;
    }
    const u32 stretches = set_fences(job, batch.rows_per_pivot, members, fences);
    for (u32 index = batch.member(); index < stretches; index += batch.team) {
        const Stretch stretch = {fences[index], fences[index + 1]};
        const u32 ranked = min(rank_stretch(job, stretch, members, batch.limit), batch.limit);
        if (ranked == batch.limit || index + 1 == stretches) {
            // Several blocks may reach the limit, and they all store the same.
            if (threadIdx.x == 0) board.ranked = ranked;
            return;
        }
    }
}

DEVICE void pad(const BatchJob& batch, const Job& job, u32 count) {
    i64* const out = static_cast<i64*>(job.out.data);
    for (u64 place = count + threadIdx.x; place < batch.width; place += blockDim.x) {
        out[i64(place) * job.out.row_stride] = -1;
    }
    if (threadIdx.x == 0) batch.counts.at<i64>(batch.image()) = count;
}

// Writes the rows of the kept boxes in rank order, and counts them.
DEVICE u32 compact_in_block(const Job& job) {
    __shared__ u32 kept_in_warp[BATCH];
    u32 placed = 0;
    for (u32 first = 0; first < job.count && placed < job.max_output; first += DECIDE_THREADS) {
        const u32 rank = first + threadIdx.x;
        const u32 row = rank < job.count ? job.rows[rank] : 0;
        const bool is_kept = rank < job.count && load_relaxed(job.states + rank) == KEPT;
        const u32 kept_lanes = lanes_where(is_kept);
        if (lane() == 0) kept_in_warp[warp()] = __popc(kept_lanes);
        __syncthreads();
        const u32 of_lane = lane() < BATCH ? kept_in_warp[lane()] : 0;
        const u32 place =
            placed + warp_sum(lane() < warp() ? of_lane : 0) + lanes_before(kept_lanes);
        if (is_kept && place < job.max_output) job.out.at<i64>(place) = row;
        placed += warp_sum(of_lane);
        __syncthreads();
    }
    return min(placed, job.max_output);
}

// The last block of a team to finish writes the image's result.
KERNEL(DECIDE_THREADS, DECIDE_BLOCKS) decide(PARAMETER BatchJob batch) {
    wait_for_earlier_work();
    Job job = batch.job();
    Board& board = batch.boards[batch.image()];
    job.count = board.ranked;
    const u32 needed_blocks = min(batch.team, job.count / BATCH + 1);
    if (batch.member() >= needed_blocks) return;
    decide_all<Scan>(job);
    if (!is_last_block(&board.finished_blocks, needed_blocks)) return;
    pad(batch, job, compact_in_block(job));
}

// For images that were solved one by one, each with a report. Without reports, none has a box.
KERNEL(COMPACT_THREADS, 1) pad_reported(PARAMETER BatchJob batch) {
    const Report* reports = batch.first.report;
    pad(batch, batch.job(), reports == nullptr ? 0 : reports[batch.image()].kept);
}
