// What all kernels of one NMS call share. A box's rank is its place in the order of falling score.
#pragma once
#include "census.cuh"
#include "frame.cuh"

// A state changes once at most, from `UNDECIDED`. The bad ones are in the order of `Fault`.
enum State : u32 { UNDECIDED, KEPT, DROPPED, BAD_BOX, BAD_SCORE, BAD_GROUP };

// Zero before the first kernel that counts in it.
struct Counters {
    u64 progress;  // Of `decide_all`: the next rank, and in the high half how many are kept.
    u32 compaction_tickets;
    u32 finished_blocks;
    u32 inverted_bad_row;
    Census census;
};

// What the blocks of one image tell each other. `CONTROL_BYTES` in job.rs.
struct Control {
    Counters counters;
    u32 result;  // How many boxes were ranked, or kept, or picked.
    OutlineFrame frame;
};
static_assert(sizeof(Control) == 96);

struct Report {
    u32 kept;
    u32 bad_row;  // The first, or `NONE`.
    u32 fault;
    Census census;
};

// What goes with a box's bounds in the list of few boxes.
struct alignas(8) Label {
    float area;
    u32 tag;
};

// What goes with the bounds of an entry of the tree, which is a box or a run of boxes.
struct alignas(16) Summary {
    float least_area;
    float largest_area;
    u32 best_rank;
    u32 least_tag;
};

// `Job` in job.rs.
struct Job {
    Array boxes, scores, groups, out;
    double threshold;
    double score_threshold;  // NaN for none.
    Geometry geometry;
    Screen screen;
    u32 count;
    u32 max_output;
    bool greedy;
    bool check;
    bool takes_census;

    // A call waits for its report. An image of a batch is padded, and counted on the device.
    EarlyReport<Report>* report;
    i64* out_count;
    u64 width;

    Control* control;

    // By rank.
    u32* rows;
    u32* states;
    Shape* shapes;
    i64* ranked_groups;

    // By rank for few boxes. For many, the levels of the tree one after another, boxes first.
    Bounds* bounds;
    Label* labels;
    Summary* summaries;
    u32 level_starts[MAX_LEVELS + 1];
    u32 levels;

    // For few boxes only: up to `max_output` ranks that are kept, in no order, and then `NONE`.
    u32* kept_ranks;

    // For many boxes only. `make_keys` clears `cleared_words` from `kept_in_parts` on.
    u32* kept_in_parts;
    u32* score_words;
    u32* placement_words;
    u32* placed_rows;
    u32* ranks;  // By row.
    u32 cleared_words;

    DEVICE Counters& counters() const { return control->counters; }

    DEVICE Outline outline_of(const Shape& shape) const {
        return outline_in(HAS_FRAME ? control->frame : OutlineFrame::plain(), shape, geometry);
    }

    DEVICE bool has_groups() const { return groups.data != nullptr; }
    DEVICE i64 group_at(u32 rank) const { return has_groups() ? ranked_groups[rank] : 0; }
};

// Equal groups have equal tags, and ids below 2^32 are their own.
DEVICE u32 tag_of(i64 group) {
    return u32(group) ^ u32(u64(group) >> 32) * 0x9e3779b1u;
}
