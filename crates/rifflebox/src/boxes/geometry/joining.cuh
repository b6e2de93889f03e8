// Making one box of a kept one and its members: the twin of joining.rs, which explains the methods.
#pragma once
#include "shape.cuh"
#include "writer.cuh"

using Row = Numbers<COLUMNS>;

// The least and the greatest coordinate along each of a kept box's axes.
struct Cover {
    Shape::Real x1, y1, x2, y2;

    DEVICE bool equals(const Cover& other) const {
        return x1 == other.x1 && y1 == other.y1 && x2 == other.x2 && y2 == other.y2;
    }
};

#if SHAPE_KIND < 2

DEVICE Cover cover_of(const Shape&, const Shape& member) {
    return {member.x1, member.y1, member.x2, member.y2};
}

DEVICE Cover first_hull(const Shape& own) {
    return cover_of(own, own);
}

// Here and below, no coordinate of `hull` is -0.
DEVICE Row grown(const Shape& own, Row numbers, const Cover& hull, const Geometry& geometry) {
    using Real = Shape::Real;
    const auto rewrite = [&](u32 axis, Real low, Real high) {
        const BoxFormat format = geometry.format;
        numbers[axis] = format == BoxFormat::Cxcywh ? low * Real(0.5) + high * Real(0.5) : low;
        numbers[axis + 2] = format == BoxFormat::Xyxy ? high : high - low;
    };
    if (hull.x1 != own.x1 || hull.x2 != own.x2) rewrite(0, hull.x1, hull.x2);
    if (hull.y1 != own.y1 || hull.y2 != own.y2) rewrite(1, hull.y1, hull.y2);
    return numbers;
}

DEVICE Row step(const Shape&, const Row& own, const Shape&, const Row& other, const Geometry&) {
    return {other[0] - own[0], other[1] - own[1], other[2] - own[2], other[3] - own[3]};
}

#elif SHAPE_KIND == 2

DEVICE Cover cover_of(const Rotated& own, Rotated member) {
    const Point place = own.place_of(member);
    const Turn turn = own.turn_to(member);
    member.sin = turn.sin;
    member.cos = turn.cos;
    const double along = member.reach_x(), across = member.reach_y();
    return {place.x - along, place.y - across, place.x + along, place.y + across};
}

DEVICE Cover first_hull(const Rotated& own) {
    return cover_of(own, own);
}

DEVICE Row grown(const Rotated& own, const Row& numbers, const Cover& hull, const Geometry&) {
    if (hull.equals(first_hull(own))) return numbers;
    const Point shift = own.in_common_axes((hull.x1 + hull.x2) * 0.5, (hull.y1 + hull.y2) * 0.5);
    return {own.x + shift.x, own.y + shift.y, hull.x2 - hull.x1, hull.y2 - hull.y1, numbers[4]};
}

DEVICE Row step(const Shape&, const Row& own, const Shape&, const Row& other,
                const Geometry& geometry) {
    const double quarter = geometry.is_in_degrees ? 90 : FRAC_PI_2, turn = other[4] - own[4];
    const double quarters = floor(turn / quarter + 0.5);
    const bool is_even = floor(quarters * 0.5) == quarters * 0.5;
    const double width = is_even ? other[2] : other[3], height = is_even ? other[3] : other[2];
    return {other[0] - own[0], other[1] - own[1], width - own[2], height - own[3],
            turn - quarters * quarter};
}

#elif SHAPE_KIND == 3
#include "rotated.cuh"

DEVICE double scale_of(const Quad& quad) {
    const Point scales = quad.scales();
    return smaller(scales.x, scales.y);
}

struct LongestSide {
    u32 first = 0;
    Rotated side = Rotated::empty();

    DEVICE explicit LongestSide(const Quad& quad) {
        const double scale = scale_of(quad);
        double longest = 0;
#pragma unroll
        for (u32 from = 0; from < 4; ++from) {
            const double dx = (quad.xs[(from + 1) % 4] - quad.xs[from]) * scale;
            const double dy = (quad.ys[(from + 1) % 4] - quad.ys[from]) * scale;
            if (!(dx * dx + dy * dy > longest)) continue;
            longest = dx * dx + dy * dy;
            first = from;
            side = {quad.xs[from], quad.ys[from], 0, 0, dx, dy};
        }
        side.cos /= sqrt(longest);
        side.sin /= sqrt(longest);
    }
};

DEVICE Cover first_hull(const Quad&) {
    return {infinity(), infinity(), -infinity(), -infinity()};
}

DEVICE Cover cover_of(const Quad& own, const Quad& member) {
    const Rotated side = LongestSide(own).side;
    double xs[4], ys[4];
#pragma unroll
    for (u32 corner = 0; corner < 4; ++corner) {
        const Point place =
            side.in_own_axes(member.xs[corner] - side.x, member.ys[corner] - side.y);
        xs[corner] = place.x;
        ys[corner] = place.y;
    }
    return {least(xs), least(ys), greatest(xs), greatest(ys)};
}

DEVICE Row grown(const Quad& own, const Row& numbers, const Cover& members, const Geometry&) {
    if (members.equals(first_hull(own))) return numbers;
    const Cover alone = cover_of(own, own);
    const Cover hull = {smaller(members.x1, alone.x1) + 0.0, smaller(members.y1, alone.y1) + 0.0,
                        larger(members.x2, alone.x2) + 0.0, larger(members.y2, alone.y2) + 0.0};
    const LongestSide longest(own);
    Row corners;
#pragma unroll
    for (u32 corner = 0; corner < 4; ++corner) {
        const u32 place = (corner + 4 - longest.first) % 4;
        const Point shift = longest.side.in_common_axes(
            place == 1 || place == 2 ? hull.x2 : hull.x1, place >= 2 ? hull.y2 : hull.y1);
        corners[2 * corner] = longest.side.x + shift.x;
        corners[2 * corner + 1] = longest.side.y + shift.y;
    }
    own.put_in_order_of(numbers.values, corners.values);
    return corners;
}

DEVICE Row step(const Quad& own, const Row& numbers, const Quad& other, const Row&,
                const Geometry&) {
    const double scale = scale_of(own);
    Row best = {};
    double nearest = 0;
#pragma unroll
    for (u32 shift = 0; shift < 4; ++shift) {
        Row steps;
        double distance = 0;
#pragma unroll
        for (u32 corner = 0; corner < 4; ++corner) {
            const double dx = other.xs[(corner + shift) % 4] - own.xs[corner];
            const double dy = other.ys[(corner + shift) % 4] - own.ys[corner];
            steps[2 * corner] = dx;
            steps[2 * corner + 1] = dy;
            distance += (dx * scale) * (dx * scale) + (dy * scale) * (dy * scale);
        }
        if (shift == 0 || distance < nearest) {
            best = steps;
            nearest = distance;
        }
    }
    own.put_in_order_of(numbers.values, best.values);
    return best;
}

DEVICE bool is_good_mean(Row numbers, const Geometry& geometry) {
#pragma unroll
    for (u32 column = 0; column < 8; ++column) numbers[column] = geometry.round(numbers[column]);
    Quad mean;
    return mean.set(numbers.values, geometry);
}

#endif
#if SHAPE_KIND != 3

DEVICE bool is_good_mean(const Row&, const Geometry&) {
    return true;
}

#endif
