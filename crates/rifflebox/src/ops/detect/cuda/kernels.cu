// The steps of `detect` around NMS. Scoring is the one pass over the head: it leaves a score for
// each anchor, and copies the boxes of the few that pass to where NMS will look for them.
#include "stack.cuh"

#if IS_WIDE
using Real = double;
#else
using Real = float;
#endif

constexpr u32 BOX_CHANNELS = 4;

// `Census` in census.rs.
struct Census {
    u64 passing, odd;
    u32 excess;  // The bits of a float that is not negative, which have its order.
};

// Zero before and after the scoring pass.
struct Counters {
    Census census;
    u32 finished_blocks;
};

// `Job` in mod.rs. A "row" is what NMS takes for a box.
struct Job {
    Stack head;  // Its matrices have a row for each channel.
    Stack out_boxes, out_scores, out_classes, out_anchors;
    double score_threshold;
    u64 images, max_output;

    // By anchor, or with `multi_label` by anchor and class. Those that fail have a score of -∞.
    Real* scores;
    u32* best_classes;

    // By row. Without `chosen`, rows are anchors and the first two are the arrays above.
    Real* row_scores;
    u32* row_classes;
    Real* row_boxes;
    const i64* chosen;  // Where in `scores` each row is from.

    // Both are null without a census.
    Counters* counters;
    EarlyReport<Census>* report;

    u32 anchors, first_class, classes, angle_channel, columns, rows;
    u32 blocks_per_image;
    bool multi_label;

    template <u32 N, class Channel>
    DEVICE void load(Real (&values)[N], u32 image, u32 anchor, Channel channel_of) const {
        const Array array = head[image];
        array.load_numbers(values, [&](u32 i) {
            return channel_of(i) * array.row_stride + anchor * array.column_stride;
        });
    }

    DEVICE void copy_box(u32 image, u32 anchor, u64 row) const {
        Real numbers[BOX_CHANNELS + 1];
        load(numbers, image, anchor, [&](u32 i) { return i < BOX_CHANNELS ? i : angle_channel; });
#pragma unroll
        for (u32 i = 0; i <= BOX_CHANNELS; ++i) {
            if (i < columns) row_boxes[row * columns + i] = numbers[i];
        }
    }

    DEVICE Real if_passing(Real score) const {
        return score > Real(score_threshold) ? score : -infinity();
    }
};

struct Best {
    Real score = -infinity();
    u32 label = 0;

    // As in `max`, NaN wins, and so does the lower of two equal classes.
    DEVICE void take(const Best& other) {
        const bool wins_tie = other.score == score && other.label < label;
        if (other.score > score || wins_tie || isnan(other.score)) *this = other;
    }
};

// The best of every `TEAM`th class from `member` on. With `multi_label` it stores them all, and
// passes over NaN.
template <u32 TEAM, u32 LOADS>
DEVICE Best scan_classes(const Job& job, u32 image, u32 anchor, u32 member) {
    Real factor[1] = {1};
    if (job.first_class > BOX_CHANNELS) {
        job.load(factor, image, anchor, [](u32) { return BOX_CHANNELS; });
    }
    Best best;
    for (u32 first = member; first < job.classes; first += TEAM * LOADS) {
        // Repeating the last class changes nothing, and keeps branches away from the loads.
        const auto class_of = [&](u32 i) { return min(first + i * TEAM, job.classes - 1); };
        Real scores[LOADS];
        job.load(scores, image, anchor, [&](u32 i) { return job.first_class + class_of(i); });
#pragma unroll
        for (u32 i = 0; i < LOADS; ++i) {
            scores[i] *= factor[0];
            const bool spoils = isnan(scores[i]) && !job.multi_label;
            if (scores[i] > best.score || spoils) best = {scores[i], class_of(i)};
        }
        if (job.multi_label) {
            Real* const all = job.scores + (u64(image) * job.anchors + anchor) * job.classes;
#pragma unroll
            for (u32 i = 0; i < LOADS; ++i) all[class_of(i)] = job.if_passing(scores[i]);
        }
    }
    return best;
}

DEVICE void store_best(const Job& job, u32 image, u32 anchor, const Best& best) {
    if (job.multi_label) return;
    const u64 place = u64(image) * job.anchors + anchor;
    job.scores[place] = job.if_passing(best.score);
    job.best_classes[place] = best.label;
    if (job.chosen == nullptr && best.score > Real(job.score_threshold)) {
        job.copy_box(image, anchor, place);
    }
}

// Every thread of the grid calls this, with the best score of its anchor, or -∞ if it has none. The
// last block tells the host, which goes on while the later kernels run.
DEVICE void take_census(const Job& job, u32 image, u32 anchor, Real score) {
    if (job.counters == nullptr) return;
    Census& census = job.counters->census;
    const bool passes = score > Real(job.score_threshold);
    bool is_odd = false;
    if (passes) {
        Real box[BOX_CHANNELS];
        job.load(box, image, anchor, [](u32 i) { return i; });
        const bool is_at_origin = fabs(box[0]) <= 2 && fabs(box[1]) <= 2;
        is_odd = box[2] < 0 || box[3] < 0 ||
                 (is_at_origin && (box[2] > Real(1.5) || box[3] > Real(1.5)));
        if (double(score) > 1.001) atomicMax(&census.excess, __float_as_uint(float(score)));
    }
    const u64 passing = __syncthreads_count(passes), odd = __syncthreads_count(is_odd);
    if (threadIdx.x != 0) return;
    if (passing > 0) {
        atomicAdd(&census.passing, passing);
        if (odd > 0) atomicAdd(&census.odd, odd);
        __threadfence();
    }
    if (atomicInc(&job.counters->finished_blocks, gridDim.x - 1) != gridDim.x - 1) return;
    __threadfence();
    job.report->publish({atomicExch(&census.passing, 0), atomicExch(&census.odd, 0),
                         atomicExch(&census.excess, 0)});
}

// Where anchors are neighbours in memory, a thread takes one and a warp reads whole lines.
KERNEL(THREADS, 8) score_side_by_side(PARAMETER Job job) {
    wait_for_earlier_work();
    const u32 image = blockIdx.x / job.blocks_per_image;
    const u32 anchor = blockIdx.x % job.blocks_per_image * THREADS + threadIdx.x;
    Best best;
    if (anchor < job.anchors) {
        best = scan_classes<1, 16>(job, image, anchor, 0);
        store_best(job, image, anchor, best);
    }
    take_census(job, image, anchor, best.score);
}

// Where classes are, a team of lanes takes an anchor.
KERNEL(THREADS, 8) score_in_teams(PARAMETER Job job) {
    wait_for_earlier_work();
    const u32 image = blockIdx.x / job.blocks_per_image, member = threadIdx.x % LANES_PER_ANCHOR;
    const u32 anchor = blockIdx.x % job.blocks_per_image * (THREADS / LANES_PER_ANCHOR) +
                       threadIdx.x / LANES_PER_ANCHOR;
    Best best;
    if (anchor < job.anchors) best = scan_classes<LANES_PER_ANCHOR, 10>(job, image, anchor, member);
#pragma unroll
    for (u32 distance = LANES_PER_ANCHOR / 2; distance > 0; distance /= 2) {
        best.take({__shfl_xor_sync(ALL_LANES, best.score, distance),
                   __shfl_xor_sync(ALL_LANES, best.label, distance)});
    }
    if (member == 0 && anchor < job.anchors) store_best(job, image, anchor, best);
    take_census(job, image, anchor, member == 0 ? best.score : -infinity());
}

DEVICE u64 thread_index() {
    return u64(blockIdx.x) * THREADS + threadIdx.x;
}

DEVICE u32 anchor_of(const Job& job, u32 position) {
    return job.multi_label ? position / job.classes : position;
}

// A thread for each row that `topk` has chosen.
KERNEL(THREADS, 1) gather(PARAMETER Job job) {
    wait_for_earlier_work();
    const u64 row = thread_index();
    if (row >= job.images * job.rows) return;
    const u32 image = row / job.rows, position = job.chosen[row];
    job.row_classes[row] = job.multi_label ? position % job.classes
                                           : job.best_classes[u64(image) * job.anchors + position];
    job.copy_box(image, anchor_of(job, position), row);
}

// A thread for each place of the result. NMS has left the kept rows in `out_anchors`.
KERNEL(THREADS, 1) emit(PARAMETER Job job) {
    wait_for_earlier_work();
    if (thread_index() >= job.images * job.max_output) return;
    const u64 image = thread_index() / job.max_output;
    const u32 place = thread_index() % job.max_output;
    i64& anchor = job.out_anchors[image].at<i64>(place);

    Real numbers[BOX_CHANNELS + 1] = {}, score = 0;
    i64 label = -1;
    if (anchor >= 0) {
        const u64 row = image * job.rows + anchor;
        score = job.row_scores[row];
        label = job.row_classes[row];
#pragma unroll
        for (u32 i = 0; i <= BOX_CHANNELS; ++i) {
            if (i < job.columns) numbers[i] = job.row_boxes[row * job.columns + i];
        }
        if (job.chosen != nullptr) anchor = anchor_of(job, job.chosen[row]);
        if (job.columns == BOX_CHANNELS) {
#pragma unroll
            for (u32 axis = 0; axis < 2; ++axis) {
                const Real centre = numbers[axis], half = numbers[axis + 2] * Real(0.5);
                numbers[axis] = centre - half;
                numbers[axis + 2] = centre + half;
            }
        }
    }
    job.out_scores[image].at<Real>(place) = score;
    job.out_classes[image].at<i64>(place) = label;
#pragma unroll
    for (u32 i = 0; i <= BOX_CHANNELS; ++i) {
        if (i < job.columns) job.out_boxes[image].at<Real>(place, i) = numbers[i];
    }
}
