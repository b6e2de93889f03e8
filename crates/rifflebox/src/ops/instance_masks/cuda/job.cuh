// What the kernels of masks and crops share.
#pragma once
#include "sampling.cuh"

// `Job` in mod.rs.
struct Job {
    Array boxes, weights;
    Array prototypes;  // Its own strides are not used.
    i64 prototype_strides[3];
    Sampling across, down;
    u32 count, channels;
    float threshold;

    u8* pixels;
    i64 pixel_steps[3];  // Between frames, rows and columns. Crops have only the last.

    // For crops. A call that only measures them has a report instead of any results.
    Array windows, offsets;
    u64 room;
    EarlyReport<u64>* report;

    DEVICE Window window(u32 object) const {
        double corners[4];
        boxes.load_row(corners, object);
        if (!(corners[0] < corners[2] && corners[1] < corners[3])) return {};
        const u32 left = across.first_from(corners[0]), right = across.first_from(corners[2]);
        const u32 top = down.first_from(corners[1]), bottom = down.first_from(corners[3]);
        if (left >= right || top >= bottom) return {};
        return {left, top, right - left, bottom - top};
    }
};
