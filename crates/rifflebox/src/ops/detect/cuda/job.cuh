// What the kernels of `detect` share. A block has a *tile* of one image's anchors. A *find* is an
// anchor with candidates, and a *row* is a candidate that NMS is given.
#pragma once
#include "head.cuh"
#include "stack.cuh"

struct Find {
    Real score;  // Of its best candidate.
    u32 label;   // With several candidates, a bit for each range of classes that has any.
    u32 anchor, candidates;
};

// What a tile has.
struct Tally {
    u32 finds, candidates;
    u32 above, equal;          // The candidates against the cut, if there is one.
    u32 passing, odd, excess;  // Its census.
};

// `Census` in census.rs.
struct Census {
    u64 passing, odd;
    u32 excess;  // The bits of a float that is not negative, which have its order.
};

// The census of all images.
struct Total {
    Census census;
    u32 finished_images;
};

constexpr u32 DIGITS = 1 << DIGIT_BITS;

// Where an image has more candidates than rows, the score of the last that gets one.
struct Cut {
    u64 key;        // The digits that are known, from the top bit on.
    u32 remaining;  // How many candidates that start with them get a row.
    u32 finished_blocks;
    u32 histogram[DIGITS];
};

// `Job` in mod.rs.
struct Job {
    Head head;
    Stack out_boxes, out_scores, out_classes, out_anchors;
    u64 images, max_output;

    Find* finds;  // A tile's are at the start of the room that it has, one for each anchor.
    Tally* tallies;
    Total* total;
    Cut* cuts;  // Null if the rows are sure to suffice.
    Real* row_scores;
    u32* row_classes;
    u32* row_anchors;
    Real* row_boxes;
    u32* rows_in_use;
    EarlyReport<Census>* report;  // Null without a census.

    u32 tiles, tile_anchors, rows, columns;
    u32 digit;  // The one that this launch of `narrow` finds.
    bool pads_rows;

    DEVICE u32 image() const { return blockIdx.x / tiles; }
    DEVICE u32 tile() const { return blockIdx.x % tiles; }
    DEVICE Find* own_finds() const {
        return finds + u64(image()) * head.anchors + tile() * tile_anchors;
    }

    // A field's sum over the image's tiles before `end`. Each warp works it out for itself.
    DEVICE u32 sum(u32 Tally::* field, u32 end) const {
        const Tally* own = tallies + (blockIdx.x - tile());
        u32 total = 0;
#pragma unroll 4
        for (u32 index = lane(); index < end; index += WARP) total += own[index].*field;
        return warp_sum(total);
    }

    // Calls `visit` with the class and the score of each candidate of a find, in order.
    template <class Visit>
    DEVICE void for_each_candidate(const Find& find, Visit visit) const {
        if (find.candidates == 1) return visit(find.label, find.score);
        const Anchor anchor(head, image(), find.anchor);
        const Real objectness = anchor.objectness();
        for (u32 ranges = find.label; ranges != 0; ranges &= ranges - 1) {
            const u32 first = lowest_bit(ranges) << head.range_bits();
            const u32 end = first + min(1u << head.range_bits(), head.classes - first);
            anchor.for_each_score<1, 4>(first, end, objectness, [&](u32 label, Real score) {
                if (head.is_candidate(label, score)) visit(label, score);
            });
        }
    }
};

// It rises with the score, and starts at the top bit. Adding zero turns -0 into +0.
DEVICE u64 order_key(Real score) {
    const u64 bits = IS_WIDE ? __double_as_longlong(score + 0.0)
                             : u64(__float_as_uint(float(score) + 0.0f)) << 32;
    return bits >> 63 ? ~bits & (IS_WIDE ? ~0ull : ~0ull << 32) : bits | 1ull << 63;
}

struct Split {
    u32 above, equal;
};

DEVICE Split split(const Job& job, const Find& find, u64 cut) {
    Split counts = {};
    job.for_each_candidate(find, [&](u32, Real score) {
        counts.above += order_key(score) > cut;
        counts.equal += order_key(score) == cut;
    });
    return counts;
}
