// Quadrilaterals, convex or concave: the twin of quad.rs, which explains the method.
#pragma once
#include "geometry.cuh"
#include "screen.cuh"

constexpr double NOISE = 0x1p-47;

struct Extent {
    double left, top, right, bottom;
};

struct Frame {
    double left, top, x_scale, y_scale, width, height;

    DEVICE explicit Frame(const Extent& extent) : left(extent.left), top(extent.top) {
        const auto scale_for = [](double length) {
            const i32 exponent = min(__double2hiint(length) >> 20 & 0x7ff, 2045);
            return __hiloint2double((2046 - exponent) << 20, 0);
        };
        x_scale = scale_for(extent.right - left);
        y_scale = scale_for(extent.bottom - top);
        width = (extent.right - left) * x_scale;
        height = (extent.bottom - top) * y_scale;
    }
};

struct Edge {
    double start, end, y, slope, reach;
    bool is_forward;

    DEVICE static Edge between(Point from, Point to, const Frame& frame) {
        constexpr double NARROW = 1e-150;
        const bool is_forward = from.x < to.x;
        const Point first = is_forward ? from : to, last = is_forward ? to : from;
        const double start = larger(first.x, 0.0), end = smaller(last.x, frame.width);
        const double slope = (last.y - first.y) / (last.x - first.x);
        const double y_start = first.y + (start - first.x) * slope;
        const double y_end = first.y + (end - first.x) * slope;
        const bool is_past = smaller(y_start, y_end) >= frame.height;
        if (end - start > NARROW && larger(y_start, y_end) > 0 && !is_past) {
            return {start, end, y_start, slope, larger(fabs(y_start), fabs(y_end)), is_forward};
        }
        return {start, end, is_past ? frame.height : 0, 0, 0, is_forward};
    }

    DEVICE double area_to(const Edge& other) const {
        const double from = larger(start, other.start), to = smaller(end, other.end);
        if (!(from < to)) return 0;
        const auto gap = [&](double x) {
            return (y + (x - start) * slope) - (other.y + (x - other.start) * other.slope);
        };
        const double first = gap(from), last = gap(to);
        const double total = fabs(first) + fabs(last), crossing = -(first * last);
        const double area = (to - from) * (total * 0.5 - (crossing > 0 ? crossing / total : 0));
        return is_forward == other.is_forward ? area : -area;
    }
};

DEVICE double least(const double (&values)[4]) {
    return smaller(smaller(values[0], values[2]), smaller(values[1], values[3]));
}

DEVICE double greatest(const double (&values)[4]) {
    return larger(larger(values[0], values[2]), larger(values[1], values[3]));
}

// Drops the first value, and moves the others up.
DEVICE void push(double (&values)[4], double last) {
#pragma unroll
    for (u32 i = 0; i < 4; ++i) values[i] = i < 3 ? values[i + 1] : last;
}

struct alignas(16) Quad {
    using Real = double;

    double xs[4], ys[4];

    DEVICE static Quad empty() { return {}; }

    // Returns false for a bad box. That, and one with no area, is left empty.
    DEVICE bool read(const Array& boxes, u32 row, const Geometry& geometry) {
        double values[8];
        boxes.load_row(values, row);
        return set(values, geometry);
    }

    DEVICE bool set(const double (&values)[8], const Geometry& geometry) {
        bool is_good = true;
#pragma unroll
        for (u32 corner = 0; corner < 4; ++corner) {
            xs[corner] = values[2 * corner];
            ys[corner] = values[2 * corner + 1];
            is_good &= isfinite(xs[corner]) && isfinite(ys[corner]);
        }
        const Frame frame(extent());
        const double twice = twice_area(frame.x_scale, frame.y_scale);
        is_good = is_good && isfinite(twice * 0.5 / frame.x_scale / frame.y_scale) &&
                  isfinite(frame.width + frame.height) && !crosses_itself(frame, geometry);
        if (!is_good || fabs(twice) <= NOISE) {
            *this = empty();
        } else if (twice < 0) {
            *this = Quad{{xs[0], xs[3], xs[2], xs[1]}, {ys[0], ys[3], ys[2], ys[1]}};
        }
        return is_good;
    }

    DEVICE Outline outline(const Geometry&) const {
        const auto [left, top, right, bottom] = extent();
        if (left == right) return Outline::empty();
        return Outline::around(left, top, right, bottom, twice_area(1, 1) * 0.5);
    }

    DEVICE double overlap(const Quad& other, const Geometry& geometry) const {
        return geometry.round(geometry.ratio(areas(other)));
    }

    DEVICE Areas areas(const Quad& other) const {
        const Extent a = extent(), b = other.extent();
        const Extent common = {larger(a.left, b.left), larger(a.top, b.top),
                               smaller(a.right, b.right), smaller(a.bottom, b.bottom)};
        if (common.right <= common.left || common.bottom <= common.top) return Areas::disjoint();
        const Frame frame(common);
        const double area_a = area_in(frame), area_b = other.area_in(frame);
        const double most = smaller(frame.width * frame.height, smaller(area_a, area_b));
        return {intersection(other, frame, most), area_a, area_b};
    }

    DEVICE Point scales() const {
        const Frame frame(extent());
        return {frame.x_scale, frame.y_scale};
    }

    DEVICE void put_in_order_of(const double (&numbers)[8], double (&values)[8]) const {
        if (xs[1] == numbers[2] && ys[1] == numbers[3]) return;
        const Point second = {values[2], values[3]};
        values[2] = values[6];
        values[3] = values[7];
        values[6] = second.x;
        values[7] = second.y;
    }

    DEVICE double twice_area(double x_scale, double y_scale) const {
        return ((xs[2] - xs[0]) * x_scale) * ((ys[3] - ys[1]) * y_scale) -
               ((xs[3] - xs[1]) * x_scale) * ((ys[2] - ys[0]) * y_scale);
    }

  private:
    DEVICE bool crosses_itself(const Frame& frame, const Geometry& geometry) const {
        const double epsilon = geometry.rounds_to_f32 ? 0x1p-23 : 0x1p-52;
        const double distance = fabs(frame.left) * frame.x_scale + fabs(frame.top) * frame.y_scale;
        const double tolerance = (distance + 4) * (4 * epsilon);
        const auto side = [&](u32 from) {
            return Point{(xs[(from + 1) % 4] - xs[from % 4]) * frame.x_scale,
                         (ys[(from + 1) % 4] - ys[from % 4]) * frame.y_scale};
        };
        u32 lefts = 0, rights = 0;
#pragma unroll
        for (u32 corner = 0; corner < 4; ++corner) {
            const Point before = side(corner), after = side(corner + 1);
            const double turn = before.x * after.y - after.x * before.y;
            lefts += turn > tolerance;
            rights += turn < -tolerance;
        }
        return lefts == 2 && rights == 2;
    }

    DEVICE Extent extent() const { return {least(xs), least(ys), greatest(xs), greatest(ys)}; }

    DEVICE double area_in(const Frame& frame) const {
        constexpr double HUGE_AREA = 1e300;
        return smaller(twice_area(frame.x_scale, frame.y_scale) * 0.5, HUGE_AREA);
    }

    DEVICE Edge edge_in(const Frame& frame, u32 from) const {
        const auto corner = [&](u32 index) {
            return Point{(xs[index] - frame.left) * frame.x_scale,
                         (ys[index] - frame.top) * frame.y_scale};
        };
        return Edge::between(corner(from), corner((from + 1) % 4), frame);
    }

    DEVICE double intersection(Quad other, const Frame& frame, double most) const {
        Edge mine[4];
        double sums[4] = {}, reaches[4] = {};
#pragma unroll
        for (u32 index = 0; index < 4; ++index) mine[index] = edge_in(frame, index);
        // Unrolled, this loop takes NVRTC half a second. Its arrays turn, to stay in registers.
#pragma unroll 1
        for (u32 index = 0; index < 4; ++index) {
            const Edge theirs = other.edge_in(frame, 0);
            double sum = 0;
#pragma unroll
            for (const Edge& own : mine) sum += own.area_to(theirs);
            push(sums, sum);
            push(reaches, theirs.reach);
            push(other.xs, other.xs[0]);
            push(other.ys, other.ys[0]);
        }
#pragma unroll
        for (u32 index = 0; index < 4; ++index)
            reaches[index] = larger(mine[index].reach, reaches[index]);
        const double area = ((sums[0] + sums[2]) + (sums[1] + sums[3])) * -0.5;
        const double noise = (frame.height + greatest(reaches)) * frame.width * NOISE;
        if (area + area > most) return area < most - noise ? area : most;
        return area > noise ? area : 0;
    }
};
