// The coordinates that a call's outlines are taken in. ../geometry/frame.rs explains them. They
// only decide which pairs are compared, so the two devices need not choose alike.
#pragma once
#include "shape.cuh"

// Upright boxes in f32 are their own outlines.
constexpr bool HAS_FRAME = SHAPE_KIND != 0;

// These cover the errors of an overlap, and the roundings of a change of coordinates.
constexpr double SLACK_OF_SIZE = 4e-6, SLACK_OF_DISTANCE = 1e-14;

struct alignas(16) OutlineFrame {
    double x, y, cos, sin;
    double period, per_period;  // Powers of two.

    DEVICE static OutlineFrame plain() { return {0, 0, 1, 0, 0x1p200, 0x1p-200}; }

    DEVICE Point turned(double dx, double dy) const {
        return {dx * cos + dy * sin, dy * cos - dx * sin};
    }

    // The multiples of the period that are nearest to a point.
    DEVICE Point shift_for(Point point) const {
        return {rint(point.x * per_period) * period, rint(point.y * per_period) * period};
    }

    // Boxes that meet are shifted alike, unless one crosses a seam. That gets the whole axis, as
    // does one whose coordinates have overflowed.
    DEVICE Outline fenced(Bounds bounds, float area) const {
        const float half = period * 0.5;
        if (!(bounds.x1 > -half && bounds.x2 < half))
            bounds.x1 = -infinity(), bounds.x2 = infinity();
        if (!(bounds.y1 > -half && bounds.y2 < half))
            bounds.y1 = -infinity(), bounds.y2 = infinity();
        return {bounds, area};
    }
};

// Where a box is and how it lies.
struct Pose {
    Point place, direction;
    float length, thickness;
};

#if SHAPE_KIND < 2
DEVICE Pose pose_of(const Shape& box) {
    const float size = max(box.x2 - box.x1, box.y2 - box.y1);
    return {{box.x1, box.y1}, {1, 0}, size, size};
}

DEVICE Outline outline_in(const OutlineFrame& frame, const Shape& box, const Geometry& geometry) {
    const Outline plain = box.outline(geometry);
    if (!HAS_FRAME || box.x1 == infinity()) return plain;
    const Point low = {box.x1 - frame.x, box.y1 - frame.y}, shift = frame.shift_for(low);
    const auto reach = [&](double side) {
        return geometry.plus_one ? Shape::PLUS_ONE_REACH + fabs(side) * geometry.drift : 0;
    };
    const Point slack = {fabs(low.x) * SLACK_OF_DISTANCE, fabs(low.y) * SLACK_OF_DISTANCE};
    const Outline moved =
        Outline::around(low.x - shift.x - slack.x, low.y - shift.y - slack.y,
                        box.x2 - frame.x - shift.x + (reach(box.x2) + slack.x),
                        box.y2 - frame.y - shift.y + (reach(box.y2) + slack.y), 0);
    return frame.fenced(moved.bounds, plain.area);
}
#elif SHAPE_KIND == 3
DEVICE Pose pose_of(const Quad& quad) {
    const auto side = [&](u32 from) {
        return Point{quad.xs[from + 1] - quad.xs[from], quad.ys[from + 1] - quad.ys[from]};
    };
    const auto squared = [](Point side) { return side.x * side.x + side.y * side.y; };
    const bool is_first = squared(side(0)) > squared(side(1));
    const Point longer = is_first ? side(0) : side(1), shorter = is_first ? side(1) : side(0);
    const double length = sqrt(squared(longer));
    const bool is_sound = length > 1e-100 && length < 1e100;
    return {{quad.xs[0], quad.ys[0]},
            is_sound ? Point{longer.x / length, longer.y / length} : Point{1, 0},
            float(length),
            sqrtf(squared(shorter))};
}

DEVICE Outline outline_in(const OutlineFrame& frame, const Quad& quad, const Geometry& geometry) {
    const Outline plain = quad.outline(geometry);
    if (plain.bounds.is_empty()) return plain;
    double xs[4], ys[4], distance = 0;
#pragma unroll
    for (u32 corner = 0; corner < 4; ++corner) {
        const Point point = frame.turned(quad.xs[corner] - frame.x, quad.ys[corner] - frame.y);
        xs[corner] = point.x, ys[corner] = point.y;
        distance += fabs(point.x) + fabs(point.y);
    }
    const Point low = {least(xs), least(ys)}, high = {greatest(xs), greatest(ys)};
    const Point shift = frame.shift_for(low);
    const double slack =
        ((high.x - low.x) + (high.y - low.y)) * SLACK_OF_SIZE + distance * SLACK_OF_DISTANCE;
    const Outline moved = Outline::around(low.x - shift.x - slack, low.y - shift.y - slack,
                                          high.x - shift.x + slack, high.y - shift.y + slack, 0);
    return frame.fenced(moved.bounds, plain.area);
}
#else
DEVICE Pose pose_of(const Rotated& box) {
    const float width = 2 * box.half_width, height = 2 * box.half_height;
    return {{box.x, box.y}, {box.cos, box.sin}, max(width, height), min(width, height)};
}

DEVICE Outline outline_in(const OutlineFrame& frame, const Rotated& box, const Geometry& geometry) {
    if (box.half_width == 0) return Outline::empty();
    const Point centre = frame.turned(box.x - frame.x, box.y - frame.y);
    const Point shift = frame.shift_for(centre), direction = frame.turned(box.cos, box.sin);
    const double slack = (box.half_width + box.half_height) * SLACK_OF_SIZE +
                         (fabs(centre.x) + fabs(centre.y)) * SLACK_OF_DISTANCE;
    const Rotated moved = {centre.x - shift.x,      centre.y - shift.y, box.half_width + slack,
                           box.half_height + slack, direction.x,        direction.y};
    return frame.fenced(moved.outline(geometry).bounds, box.outline(geometry).area);
}
#endif

#if SHAPE_KIND == 4
DEVICE Pose pose_of(const Cuboid& box) {
    return pose_of(box.ground);
}

DEVICE Outline outline_in(const OutlineFrame& frame, const Cuboid& box, const Geometry& geometry) {
    return outline_in(frame, box.ground, geometry);
}
#endif

// One that suits a sample of at least one box. The whole block calls it, and every block of a call
// gets the same.
DEVICE OutlineFrame fit_frame(const Array& boxes, u32 count, const Geometry& geometry) {
    if (!HAS_FRAME) return OutlineFrame::plain();
    constexpr u32 SAMPLES = 16;
    constexpr float MOST_WASTE = 4, LENGTHS_PER_PERIOD = 0x1p17f;
    __shared__ OutlineFrame frame;
    if (warp() == 0) {
        Shape box;
        box.read(boxes, __umulhi(lane() % SAMPLES * 0x9e3779b9u, count), geometry);
        const bool is_sample = lane() < SAMPLES && !box.outline(geometry).bounds.is_empty();
        const u32 samples = lanes_where(is_sample);
        const Pose pose = pose_of(box);
        const float cos = pose.direction.x, sin = pose.direction.y;
        const float elongation = pose.length / pose.thickness;
        // The waste is about what the sample's outlines would grow by along this lane's direction.
        u32 left_of = 0, above = 0;
        float waste = 0;
#pragma unroll 4
        for (u32 other = 0; other < SAMPLES; ++other) {
            const auto of_other = [&](auto value) { return __shfl_sync(ALL_LANES, value, other); };
            const auto precedes = [&](double value) {
                const double theirs = of_other(value);
                return (samples >> other & 1) &&
                       (other < lane() ? theirs <= value : theirs < value);
            };
            left_of += precedes(pose.place.x);
            above += precedes(pose.place.y);
            const float their_cos = of_other(cos), their_sin = of_other(sin);
            const float turn =
                (their_cos * cos + their_sin * sin) * (their_sin * cos - their_cos * sin);
            const float theirs = fminf(fabsf(turn) * of_other(elongation), MOST_WASTE);
            if (samples >> other & 1) waste += theirs;
        }
        const u32 middle = __popc(samples) / 2, bits = is_sample ? __float_as_uint(waste) : NONE;
        const bool is_best = lane() == lowest_bit(lanes_where(bits == warp_min(bits)));
        const float longest = warp_max(is_sample ? pose.length + geometry.plus_one : 0.0f);
        const float period =
            __uint_as_float(__float_as_uint(longest * LENGTHS_PER_PERIOD) & 0x7f800000u);
        if (lane() == 0) frame = OutlineFrame::plain();
        __syncwarp();
        if (is_sample && left_of == middle) frame.x = pose.place.x;
        if (is_sample && above == middle) frame.y = pose.place.y;
        if (is_sample && is_best) frame.cos = pose.direction.x, frame.sin = pose.direction.y;
        // Boxes in f32 are no finer than their outlines, wherever they lie.
        if (lane() == 0 && !geometry.rounds_to_f32 && period > 1e-30f && period < 1e30f) {
            frame.period = period, frame.per_period = 1 / period;
        }
    }
    __syncthreads();
    return frame;
}
