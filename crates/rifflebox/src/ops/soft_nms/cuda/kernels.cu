// Soft-NMS in one block. Each pick is a pass over all boxes, in which a thread lowers the scores of
// its own rows and finds the best of them; the best of those is the next pick.
#include "candidates.cuh"
#include "decay.cuh"
#include "standing.cuh"

// `SoftJob` in mod.rs. The scratch of `nms` goes by row, and the picked rows go to `nms.out`.
struct SoftJob {
    Job nms;
    Array out_scores;
    double* scores;  // NaN for a box that is picked or gone.
    Decay decay;
};

DEVICE double gone() {
    return __longlong_as_double(~0ull >> 1);
}

DEVICE Standing standing_of(double score, u32 row) {
    return isnan(score) ? Standing::past_last() : Standing{score_key(score), row};
}

// Successive calls must alternate `turn`, so that one barrier is enough.
DEVICE Standing block_best(Standing standing, u32 turn) {
    __shared__ Standing of_warp[2][THREADS / WARP];
    standing = warp_best(standing);
    if (lane() == 0) of_warp[turn % 2][warp()] = standing;
    __syncthreads();
    return warp_best(of_warp[turn % 2][lane() % (THREADS / WARP)]);
}

struct Findings {
    u32 bad_row;
    Census census;
};

// Returns the best of this thread's rows, and adds what the checks find in them to `found`.
DEVICE Standing read_rows(const SoftJob& soft, Findings& found) {
    const Job& job = soft.nms;
    Standing best = Standing::past_last();
    Census census = {};
    for (u32 row = threadIdx.x; row < job.count; row += THREADS) {
        const Candidate candidate(job, row);
        if (candidate.state >= BAD_BOX && job.check) atomicMin(&found.bad_row, row);
        if (job.takes_census) census.add<Shape::Real>(job.boxes, row, job.geometry);
        const double score = candidate.state == UNDECIDED ? candidate.score : gone();
        candidate.store(job, row);
        job.bounds[row] = candidate.shape.outline(job.geometry).bounds;
        soft.scores[row] = score;
        best = smaller(best, standing_of(score, row));
    }
    census.add_warp_to(found.census);
    return best;
}

// Lets the box `pick` lower this thread's rows, and returns the best of them.
DEVICE Standing lower_rows(const SoftJob& soft, u32 pick) {
    constexpr u32 LOADS = 4;
    const Job& job = soft.nms;
    const Bounds reach = job.bounds[pick];
    Standing best = Standing::past_last();
    for (u32 first = threadIdx.x; first < job.count; first += LOADS * THREADS) {
        u32 meeting = 0;
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            const u32 row = first + i * THREADS, loaded = row < job.count ? row : first;
            const double score = soft.scores[loaded];
            const bool meets = reach.meets(job.bounds[loaded]) & !isnan(score);
            meeting |= (meets & (row < job.count)) << i;
            if (!meets) best = smaller(best, standing_of(score, loaded));
        }
        for (; meeting != 0; meeting &= meeting - 1) {
            const u32 row = first + lowest_bit(meeting) * THREADS;
            double score = soft.scores[row];
            if (job.group_at(row) == job.group_at(pick)) {
                const double iou = job.shapes[pick].overlap(job.shapes[row], job.geometry);
                if (iou > job.threshold) score = soft.decay.lower(score, iou);
                if (!(score > job.score_threshold)) score = gone();
                soft.scores[row] = score;
            }
            best = smaller(best, standing_of(score, row));
        }
    }
    return best;
}

KERNEL(THREADS, 1) pick_all(PARAMETER SoftJob soft) {
    __shared__ Findings found;
    const Job& job = soft.nms;
    if (threadIdx.x == 0) found = {NONE, {}};
    __syncthreads();
    u32 picked = 0, pick = block_best(read_rows(soft, found), 0).row;
    const bool is_refused = found.bad_row != NONE || !found.census.is_plausible(job.count);
    while (!is_refused && pick != NONE && picked < job.max_output) {
        if (threadIdx.x == pick % THREADS) {
            job.out.at<i64>(picked) = pick;
            if (soft.decay.rounds_to_f32) {
                soft.out_scores.at<float>(picked) = soft.scores[pick];
            } else {
                soft.out_scores.at<double>(picked) = soft.scores[pick];
            }
            soft.scores[pick] = gone();
        }
        ++picked;
        pick = block_best(lower_rows(soft, pick), picked).row;
    }
    if (threadIdx.x == 0) *job.report = make_report(job, picked, found.bad_row, found.census);
}
