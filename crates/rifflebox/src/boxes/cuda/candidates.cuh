// Reading a box with its score and group from the caller's arrays.
#pragma once
#include "job.cuh"

// The scores of the rows `row_of(i)`. Without scores all are equal, so rows keep their order.
template <class Score, u32 N, class Row>
DEVICE void load_scores(const Job& job, Score (&scores)[N], Row row_of) {
    if (job.scores.data != nullptr) {
        return job.scores.load_numbers(scores,
                                       [&](u32 i) { return row_of(i) * job.scores.row_stride; });
    }
#pragma unroll
    for (u32 i = 0; i < N; ++i) scores[i] = 0;
}

DEVICE double load_score(const Job& job, u32 row) {
    double score[1];
    load_scores(job, score, [&](u32) { return row; });
    return score[0];
}

// Keys that rise as scores fall. Adding zero turns -0 into +0.
DEVICE u32 score_key(float score) {
    const u32 bits = __float_as_uint(score + 0.0f);
    return bits >> 31 == 0 ? bits ^ (~0u >> 1) : bits;
}

DEVICE u64 score_key(double score) {
    const u64 bits = __double_as_longlong(score + 0.0);
    return bits >> 63 == 0 ? bits ^ (~0ull >> 1) : bits;
}

DEVICE double score_of(u64 key) {
    return __longlong_as_double(key >> 63 == 0 ? key ^ (~0ull >> 1) : key);
}

struct Candidate {
    Shape shape;  // Empty unless the box takes part.
    double score;
    i64 group;
    State state;

    DEVICE Candidate(const Job& job, u32 row) : score(load_score(job, row)) {
        const bool has_group = read_group(job, row);
        state = !shape.read(job.boxes, row, job.geometry) ? BAD_BOX
                : isnan(score)                            ? BAD_SCORE
                : !has_group                              ? BAD_GROUP
                : score <= job.score_threshold            ? DROPPED
                                                          : UNDECIDED;
        if (state != UNDECIDED) shape = Shape::empty();
    }

    DEVICE void store(const Job& job, u32 rank) const {
        job.shapes[rank] = shape;
        job.states[rank] = state;
        if (job.has_groups()) job.ranked_groups[rank] = group;
    }

  private:
    // False for a float that no `i64` equals.
    DEVICE bool read_group(const Job& job, u32 row) {
        const auto offset = [&](u32) { return row * job.groups.row_stride; };
        if (job.has_groups() && job.groups.dtype >= DType::F16) {
            double value[1];
            job.groups.load_floats(value, offset);
            const bool is_whole = fabs(value[0]) < 0x1p63 && trunc(value[0]) == value[0];
            group = is_whole ? i64(value[0]) : 0;
            return is_whole;
        }
        i64 value[1] = {0};
        if (job.has_groups()) job.groups.load_integers(value, offset);
        group = value[0];
        return true;
    }
};

// Notes what the checks find in the box of rank `index`, and in that of row `index`. The whole warp
// calls it, also past the last box.
DEVICE void check_boxes(const Job& job, u32 index, u32 state) {
    if (job.check && state >= BAD_BOX)
        atomicMax(&job.counters().inverted_bad_row, ~job.rows[index]);
    if (!job.takes_census) return;
    Census census = {};
    if (index < job.count) census.add<Shape::Real>(job.boxes, index, job.geometry);
    census.add_warp_to(job.counters().census);
}
