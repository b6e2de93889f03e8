// A sort key that brings boxes of like size, proportions and position together.
// cpu/placement.rs explains it.
#pragma once
#include "screen.cuh"

constexpr u32 CELL_OFFSET = 0x1555555;
constexpr u32 CELL_BITS = 26;
constexpr i32 ASPECT_CLASSES = 5;

// Moves each bit to twice its position.
DEVICE u64 spread(u64 bits) {
    bits = (bits | bits << 16) & 0x0000ffff0000ffff;
    bits = (bits | bits << 8) & 0x00ff00ff00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits << 2) & 0x3333333333333333;
    return (bits | bits << 1) & 0x5555555555555555;
}

DEVICE u64 placement_key(Bounds bounds) {
    // Any place will do for these, but an ordinary one adds no varying bits to the sort.
    if (bounds.is_empty()) bounds = {0, 0, 32, 32};
    const auto log2 = [](float length) {
        return i32(__float_as_uint(length) >> 15 & 0xffff) - (127 << 8);
    };
    const i32 log_width = log2(bounds.x2 - bounds.x1), log_height = log2(bounds.y2 - bounds.y1);
    const i32 size = (log_width + log_height) >> (9 + COARSE);
    const i32 aspect =
        min(max((log_width - log_height + 512) >> 10, -ASPECT_CLASSES), ASPECT_CLASSES);
    const auto cell = [](float low, float high, i32 exponent) {
        const float per_unit = __uint_as_float(min(max(127 - exponent, 1), 254) << 23);
        const i32 cell = __float2int_rz((low * 0.5f + high * 0.5f) * per_unit);
        return spread((u32(cell) + CELL_OFFSET) & ((1u << CELL_BITS) - 1));
    };
    const u64 x = cell(bounds.x1, bounds.x2, (1 + i32(COARSE)) * size + 2 * aspect - 1);
    const u64 y = cell(bounds.y1, bounds.y2, (1 + i32(COARSE)) * size - 2 * aspect - 1);
    const u64 classes = u32(size + 0x52) << 4 | u32(aspect + ASPECT_CLASSES);
    return classes << (2 * CELL_BITS) | y << 1 | x;
}
