// How the boxes of a call are written and compared.
#pragma once
#include "prelude.cuh"

// In the order of `BoxFormat` in format.rs.
enum class BoxFormat : u32 { Xyxy, Xywh, Cxcywh, Cxcywha, Quad, Cuboid };

struct Point {
    double x, y;
};

// The areas, or volumes, of two boxes and of their intersection, in any one unit.
struct Areas {
    double inter, a, b;

    DEVICE static Areas disjoint() { return {0, 1, 1}; }
};

// `GeometryArgument` in cuda.rs.
struct Geometry {
    BoxFormat format;
    float deviations, drift;
    bool is_gaussian;
    bool is_clockwise;
    bool is_in_degrees;
    bool divides_by_smaller;
    bool divides_by_first;
    bool plus_one;
    bool rounds_to_f32;

    DEVICE bool rounds_corners_to_f32() const {
        return rounds_to_f32 && (format == BoxFormat::Xywh || format == BoxFormat::Cxcywh);
    }

    DEVICE double round(double value) const { return rounds_to_f32 ? double(float(value)) : value; }

    // What the intersection is divided by.
    template <class Real>
    DEVICE Real whole(Real inter, Real area_a, Real area_b) const {
        // Written so, a loop over boxes of `a` has only one choice left to make.
        const Real most = divides_by_first ? Real(infinity()) : area_b;
        return divides_by_first | divides_by_smaller ? smaller(area_a, most)
                                                     : area_a + area_b - inter;
    }

    // The overlap of two boxes from the areas of their intersection and of each.
    template <class Real>
    DEVICE Real ratio(Real inter, Real area_a, Real area_b) const {
        const Real divisor = whole(inter, area_a, area_b);
        return inter > 0 ? inter / divisor : 0;
    }

    DEVICE double ratio(const Areas& areas) const { return ratio(areas.inter, areas.a, areas.b); }
};
