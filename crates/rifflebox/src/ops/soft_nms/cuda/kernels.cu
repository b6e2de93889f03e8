// Soft-NMS, in parallel over the components of overlapping boxes, which cannot affect each other.
//
// The slots of the tree are sorted by component, and a block makes the picks of whole components
// one by one. A pick lowers only the runs of 32 slots whose bounds it meets. A last sort merges the
// picks of all blocks. One can beat an earlier pick of its block, as a negative score rises, and
// still has to wait for it: so picks are sorted by the worst of their block so far.
#include "components.cuh"
#include "decay.cuh"
#include "results.cuh"
#include "standing.cuh"

constexpr u32 WARPS = PICK_THREADS / WARP;

// The best box of some slots.
struct alignas(16) Best {
    u64 key;
    u32 row, slot;

    DEVICE static Best nobody() { return {~0ull, NONE, NONE}; }
    DEVICE Standing standing() const { return {key, row}; }

    DEVICE Best of_warp() const {
        const Standing best = warp_best(standing());
        return {best.key, best.row, warp_min(row == best.row ? slot : NONE)};
    }
};

// What is known of 32 slots, or of 32 such runs.
struct Run {
    Bounds bounds;
    Best best;

    DEVICE static Run empty() { return {Bounds::empty(), Best::nobody()}; }

    DEVICE Run of_warp() const { return {bounds.of_warp(), best.of_warp()}; }

    DEVICE bool may_change(u32 pick, const Bounds& reach) const {
        return best.slot != NONE && (best.slot == pick || reach.meets(bounds));
    }
};

// `SoftJob` in mod.rs. The picked rows go to `nms.out`.
struct SoftJob {
    Job nms;
    Array out_scores;
    Decay decay;
    Components components;
    u32* tree_labels;  // The component of each slot of the tree.

    // By slot, once those are sorted by component.
    const u32 *tree_slots, *labels;
    Shape* shapes;
    double* scores;  // NaN for a box that is picked or gone.
    u32* rows;
    i64* groups;
    Run* runs;  // For blocks that have more than fit in shared memory.

    // A block's picks take its first slots.
    u32* picked_rows;
    double* picked_scores;
    u32* pick_words;
    const u32* pick_order;

    DEVICE u32 rank_in_tree(u32 slot) const { return nms.summaries[slot].best_rank; }

    DEVICE void store_pick_key(u32 slot, u32 row, u64 key) const {
        u32* const words = pick_words + slot;
        words[0] = row;
        words[nms.count] = key;
        if (!decay.rounds_to_f32) words[2ull * nms.count] = key >> 32;
    }
};
static_assert(sizeof(Run) == 32);

DEVICE double gone() {
    return __longlong_as_double(~0ull >> 1);
}

DEVICE Best best_at(u32 slot, double score, u32 row) {
    return isnan(score) ? Best::nobody() : Best{score_key(score), row, slot};
}

// A warp for each slot of the tree.
KERNEL(THREADS, 4) link(PARAMETER SoftJob soft) {
    __shared__ u32 slots[THREADS / WARP][FINDS_CAPACITY];
    wait_for_earlier_work();
    const u32 slot = blockIdx.x * (THREADS / WARP) + warp();
    if (slot >= soft.nms.count) return;
    soft.components.link(soft.nms, soft.rank_in_tree(slot), Finds(slots[warp()]));
}

// A thread for each slot of the tree.
KERNEL(THREADS, 1) label(PARAMETER SoftJob soft) {
    wait_for_earlier_work();
    const u32 slot = blockIdx.x * THREADS + threadIdx.x;
    if (slot >= soft.nms.count) return;
    soft.tree_labels[slot] = soft.components.root_of(CROWDS + soft.rank_in_tree(slot));
}

// The slots of a block: those of the components that start among its 32. Each run of them belongs
// to one thread, and its slots to that one's warp. A section has a run for each thread.
class Share {
  public:
    DEVICE Share(const SoftJob& soft) : soft(soft), job(soft.nms) {
        const u32 first = blockIdx.x * WARP, slot = first + lane();
        const u32 starts = lanes_where(slot < job.count &&
                                       (slot == 0 || soft.labels[slot - 1] != soft.labels[slot]));
        if (starts == 0) return;
        begin = first + lowest_bit(starts);
        const u32 last_label = soft.labels[first + 31 - __clz(starts)];
        for (u32 found = PICK_THREADS; found == PICK_THREADS; len += found) {
            const u32 slot = begin + len + threadIdx.x;
            found = __syncthreads_count(slot < job.count && soft.labels[slot] <= last_label);
        }
        __shared__ Run few_runs[PICK_THREADS];
        // The later blocks whose slots this share has taken are idle, so it may use their room.
        runs = sections() == 1 ? few_runs : soft.runs + u64(RUNS_OF_A_BLOCK) * blockIdx.x;
    }

    DEVICE void gather() const {
        for (u32 run = warp(); run * WARP < len; run += WARPS) {
            const u32 slot = begin + run * WARP + lane();
            Bounds bounds = Bounds::empty();
            Best own = Best::nobody();
            if (slot < begin + len) {
                const u32 in_tree = soft.tree_slots[slot], rank = soft.rank_in_tree(in_tree);
                const u32 row = job.rows[rank];
                const double score = job.states[rank] == UNDECIDED ? load_score(job, row) : gone();
                soft.shapes[slot] = job.shapes[rank];
                soft.scores[slot] = score;
                soft.rows[slot] = row;
                if (job.has_groups()) soft.groups[slot] = job.ranked_groups[rank];
                bounds = job.bounds[in_tree];
                own = best_at(slot, score, row);
            }
            const Run all = Run{bounds, own}.of_warp();
            if (lane() == run / WARPS % WARP) own_run(run / PICK_THREADS) = all;
        }
        for (u32 section = 0; sections() > 1 && section < sections(); ++section) {
            const Run all = (has_own_run(section) ? own_run(section) : Run::empty()).of_warp();
            if (lane() == section % WARP) summary(section) = all;
        }
    }

    // Closes the slot `pick`, unless that is `NONE`, and lets it lower the others. Returns the best
    // of this warp's slots.
    DEVICE Best lower(u32 pick, u32 turn) const {
        const Shape shape = pick == NONE ? Shape::empty() : soft.shapes[pick];
        const i64 group = pick != NONE && job.has_groups() ? soft.groups[pick] : 0;
        const Bounds reach = job.outline_of(shape).bounds;
        const auto lower_section = [&](u32 section) {
            Run own = has_own_run(section) ? own_run(section) : Run::empty();
            const bool is_hit = own.may_change(pick, reach);
            for (u32 hits = lanes_where(is_hit); hits != 0; hits &= hits - 1) {
                const u32 slot = begin + run_of(section, lowest_bit(hits)) * WARP + lane();
                const Best left = lower_slot(slot, pick, turn, shape, group).of_warp();
                if (lane() == lowest_bit(hits)) own.best = left;
            }
            if (is_hit) own_run(section).best = own.best;
            return own.best.of_warp();
        };
        const bool has_summaries = sections() > 1;
        Best best = Best::nobody();
        for (u32 first = 0; first < sections(); first += WARP) {
            const u32 section = first + lane();
            Run own = has_summaries && section < sections() ? summary(section) : Run::empty();
            const bool is_hit = own.may_change(pick, reach);
            for (u32 hits = has_summaries ? lanes_where(is_hit) : 1; hits != 0; hits &= hits - 1) {
                const Best left = lower_section(first + lowest_bit(hits));
                if (!has_summaries) return left;
                if (lane() == lowest_bit(hits)) own.best = left;
            }
            if (is_hit) summary(section).best = own.best;
            if (own.best.standing() < best.standing()) best = own.best;
        }
        return best.of_warp();
    }

    u32 begin = 0, len = 0;

  private:
    DEVICE u32 sections() const { return (len - 1) / (PICK_THREADS * WARP) + 1; }

    // Neighbouring runs go to different warps, since a pick meets them together.
    DEVICE static u32 run_of(u32 section, u32 lane) {
        return section * PICK_THREADS + lane * WARPS + warp();
    }

    DEVICE bool has_own_run(u32 section) const { return run_of(section, lane()) * WARP < len; }
    DEVICE Run& own_run(u32 section) const { return runs[section * PICK_THREADS + threadIdx.x]; }

    // Of this warp's runs in a section.
    DEVICE Run& summary(u32 section) const {
        return runs[sections() * (PICK_THREADS + warp()) + section];
    }

    DEVICE Best lower_slot(u32 slot, u32 pick, u32 turn, const Shape& shape, i64 group) const {
        if (slot >= begin + len) return Best::nobody();
        double score = soft.scores[slot];
        const u32 row = soft.rows[slot];
        const Shape other = soft.shapes[slot];
        const bool is_in_group = !job.has_groups() || soft.groups[slot] == group;
        if (slot == pick) {
            soft.picked_rows[begin + turn] = row;
            soft.picked_scores[begin + turn] = score;
            soft.scores[slot] = score = gone();
        } else if (is_in_group && !isnan(score)) {
            const double overlap = shape.overlap(other, job.geometry);
            if (overlap > job.threshold) {
                score = soft.decay.lower(score, overlap);
                soft.scores[slot] = score = score > job.score_threshold ? score : gone();
            }
        }
        return best_at(slot, score, row);
    }

    const SoftJob& soft;
    const Job& job;
    Run* runs;
};

// A block for every 32 slots.
KERNEL(PICK_THREADS, 1) pick(PARAMETER SoftJob soft) {
    // Turns alternate between the halves, so that one barrier is enough.
    __shared__ Best of_warps[2][WARPS];
    wait_for_earlier_work();
    const Job& job = soft.nms;
    const Share share(soft);
    if (share.len == 0) return;
    share.gather();
    const Counters& counters = job.counters();
    const bool is_refused =
        counters.inverted_bad_row != 0 || !counters.census.is_plausible(job.count);

    u32 picks = 0;
    Standing worst = Standing::first();
    for (Best pick = Best::nobody(); !is_refused; ++picks) {
        const Best of_warp = share.lower(pick.slot, picks - 1);
        if (picks == job.max_output) break;
        if (lane() == 0) of_warps[picks % 2][warp()] = of_warp;
        __syncthreads();
        pick = of_warps[picks % 2][lane() % WARPS].of_warp();
        if (pick.slot == NONE) break;
        if (worst < pick.standing()) worst = pick.standing();
        if (threadIdx.x == PICK_THREADS - 1) {
            const u64 key =
                soft.decay.rounds_to_f32 ? score_key(float(score_of(worst.key))) : worst.key;
            soft.store_pick_key(share.begin + picks, worst.row, key);
        }
    }
    for (u32 unused = picks + threadIdx.x; unused < share.len; unused += PICK_THREADS) {
        soft.store_pick_key(share.begin + unused, 0, ~0ull);
    }
    if (threadIdx.x == 0) atomicAdd(&job.control->result, picks);
}

// A thread for each place of the result.
KERNEL(THREADS, 1) write_picks(PARAMETER SoftJob soft) {
    wait_for_earlier_work();
    const Job& job = soft.nms;
    const u32 place = blockIdx.x * THREADS + threadIdx.x;
    const u32 picks = min(job.control->result, job.max_output);
    if (place < picks) {
        const u32 slot = soft.pick_order[place];
        job.out.at<i64>(place) = soft.picked_rows[slot];
        if (soft.decay.rounds_to_f32) {
            soft.out_scores.at<float>(place) = soft.picked_scores[slot];
        } else {
            soft.out_scores.at<double>(place) = soft.picked_scores[slot];
        }
    }
    if (is_last_block(&job.counters().finished_blocks, gridDim.x)) finish(job, picks);
}
