// A static tree of bounding boxes, 32 entries to a node, so that a warp tests a node in one step.
//
// Level 0 has the boxes, sorted by their group's tag and then by placement key. Each entry of a
// higher level sums up a run of 32 below it. Levels are padded to whole runs with empty entries.
//
// Long searches retire the runs in which they find every box dropped. Otherwise each small box
// would meet all the dropped large ones above it.
#pragma once
#include "search.cuh"

struct Entry {
    Bounds bounds;
    Summary summary;

    DEVICE static Entry empty() { return {Bounds::empty(), {float(LARGEST_AREA), 0, NONE, NONE}}; }

    DEVICE static Entry load(const Job& job, u32 level, u32 index) {
        const u32 at = job.level_starts[level] + index;
        return {job.bounds[at], job.summaries[at]};
    }

    DEVICE void store(const Job& job, u32 level, u32 index) const {
        const u32 at = job.level_starts[level] + index;
        job.bounds[at] = bounds;
        job.summaries[at] = summary;
    }
};

DEVICE u32 level_len(const Job& job, u32 level) {
    return job.level_starts[level + 1] - job.level_starts[level];
}

// Sums up the warp's entries, which are those of `level` around `index`, in the level above.
DEVICE void store_parent(const Job& job, u32 level, u32 index, const Entry& entry) {
    const auto& [bounds, summary] = entry;
    const Entry parent = {
        bounds.of_warp(),
        {warp_min(summary.least_area), warp_max(summary.largest_area), warp_min(summary.best_rank),
         warp_min(summary.least_tag)},
    };
    if (lane() == 0) parent.store(job, level + 1, index / WARP);
}

// Hides a run of `level` from searches. One that still reads the old value only takes longer.
DEVICE void retire(const Job& job, u32 level, u32 run) {
    if (lane() != 0 || level + 1 == job.levels) return;
    store_relaxed(&job.summaries[job.level_starts[level + 1] + run].best_rank, NONE);
}

// A bit for each lane that is `member` modulo `size`, a power of two.
DEVICE u32 lanes_of_member(u32 member, u32 size) {
    return lanes_where(((lane() ^ member) & (size - 1)) == 0);
}

// A warp's walk through the tree, depth first, for boxes with a rank in `begin..end`. When it looks
// for better boxes, it starts in each node with the best one, which is the likeliest to be kept.
class TreeSearch {
  public:
    static constexpr bool STRIKES = true;

    DEVICE TreeSearch(const Job& job, const Query& query, u32 begin, u32 end, Team team)
        : job(job),
          query(query),
          begin(begin),
          end(end),
          own_leaves(lanes_of_member(team.member, min(team.size, 4))),
          own_nodes(lanes_of_member(team.member / 4, max(team.size / 4, 1))),
          level(job.levels),
          unvisited(lane() == job.levels) {}

    // Adds ranks that pass the screen until there is a warp's worth, or the steps have doubled and
    // it is time to look at them. False when none are left.
    DEVICE bool fill(Finds& finds) {
        while (finds.size() < WARP) {
            if (leaves != 0) {
                const bool may_retire = leaf_steps >= STEPS_BEFORE_RETIRING && skips_dropped;
                may_retire ? test_leaves<true>(finds) : test_leaves<false>(finds);
                if (++leaf_steps >= FIRST_LOOK && __popc(leaf_steps) == 1) return true;
            } else if (!visit_next_node()) {
                break;
            }
        }
        return finds.size() > 0;
    }

    // From now on, only ranks before `rank` are wanted.
    DEVICE void stop_at(u32 rank) { end = min(end, rank); }

    DEVICE void keep_dropped() { skips_dropped = false; }

    // About how many leaves it has tested.
    DEVICE u32 effort() const { return leaf_steps * LEAVES_PER_STEP; }

  private:
    // Their loads overlap. With four, upright boxes spill registers, and take a third longer on an
    // H100.
    static constexpr u32 LEAVES_PER_STEP = NEEDS_CLIPPING ? 4 : 2;
    static constexpr u32 FIRST_LOOK = 16 / LEAVES_PER_STEP;
    static constexpr u32 STEPS_BEFORE_RETIRING = 32 / LEAVES_PER_STEP;

    DEVICE bool passes(const Entry& entry) const {
        const Summary& summary = entry.summary;
        return (summary.best_rank < end) & job.screen.passes(query.outline, entry.bounds,
                                                             summary.least_area,
                                                             summary.largest_area);
    }

    DEVICE u32 pick(u32 entries) {
        const u32 entry = lowest_bit(favourite != 0 ? favourite : entries);
        favourite = 0;
        return entry;
    }

    DEVICE bool visit_next_node() {
        const u32 open_levels = lanes_where(unvisited != 0);
        if (open_levels == 0) return false;
        const u32 parent_level = lowest_bit(open_levels);
        const u32 child = pick(__shfl_sync(ALL_LANES, unvisited, parent_level));
        if (lane() == parent_level) unvisited ^= 1u << child;
        run = (run >> 5 * (parent_level - level)) * WARP + child;
        level = parent_level - 1;

        const Entry entry = Entry::load(job, level, run * WARP + lane());
        // Tags are sorted, so an entry's end where its neighbour's start.
        const u32 next_tag = __shfl_down_sync(ALL_LANES, entry.summary.least_tag, 1);
        const bool may_have_tag =
            entry.summary.least_tag <= query.tag && (query.tag <= next_tag || lane() == WARP - 1);
        const u32 own_share = level == 1 ? own_leaves : level == 2 ? own_nodes : ALL_LANES;
        const bool is_wanted = may_have_tag & passes(entry) & (own_share >> lane() & 1);
        const u32 passing = lanes_where(is_wanted);
        if (passing == 0 && !lanes_where(entry.summary.best_rank != NONE)) retire(job, level, run);
        if (begin == 0) {
            const u32 best_rank = is_wanted ? entry.summary.best_rank : NONE;
            favourite = passing & lanes_where(best_rank == warp_min(best_rank));
        }
        if (level == 1) {
            leaves = passing;
        } else if (lane() == level) {
            unvisited = passing;
        }
        return true;
    }

    // With a run-time flag instead, ordinary scenes take 4% longer on an H100.
    template <bool MAY_RETIRE>
    DEVICE void test_leaves(Finds& finds) {
        const u32 count = __popc(leaves);
        u32 tested = 0;  // A byte for each leaf.
        static_assert(LEAVES_PER_STEP <= sizeof(tested));
        Entry entries[LEAVES_PER_STEP];
#pragma unroll
        for (u32 i = 0; i < LEAVES_PER_STEP; ++i) {
            if (i >= count) break;
            const u32 leaf = pick(leaves);
            entries[i] = Entry::load(job, 0, (run * WARP + leaf) * WARP + lane());
            leaves ^= 1u << leaf;
            tested |= leaf << 8 * i;
        }
        u32 ranks[LEAVES_PER_STEP], states[LEAVES_PER_STEP];
#pragma unroll
        for (u32 i = 0; i < LEAVES_PER_STEP; ++i) {
            if (i >= count) break;
            const Summary& summary = entries[i].summary;
            const bool is_found = (summary.best_rank >= begin) & (summary.least_tag == query.tag) &
                                  passes(entries[i]);
            ranks[i] = is_found ? summary.best_rank : NONE;
            states[i] = is_found ? UNDECIDED : DROPPED;
            // In a crowd most finds are dropped already, and a load costs less than a clip.
            if (MAY_RETIRE ? summary.best_rank != NONE
                           : NEEDS_CLIPPING && is_found && skips_dropped) {
                states[i] = load_relaxed(job.states + summary.best_rank);
            }
        }
#pragma unroll
        for (u32 i = 0; i < LEAVES_PER_STEP; ++i) {
            if (i >= count) break;
            const bool is_live = states[i] <= KEPT;
            finds.push_if(is_live && ranks[i] != NONE, ranks[i]);
            if (MAY_RETIRE && !lanes_where(is_live)) {
                retire(job, 0, run * WARP + (tested >> 8 * i & 0xff));
            }
        }
    }

    const Job& job;
    const Query query;
    const u32 begin;
    u32 end;
    bool skips_dropped = job.greedy;
    // This warp's share: bits for the leaves of any node, and for the nodes just above leaves.
    const u32 own_leaves, own_nodes;

    // The run of entries that was tested last.
    u32 level;
    u32 run = 0;
    // Lane l has the entries of level l, on the path to that run, that passed and are yet to visit.
    u32 unvisited;
    u32 leaves = 0;
    u32 leaf_steps = 0;
    // A bit for the entry of that run to take first, until it is taken.
    u32 favourite = 0;
};
