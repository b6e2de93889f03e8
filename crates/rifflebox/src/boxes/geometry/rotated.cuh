// Rectangles at any angle: the twin of rotated.rs and gaussian.rs, which explain the methods.
#pragma once
#include "exp.cuh"
#include "screen.cuh"
#include "trig.cuh"

DEVICE double clamp(double value, double limit) {
    return smaller(larger(value, -limit), limit);
}

DEVICE double half_shared(double a, double b, double distance) {
    return larger(smaller((a + b - fabs(distance)) * 0.5, smaller(a, b)), 0.0);
}

DEVICE double under_edge(double x0, double y0, double x1, double y1, double w, double h) {
    const double start = clamp(x0, w), end = clamp(x1, w);
    if (start == end) return 0;
    const double slope = (y1 - y0) / (x1 - x0);
    const double y_start = y0 + (start - x0) * slope, y_end = y0 + (end - x0) * slope;
    const double low = smaller(y_start, y_end), high = larger(y_start, y_end);
    const double inner_low = clamp(low, h), inner_high = clamp(high, h);
    const double below = larger(smaller(high, -h) - low, 0.0);
    const double inside = inner_high - inner_low;
    const double above = larger(high - larger(low, h), 0.0);
    const double total = below + inside + above;
    const double weighted = inside * (inner_low + inner_high) * 0.5 + (above - below) * h;
    return (end - start) * 0.25 * (total > 0 ? weighted / total : inner_low);
}

struct alignas(16) Rotated {
    using Real = double;

    double x, y, half_width, half_height, cos, sin;

    DEVICE static Rotated empty() { return {0, 0, 0, 0, 1, 0}; }

    // Returns false for a bad box. That, and one with no positive width or height, is left empty.
    DEVICE bool read(const Array& boxes, u32 row, const Geometry& geometry) {
        double values[5];
        boxes.load_row(values, row);
        return set(values, geometry);
    }

    DEVICE bool set(const double (&values)[5], const Geometry& geometry) {
        const double width = values[2], height = values[3], angle = values[4];
        const bool is_good = isfinite(values[0]) && isfinite(values[1]) &&
                             isfinite(width * height) && isfinite(angle);
        *this = empty();
        if (is_good && width > 0 && height > 0) {
            const Turn turn = clockwise_turn(angle, geometry);
            *this = {values[0], values[1], width * 0.5, height * 0.5, turn.cos, turn.sin};
        }
        return is_good;
    }

    DEVICE Outline outline(const Geometry& geometry) const {
        constexpr double OUTLINE_MARGIN = 1.000000001;
        if (half_width == 0) return Outline::empty();
        double dx = reach_x() * OUTLINE_MARGIN, dy = reach_y() * OUTLINE_MARGIN;
        if (geometry.is_gaussian) {
            dx = deviation(half_width * fabs(cos), half_height * fabs(sin)) * geometry.deviations;
            dy = deviation(half_width * fabs(sin), half_height * fabs(cos)) * geometry.deviations;
        }
        return Outline::around(x - dx, y - dy, x + dx, y + dy, 4 * quarter_area());
    }

    DEVICE double overlap(const Rotated& other, const Geometry& geometry) const;

    DEVICE static double deviation(double a, double b) {
        return (larger(a, b) + 0.415 * smaller(a, b)) * 0.5774;
    }

    DEVICE Areas areas(const Rotated& other) const {
        constexpr double TINY_AREA = 1e-270, MAGNIFICATION = 0x1p600;
        const bool is_tiny = smaller(quarter_area(), other.quarter_area()) < TINY_AREA;
        const double scale = is_tiny ? MAGNIFICATION : 1;
        const Rotated a = seen_from(*this, scale), b = other.seen_from(*this, scale);
        const double area_a = a.quarter_area(), area_b = b.quarter_area();
        const double most = smaller(a.bounding_overlap(b), smaller(area_a, area_b));
        if (most == 0) return Areas::disjoint();
        const Rotated frame = area_a <= area_b ? a : b, moved = area_a <= area_b ? b : a;
        const double inter = smaller(larger(frame.clip(moved), 0.0), most);
        return {inter, area_a, area_b};
    }

    DEVICE Rotated seen_from(const Rotated& origin, double scale) const {
        const double dx = x - origin.x, dy = y - origin.y;
        return {dx * scale, dy * scale, half_width * scale, half_height * scale, cos, sin};
    }

    DEVICE double quarter_area() const { return half_width * half_height; }
    DEVICE double reach_x() const { return half_width * fabs(cos) + half_height * fabs(sin); }
    DEVICE double reach_y() const { return half_width * fabs(sin) + half_height * fabs(cos); }

    DEVICE double bounding_overlap(const Rotated& other) const {
        return half_shared(reach_x(), other.reach_x(), other.x - x) *
               half_shared(reach_y(), other.reach_y(), other.y - y);
    }

    DEVICE Point place_of(const Rotated& other) const {
        return in_own_axes(other.x - x, other.y - y);
    }

    DEVICE Point in_own_axes(double dx, double dy) const {
        return {dx * cos + dy * sin, dy * cos - dx * sin};
    }

    DEVICE Point in_common_axes(double along, double across) const {
        return {along * cos - across * sin, along * sin + across * cos};
    }

    DEVICE Turn turn_to(const Rotated& other) const {
        const Turn turn = {other.sin * cos - other.cos * sin, other.cos * cos + other.sin * sin};
        return {turn.cos == 0 ? 1 : turn.sin, turn.sin == 0 ? 1 : turn.cos};
    }

    DEVICE double clip(const Rotated& other) const {
        const double w = half_width, h = half_height;
        const Point centre = place_of(other);
        const double cx = centre.x, cy = centre.y;
        const Turn turn = turn_to(other);
        const double ux = other.half_width * turn.cos, uy = other.half_width * turn.sin;
        const double vx = -other.half_height * turn.sin, vy = other.half_height * turn.cos;

        const bool meets = fabs(cx) < w + fabs(ux) + fabs(vx) &&
                           fabs(cy) < h + fabs(uy) + fabs(vy) &&
                           fabs(cx * turn.cos + cy * turn.sin) <
                               other.half_width + w * fabs(turn.cos) + h * fabs(turn.sin) &&
                           fabs(cy * turn.cos - cx * turn.sin) <
                               other.half_height + w * fabs(turn.sin) + h * fabs(turn.cos);
        if (!meets) return 0;
        const double xs[4] = {cx + ux + vx, cx + ux - vx, cx - ux - vx, cx - ux + vx};
        const double ys[4] = {cy + uy + vy, cy + uy - vy, cy - uy - vy, cy - uy + vy};
        const auto edge = [&](u32 from, u32 to) {
            return under_edge(xs[from], ys[from], xs[to], ys[to], w, h);
        };
        return (edge(0, 1) + edge(2, 3)) + (edge(1, 2) + edge(3, 0));
    }
};

constexpr double LEAST_UNIT = 1e-300;

struct Gaussians {
    Rotated a, b;
    double scale, determinant, distance;

    DEVICE Gaussians(const Rotated& first, const Rotated& second) {
        const auto longest = [](const Rotated& of) {
            return larger(of.half_width, of.half_height);
        };
        scale = 1 / larger(larger(longest(first), longest(second)), LEAST_UNIT);
        a = first.seen_from(first, scale);
        b = second.seen_from(first, scale);
        const auto squares = [](double x, double y) { return x * x + y * y; };
        const Turn turn = a.turn_to(b);
        const double aw = a.half_width, ah = a.half_height, bw = b.half_width, bh = b.half_height;
        determinant = squares(aw * ah, bw * bh) + (turn.cos * turn.cos * squares(aw * bh, ah * bw) +
                                                   turn.sin * turn.sin * squares(aw * bw, ah * bh));
        const auto part = [&](const Rotated& of) {
            const Point step = of.in_own_axes(b.x, b.y);
            return squares(of.half_height * step.x, of.half_width * step.y);
        };
        distance = part(a) + part(b);
    }

    DEVICE double coefficient() const {
        const double areas = a.quarter_area() * b.quarter_area();
        return shared_exp(-0.75 * distance / determinant) * sqrt(4 * areas / determinant);
    }
};

DEVICE double overlap_of(double coefficient) {
    return coefficient > 0 ? 1 - sqrt(1 - smaller(coefficient, 1.0)) : 0;
}

DEVICE double Rotated::overlap(const Rotated& other, const Geometry& geometry) const {
    return geometry.round(geometry.is_gaussian ? overlap_of(Gaussians(*this, other).coefficient())
                                               : geometry.ratio(areas(other)));
}
