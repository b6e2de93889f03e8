// Counting the boxes that are not what their format says: the twin of ../census.rs.
#pragma once
#include "geometry.cuh"

DEVICE bool is_too_fine(float position, float size) {
    return size > 0 && size < __uint_as_float(__float_as_uint(position) & 0x7f800000u) * 0x1p-19f;
}

struct Census {
    u32 flipped, too_fine;

    // The boxes must not be quads.
    template <class Real>
    DEVICE void add(const Array& boxes, u32 row, const Geometry& geometry) {
#if SHAPE_KIND == 4
        Real values[6];
        boxes.load_row(values, row);
        flipped += values[3] < 0 || values[4] < 0 || values[5] < 0;
#else
        Real values[4];
        boxes.load_row(values, row);
        const bool has_corners = geometry.format == BoxFormat::Xyxy;
        const Real width = values[2] - (has_corners ? values[0] : 0) + Real(geometry.plus_one);
        const Real height = values[3] - (has_corners ? values[1] : 0) + Real(geometry.plus_one);
        flipped += width < 0 || height < 0;
        too_fine += geometry.rounds_corners_to_f32() &&
                    (is_too_fine(values[0], width) || is_too_fine(values[1], height));
#endif
    }

    // Adds the counts of this warp's lanes to `total`.
    DEVICE void add_warp_to(Census& total) const {
        if (!lanes_where((flipped | too_fine) != 0)) return;
        const Census sum = {warp_sum(flipped), warp_sum(too_fine)};
        if (lane() != 0) return;
        atomicAdd(&total.flipped, sum.flipped);
        atomicAdd(&total.too_fine, sum.too_fine);
    }

    DEVICE bool is_plausible(u32 count) const {
        const u32 most = max(flipped, too_fine);
        return most < 2 || most <= count / 2;
    }
};
