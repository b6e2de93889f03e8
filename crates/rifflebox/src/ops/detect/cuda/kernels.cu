// The steps of `detect` around NMS.
//
// Scoring is the one pass over the head. Each tile lists its finds, and stores nothing for other
// anchors. `gather` joins the lists, in the order of anchor and class, and decodes their boxes.
//
// The host cannot know how many candidates there will be, so the rows may not suffice. Then
// `narrow` first finds the lowest score that gets one, digit by digit, from histograms of the
// finds.
#include "job.cuh"

static_assert(sizeof(Tally) == 28 && sizeof(Total) == 32 && sizeof(Cut) == 16 + 4 * DIGITS);
static_assert(sizeof(Find) == (IS_WIDE ? 24 : 16));

// `Thresholds` in mod.rs. A launch carries them by value, so that a graph can capture it.
struct Thresholds {
    double* target;
    u64 count;
    double values[THRESHOLDS_PER_LAUNCH];
};

KERNEL(THREADS, 1) store_thresholds(PARAMETER Thresholds thresholds) {
    wait_for_earlier_work();
    for (u32 index = threadIdx.x; index < thresholds.count; index += THREADS) {
        thresholds.target[index] = thresholds.values[index];
    }
}

// What one anchor comes to. All lanes of a team get the same.
struct Verdict {
    Best best;
    u32 candidates = 0;
    Real highest = -infinity();  // Of its scores, whether they are candidates or not.
};

template <u32 TEAM>
DEVICE void join_team(Best& best) {
#pragma unroll
    for (u32 distance = TEAM / 2; distance > 0; distance /= 2) {
        best.take({__shfl_xor_sync(ALL_LANES, best.value, distance),
                   __shfl_xor_sync(ALL_LANES, best.label, distance)});
    }
}

template <u32 TEAM, u32 LOADS>
DEVICE Verdict judge(const Head& head, const Anchor& anchor) {
    const u32 member = threadIdx.x % TEAM;
    const Real objectness = anchor.objectness();
    Verdict verdict;
    if (!head.multi_label) {
        Best best = anchor.best_key<TEAM, LOADS>(member, objectness);
        join_team<TEAM>(best);
        if (!anchor.may_pass(best.value)) return verdict;
        best.value = anchor.score(best.value, objectness);
        return {best, head.is_candidate(best.label, best.value), best.value};
    }
    u32 ranges = 0;
    anchor.for_each_score<TEAM, LOADS>(member, head.classes, objectness,
                                       [&](u32 label, Real score) {
                                           verdict.highest = larger(score, verdict.highest);
                                           if (!head.is_candidate(label, score)) return;
                                           verdict.best.take({score, label});
                                           ++verdict.candidates;
                                           ranges |= 1u << (label >> head.range_bits());
                                       });
    join_team<TEAM>(verdict.best);
#pragma unroll
    for (u32 distance = TEAM / 2; distance > 0; distance /= 2) {
        verdict.candidates += __shfl_xor_sync(ALL_LANES, verdict.candidates, distance);
        ranges |= __shfl_xor_sync(ALL_LANES, ranges, distance);
        verdict.highest =
            larger(__shfl_xor_sync(ALL_LANES, verdict.highest, distance), verdict.highest);
    }
    if (verdict.candidates > 1) verdict.best.label = ranges;
    return verdict;
}

DEVICE void clear_cut(const Job& job) {
    Cut& cut = job.cuts[job.image()];
    for (u32 digit = threadIdx.x; digit < DIGITS; digit += THREADS) cut.histogram[digit] = 0;
    if (threadIdx.x == 0) cut.key = 0, cut.remaining = job.rows, cut.finished_blocks = 0;
}

template <u32 TEAM, u32 LOADS>
DEVICE void score_tile(const Job& job) {
    __shared__ Tally tally;
    wait_for_earlier_work();
    if (threadIdx.x == 0) tally = {};
    if (blockIdx.x == 0 && threadIdx.x == 0) *job.total = {};
    if (job.cuts != nullptr && job.tile() == 0) clear_cut(job);
    const u32 start = job.tile() * job.tile_anchors;
    const u32 end = min(start + job.tile_anchors, job.head.anchors);
    u32 finds = 0;
    for (u32 first = start; first < end; first += THREADS) {
        // A team judges several anchors in a row, and each of its lanes keeps one verdict.
        const u32 steps = min(TEAM, (end - first - 1) / (THREADS / TEAM) + 1);
        const u32 teams_first = first + threadIdx.x / TEAM * steps, member = threadIdx.x % TEAM;
        // Teams past the end repeat the last anchor, so that all take part in the shuffles.
        const auto anchor_at = [&](u32 step) {
            return Anchor(job.head, job.image(), min(teams_first + step, end - 1));
        };
        Verdict verdict;
#pragma unroll 1
        for (u32 step = 0; step < steps; ++step) {
            const Verdict shared = judge<TEAM, LOADS>(job.head, anchor_at(step));
            if (step == member) verdict = shared;
        }
        const u32 number = teams_first + member;
        const bool passes = number < end && verdict.highest > Real(job.head.lowest);
        if (!__syncthreads_or(passes)) continue;

        const bool is_find = passes && verdict.candidates > 0;
        const u32 place = sum_before(is_find, finds);
        if (is_find) {
            job.own_finds()[place] = {verdict.best.value, verdict.best.label, number,
                                      verdict.candidates};
            atomicAdd(&tally.candidates, verdict.candidates);
        }
        if (passes && job.report != nullptr) {
            atomicAdd(&tally.passing, 1);
            if (anchor_at(member).has_odd_box()) atomicAdd(&tally.odd, 1);
            if (double(verdict.highest) > 1.001) {
                atomicMax(&tally.excess, __float_as_uint(float(verdict.highest)));
            }
        }
    }
    __syncthreads();
    if (threadIdx.x != 0) return;
    tally.finds = finds;
    job.tallies[blockIdx.x] = tally;
}

// Where anchors are neighbours in memory, a thread takes one and a warp reads whole lines.
KERNEL(THREADS, 8) score_side_by_side(PARAMETER Job job) {
    score_tile<1, 16>(job);
}

// Where classes are, a team of lanes takes an anchor.
KERNEL(THREADS, 8) score_in_teams(PARAMETER Job job) {
    score_tile<LANES_PER_ANCHOR, 10>(job);
}

// The last block of an image picks the digit at which the candidates from the top fill its rows.
DEVICE void pick_digit(const Job& job, Cut& cut, u32 remaining) {
    constexpr u32 OWN = DIGITS / THREADS;
    const u32 top = DIGITS - 1 - threadIdx.x * OWN;
    u32 counts[OWN], own = 0, total = 0;
#pragma unroll
    for (u32 i = 0; i < OWN; ++i) own += counts[i] = atomicExch(cut.histogram + top - i, 0);
    u32 before = sum_before(own, total);
#pragma unroll
    for (u32 i = 0; i < OWN; before += counts[i++]) {
        if (before < remaining && remaining <= before + counts[i]) {
            cut.key |= u64(top - i) << (64 - DIGIT_BITS) >> job.digit * DIGIT_BITS;
            cut.remaining = remaining - before;
        }
    }
}

KERNEL(THREADS, 4) narrow(PARAMETER Job job) {
    __shared__ u32 histogram[DIGITS];
    wait_for_earlier_work();
    if (job.sum(&Tally::candidates, job.tiles) <= job.rows) return;
    Cut& cut = job.cuts[job.image()];
    const u64 known = cut.key;
    const u32 remaining = cut.remaining, known_bits = job.digit * DIGIT_BITS;
    for (u32 digit = threadIdx.x; digit < DIGITS; digit += THREADS) histogram[digit] = 0;
    __syncthreads();
    for (u32 index = threadIdx.x; index < job.tallies[blockIdx.x].finds; index += THREADS) {
        job.for_each_candidate(job.own_finds()[index], [&](u32, Real score) {
            const u64 key = order_key(score);
            if ((key ^ known) >> 1 >> (63 - known_bits) != 0) return;
            atomicAdd(histogram + (key << known_bits >> (64 - DIGIT_BITS)), 1);
        });
    }
    __syncthreads();
    for (u32 digit = threadIdx.x; digit < DIGITS; digit += THREADS) {
        if (histogram[digit] > 0) atomicAdd(cut.histogram + digit, histogram[digit]);
    }
    if (is_last_block(&cut.finished_blocks, job.tiles)) pick_digit(job, cut, remaining);
}

// Once the cut is known, each tile counts its candidates against it.
KERNEL(THREADS, 4) recount(PARAMETER Job job) {
    wait_for_earlier_work();
    if (job.sum(&Tally::candidates, job.tiles) <= job.rows) return;
    Tally& tally = job.tallies[blockIdx.x];
    Split own = {}, all = {};
    for (u32 index = threadIdx.x; index < tally.finds; index += THREADS) {
        const Split counts = split(job, job.own_finds()[index], job.cuts[job.image()].key);
        own = {own.above + counts.above, own.equal + counts.equal};
    }
    sum_before(own.above, all.above);
    sum_before(own.equal, all.equal);
    if (threadIdx.x == 0) tally.above = all.above, tally.equal = all.equal;
}

// A block adds an image's census to the total. The host goes on while the later kernels run.
DEVICE void report_census(const Job& job, u32 image) {
    Census& total = job.total->census;
    u32 passing = 0, odd = 0, excess = 0;
    for (u32 tile = threadIdx.x; tile < job.tiles; tile += blockDim.x) {
        const Tally& tally = job.tallies[u64(image) * job.tiles + tile];
        passing += tally.passing, odd += tally.odd, excess = max(excess, tally.excess);
    }
    passing = warp_sum(passing);
    if (lane() == 0 && passing > 0) atomicAdd(&total.passing, u64(passing));
    if (odd > 0) atomicAdd(&total.odd, u64(odd));
    if (excess > 0) atomicMax(&total.excess, excess);
    if (is_last_block(&job.total->finished_images, job.images) && threadIdx.x == 0) {
        const volatile Census& all = total;
        job.report->publish({all.passing, all.odd, all.excess});
    }
}

DEVICE void store_row(const Job& job, u32 place, Real score, u32 label, u32 anchor,
                      const Box& box) {
    const u64 row = u64(job.image()) * job.rows + place;
    job.row_scores[row] = score;
    job.row_classes[row] = label;
    job.row_anchors[row] = anchor;
#pragma unroll
    for (u32 i = 0; i <= BOX_NUMBERS; ++i) {
        if (i < job.columns) job.row_boxes[row * job.columns + i] = box.numbers[i];
    }
}

// A thread for each find. Of the candidates that equal the cut, the first get the rows that are
// left. With a census, each image has one more block for that. A block may be a single warp.
KERNEL(THREADS, GATHERING_BLOCKS) gather(PARAMETER Job job) {
    wait_for_earlier_work();
    const u32 all_tiles = job.images * job.tiles;
    if (blockIdx.x >= all_tiles) return report_census(job, blockIdx.x - all_tiles);
    const u32 finds = job.tallies[blockIdx.x].finds;
    if (finds == 0 && job.tile() != 0 && !job.pads_rows) return;
    const u32 candidates = job.sum(&Tally::candidates, job.tiles);
    const bool is_cut = candidates > job.rows;
    if (job.tile() == 0 && threadIdx.x == 0)
        job.rows_in_use[job.image()] = min(candidates, job.rows);
    if (job.pads_rows) {
        const u32 first = candidates + job.tile() * blockDim.x + threadIdx.x;
        for (u32 place = first; place < job.rows; place += job.tiles * blockDim.x) {
            store_row(job, place, -infinity(), 0, 0, {});
        }
    }
    const u64 cut = is_cut ? job.cuts[job.image()].key : 0;
    const u32 left = is_cut ? job.cuts[job.image()].remaining : 0;
    Split so_far = {job.sum(is_cut ? &Tally::above : &Tally::candidates, job.tile()),
                    is_cut ? job.sum(&Tally::equal, job.tile()) : 0};
    for (u32 first = 0; first < finds; first += blockDim.x) {
        const bool has_find = first + threadIdx.x < finds;
        const Find find = has_find ? job.own_finds()[first + threadIdx.x] : Find{};
        const Split own = is_cut && has_find ? split(job, find, cut) : Split{find.candidates, 0};
        u32 above = sum_before(own.above, so_far.above);
        u32 equal = is_cut ? sum_before(own.equal, so_far.equal) : 0;
        if (own.above + own.equal == 0) continue;
        const Box box = Anchor(job.head, job.image(), find.anchor).decode();
        job.for_each_candidate(find, [&](u32 label, Real score) {
            const bool is_above = !is_cut || order_key(score) > cut;
            const bool is_equal = is_cut && order_key(score) == cut;
            if (is_above || (is_equal && equal < left)) {
                store_row(job, above + min(equal, left), score, label, find.anchor, box);
            }
            above += is_above;
            equal += is_equal;
        });
    }
}

// A thread for each place of the result. NMS has left the kept rows in `out_anchors`.
KERNEL(THREADS, 1) emit(PARAMETER Job job) {
    wait_for_earlier_work();
    const u64 index = u64(blockIdx.x) * THREADS + threadIdx.x;
    if (index >= job.images * job.max_output) return;
    const u64 image = index / job.max_output;
    const u32 place = index % job.max_output;
    i64& anchor = job.out_anchors[image].at<i64>(place);

    Real numbers[BOX_NUMBERS + 1] = {}, score = 0;
    i64 label = -1;
    if (anchor >= 0) {
        const u64 row = image * job.rows + anchor;
        score = job.row_scores[row];
        label = job.row_classes[row];
        anchor = job.row_anchors[row];
#pragma unroll
        for (u32 i = 0; i <= BOX_NUMBERS; ++i) {
            if (i < job.columns) numbers[i] = job.row_boxes[row * job.columns + i];
        }
        if (job.head.geometry.format == BoxFormat::Cxcywh) {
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
    for (u32 i = 0; i <= BOX_NUMBERS; ++i) {
        if (i < job.columns) job.out_boxes[image].at<Real>(place, i) = numbers[i];
    }
}
