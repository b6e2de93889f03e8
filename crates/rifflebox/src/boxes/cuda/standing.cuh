// The order of boxes: by falling score, and then by row.
#pragma once
#include "prelude.cuh"

// A box's place in the order. No two are equal.
struct alignas(16) Standing {
    u64 key;
    u32 row;

    DEVICE bool operator<(const Standing& other) const {
        return (key < other.key) | ((key == other.key) & (row < other.row));
    }

    DEVICE static Standing first() { return {0, 0}; }
    DEVICE static Standing past_last() { return {~0ull, NONE}; }

    // For `BlockSort`.
    static constexpr u32 ORDINAL_BITS = 64;
    DEVICE bool precedes(const Standing& other) const { return *this < other; }
    DEVICE u64 ordinal() const { return key; }
};

DEVICE Standing warp_best(Standing own) {
    const u32 high = warp_min(u32(own.key >> 32));
    const u64 key = u64(high) << 32 | warp_min(own.key >> 32 == high ? u32(own.key) : NONE);
    return {key, warp_min(own.key == key ? own.row : NONE)};
}
