// A warp's search through all the boxes with a rank in `begin..end`, for when they are few.
#pragma once
#include "search.cuh"

class Scan {
  public:
    static constexpr bool STRIKES = false;

    DEVICE Scan(const Job& job, const Query& query, u32 begin, u32 end, Team team)
        : job(job),
          query(query),
          core(job.screen.core(query.outline)),
          stride(team.size * STEP),
          next(begin + team.member * STEP),
          end(query.outline.bounds.is_empty() ? 0 : end) {}

    // Adds suspects until there is a warp's worth. False when none are left.
    DEVICE bool fill(Finds& finds) {
        while (finds.size() < WARP && next < end) {
            next + STEP <= end ? step<true>(finds) : step<false>(finds);
            next += stride;
            // Most boxes are dropped by one of the best, so look at the finds as the scan doubles.
            if (next >= next_look && finds.size() > 0) {
                next_look = 2 * next;
                break;
            }
        }
        return finds.size() > 0;
    }

    // From now on, only ranks before `rank` are wanted.
    DEVICE void stop_at(u32 rank) { end = min(end, rank); }

  private:
    // A step tests several runs of 32 boxes, so that their loads overlap.
    static constexpr u32 RUNS = NEEDS_CLIPPING ? 4 : 6, STEP = RUNS * WARP;
    static_assert(STEP + WARP <= FINDS_CAPACITY);

    // An exact overlap of upright boxes costs no more than the screen, so they get a rougher test.
    template <bool IS_WHOLE>
    DEVICE void step(Finds& finds) const {
        const u32 first = next + lane();
        Bounds bounds[RUNS];
        Label labels[RUNS];
#pragma unroll
        for (u32 run = 0; run < RUNS; ++run) {
            const bool exists = IS_WHOLE || first + run * WARP < end;
            bounds[run] = exists ? (job.bounds + first)[run * WARP] : Bounds::empty();
            if (NEEDS_CLIPPING) labels[run] = exists ? (job.labels + first)[run * WARP] : Label{};
        }
#pragma unroll
        for (u32 run = 0; run < RUNS; ++run) {
            bool is_suspect = core.meets(bounds[run]);
            if (!lanes_where(is_suspect)) continue;
            if (NEEDS_CLIPPING) {
                const auto [area, tag] = labels[run];
                is_suspect =
                    (tag == query.tag) & job.screen.passes(query.outline, bounds[run], area, area);
            }
            finds.push_if(is_suspect, first + run * WARP);
        }
    }

    const Job& job;
    const Query query;
    const Bounds core;
    const u32 stride;
    u32 next;
    u32 end;
    u32 next_look = SCAN_FIRST_LOOK;
};
