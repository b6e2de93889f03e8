// The twin of sampling.rs, which explains it: change both together.
#pragma once
#include "prelude.cuh"

constexpr u64 MAX_OFFSET = 0x7fffffffffffffffull;

struct Tap {
    u32 low;
    u32 high;
    float share;
};

struct Sampling {
    double origin;
    double step;
    u32 cells;
    u32 pixels;

    DEVICE Tap tap(u32 pixel) const {
        const u32 last = cells - 1;
        const double unclamped = origin + (double(pixel) + 0.5) * step;
        const double centre = unclamped < 0.0 ? 0.0 : smaller(unclamped, double(last));
        const u32 low = u32(centre);
        return {low, min(last, low + 1), float(centre - double(low))};
    }

    // The first pixel at or after an edge that is not NaN, or else the end of the picture.
    DEVICE u32 first_from(double edge) const {
        return u32(smaller(larger(ceil(edge), 0.0), double(pixels)));
    }
};

DEVICE float blend(float low, float high, float share) {
    return low * (1.0f - share) + high * share;
}

struct Window {
    u32 left;
    u32 top;
    u32 width;
    u32 height;

    DEVICE u64 area() const { return u64(width) * height; }
};
