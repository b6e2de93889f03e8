// A sort key that brings boxes of like size, proportions and position together.
// cpu/placement.rs explains it.
#pragma once
#include "screen.cuh"

constexpr u32 CELL_BITS = 15;
constexpr u32 PATCH_BITS = 8;  // So that the classes start a digit of the sort.
constexpr u32 CELL_OFFSET = 0xaaaaaa;
constexpr i32 ASPECT_CLASSES = 4;

// Of two 16-bit numbers.
DEVICE u32 interleave(u32 even, u32 odd) {
    const auto exchanged = [](u32 bits, u32 mask, u32 distance) {
        const u32 differing = (bits ^ bits >> distance) & mask;
        return bits ^ differing ^ differing << distance;
    };
    const u32 bits = exchanged(odd << 16 | even, 0x0000ff00, 8);
    return exchanged(exchanged(exchanged(bits, 0x00f000f0, 4), 0x0c0c0c0c, 2), 0x22222222, 1);
}

DEVICE u32 hilbert(u32 x, u32 y) {
    const u32 differ = x ^ y, agree = differ ^ ((1 << CELL_BITS) - 1);
    u32 swapped = 0, mirrored = 0;
#pragma unroll
    for (u32 round = 1; round < CELL_BITS; ++round) {
        const u32 seen = x ^ mirrored;
        mirrored = (mirrored ^ (differ & (seen ^ swapped))) >> 1;
        swapped = (seen ^ (agree & ~swapped)) >> 1;
    }
    return interleave(differ, x ^ mirrored ^ (differ & swapped));
}

DEVICE u64 placement_key(Bounds bounds) {
    // Any place will do for these, but an ordinary one adds no varying bits to the sort.
    if (bounds.is_empty()) bounds = {0, 0, 32, 32};
    const auto log2 = [](float length) {
        return i32(__float_as_uint(length) >> 15 & 0xffff) - (127 << 8);
    };
    const i32 log_width = log2(bounds.x2 - bounds.x1), log_height = log2(bounds.y2 - bounds.y1);
    const i32 size = (log_width + log_height) >> 10, fine_size = (log_width + log_height) >> 8 & 3;
    const i32 aspect =
        min(max(((log_width - log_height) * 43 + 0x8000) >> 16, -ASPECT_CLASSES), ASPECT_CLASSES);
    const auto cell = [](float low, float high, i32 exponent) {
        const float per_unit = __uint_as_float(min(max(127 - exponent, 1), 254) << 23);
        return u32(__float2int_rn((low * 0.5f + high * 0.5f) * per_unit)) + CELL_OFFSET;
    };
    const u32 x = cell(bounds.x1, bounds.x2, 2 * size + 3 * aspect);
    const u32 y = cell(bounds.y1, bounds.y2, 2 * size - 3 * aspect);

    constexpr u32 CELLS = 1 << CELL_BITS, PATCHES = 1 << PATCH_BITS;
    const u32 classes = u32(size + 0x52) << 4 | u32(aspect + ASPECT_CLASSES);
    const u32 patch = interleave(x / CELLS % PATCHES, y / CELLS % PATCHES);
    const u32 high = classes << (2 * PATCH_BITS) | patch;
    return u64(high) << 32 | hilbert(x % CELLS, y % CELLS) << 2 | fine_size;
}
