// The weighted means of boxes that have their owners. Rows are sorted by owner, and a warp for each
// kept box adds its members' steps in the order of their rows, as the CPU does.
#pragma once
#include "merge.cuh"

DEVICE double score_at(const Job& job, u32 row) {
    return job.scores.data == nullptr ? 1 : load_score(job, row);
}

DEVICE bool is_weight(double score) {
    return score >= 0 && score < infinity();
}

// A thread for each row. Those without an owner sort last.
KERNEL(THREADS, 1) make_keys(PARAMETER MergeJob merge) {
    const Job& job = merge.nms;
    const u32 row = thread_index();
    if (row >= job.count) return;
    const i64 owner = merge.owners.at<i64>(row);
    merge.keys[row] = owner < 0 ? merge.kept : u32(owner);
    if (owner >= 0 && !is_weight(score_at(job, row))) atomicMax(merge.inverted_bad_row, ~row);
}

// A warp for each kept box.
KERNEL(THREADS, 1) average(PARAMETER MergeJob merge) {
    const Job& job = merge.nms;
    const u32 place = blockIdx.x * (THREADS / WARP) + warp();
    if (place >= merge.kept) return;
    if (place == 0 && lane() == 0 && merge.report != nullptr)
        *merge.report = ~*merge.inverted_bad_row;
    u32 first = 0;
    for (u32 end = job.count; first < end;) {
        const u32 middle = (first + end) / 2;
        if (merge.sorted_keys[middle] < place) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    const u32 owner = job.out.at<i64>(place);
    const Shape own = shape_at(job, owner);
    Row numbers = Row::of(job.boxes, owner), sum = {};
    double total = 0;
    for (u32 members = ALL_LANES; members == ALL_LANES; first += WARP) {
        const u32 at = first + lane();
        const bool is_member = at < job.count && merge.sorted_keys[at] == place;
        const u32 row = is_member ? merge.sorted_rows[at] : owner;
        const double score = score_at(job, row), weight = score / score_at(job, owner);
        const Shape shape = shape_at(job, row);
        const Row steps = step(own, numbers, shape, Row::of(job.boxes, row), job.geometry);
        members = lanes_where(is_member);
        for (u32 left = lanes_where(is_member && is_weight(score)); left != 0; left &= left - 1) {
#pragma unroll
            for (u32 column = 0; column < COLUMNS; ++column) {
                sum[column] += __shfl_sync(ALL_LANES, weight * steps[column], lowest_bit(left));
            }
            total += __shfl_sync(ALL_LANES, weight, lowest_bit(left));
        }
    }
    Row mean = numbers;
#pragma unroll
    for (u32 column = 0; column < COLUMNS; ++column) {
        if (total > 0 && sum[column] != 0) mean[column] += sum[column] / total;
    }
    if (is_good_mean(mean, job.geometry)) numbers = mean;
    if (lane() == 0) merge.boxes.write(place, numbers);
}
