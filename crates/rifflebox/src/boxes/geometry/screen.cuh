// The cheap test that rules out most pairs. screen.rs explains it.
#pragma once
#include "prelude.cuh"

constexpr double LARGEST_AREA = 1e30;

struct alignas(16) Bounds {
    float x1, y1, x2, y2;

    DEVICE static Bounds empty() { return {infinity(), infinity(), -infinity(), -infinity()}; }

    DEVICE bool is_empty() const { return x1 == infinity(); }

    // Those of all lanes together.
    DEVICE Bounds of_warp() const {
        return {warp_min(x1), warp_min(y1), warp_max(x2), warp_max(y2)};
    }

    DEVICE bool meets(const Bounds& other) const {
        return (x1 < other.x2) & (other.x1 < x2) & (y1 < other.y2) & (other.y1 < y2);
    }
};

struct Outline {
    Bounds bounds;
    float area;

    DEVICE static Outline empty() { return {Bounds::empty(), float(LARGEST_AREA)}; }

    DEVICE static Outline exactly(Bounds bounds, float area) {
        return {bounds, fminf(area, float(LARGEST_AREA))};
    }

    DEVICE static Outline around(double x1, double y1, double x2, double y2, double area) {
        return exactly({-above(-x1), -above(-y1), above(x2), above(y2)}, float(area));
    }

  private:
    // Rounds up, by enough to cover a rounding in the value's own computation.
    DEVICE static float above(double value) { return __fadd_ru(__double2float_ru(value), 1e-38f); }
};

struct Screen {
    float of_sum;
    float of_smaller;
    float offset;

    // Whether a box within `bounds`, with an area from `least` to `largest`, may overlap enough.
    DEVICE bool passes(const Outline& query, const Bounds& bounds, float least,
                       float largest) const {
        const float width = fminf(bounds.x2, query.bounds.x2) - fmaxf(bounds.x1, query.bounds.x1);
        const float height = fminf(bounds.y2, query.bounds.y2) - fmaxf(bounds.y1, query.bounds.y1);
        const float smaller_least = fminf(least, query.area);
        const float needed =
            fmaf(least + query.area, of_sum, fmaf(smaller_least, of_smaller, offset));
        return width > 0 && height > 0 && width * height >= needed &&
               fminf(largest, query.area) >= needed;
    }

    // Bounds that every box meets which overlaps `query` enough. For IoU they are well inside the
    // query's, since the two must share that much of its area. Their sides may have crossed.
    DEVICE Bounds core(const Outline& query) const {
        const auto [x1, y1, x2, y2] = query.bounds;
        const float needed = fmaf(query.area, of_sum / (1 - of_sum), offset);
        // The quotient may overflow, or be a denormal that was rounded up.
        const auto inset = [&](float side) {
            return fminf(fmaxf(needed / side - 1e-38f, 0), 3e38f);
        };
        const float dx = inset(y2 - y1), dy = inset(x2 - x1);
        return {__fadd_rd(x1, dx), __fadd_rd(y1, dy), __fsub_ru(x2, dx), __fsub_ru(y2, dy)};
    }
};
