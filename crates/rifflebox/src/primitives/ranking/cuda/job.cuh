// What every kernel of topk is told.
#pragma once
#include "slices.cuh"

struct Job {
    Slices slices;
    u32 len, k;
    Slice steps;  // Within a slice.

    DEVICE const u8* source(Slice slice, u32 position) const {
        return slices.x + slice.x + position * steps.x;
    }

    DEVICE void write(Slice slice, u32 place, Key key, u32 position) const {
        slices.write(slice.values + place * steps.values, slice.indices + place * steps.indices,
                     slices.order.value(key, source(slice, position)), position);
    }
};
