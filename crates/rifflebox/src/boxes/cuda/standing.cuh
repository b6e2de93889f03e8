// The order of boxes: by falling score, and then by row.
#pragma once
#include "prelude.cuh"

// A box's place in the order. No two are equal.
struct Standing {
    u64 key;
    u32 row;

    DEVICE bool operator<(const Standing& other) const {
        return key < other.key || (key == other.key && row < other.row);
    }

    DEVICE static Standing first() { return {0, 0}; }
    DEVICE static Standing past_last() { return {~0ull, NONE}; }
};

DEVICE Standing warp_best(Standing standing) {
#pragma unroll
    for (u32 distance = WARP / 2; distance > 0; distance /= 2) {
        standing = smaller(standing, {__shfl_xor_sync(ALL_LANES, standing.key, distance),
                                      __shfl_xor_sync(ALL_LANES, standing.row, distance)});
    }
    return standing;
}
