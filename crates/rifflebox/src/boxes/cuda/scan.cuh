// A warp's search through all the boxes with a rank in `begin..end`, for when they are few.
#pragma once
#include "decide.cuh"

class Scan {
  public:
    static constexpr bool STRIKES = false;

    DEVICE Scan(const Job& job, const Query& query, u32 begin, u32 end, Share)
        : job(job), query(query), next(begin), end(query.outline.bounds.is_empty() ? 0 : end) {}

    // Adds ranks that pass the screen until there is a warp's worth. False when none are left.
    DEVICE bool fill(Finds& finds) {
        while (finds.size() < WARP && next < end) {
            Bounds bounds[RUNS_PER_STEP];
            Label labels[RUNS_PER_STEP];
#pragma unroll
            for (u32 run = 0; run < RUNS_PER_STEP; ++run) {
                const u32 rank = min(next + run * WARP + lane(), end - 1);
                bounds[run] = job.bounds[rank];
                labels[run] = job.labels[rank];
            }
#pragma unroll
            for (u32 run = 0; run < RUNS_PER_STEP; ++run) {
                const u32 rank = next + run * WARP + lane();
                const float area = labels[run].area;
                finds.push_if((rank < end) & (labels[run].tag == query.tag) &
                                  job.screen.passes(query.outline, bounds[run], area, area),
                              rank);
            }
            next += RUNS_PER_STEP * WARP;
            // Most boxes are dropped by one of the best, so look at the finds as the scan doubles.
            if (finds.size() > 0 && next >= SCAN_FIRST_LOOK && __popc(next) == 1) break;
        }
        return finds.size() > 0;
    }

    // From now on, only ranks before `rank` are wanted.
    DEVICE void stop_at(u32 rank) { end = min(end, rank); }

  private:
    const Job& job;
    const Query query;
    u32 next;
    u32 end;
};
