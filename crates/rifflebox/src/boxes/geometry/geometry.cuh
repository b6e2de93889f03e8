// How the boxes of a call are written and compared.
#pragma once
#include "prelude.cuh"

// In the order of `BoxFormat` in format.rs.
enum class BoxFormat : u32 { Xyxy, Xywh, Cxcywh, Cxcywha, Quad };

// `GeometryArgument` in cuda.rs.
struct Geometry {
    BoxFormat format;
    float deviations;
    bool is_gaussian;
    bool is_clockwise;
    bool is_in_degrees;
    bool divides_by_smaller;
    bool plus_one;
    bool rounds_to_f32;

    DEVICE bool rounds_corners_to_f32() const {
        return rounds_to_f32 && (format == BoxFormat::Xywh || format == BoxFormat::Cxcywh);
    }

    // The overlap of two boxes from the areas of their intersection and of each.
    template <class Real>
    DEVICE Real ratio(Real inter, Real area_a, Real area_b) const {
        const Real whole = divides_by_smaller ? smaller(area_a, area_b) : area_a + area_b - inter;
        return inter > 0 ? inter / whole : 0;
    }
};
