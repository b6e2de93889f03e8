// 3-D boxes that turn about z: the twin of cuboid.rs.
#pragma once
#include "rotated.cuh"

struct alignas(16) Cuboid {
    using Real = double;

    Rotated ground;
    double z, half_height;

    DEVICE static Cuboid empty() { return {Rotated::empty(), 0, 0}; }

    // Returns false for a bad box. That, and one with a size that is not positive, is left empty.
    DEVICE bool read(const Array& boxes, u32 row, const Geometry& geometry) {
        double values[7];
        boxes.load_row(values, row);
        const double length = values[3], width = values[4], height = values[5];
        const bool is_good =
            ground.set({values[0], values[1], length, width, values[6]}, geometry) &&
            isfinite(values[2]) && isfinite(length * width * height);
        z = values[2];
        half_height = height * 0.5;
        if (!(is_good && height > 0)) *this = empty();
        return is_good;
    }

    DEVICE Outline outline(const Geometry& geometry) const { return ground.outline(geometry); }

    DEVICE double overlap(const Cuboid& other, const Geometry& geometry) const {
        return geometry.round(geometry.ratio(volumes(other)));
    }

    DEVICE double half_shared_height(const Cuboid& other) const {
        return half_shared(half_height, other.half_height, other.z - z);
    }

    DEVICE Areas volumes(const Cuboid& other) const {
        const double shared = half_shared_height(other);
        if (shared == 0) return Areas::disjoint();
        const double scale = 1 / larger(larger(half_height, other.half_height), LEAST_UNIT);
        const Areas areas = ground.areas(other.ground);
        return {areas.inter * (shared * scale), areas.a * (half_height * scale),
                areas.b * (other.half_height * scale)};
    }
};
