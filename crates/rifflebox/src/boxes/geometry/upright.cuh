// Boxes whose sides follow the axes: the twin of upright.rs.
#pragma once
#include "geometry.cuh"
#include "screen.cuh"

template <class R>
struct alignas(16) Upright {
    using Real = R;
    static constexpr double PLUS_ONE_REACH = 1.000001;

    Real x1, y1, x2, y2;

    DEVICE static Upright empty() { return {infinity(), infinity(), -infinity(), -infinity()}; }

    // Returns false for a bad box. That, and one with no positive width or height, is left empty.
    DEVICE bool read(const Array& boxes, u32 row, const Geometry& geometry) {
        Real values[4];
        boxes.load_row(values, row);
        const Real a = values[0], b = values[1], c = values[2], d = values[3];
        if (geometry.format == BoxFormat::Xywh) {
            *this = {a, b, a + c, b + d};
        } else if (geometry.format == BoxFormat::Cxcywh) {
            const Real half_width = c * Real(0.5), half_height = d * Real(0.5);
            *this = {a - half_width, b - half_height, a + half_width, b + half_height};
        } else {
            *this = {a, b, c, d};
        }
        const bool is_good = isfinite(area(geometry));
        if (!(is_good && width(geometry) > 0 && height(geometry) > 0)) *this = empty();
        return is_good;
    }

    DEVICE Outline outline(const Geometry& geometry) const {
        if (x1 == infinity()) return Outline::empty();
        if (sizeof(Real) == sizeof(float) && !geometry.plus_one) {
            return Outline::exactly({float(x1), float(y1), float(x2), float(y2)}, area(geometry));
        }
        const double reach = geometry.plus_one ? PLUS_ONE_REACH : 0;
        return Outline::around(x1, y1, x2 + reach, y2 + reach, area(geometry));
    }

    DEVICE Real overlap(const Upright& other, const Geometry& geometry) const {
        return geometry.ratio(intersection(other, geometry), area(geometry), other.area(geometry));
    }

    DEVICE Real area(const Geometry& geometry) const { return width(geometry) * height(geometry); }

    // Coordinates are never NaN, and the sign of a zero cannot reach a result.
    DEVICE Upright common(const Upright& other) const {
        return {max(x1, other.x1), max(y1, other.y1), min(x2, other.x2), min(y2, other.y2)};
    }

    DEVICE Real intersection(const Upright& other, const Geometry& geometry) const {
        const Upright both = common(other);
        return max(both.width(geometry), Real(0)) * max(both.height(geometry), Real(0));
    }

    DEVICE Real width(const Geometry& geometry) const { return x2 - x1 + Real(geometry.plus_one); }
    DEVICE Real height(const Geometry& geometry) const { return y2 - y1 + Real(geometry.plus_one); }
};
