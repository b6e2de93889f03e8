// How the overlap of two boxes changes with the numbers of either: the twin of slopes.rs, which
// explains the methods.
#pragma once
#include "shape.cuh"
#include "writer.cuh"

using Slopes = Numbers<COLUMNS>;

DEVICE double is_below(double value, double limit) {
    return value < limit ? 1 : value <= limit ? 0.5 : 0;
}

struct Rates {
    double by_inter, by_cover, by_area;
};

struct PairRates {
    bool exist;
    Rates a, b;

    DEVICE static PairRates of(const Areas& areas, const Geometry& geometry) {
        constexpr double LARGEST_SHARE = 1e300;
        const double overlap = geometry.ratio(areas);
        const double whole = geometry.whole(areas.inter, areas.a, areas.b);
        const bool is_union = !geometry.divides_by_smaller && !geometry.divides_by_first;
        const double gain = is_union ? 1 + overlap : 1;
        const auto rates = [&](double area, double other, double part) {
            if (geometry.divides_by_smaller) part = is_below(area, other);
            const double share = smaller(area / whole, LARGEST_SHARE);
            return Rates{gain * overlap, gain * share, overlap * part * share};
        };
        return {overlap > 0, rates(areas.a, areas.b, 1), rates(areas.b, areas.a, is_union)};
    }
};

#if SHAPE_KIND == 1

DEVICE PairRates rates_of(const Shape& a, const Shape& b, const Geometry& geometry) {
    return PairRates::of({a.intersection(b, geometry), a.area(geometry), b.area(geometry)},
                         geometry);
}

DEVICE Slopes slopes_of(const Shape& own, const Shape& other, Rates rates,
                        const Geometry& geometry) {
    const Shape common = own.common(other);
    const Point gains = {rates.by_inter / common.width(geometry),
                         rates.by_inter / common.height(geometry)};
    const Point losses = {rates.by_area / own.width(geometry),
                          rates.by_area / own.height(geometry)};
    return {losses.x - gains.x * is_below(other.x1, own.x1),
            losses.y - gains.y * is_below(other.y1, own.y1),
            gains.x * is_below(own.x2, other.x2) - losses.x,
            gains.y * is_below(own.y2, other.y2) - losses.y};
}

DEVICE Slopes by_numbers(const Shape&, Slopes slopes, const Slopes&, const Geometry& geometry) {
    const double x1 = slopes[0], y1 = slopes[1], x2 = slopes[2], y2 = slopes[3];
    if (geometry.format == BoxFormat::Xywh) return {x1 + x2, y1 + y2, x2, y2};
    if (geometry.format == BoxFormat::Xyxy) return slopes;
    return {x1 + x2, y1 + y2, (x2 - x1) * 0.5, (y2 - y1) * 0.5};
}

#elif SHAPE_KIND == 3

DEVICE PairRates rates_of(const Quad& a, const Quad& b, const Geometry& geometry) {
    return PairRates::of(a.areas(b), geometry);
}

DEVICE Slopes slopes_of(Quad own, const Quad& other, Rates rates, const Geometry&) {
    const Point scales = own.scales();
    double dxs[4] = {}, dys[4] = {}, starts[4] = {}, ends[4] = {};
    // The arrays turn, to stay in registers without unrolling, and end where they began.
#pragma unroll 1
    for (u32 edge = 0; edge < 4; ++edge) {
        const double dx = (own.xs[1] - own.xs[0]) * scales.x,
                     dy = (own.ys[1] - own.ys[0]) * scales.y;
        double alongs[4], besides[4], start = 0, end = 0;
#pragma unroll
        for (u32 corner = 0; corner < 4; ++corner) {
            const double x = (other.xs[corner] - own.xs[0]) * scales.x;
            const double y = (other.ys[corner] - own.ys[0]) * scales.y;
            alongs[corner] = (dx * x + dy * y) / (dx * dx + dy * dy);
            besides[corner] = dx * y - dy * x;
        }
#pragma unroll
        for (u32 from = 0; from < 4; ++from) {
            const u32 to = (from + 1) % 4;
            const double before = besides[from], after = besides[to];
            const double entering = is_below(after, 0) - is_below(before, 0);
            const double crossing = (alongs[to] * before - alongs[from] * after) / (before - after);
            const double at = smaller(larger(crossing, 0.0), 1.0);
            start += entering * ((1 - at) * (1 - at));
            end += entering * (1 - at * at);
        }
        push(dxs, dx);
        push(dys, dy);
        push(starts, start);
        push(ends, end);
        push(own.xs, own.xs[0]);
        push(own.ys, own.ys[0]);
    }
    const double twice_area = own.twice_area(scales.x, scales.y);
    Slopes slopes;
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
        const u32 last = (i + 3) % 4;
        const double of_next = starts[i] * rates.by_cover - rates.by_area;
        const double of_last = ends[last] * rates.by_cover - rates.by_area;
        slopes[2 * i] = (of_next * dys[i] + of_last * dys[last]) / twice_area * scales.x;
        slopes[2 * i + 1] = -(of_next * dxs[i] + of_last * dxs[last]) / twice_area * scales.y;
    }
    return slopes;
}

DEVICE Slopes by_numbers(const Quad& own, Slopes slopes, const Slopes& numbers, const Geometry&) {
    own.put_in_order_of(numbers.values, slopes.values);
    return slopes;
}

#else

struct Stretch {
    double low, high, weight;
};

DEVICE Stretch within_band(double start, double step, double reach) {
    if (step == 0) return {-1, 1, is_below(fabs(start), reach)};
    const double first = (-reach - start) / step, second = (reach - start) / step;
    return {clamp(smaller(first, second), 1), clamp(larger(first, second), 1), 1};
}

DEVICE Numbers<5> area_slopes(const Rotated& own, const Rotated& other, Rates rates) {
    const double w = own.half_width, h = own.half_height;
    const Point place = own.place_of(other);
    const Turn turn = own.turn_to(other);
    const double sin = turn.sin, cos = turn.cos;
    const double middle_xs[4] = {w - place.x, -w - place.x, -place.x, -place.x};
    const double middle_ys[4] = {-place.y, -place.y, h - place.y, -h - place.y};
    double covered[4], moments[4];
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
        const double x = middle_xs[i], y = middle_ys[i], dx = i < 2 ? 0 : w, dy = i < 2 ? h : 0;
        const Stretch along = within_band(x * cos + y * sin, dx * cos + dy * sin, other.half_width);
        const Stretch across =
            within_band(y * cos - x * sin, dy * cos - dx * sin, other.half_height);
        const double low = larger(along.low, across.low), high = smaller(along.high, across.high);
        covered[i] = larger(high - low, 0.0) * 0.5 * (along.weight * across.weight);
        moments[i] = covered[i] * ((low + high) * 0.5);
    }
    const double by_cover = rates.by_cover, by_area = rates.by_area;
    const double per_width = 0.5 / w, per_height = 0.5 / h;
    const Point by_place = own.in_common_axes((covered[0] - covered[1]) * by_cover * per_width,
                                              (covered[2] - covered[3]) * by_cover * per_height);
    return {by_place.x, by_place.y,
            ((covered[0] + covered[1]) * 0.5 * by_cover - by_area) * per_width,
            ((covered[2] + covered[3]) * 0.5 * by_cover - by_area) * per_height,
            (moments[1] - moments[0]) * by_cover * h * per_width +
                (moments[2] - moments[3]) * by_cover * w * per_height};
}

#endif
#if SHAPE_KIND == 2

DEVICE Slopes gaussian_slopes(const Rotated& own, const Rotated& other, Rates rates) {
    const Gaussians both(own, other);
    const Rotated &a = both.a, &b = both.b;
    const double by_distance = -1.5 / both.determinant;
    const double by_determinant = (1.5 * both.distance / both.determinant - 1) / both.determinant;
    const Turn turn = a.turn_to(b);
    const double sin = turn.sin, cos = turn.cos;
    const Point offset = a.in_own_axes(b.x, b.y);
    const double aw = a.half_width * a.half_width, ah = a.half_height * a.half_height;
    const double bw = b.half_width * b.half_width, bh = b.half_height * b.half_height;
    const auto pull = [&](const Rotated& of, double w, double h) {
        const Point step = of.in_own_axes(b.x, b.y);
        return of.in_common_axes(h * step.x, w * step.y);
    };
    const Point pull_a = pull(a, aw, ah), pull_b = pull(b, bw, bh);
    const auto by_half = [&](double half, double step, double widening) {
        return half * (by_distance * (step * step) + by_determinant * widening) + 0.5 / half;
    };
    const double by_width = by_half(a.half_width, offset.y, ah + (cos * cos * bh + sin * sin * bw));
    const double by_height =
        by_half(a.half_height, offset.x, aw + (cos * cos * bw + sin * sin * bh));
    const double by_turn =
        by_distance * (offset.x * offset.y) + by_determinant * (sin * cos * (bw - bh));
    const double rate = rates.by_inter * both.scale;
    return {-by_distance * (pull_a.x + pull_b.x) * rate,
            -by_distance * (pull_a.y + pull_b.y) * rate, by_width * 0.5 * rate,
            by_height * 0.5 * rate, by_turn * (ah - aw) * rates.by_inter};
}

DEVICE PairRates rates_of(const Rotated& a, const Rotated& b, const Geometry& geometry) {
    if (!geometry.is_gaussian) return PairRates::of(a.areas(b), geometry);
    const double coefficient = Gaussians(a, b).coefficient();
    const Rates rates = {coefficient * 0.5 / sqrt(1 - coefficient), 0, 0};
    return {overlap_of(coefficient) > 0 && coefficient < 1, rates, rates};
}

DEVICE Slopes slopes_of(const Rotated& own, const Rotated& other, Rates rates,
                        const Geometry& geometry) {
    return geometry.is_gaussian ? gaussian_slopes(own, other, rates)
                                : area_slopes(own, other, rates);
}

DEVICE Slopes by_numbers(const Rotated&, Slopes slopes, const Slopes&, const Geometry& geometry) {
    slopes[4] *= geometry.is_in_degrees ? PI / 180 : 1;
    if (!geometry.is_clockwise) slopes[4] = 0.0 - slopes[4];
    return slopes;
}

#elif SHAPE_KIND == 4

DEVICE PairRates rates_of(const Cuboid& a, const Cuboid& b, const Geometry& geometry) {
    return PairRates::of(a.volumes(b), geometry);
}

DEVICE Slopes slopes_of(const Cuboid& own, const Cuboid& other, Rates rates, const Geometry&) {
    const double shared = own.half_shared_height(other), rise = other.z - own.z;
    Rates on_ground = rates;
    on_ground.by_cover *= shared / own.half_height;
    const Numbers<5> flat = area_slopes(own.ground, other.ground, on_ground);
    const double top = is_below(own.half_height, other.half_height + rise);
    const double bottom = is_below(own.half_height, other.half_height - rise);
    const double gain = rates.by_inter * 0.5 / shared, loss = rates.by_area * 0.5 / own.half_height;
    const double by_z = gain * (top - bottom), by_height = gain * ((top + bottom) * 0.5) - loss;
    return {flat[0], flat[1], by_z, flat[2], flat[3], by_height, flat[4]};
}

DEVICE Slopes by_numbers(const Cuboid&, Slopes slopes, const Slopes&, const Geometry&) {
    return slopes;
}

#endif
