// The weighted means of boxes that have their owners. Rows are sorted by owner, and a warp for each
// kept box adds its members' steps in the order of their rows, as the CPU does.
#include "joining.cuh"

// `MeanJob` in mean.rs.
struct MeanJob {
    Array boxes, scores, indices, owners;
    BoxWriter out;
    Geometry geometry;
    u32 count, kept;
    u32* keys;
    const u32* sorted_keys;
    const u32* sorted_rows;
    u32* inverted_bad_row;  // Zero at the start.
    u32* report;            // The first bad row or `NONE`. Null if nobody waits for it.
};

DEVICE double score_at(const MeanJob& job, u32 row) {
    double score[1] = {1};
    if (job.scores.data != nullptr) job.scores.load_row(score, row);
    return score[0];
}

DEVICE bool is_weight(double score) {
    return score >= 0 && score < infinity();
}

// A thread for each row. Those without an owner sort last.
KERNEL(THREADS, 1) make_keys(PARAMETER MeanJob job) {
    const u32 row = blockIdx.x * THREADS + threadIdx.x;
    if (row >= job.count) return;
    const i64 owner = job.owners.at<i64>(row);
    job.keys[row] = owner < 0 ? job.kept : u32(owner);
    if (owner >= 0 && !is_weight(score_at(job, row))) atomicMax(job.inverted_bad_row, ~row);
}

// A warp for each kept box.
KERNEL(THREADS, 1) average(PARAMETER MeanJob job) {
    const u32 place = blockIdx.x * (THREADS / WARP) + warp();
    if (place >= job.kept) return;
    if (place == 0 && lane() == 0 && job.report != nullptr) *job.report = ~*job.inverted_bad_row;
    u32 first = 0;
    for (u32 end = job.count; first < end;) {
        const u32 middle = (first + end) / 2;
        if (job.sorted_keys[middle] < place) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    const u32 owner = job.indices.at<i64>(place);
    Shape own;
    own.read(job.boxes, owner, job.geometry);
    Row numbers = Row::of(job.boxes, owner), sum = {};
    double total = 0;
    for (u32 members = ALL_LANES; members == ALL_LANES; first += WARP) {
        const u32 at = first + lane();
        const bool is_member = at < job.count && job.sorted_keys[at] == place;
        const u32 row = is_member ? job.sorted_rows[at] : owner;
        const double score = score_at(job, row), weight = score / score_at(job, owner);
        Shape shape;
        shape.read(job.boxes, row, job.geometry);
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
    if (lane() == 0) job.out.write(place, numbers);
}
